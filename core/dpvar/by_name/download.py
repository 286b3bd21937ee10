"""Fetching a state's zip from the Census Bureau, or from what `DPVAR_CENSUS_URL` puts in its place."""

import hashlib
import os
import time
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self
from urllib.parse import urlsplit
from urllib.request import url2pathname

from dpvar.census.geography import STATES
from dpvar.census.products import DHC, PL, Product
from dpvar.census.states import POSTAL_CODES
from dpvar.version import __version__

if TYPE_CHECKING:
    import requests

BUREAU = "https://www2.census.gov/programs-surveys/decennial/2020/data"
WAITS = (2, 8, 30)
"""Seconds before each further attempt. A burst of requests makes the Bureau's server reject them all."""
_TIMEOUT, _LONGEST_WAIT, _PIECE, _LARGEST_ZIP = 60, 120, 2**16, 2**31
_PASSING = (408, 429, 500, 502, 503, 504)
_FILES = {
    PL: ("01-Redistricting_File--PL_94-171", "pl"),
    DHC: ("demographic-and-housing-characteristics-file", "dhc"),
}
_HEADERS = {"User-Agent": f"dpvar/{__version__}", "Accept-Encoding": "identity"}


class FetchError(Exception):
    """What went wrong, as the end of a sentence. `wait` is None if trying again at once cannot help."""

    def __init__(self, reason: str, wait: float | None = 0) -> None:
        super().__init__(reason)
        self.wait = wait


@dataclass(frozen=True)
class Zip:
    """One product's file for one state."""

    state: str
    product: Product = PL

    @property
    def name(self) -> str:
        return f"{POSTAL_CODES[self.state].lower()}2020.{_FILES[self.product][1]}.zip"

    @property
    def path(self) -> str:
        return f"{_FILES[self.product][0]}/{STATES[self.state].replace(' ', '_')}/{self.name}"


@dataclass(frozen=True)
class Site:
    base: str

    @classmethod
    def from_environment(cls) -> Self:
        return cls((os.environ.get("DPVAR_CENSUS_URL") or BUREAU).rstrip("/"))

    @property
    def key(self) -> str:
        """Keeps one site's files from passing for another's."""
        return hashlib.sha256(self.base.encode()).hexdigest()[:8]

    def address(self, file: Zip) -> str:
        return f"{self.base}/{file.path}"

    def shown(self, file: Zip) -> str:
        """Without a mirror's password."""
        parts = urlsplit(self.address(file))
        return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()

    def local(self, file: Zip) -> Path | None:
        """The zip itself, if the site is a folder."""
        parts = urlsplit(self.address(file))
        if parts.scheme in ("http", "https"):
            return None
        return Path(url2pathname(parts.path) if parts.scheme == "file" else self.address(file)).expanduser()

    def size(self, file: Zip) -> int | None:
        """None if the server does not say."""
        import requests  # Slow to import, and a cached state never needs it.

        try:
            reply = requests.head(self.address(file), headers=_HEADERS, timeout=_TIMEOUT)
        except requests.RequestException:
            return None
        length = reply.headers.get("Content-Length", "")
        is_zip = reply.status_code == 200 and "html" not in reply.headers.get("Content-Type", "")
        return int(length) if is_zip and length.isdecimal() else None

    def download(self, file: Zip, path: Path, progress: Callable[[int, int], None]) -> None:
        """Carries on from what `path` holds. It leaves a .modified file if it can be carried on again."""
        import requests

        for wait in (*WAITS, None):
            try:
                self._attempt(file, path, progress)
            except requests.RequestException:
                error = FetchError("the server could not be reached, or broke off")
            except FetchError as refusal:
                error = refusal
            else:
                return
            if wait is None or error.wait is None:
                raise error
            time.sleep(max(wait, min(error.wait, _LONGEST_WAIT)))

    def _attempt(self, file: Zip, path: Path, progress: Callable[[int, int], None]) -> None:
        import requests

        stamp = path.with_suffix(".modified")
        have = path.stat().st_size if path.exists() and stamp.exists() else 0
        rest = {"Range": f"bytes={have}-", "If-Range": stamp.read_text("latin-1")} if have else {}
        with requests.get(
            self.address(file), headers=_HEADERS | rest, stream=True, timeout=_TIMEOUT, allow_redirects=False
        ) as reply:
            if reply.status_code != 416:  # It has nothing beyond what is here.
                _check_status(reply)
                have *= reply.status_code == 206
                _receive(reply, path, stamp, have, progress)
        stamp.unlink(missing_ok=True)
        if not zipfile.is_zipfile(path):
            with path.open("rb") as sent:
                start = sent.read(200).strip()
            path.unlink()
            what = "a web page in place of the zip" if start.startswith(b"<") else "a zip that is cut short"
            raise FetchError(f"the server sent {what if start else 'an empty file'}")


def _check_status(reply: "requests.Response") -> None:
    code, pause = reply.status_code, reply.headers.get("Retry-After", "")
    if code in _PASSING:
        raise FetchError(f"the server is busy ({code})", int(pause) if pause.isdecimal() else 0)
    if code not in (200, 206):
        what = {403: "refused the request", 404: "has no such file"}.get(code, "did not send it")
        raise FetchError(f"the server {'pointed elsewhere' if reply.is_redirect else what} ({code})", None)


def _receive(
    reply: "requests.Response", path: Path, stamp: Path, have: int, progress: Callable[[int, int], None]
) -> None:
    """`stamp` is there only while `path` is the start of a zip whose rest can be asked for."""
    length = reply.headers.get("Content-Length", "")
    total = have + int(length) if length.isdecimal() else 0
    if not have:
        stamp.unlink(missing_ok=True)
    with path.open("ab" if have else "wb") as file:
        for piece in reply.iter_content(_PIECE):
            if not have and piece.startswith(b"PK") and (modified := reply.headers.get("Last-Modified")):
                stamp.write_text(modified, "latin-1")
            have += file.write(piece)
            if have > _LARGEST_ZIP:
                stamp.unlink(missing_ok=True)
                raise FetchError("the server sent far more than any state's file holds", None)
            progress(have, max(total, have))
