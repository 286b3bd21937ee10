"""Text in the encodings that Windows and spreadsheets save."""

import shutil
from dataclasses import replace
from pathlib import Path

import chardet

from dpvar.errors import InputError
from dpvar.read.formats.source import BLOCK, Source, scratch_file

TELLING_BYTES = 32 * BLOCK
_USUAL = "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be cp1252"


def encoding_of(data: bytes, name: str, warnings: list[str]) -> str:
    found = chardet.detect(data, max_bytes=TELLING_BYTES, include_encodings=_USUAL.split())
    if found["encoding"] == "Windows-1252":
        message = "this is not UTF-8, and was read as Windows-1252. If names look wrong, save it as UTF-8."
        warnings.append(f"{name}: {message}")
    return "utf-8" if found["encoding"] in (None, "ascii") else str(found["encoding"]).lower()


def not_text(name: str) -> InputError:
    message = "the file is truncated, or is not text in one encoding throughout."
    return InputError.at(name, f"{message} Save it as UTF-8, or set `reading.encoding`.")


def in_utf8(source: Source, encoding: str, scratch: Path) -> Source:
    """The file itself, or a copy in the one encoding that Arrow reads."""
    if encoding in ("utf-8", "utf-8-sig"):
        return source
    copy = replace(source, path=scratch_file(scratch))
    with (
        Path(source.path).open(encoding=encoding, newline="") as text,
        copy.path.open("w", encoding="utf-8", newline="") as out,
    ):
        shutil.copyfileobj(text, out)
    return copy
