"""A user's file, and the files inside it if it is compressed."""

import gzip
import io
import re
import tempfile
import zipfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from dpvar.errors import InputError, LimitError
from dpvar.limits import Limits
from dpvar.read.tables.findings import check_limit

BLOCK = 2**20

_RATIO_APPLIES_FROM = 256 * 2**20
_MAX_MEMBERS = 1000
_MAX_WRAPPERS = 3

# What comes along with tables. Whole names only: a table that was passed over would count as zeros.
_PAPERWORK = re.compile(
    r"(^|/)(__MACOSX/|\.[^/]*$|thumbs\.db$|desktop\.ini$|metadata\.(csv|json|txt)$)"
    r"|(^|/)(read_?me|licen[cs]e|copying|notice|citation|changelog|notes)(\.txt|\.rst|\.cff)?$|readme[^/]*\.txt$"
    r"|(-column-metadata\.csv|-table-notes\.txt|_codebook\.txt|packinglist\.txt)$"
    r"|_(metadata|table_title)_\d{4}-\d\d-\d\dT\d+\.(csv|txt)$"
    r"|\.(pdf|docx?|html?|md|xml|shp|shx|prj|cpg|sbn|sbx|qix|qmd|qpj|qml)$",
    re.IGNORECASE,
)
_UNREAD = {
    rb"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password",
    rb"BZh\d1AY": "compressed with bzip2",
    rb"\xfd7zXZ": "compressed with xz",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    rb"7z\xbc\xaf": "a 7-Zip archive",
    rb"(?s).{257}ustar[\x00 ]": "a tar archive",
    rb"%PDF-": "a PDF document",
    rb"ARROW1\x00": "an Arrow or Feather file",
    rb"X\n\0\0\0[\x02\x03]|RD[AX][23]\n": "an RDS or RData file of R, which write.csv() can export",
    rb"<stata_dta>|[\x6e-\x73][\x01\x02]\x01\0": "a Stata file, which `export delimited` can export",
    rb"\0{12}\xc2\xea\x81|HEADER RECORD\*{7}LIB": "a SAS file, which PROC EXPORT can export",
    rb"\$FL[23]@": "an SPSS file",
    rb"\0\0\x27\x0a": "a shapefile's shapes, whose counts are in the .dbf beside it",
    rb"fgb\x03": "a FlatGeobuf file",
    rb"\0\x01\0\0Standard (Jet|ACE)": "an Access database",
    rb"(?i)\s*<(!doctype|html|\?xml)": "a web page or XML document, as a failed download leaves",
}


@dataclass(frozen=True)
class Source:
    """A file to read, and what messages call it. Its format is told from its content alone."""

    name: str
    path: Path
    file_name: str = ""
    """The name that the user gave it, where messages call it by another."""
    code_page: "Source | None" = None
    """The .cpg that came with a shapefile's .dbf."""

    def members(self) -> list["Source"]:
        """The files in a folder, as an unzipped download leaves them."""
        root = Path(self.path)
        names = (path.relative_to(root).as_posix() for path in sorted(root.rglob("*")) if path.is_file())
        return [Source(f"{self.name} ({name})", root / name, f"{self.name}/{name}") for name in names]

    def size(self) -> int:
        if Path(self.path).is_dir():
            return sum(member.size() for member in self.members() if not _is_paperwork(member))
        with self._opened() as file:
            return file.seek(0, io.SEEK_END)

    def head(self, size: int = 512) -> bytes:
        with self._opened() as file:
            return file.read(size)

    def blocks(self) -> Iterator[bytes]:
        """Its bytes, cut at the ends of lines."""
        with self._opened() as file:
            while block := file.read(BLOCK) + file.readline(BLOCK):
                yield block

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        try:
            with Path(self.path).open("rb") as file:
                yield file
        except OSError as error:
            message = f"the file cannot be read: {error.strerror or 'it is a pipe'}. Give a regular file."
            raise InputError.at(self.name, message) from None


def check_size(sources: list[Source], limits: Limits) -> None:
    if sources:
        size = sum(source.size() for source in sources)
        check_limit(limits, "max_bytes", size, sources[0].name, "bytes", "Compress the file")


def scratch_file(scratch: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=scratch)) / "content"


def is_workbook(source: Source) -> bool:
    if not source.head(4).startswith(b"PK\x03\x04"):
        return False
    with reporting_damage(source, "zip or xlsx"), zipfile.ZipFile(source.path) as archive:
        names = archive.namelist()
    if "mimetype" in names or "xl/workbook.bin" in names:
        raise InputError.at(source.name, "the file is an .ods or .xlsb workbook. Save it as xlsx or CSV.")
    return "[Content_Types].xml" in names


def unpack(sources: Sequence[Source], limits: Limits, scratch: Path) -> list[Source]:
    """The plain files in `sources`: themselves, or what they decompress to in the folder `scratch`.

    What comes along with tables is passed over, whether the files are loose, in a folder or in an archive.
    """
    packed, expanded, plain = sum(source.size() for source in sources), 0, list[Source]()
    pending, pages = deque((source, 0) for source in sources), dict[str, Source]()
    while pending:
        file, depth = pending.popleft()
        if Path(file.path).is_dir():
            pending.extend((member, depth) for member in file.members())
        elif _is_paperwork(file) and [source.name for source in sources] != [file.name]:
            pages[_own_name(file)] = file
        elif (kind := _compression(file)) is None:
            plain.append(file)
        elif depth == _MAX_WRAPPERS:
            raise InputError.at(file.name, "the file is an archive within archives. Unpack it first.")
        else:
            for member, blocks in _contents(file, kind):
                pending.append((copy := replace(member, path=scratch_file(scratch)), depth + 1))
                _check_members(sources[0], len(plain) + len(pending))
                with copy.path.open("wb") as out:
                    for block in blocks:
                        check_expansion(file.name, packed, expanded := expanded + len(block), limits)
                        out.write(block)
    _check_members(sources[0], len(plain))
    return [replace(own, code_page=pages.get(f"{_own_name(own)[:-4]}.cpg", own.code_page)) for own in plain]


def _own_name(source: Source) -> str:
    return (source.file_name or source.name).lower()


def _is_paperwork(source: Source) -> bool:
    return _PAPERWORK.search(_own_name(source)) is not None


def _check_members(source: Source, count: int) -> None:
    if not 0 < count <= _MAX_MEMBERS:
        raise InputError.at(source.name, f"this holds {count:,} tables. Send from 1 to {_MAX_MEMBERS:,}.")


def _compression(source: Source) -> str | None:
    head = source.head()
    for signature, kind in _UNREAD.items():
        if re.match(signature, head):
            remedy = "Send CSV, Parquet, xlsx or JSON instead, either plain or in gzip or zip."
            raise InputError.at(source.name, f"the file is {kind}. {remedy}")
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")) and not is_workbook(source):
        return "zip"
    return "gzip" if head.startswith(b"\x1f\x8b") else None


def _contents(source: Source, kind: str) -> Iterator[tuple[Source, Iterator[bytes]]]:
    """Each member, with its bytes. Only reading counts as damage: a full disk is not the file's fault."""

    def blocks(opened: Callable[[], IO[bytes] | gzip.GzipFile]) -> Iterator[bytes]:
        with reporting_damage(source, kind), opened() as stream:
            yield from iter(partial(stream.read, BLOCK), b"")

    if kind == "gzip":
        yield source, blocks(partial(gzip.GzipFile, source.path))
        return
    with reporting_damage(source, kind):
        archive = zipfile.ZipFile(source.path)
    with archive:
        for member in archive.infolist():
            if member.flag_bits & 1:
                raise InputError.at(source.name, "the archive has a password. Send it without one.")
            name = f"{source.name} ({PurePosixPath(member.filename).name[:100]})"
            inner = Source(name, source.path, f"{source.file_name or source.name}/{member.filename}")
            if not member.is_dir() and (not _is_paperwork(inner) or _own_name(inner).endswith(".cpg")):
                yield inner, blocks(partial(archive.open, member))


def check_expansion(name: str, packed: int, unpacked: int, limits: Limits) -> None:
    what, remedy = "bytes after decompression", "Send fewer rows or columns"
    check_limit(limits, "max_decompressed_bytes", unpacked, name, what, remedy)
    ratio = limits.max_compression_ratio
    if unpacked > max(_RATIO_APPLIES_FROM, ratio * packed):
        remedy = "Send it as plain CSV, or raise the limit `max_compression_ratio`."
        raise LimitError.at(name, f"the file expands to over {ratio:,} times its size. {remedy}")


@contextmanager
def reporting_damage(source: Source, kind: str) -> Iterator[None]:
    """The libraries that read files have no one type of error for damage: a dozen built-in ones can come."""
    try:
        yield
    except Exception as error:
        if isinstance(error, MemoryError) or type(error).__module__.startswith("dpvar"):
            raise  # A refusal of our own, or a busy server's, is no fault of the file.
        message = f"the {kind} file is truncated or damaged. Download or save it again."
        raise InputError.at(source.name, message) from None
