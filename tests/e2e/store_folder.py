"""Writes this version's data folder to stored/, for every later version to open.

Run it at each release: python -m tests.e2e.store_folder. Never replace a released version's archive.
"""

import json
import tarfile
import tempfile
from pathlib import Path

from dpvar import __version__
from tests.servers.stack import TOWNS, Stack, dpvar


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main(folder):
    with Stack(folder) as stack:
        key = dpvar("keys", "create", env=stack.env).stdout.strip()
        api = stack.client(key)
        stack.serve(workers=1)
        job = api.ended(api.submit({**TOWNS, "replicates": 20, "keep_replicates": True}))
        kept = {"key": key, "job": job, "rows": api.rows(job), "queries": {"queries": TOWNS["queries"]}}
        kept["token"] = api.expect(201, "POST", f"/v1/jobs/{job['id']}/tokens")["token"]
        stack.server.terminate()
        stack.server.wait()
        stack.serve(workers=0)
        kept["queued"] = api.submit({"release_id": job["release_id"], **kept["queries"]})
        stack.server.terminate()
        stack.server.wait()
    (folder / "expected.json").write_text(json.dumps(kept))
    with tarfile.open(Path(__file__).parent / "stored" / f"{__version__}.tar.gz", "w:gz") as tar:
        for name in ("data", "expected.json"):
            tar.add(folder / name, name, filter=anonymous)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
