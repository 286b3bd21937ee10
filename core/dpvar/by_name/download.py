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
from dpvar.census.states import POSTAL_CODES
from dpvar.version import __version__

if TYPE_CHECKING:
    import requests

BUREAU = "https://www2.census.gov/programs-surveys/decennial/2020/data"
WAITS = (2, 8, 30)
"""Seconds before each further attempt. A burst of requests makes the Bureau's server reject them all."""
_TIMEOUT, _LONGEST_WAIT, _PIECE, _LARGEST_ZIP = 60, 120, 2**16, 2**31
_PASSING = (408, 429, 500, 502, 503, 504)
_HEADERS = {"User-Agent": f"dpvar/{__version__}", "Accept-Encoding": "identity"}


class FetchError(Exception):
    """What went wrong, as the end of a sentence. `wait` is None if trying again at once cannot help."""

    def __init__(self, reason: str, wait: float | None = 0) -> None:
        super().__init__(reason)
        self.wait = wait


def zip_name(state: str) -> str:
    return f"{POSTAL_CODES[state].lower()}2020.pl.zip"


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

    def address(self, state: str) -> str:
        folder = STATES[state].replace(" ", "_")
        return f"{self.base}/01-Redistricting_File--PL_94-171/{folder}/{zip_name(state)}"

    def shown(self, state: str) -> str:
        """Without a mirror's password."""
        parts = urlsplit(self.address(state))
        return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()

    def local(self, state: str) -> Path | None:
        """The zip itself, if the site is a folder."""
        parts = urlsplit(self.address(state))
        if parts.scheme in ("http", "https"):
            return None
        return Path(url2pathname(parts.path) if parts.scheme == "file" else self.address(state)).expanduser()

    def size(self, state: str) -> int | None:
        """None if the server does not say."""
        import requests  # Slow to import, and a cached state never needs it.

        try:
            reply = requests.head(self.address(state), headers=_HEADERS, timeout=_TIMEOUT)
        except requests.RequestException:
            return None
        length = reply.headers.get("Content-Length", "")
        is_zip = reply.status_code == 200 and "html" not in reply.headers.get("Content-Type", "")
        return int(length) if is_zip and length.isdecimal() else None

    def download(self, state: str, path: Path, progress: Callable[[int, int], None]) -> None:
        """Carries on from what `path` holds. It leaves a .modified file if it can be carried on again."""
        import requests

        for wait in (*WAITS, None):
            try:
                self._attempt(state, path, progress)
            except requests.RequestException:
                error = FetchError("the server could not be reached, or broke off")
            except FetchError as refusal:
                error = refusal
            else:
                return
            if wait is None or error.wait is None:
                raise error
            time.sleep(max(wait, min(error.wait, _LONGEST_WAIT)))

    def _attempt(self, state: str, path: Path, progress: Callable[[int, int], None]) -> None:
        import requests

        stamp = path.with_suffix(".modified")
        have = path.stat().st_size if path.exists() and stamp.exists() else 0
        rest = {"Range": f"bytes={have}-", "If-Range": stamp.read_text("latin-1")} if have else {}
        with requests.get(
            self.address(state), headers=_HEADERS | rest, stream=True, timeout=_TIMEOUT, allow_redirects=False
        ) as reply:
            if reply.status_code != 416:  # It has nothing beyond what is here.
                _check_status(reply)
                have *= reply.status_code == 206
                _receive(reply, path, stamp, have, progress)
        stamp.unlink(missing_ok=True)
        if not zipfile.is_zipfile(path):
            with path.open("rb") as file:
                start = file.read(200).strip()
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
