"""A folder's `checksums.json`: each file's size, and a CRC-32 of each 16 KiB of it, in hexadecimal."""

import json
import zlib
from functools import partial
from pathlib import Path

CHECKSUMS_FILE = "checksums.json"
BLOCK = 2**14
BYTES_AT_ONCE = 2**8 * BLOCK


def write_checksums(folder: Path) -> None:
    """Of the files in the folder and beneath it, as they are now."""
    listing = {}
    for path in sorted({path for path in folder.rglob("*") if not path.is_dir()} - {folder / CHECKSUMS_FILE}):
        with path.open("rb") as file:
            pieces = iter(partial(file.read, BYTES_AT_ONCE), b"")
            sums = b"".join(block_sums(memoryview(piece)) for piece in pieces)
            listing[path.relative_to(folder).as_posix()] = {"bytes": file.tell(), "crc32": sums.hex()}
    (folder / CHECKSUMS_FILE).write_text(json.dumps(listing), encoding="utf-8")


def block_sums(data: memoryview) -> bytes:
    return b"".join(zlib.crc32(data[at : at + BLOCK]).to_bytes(4) for at in range(0, len(data), BLOCK))
