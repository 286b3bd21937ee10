"""Writes this version's data folder and saved replicates to stored/, for every later version to open.

Run it at each release: python -m tests.e2e.store_folder. Never replace a released version's archive.
"""

import json
import tarfile
import tempfile
from pathlib import Path

from checks.bureau import publish, small_state
from checks.servers.stack import TOWNS, Stack, dpvar
from dpvar import __version__, bootstrap
from dpvar_service import examples


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def one_of_each(api):
    """Stores each other kind of mechanism and of job, and gives the paths that show them."""
    noise = {"noise": "gaussian", "rho": 0.5, "neighbors": "bounded"}
    voters = {"levels": ["state"], "counts": [{"state": "44", "voting_age": "18_plus", "count": 900}]}
    releases = [
        examples.RELEASE | {"mechanism": {"type": "independent", "threshold": 2, **noise}},
        examples.RELEASE | {"mechanism": {"type": "matrix", "strategy": "wavelet", **noise}},
        voters | {"test_data": True, "mechanism": {"type": "preset", "name": "census-2020-pl94"}},
    ]
    jobs = [api.submit({"release": release, "replicates": 5}) for release in releases]
    jobs.append(api.submit({"release": examples.RELEASE, "method": "closed_form"}))
    files = [
        ("replicates", f"town,age,count\neast,child,310\neast,adult,{count}\n".encode())
        for count in (1060, 1071)
    ]
    jobs.append(api.expect(201, "POST", f"/v1/releases/{jobs[-1]['release_id']}/imports", files=files))
    small = {"release": examples.RELEASE, "runs": 8, "replicates": 8, "releases": 1}
    jobs.append(api.expect(202, "POST", "/v1/studies", json=small))
    for job in map(api.ended, jobs):
        path = f"/v1/jobs/{job['id']}"
        yield from (path, f"{path}/spec", f"/v1/releases/{job['release_id']}")
        yield f"{path}/report" if job["kind"] == "study" else f"{path}/estimates"
    state = api.ended(
        api.submit({"release": {"census_2020": "WY"}, "replicates": 3, "keep_replicates": True})
    )
    api.expect(200, "PUT", "/v1/publications/wy", json={"job_id": state["id"]})
    yield f"/v1/jobs/{state['id']}/estimates"
    for variable in ("P2_002N", "P5_001N", "H1_003N"):
        yield f"/v1/publications/wy/rows?level=place&geography=5610000&variable={variable}"


def main(folder):
    mirror = publish(folder / "mirror", "56", small_state().zip())
    with Stack(folder, census_url=mirror, cache_dir=folder / "cache") as stack:
        key = dpvar("keys", "create", env=stack.env).stdout.strip()
        api = stack.client(key)
        stack.serve(workers=1)
        job = api.ended(api.submit({**TOWNS, "replicates": 20, "keep_replicates": True}))
        kept = {"key": key, "job": job, "rows": api.rows(job), "queries": {"queries": TOWNS["queries"]}}
        kept["token"] = api.expect(201, "POST", f"/v1/jobs/{job['id']}/tokens")["token"]
        kept["replies"] = {path: api.expect(200, "GET", path) for path in one_of_each(api)}
        stack.server.terminate()
        stack.server.wait()
        stack.serve(workers=0)
        kept["queued"] = api.submit({"release_id": job["release_id"], **kept["queries"]})
        stack.server.terminate()
        stack.server.wait()
    replicates = bootstrap({**TOWNS, "replicates": 20})
    replicates.save(folder / "saved")
    kept["saved_rows"] = replicates.query().rows()
    (folder / "data" / "reserve").unlink()  # A megabyte of filler, which a server makes again.
    (folder / "expected.json").write_text(json.dumps(kept))
    with tarfile.open(Path(__file__).parent / "stored" / f"{__version__}.tar.gz", "w:gz") as tar:
        for name in ("data", "saved", "expected.json"):
            tar.add(folder / name, name, filter=anonymous)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
