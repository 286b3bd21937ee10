"""Whatever happens to a stored file, a caller gets the right numbers or an error."""

import json
import os
import random
import shutil
import sqlite3
from contextlib import closing, contextmanager

import psutil
import pytest

from checks.servers.inside import inside
from checks.servers.stack import dpvar
from dpvar_service import examples
from dpvar_service.verification import verify
from tests.archives import unpack
from tests.e2e.test_backup import STORED
from tests.speed import first_quick

# Large enough that the files have several blocks.
RELEASE = {
    "levels": ["county", "tract"],
    "attributes": [{"name": "age", "categories": [f"a{age}" for age in range(8)]}],
    "mechanism": {"type": "independent", "noise": "gaussian", "scale": 2},
    "counts": [
        {"county": f"c{i // 50}", "tract": f"t{i}", "age": f"a{age}", "count": i * age % 97}
        for i in range(300)
        for age in range(8)
    ],
}
QUERIES = {"queries": [{"name": "q", "level": "tract", "by": ["age"]}]}
ONE_ROW = {"queries": [{"name": "q", "level": "tract", "geographies": ["c3/t170"]}]}
JOB = {**QUERIES, "replicates": 8, "seed": 1, "interval": "census"}
HARMS = ("flip", "zero", "cut", "empty", "remove")


@contextmanager
def harmed(path, harm, rng):
    """In place, as a failing disk would."""
    content = path.read_bytes()
    at = rng.choice([i for i in rng.sample(range(len(content)), 50) if content[i]])
    with path.open("r+b") as file:
        file.seek(at)
        match harm:
            case "flip":
                file.write(bytes([content[at] ^ 1 << rng.randrange(8)]))
            case "zero":
                file.write(bytes(min(4096, len(content) - at)))
            case "cut" | "empty":
                file.truncate(at if harm == "cut" else 0)
            case "remove":
                path.unlink()
    try:
        yield
    finally:
        path.write_bytes(content)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with inside(tmp_path_factory.mktemp("data")) as server:
        server.release = server.api.expect(201, "POST", "/v1/releases", json=RELEASE)["id"]
        server.kept = server.run({"release_id": server.release, "keep_replicates": True, **JOB})["id"]
        study = {"release": examples.RELEASE, "runs": 8, "replicates": 8, "releases": 1}
        server.study = server.run(study, "/v1/studies")["id"]
        yield server


def replies(server, record):
    """From each route that reads the record's files."""
    api, job = server.api, f"/v1/jobs/{server.kept}"
    if record == server.study:
        return [api.get(f"/v1/jobs/{record}/report?format={kind}") for kind in ("json", "html")]
    return [
        api.post(f"{job}/queries", json=ONE_ROW),
        api.post(f"{job}/row-replicates", json=QUERIES),
        api.get(f"{job}/replicates?format=parquet"),
        api.get(f"{job}/estimates?geography=c3/t170"),
        api.get(f"{job}/estimates?format=csv"),
    ]


def damaged(server):
    return [finding.record_id for finding in verify(server.store) if finding.state == "damaged"]


@pytest.mark.parametrize("name", first_quick(["kept", "release", "study"]))
def test_a_damaged_file_gives_the_right_reply_or_an_error_that_names_its_record(server, name):
    record, rng = getattr(server, name), random.Random(1)
    right = [reply.raise_for_status().content for reply in replies(server, record)]
    for path in sorted(server.arrays.glob(f"*/{record}/**/*.*")):
        if path.parent.name == "chunks":
            continue
        for harm in rng.sample(HARMS, 2) if name == "release" else HARMS:
            with harmed(path, harm, rng):
                # First with the record open from before, and then afresh.
                met = replies(server, record) if name == "kept" else []
                server.context.opened.forget(server.release, server.kept)
                met += replies(server, record)
                assert any(reply.is_error for reply in met), (path, harm)
                for reply, content in zip(met, right * 2, strict=False):
                    if reply.content != content:
                        problem = reply.json()
                        assert problem["type"] == "urn:dpvar:problem:damaged", (path, harm, problem)
                        assert record in problem["detail"]
                        assert "backup" in problem["detail"]
                assert damaged(server) == [record]
            replies(server, record)[0].raise_for_status()
    assert not damaged(server)


def test_a_job_on_a_release_that_was_damaged_after_it_was_accepted_fails(server):
    job = server.api.submit({"release_id": server.release, **JOB})
    server.runner.forget()
    with harmed(server.arrays / f"releases/{server.release}/2.values.npy", "zero", random.Random(1)):
        server.work()
    error = server.api.ended(job)["error"]
    assert error["type"] == "damaged"
    assert server.release in error["detail"]


@pytest.mark.parametrize("harm", first_quick(HARMS))
def test_damaged_replicates_are_run_again_and_never_reduced_or_inherited(server, harm):
    rng, job = random.Random(2), {"release_id": server.release, **JOB}
    right, longer = (server.api.rows(server.run(job | {"replicates": n})) for n in (8, 12))
    running = server.api.submit(job)
    server.runner.run_next()
    [chunk] = server.arrays.glob(f"jobs/{running['id']}/chunks/*")
    with harmed(chunk, harm, rng):
        server.work()
    assert server.api.rows(running) == right
    [kept] = server.arrays.glob(f"jobs/{server.kept}/*/replicates.arrow")
    for parent, path in ((running["id"], chunk), (server.kept, kept)):
        with harmed(path, harm, rng):
            extended = server.run({"replicates": 12}, f"/v1/jobs/{parent}/extend")
        assert server.api.rows(extended) == longer


def test_files_that_are_sound_but_another_records_are_refused(server):
    ours, theirs = (server.run({"release_id": server.release, **JOB, "seed": seed})["id"] for seed in (5, 6))
    [target], [source] = (server.arrays.glob(f"jobs/{job}/result-*") for job in (ours, theirs))
    shutil.copytree(source, target, dirs_exist_ok=True)
    assert ours in server.api.expect(500, "GET", f"/v1/jobs/{ours}/estimates")["detail"]
    server.api.expect(204, "DELETE", f"/v1/jobs/{ours}")


@pytest.mark.parametrize("route", ["queries", "estimates"])
@pytest.mark.parametrize("gone", ["all", "some"])
def test_a_request_that_races_a_delete_gets_a_404(server, monkeypatch, route, gone):
    job = server.run({"release_id": server.release, "keep_replicates": True, **JOB})["id"]
    result = server.store.jobs.result

    def overtaken(record):
        folder = result(record)
        server.store.jobs.delete(record.tenant, record.id)
        if gone == "some":
            folder.mkdir(parents=True)
        return folder

    monkeypatch.setattr(server.store.jobs, "result", overtaken)
    method, body = ("POST", ONE_ROW) if route == "queries" else ("GET", None)
    server.api.expect(404, method, f"/v1/jobs/{job}/{route}", json=body)


def test_open_records_hold_no_descriptors(server):
    before = psutil.Process().num_fds()
    server.context.opened.forget(server.release, server.kept)
    replies(server, server.kept)
    held = [file.path for file in psutil.Process().open_files()]
    held += [mapping.path for mapping in psutil.Process().memory_maps()]
    assert not [path for path in held if path.startswith(str(server.arrays))]
    assert psutil.Process().num_fds() < before + 10


@pytest.mark.slow
def test_a_folder_from_before_checksums_is_given_them_by_the_command(tmp_path):
    unpack(STORED[0], tmp_path)
    then, data = json.loads((tmp_path / "expected.json").read_text()), tmp_path / "data"
    release, job = then["job"]["release_id"], then["job"]["id"]
    assert "no dpvar.db" in dpvar("verify", "--data-dir", tmp_path).stderr
    with inside(data) as server:
        states = {finding.record_id: finding.state for finding in verify(server.store)}
        assert states[release] == states[job] == "unchecked"
        # A release has always had a hash of its counts, so damage to those is not taken for right.
        values = data / f"arrays/releases/{release}/2.values.npy"
        content = values.read_bytes()
        values.write_bytes(content[:-16] + bytes(16))
        assert damaged(server) == [release]
        values.write_bytes(content)
        done = dpvar("verify", "--data-dir", data, "--add-checksums")
        assert (done.returncode, done.stdout) == (0, ""), done.stderr
        assert {finding.state for finding in verify(server.store)} == {"sound"}
        api = server.client(then["key"])
        assert [row["variance"] for row in api.rows(then["job"])] == [row["variance"] for row in then["rows"]]
        os.truncate(next(data.glob(f"arrays/jobs/{job}/*/replicates.arrow")), 100)
    done = dpvar("verify", "--data-dir", data)
    assert done.returncode == 1
    assert f"{job} is damaged: replicates.arrow is cut short" in done.stdout
    for name in ("arrays/dpvar.json", "dpvar.db"):
        with harmed(data / name, "cut", random.Random(1)):
            assert "is damaged. Restore it from a backup" in dpvar("verify", "--data-dir", data).stderr


@contextmanager
def flipped(server, table, column, record, bit):
    """One bit of a value's text, in SQLite's own file."""
    with closing(sqlite3.connect(server.settings.data_dir / "dpvar.db", isolation_level=None)) as database:
        change = f"UPDATE {table} SET {column} = CAST(? AS TEXT) WHERE id = ?"
        [(text,)] = database.execute(f"SELECT CAST({column} AS BLOB) FROM {table} WHERE id = ?", [record])
        at, altered = bit // 8 % len(text), bytearray(text)
        altered[at] ^= 1 << bit % 8
        database.execute(change, [bytes(altered), record])
        yield
        database.execute(change, [text, record])


@pytest.mark.parametrize(
    "column", first_quick(["summary", "cost", "warnings", "diagnostics", "spec", "chunks", "status"])
)
def test_a_flipped_bit_in_a_jobs_record_is_found_and_spoils_no_other(server, column):
    job = server.run({"release_id": server.release, **JOB})["id"]
    others = server.api.expect(200, "GET", "/v1/jobs")["jobs"][1:]
    for bit in random.Random(1).sample(range(2000), 6):
        with flipped(server, "jobs", column, job, bit):
            assert damaged(server) == [job], bit
            assert server.api.expect(200, "GET", "/v1/jobs")["jobs"][1:] == others
            route = {"spec": "spec", "chunks": None}.get(column, "estimates")
            if route:
                assert job in server.api.expect(500, "GET", f"/v1/jobs/{job}/{route}")["detail"]
    with flipped(server, "jobs", column, job, 7):
        server.api.expect(204, "DELETE", f"/v1/jobs/{job}")


def test_a_record_that_has_no_checksum_yet_spoils_no_other_either(server):
    job = server.api.submit({"release_id": server.release, **JOB})["id"]
    for bit in (0, 16):  # No longer JSON, and then a field under another name.
        with flipped(server, "jobs", "cost", job, bit):
            assert damaged(server) == [job]
            assert server.api.expect(200, "GET", "/v1/jobs")["jobs"][0]["error"]["type"] == "damaged"
    server.api.expect(204, "DELETE", f"/v1/jobs/{job}")
