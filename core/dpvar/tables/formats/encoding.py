"""Text in the encodings that Windows and spreadsheets save."""

import codecs
from collections.abc import Iterator
from pathlib import Path

from dpvar.errors import InputError
from dpvar.tables.formats.source import Source, scratch_file

_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_OR_WINDOWS = "dpvar-windows-1252"


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    """Read only the bytes that are not UTF-8 this way, since files of both kinds get pasted together."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252"), error.end


codecs.register_error(_OR_WINDOWS, _as_windows_1252)


def _unicode_encoding(head: bytes) -> str | None:
    """The encoding that a byte-order mark gives away, or the zero bytes of UTF-16."""
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 and min(even, odd) < max(even, odd) / 8:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def decode(data: bytes, name: str) -> str:
    encoding = _unicode_encoding(data[:512])
    return "".join(_decoded(iter([data]), name, encoding))


def in_utf8(source: Source, declared: str | None, scratch: Path) -> tuple[Source, list[str]]:
    """The file itself if it is UTF-8 already, or else a copy that is; and any warning."""
    head = source.head()
    encoding, warnings = _unicode_encoding(head) or declared, []
    if encoding is None and head.count(0) > len(head) / 8:
        raise _not_text(source.name)
    if encoding in (None, "utf-8-sig") and _is_utf8(source):
        return source, []
    if encoding is None:
        warnings.append(
            f"{source.name}: the file is not UTF-8, and was read as Windows-1252. "
            "If its names look wrong, save it as UTF-8 or set `reading.encoding`."
        )
    path = scratch_file(scratch)
    with path.open("wb") as out:
        for text in _decoded(source.blocks(), source.name, encoding):
            out.write(text.encode(errors="replace"))
    return Source(source.name, path), warnings


def _is_utf8(source: Source) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for block in source.blocks():
            if not block.isascii() or decoder.getstate()[0]:
                decoder.decode(block)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return False
    return True


def _decoded(blocks: Iterator[bytes], name: str, encoding: str | None) -> Iterator[str]:
    errors = _OR_WINDOWS if encoding in (None, "utf-8-sig") else "strict"
    decoder = codecs.getincrementaldecoder(encoding or "utf-8")(errors)
    try:
        for block in blocks:
            yield decoder.decode(block)
        yield decoder.decode(b"", final=True)
    except UnicodeError:
        if encoding is None:
            raise _not_text(name) from None
        message = f"the file is truncated, or is not {encoding} throughout. Save it again as UTF-8."
        raise InputError.at(name, message) from None


def _not_text(name: str) -> InputError:
    return InputError.at(
        name,
        "the file is not text in UTF-8, UTF-16 or Windows-1252, nor Parquet or xlsx. "
        "Save it as CSV in UTF-8, or set `reading.encoding`.",
    )
