"""The backup and restore of docs/operations.md, and the data that earlier versions wrote."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from checks.servers.stack import TOWNS, Stack
from dpvar import Replicates
from dpvar_service import examples
from tests.archives import as_then, unpack
from tests.speed import first_quick

STORED = sorted((Path(__file__).parent / "stored").glob("*.tar.gz"))


@pytest.mark.slow
@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_backup_of_a_busy_server_restores_finished_and_running_jobs(request, tmp_path, database):
    old, new = {}, {}
    if database == "postgres":
        postgres = request.getfixturevalue("postgres")
        old, new = {"database_url": postgres.new_database()}, {"database_url": postgres.new_database()}
    (backup := tmp_path / "backup").mkdir()
    with Stack(tmp_path / "old", faulty=True, lease_seconds=2, **old) as stack:
        stack.serve(workers=1)
        finished = stack.api.submit(examples.JOB)
        rows = stack.api.rows(finished)
        stack.fault(TOWNS["seed"], "hold", [50])
        running = stack.api.submit(TOWNS)
        stack.struck(TOWNS["seed"])
        if old:
            subprocess.run(
                [postgres.bin / "pg_dump", "-Fc", "-f", tmp_path / "dump", old["database_url"]], check=True
            )
        else:
            with (
                closing(sqlite3.connect(stack.data / "dpvar.db")) as live,
                closing(sqlite3.connect(backup / "dpvar.db")) as copy,
            ):
                live.backup(copy)
        stack.mend(TOWNS["seed"])
        later_rows = stack.api.rows(running)
        shutil.copytree(stack.data / "arrays", backup / "arrays", ignore=shutil.ignore_patterns("scratch"))
    shutil.rmtree(stack.data)
    if new:
        subprocess.run(
            [postgres.bin / "pg_restore", "-d", new["database_url"], tmp_path / "dump"], check=True
        )
    with Stack(tmp_path / "new", data_dir=backup, **new) as stack:
        stack.serve(workers=1)
        assert stack.api.rows(finished) == rows
        assert stack.api.rows(running) == later_rows


def unpacked(archive, folder):
    unpack(archive, folder)
    return json.loads((folder / "expected.json").read_text())


@pytest.mark.parametrize("archive", STORED[1:], ids=lambda path: path.name)  # 0.1.0 saved none.
def test_replicates_that_an_earlier_release_saved_still_answer(tmp_path, archive):
    then = unpacked(archive, tmp_path)["saved_rows"]
    now = Replicates.open(tmp_path / "saved").query().rows()
    for field in ("value", "variance", "bias"):
        assert [row[field] for row in now] == pytest.approx([row[field] for row in then])


@pytest.mark.parametrize("archive", first_quick(STORED), ids=lambda path: path.name)
def test_a_data_folder_of_an_earlier_release_still_works(tmp_path, archive):
    kept = unpacked(archive, tmp_path)
    with Stack(tmp_path / "stack", data_dir=tmp_path / "data") as stack:
        stack.serve(workers=1)
        stack.api.expect(401, "GET", "/v1/jobs")
        api, job = stack.client(kept["key"]), kept["job"]
        assert as_then(api.rows(job), kept["rows"]) == kept["rows"]
        noticed = []
        for path, then in kept["replies"].items():
            now = api.expect(200, "GET", path)
            if (doubts := (now.get("result") or now).get("doubts")) and doubts[0]["code"] == "outdated":
                now["warnings"].remove(doubts[0]["text"])
                noticed.append(path)
            if now.get("preset") == "census-2020-pl94" and archive.name.startswith("0.1.0"):
                # It now describes the corrected mechanism, and the same counts.
                assert len(now["measurements"]) > len(then["measurements"])
                then = {name: then[name] for name in ("id", "levels", "attributes", "total", "nodes")}
            assert as_then(now, then) == then
        assert len(noticed) == 2 * archive.name.startswith("0.1.0")  # The preset's job, and its estimates.
        assert (
            api.expect(200, "GET", f"/v1/releases/{job['release_id']}")["input_hash"]
            == job["provenance"]["input_hash"]
        )
        asked = stack.client(kept["token"]).expect(
            200, "POST", f"/v1/jobs/{job['id']}/queries", json=kept["queries"]
        )
        assert [row["variance"] for row in asked["estimates"]] == pytest.approx(
            [row["variance"] for row in kept["rows"]]
        )
        assert [row["value"] for row in api.rows(kept["queued"])] == [row["value"] for row in kept["rows"]]
