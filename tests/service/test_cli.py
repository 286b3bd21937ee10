import csv
import io
import json
import socket
import subprocess
import sys

import pytest

from checks.servers.stack import ROOT, dpvar, environment
from dpvar_service import examples


@pytest.fixture
def job(tmp_path):
    (path := tmp_path / "job.json").write_text(json.dumps({**examples.JOB, "keep_replicates": False}))
    return path


def test_a_pipe_gets_csv_and_nothing_else(job):
    done = dpvar("estimate", job, "--workers", 1)
    rows = csv.DictReader(io.StringIO(done.stdout.removeprefix("\ufeff")))
    assert [row["value"] for row in rows] == ["310", "1069", "3", "14"]
    assert "seed 7" in done.stderr
    assert json.loads(dpvar("estimate", job, "--plan").stdout)["cost"]["rows"] == 4


@pytest.mark.slow
def test_a_simulated_release_can_be_inspected_and_estimated(job, tmp_path):
    folder = tmp_path / "release"
    assert "protects nothing" in dpvar("simulate", job, "-o", folder, "--seed", 3).stderr
    assert "exists already" in dpvar("simulate", job, "-o", folder).stderr
    files = (folder / "counts.csv", "--geographies", folder / "geographies.csv")
    job.write_text(dpvar("inspect", *files, "--spec", folder / "spec.json").stdout)
    done = dpvar("estimate", job, "--counts", *files, "--workers", 1)
    total = sum(int(row["count"]) for row in csv.DictReader(files[0].read_text("utf-8-sig").splitlines()))
    assert int(next(csv.DictReader(io.StringIO(done.stdout)))["value"]) == total


@pytest.mark.slow
def test_slips_get_a_message_and_no_traceback(job, tmp_path):
    data = {"data_dir": tmp_path / "data"}
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, settings, code, message in [
            (("estimate", job, "-o", tmp_path / "out.txt"), {}, 2, "must end in .csv"),
            (("estimate", job), {"max_rows": "many"}, 2, "DPVAR_MAX_ROWS"),
            (("worker",), data, 2, "DPVAR_BROKER_URL"),
            (("serve",), {**data, "cors_origins": "portal.example"}, 2, "is not an origin"),
            (("serve", "--host", "0.0.0.0"), data, 1, "dpvar keys create"),
            (("serve", "--port", taken.getsockname()[1]), data, 1, "Choose another"),
        ]:
            done = dpvar(*arguments, env=environment(**settings))
            assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (
                code,
                True,
                False,
            ), done


def test_the_command_starts_without_the_heavy_libraries():
    code = "import sys, dpvar_service.cli; print(*{'numpy', 'fastapi', 'sqlalchemy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


@pytest.mark.slow
def test_the_demo_prints_rows_and_keeps_serving(tmp_path):
    command = [sys.executable, "-m", "dpvar_service.demo", ROOT / "examples/towns.json", "0"]
    with subprocess.Popen(
        command, env=environment(data_dir=tmp_path), stdout=subprocess.PIPE, text=True
    ) as demo:
        try:
            shown = ""
            while "Serving at" not in shown and (line := demo.stdout.readline()):
                shown += line
            assert "north/alder" in shown
            assert "invariant" in shown
            assert demo.poll() is None
        finally:
            demo.terminate()
        assert demo.wait(30) == 0
