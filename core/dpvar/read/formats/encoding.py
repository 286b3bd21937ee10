"""Text in the encodings that Windows and spreadsheets save."""

import re
from collections import deque
from itertools import islice
from pathlib import Path

import chardet

from dpvar.errors import InputError
from dpvar.read.formats.source import BLOCK, Source, scratch_file

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
NOT_UTF8 = "this is not UTF-8, and was read as Windows-1252. If its names look wrong, save it as UTF-8"


def encoding_of(sample: bytes) -> str:
    found = chardet.detect(sample, max_bytes=4 * BLOCK, include_encodings=(*_UNICODE, "cp1252"))
    return name if (name := (found["encoding"] or "utf-8").lower()) in _UNICODE else "cp1252"


def in_utf8(source: Source, declared: str | None, scratch: Path) -> tuple[Source, list[str]]:
    """The file itself if it is ASCII, or else a copy in UTF-8; and any warning."""
    # Only the text around accents tells the encoding, and two files that were pasted together have two.
    telling = (block for block in source.blocks() if not block.isascii() or b"\0" in block)
    if not (sample := b"".join([*islice(telling, 1), *deque(telling, 1)])) and not declared:
        return source, []
    import ftfy  # Here, since it takes a noticeable time to load and most files are ASCII.

    detected = encoding_of(sample)
    encoding = declared if declared and detected not in _UNICODE[1:] else detected
    is_guess, copy = not declared and encoding == "cp1252", Source(source.name, scratch_file(scratch))
    try:
        with (
            Path(source.path).open(encoding="sloppy-cp1252" if is_guess else encoding, newline="") as text,
            copy.path.open("w", encoding="utf-8", newline="") as out,
        ):
            while line := text.readline(BLOCK):
                line = ftfy.fix_encoding(line) if is_guess and not line.isascii() else line
                if is_guess and re.search("[\x80-\x9f]", line):
                    raise UnicodeError
                out.write(line)
    except UnicodeError:
        message = f"the file is truncated, or is not text in {encoding} throughout, nor Parquet or xlsx."
        raise InputError.at(source.name, f"{message} Save it as UTF-8, or set `reading.encoding`.") from None
    return copy, [f"{source.name}: {NOT_UTF8} or set `reading.encoding`."] * is_guess
