"""Text in the encodings that Windows and spreadsheets save."""

import shutil
from pathlib import Path

import chardet

from dpvar.errors import InputError
from dpvar.tables.formats.source import BLOCK, Source, scratch_file

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")


def in_utf8(source: Source, declared: str | None, scratch: Path) -> tuple[Source, list[str]]:
    """The file itself if it is ASCII, or else a copy in UTF-8; and any warning."""
    # A large file's first accent can come anywhere, and only the text around it tells the encoding.
    sample = next((block for block in source.blocks() if not block.isascii() or b"\0" in block), None)
    if sample is None and not declared:
        return source, []
    found = chardet.detect(sample or b"", max_bytes=BLOCK, include_encodings=(*_UNICODE, "cp1252"))
    detected = (found["encoding"] or "utf-8").lower()
    encoding = declared if declared and detected not in _UNICODE[1:] else detected
    copy = Source(source.name, scratch_file(scratch))
    try:
        with (
            Path(source.path).open(encoding=encoding, newline="") as text,
            copy.path.open("w", encoding="utf-8", newline="") as out,
        ):
            shutil.copyfileobj(text, out, BLOCK)
    except UnicodeError:
        message = f"the file is truncated, or is not text in {encoding} throughout, nor Parquet or xlsx."
        raise InputError.at(source.name, f"{message} Save it as UTF-8, or set `reading.encoding`.") from None
    warning = (
        f"{source.name}: the file is not UTF-8, and was read as Windows-1252. "
        "If its names look wrong, save it as UTF-8 or set `reading.encoding`."
    )
    return copy, [] if declared or encoding in _UNICODE else [warning]
