"""What `make run` does: serves, sends a job through the HTTP API, shows the answer, and keeps serving."""

import json
import os
import socket
import sys
import threading
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from dpvar.allocator import cores
from dpvar_service import server
from dpvar_service.cli import display
from dpvar_service.cli.failures import explained
from dpvar_service.cli.servers import load_settings
from dpvar_service.settings import ServiceSettings

_HOST = "127.0.0.1"
_WAIT = {"Prefer": "wait=30"}


def main(job: Path, port: int) -> None:
    os.environ.setdefault("DPVAR_LOG_LEVEL", "warning")
    settings = load_settings(ServiceSettings, None)
    with socket.socket() as probe:
        if port and probe.connect_ex((_HOST, port)) == 0:
            print(f"Port {port} is taken, so the server will use another.")
            port = 0
    server.serve(
        settings,
        _HOST,
        port,
        cores(),
        lambda url: threading.Thread(target=_show, args=(url, job), daemon=True).start(),
    )


def _show(url: str, path: Path) -> None:
    print(f"Sending {path}, which is synthetic, to {url}/v1/jobs.")
    print("After an install, the first job also waits for the solver to compile.", flush=True)
    try:
        job = _call(f"{url}/v1/jobs", path.read_bytes())
        while job["status"] in ("queued", "running"):
            job = _call(f"{url}/v1/jobs/{job['id']}")
        page = _call(f"{url}/v1/jobs/{job['id']}/estimates?limit=12")
    except HTTPError as error:
        print(f"The example was refused: {json.load(error)['detail']}")
    else:
        display.print_rows(page["estimates"])
        print(f"All {job['result']['rows']:,} rows: {url}/v1/jobs/{job['id']}/estimates?format=csv")
    print(f"Serving at {url}, with the API's reference at {url}/docs. Stop with Ctrl-C.", flush=True)


def _call(url: str, body: bytes | None = None) -> Any:
    # No proxy, whatever the environment names: the server is on this machine.
    opener = build_opener(ProxyHandler({}))
    with opener.open(Request(url, body, {"Content-Type": "application/json", **_WAIT})) as reply:
        return json.load(reply)


if __name__ == "__main__":
    with explained():
        main(Path(sys.argv[1]), int(sys.argv[2]))
