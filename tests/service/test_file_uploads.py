"""People's files, through a real server and through the command line."""

import csv
import gzip
import io
import json
import subprocess
import sys
import time

import openpyxl
import pytest
from hypothesis import given, settings

from checks.servers.stack import COMMON_LIMITS
from checks.shared import shared
from tests.core.read.files import CLEAN, COUNTS, HEADER, PRESET, SPEC, WHOLE, delimited
from tests.core.read.test_gis import DOWNLOAD
from tests.core.read.test_properties import mutated
from tests.core.read.test_variation import VARIANTS

DPVAR = [sys.executable, "-m", "dpvar_service"]
MAX_ROWS = COMMON_LIMITS["max_rows"]


def upload(api, spec, *counts, path="/v1/releases", **params):
    parts = [("counts", (f"part{i}", content)) for i, content in enumerate(counts)]
    parts += [] if spec is None else [("spec", ("spec.json", json.dumps(spec).encode("utf-8-sig")))]
    return api.post(path, files=parts, params=params)


def finished(api, release, queries):
    body = {"release_id": release["id"], "queries": queries, "replicates": 4, "seed": 1}
    job = api.post("/v1/jobs", json=body).json()
    while job["status"] in ("queued", "running"):
        time.sleep(0.05)
        job = api.get(f"/v1/jobs/{job['id']}").json()
    assert job["status"] == "succeeded", job
    return f"/v1/jobs/{job['id']}/estimates"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "year", "total"),
    [
        ("ppmf_perry_al.csv.gz", 2020, 10_588),
        ("il2020_pl_tract_wide.csv.gz", 2020, 12_812_508),
        ("pl_legacy_ri2018", 2020, 29_225),
        ("DECENNIALPL2020.P1-Data.csv", 2020, None),
        ("census_api_reply.json", None, 21_565),
    ],
)
def test_a_census_file_goes_from_a_dry_run_to_error_bars(api, name, year, total):
    path = shared(f"data/formats/{name}")
    if total is None:
        total = sum(int(row[2]) for row in list(csv.reader(path.read_text("utf-8").splitlines()))[2:])
    files = [file.read_bytes() for file in (sorted(path.iterdir()) if path.is_dir() else [path])]
    before = api.get("/v1/releases").json()
    draft = upload(api, None, *files, path="/v1/inspections", **({"year": year} if year else {})).json()
    assert draft["total"] == total
    assert api.get("/v1/releases").json() == before

    release = upload(api, {"mechanism": WHOLE} | draft["spec"], *files).json()
    rows = api.get(finished(api, release, [{"name": "people", "level": "county"}])).json()["estimates"]
    assert sum(row["value"] for row in rows) == total
    assert any(row["rmse"] > 0 for row in rows)


@pytest.mark.slow
def test_every_variant_is_stored_with_the_same_total(api):
    totals = {name: upload(api, SPEC, content).json().get("total") for name, content in VARIANTS.items()}
    assert totals == dict.fromkeys(VARIANTS, sum(COUNTS.values()))


def test_twenty_problems_come_in_one_reply_and_nothing_is_stored(api):
    before = api.get("/v1/releases").json()
    reply = upload(api, SPEC, delimited([HEADER, *(["01", f"{i:03}", "a", "(X)"] for i in range(1, 51))]))
    assert (reply.status_code, reply.headers["content-type"]) == (422, "application/problem+json")
    named = [row for row in range(2, 52) if f'counts, row {row}, column "count"' in reply.json()["detail"]]
    assert named == list(range(2, 22))
    assert api.get("/v1/releases").json() == before


def test_a_limit_is_set_from_the_environment(api):
    content = gzip.compress((CLEAN + "01,001,a,1\n" * MAX_ROWS).encode())
    reply = upload(api, SPEC, content)
    assert reply.is_client_error
    assert f"more than {MAX_ROWS:,} rows" in reply.json()["detail"]


@pytest.mark.slow
@settings(max_examples=150)
@given(mutated())
def test_a_mutated_file_is_never_a_server_error(api, sample):
    content, spec = sample
    reply = upload(api, spec, content)
    assert reply.status_code in (201, 413, 422), reply.text


def test_downloads_keep_zeros_and_run_no_formula(api):
    release = upload(api, SPEC, delimited([HEADER, ["01", "001", "=1+1", 5]])).json()
    url = finished(api, release, [{"name": "ages", "level": "state", "by": ["age_group"]}])
    [row] = csv.DictReader(api.get(url, params={"format": "csv"}).text.splitlines())
    assert (row["geography"], row["age_group"]) == ("01", "'=1+1")
    header, cells = openpyxl.load_workbook(io.BytesIO(api.get(url, params={"format": "xlsx"}).content)).active
    found = {name.value: (cell.value, cell.data_type) for name, cell in zip(header, cells, strict=True)}
    assert [found[name] for name in ("geography", "age_group", "value")] == [
        ("01", "s"),
        ("=1+1", "s"),
        (5, "n"),
    ]


@pytest.mark.slow
def test_the_command_line_goes_from_a_download_to_error_bars(tmp_path):
    path = shared("data/formats/ppmf_perry_al.csv.gz")
    printed = subprocess.run([*DPVAR, "inspect", path, "--year", "2020"], capture_output=True, check=True)
    job = json.loads(printed.stdout) | {"queries": [{"name": "tracts", "level": "tract"}], "replicates": 4}
    # This is a demonstration release of 2010's census, so it needs the user's word.
    assert b'"VINTAGE" is not 2020' in printed.stderr
    job["release"]["mechanism"] = {"type": "preset", "name": "census-2020-pl94"}
    (tmp_path / "job.json").write_text(json.dumps(job), encoding="utf-16")
    command = [*DPVAR, "estimate", tmp_path / "job.json", "--counts", path, "--workers", "1"]
    printed = subprocess.run(command, capture_output=True, check=True, text=True)
    assert sum(float(row["value"]) for row in csv.DictReader(printed.stdout.splitlines())) == 10_588


@pytest.mark.slow
def test_a_folders_notes_are_passed_over_and_top_level_names_a_level_of_the_file(api):
    files = [*DOWNLOAD.items(), ("README.txt", "One, two\n"), ("README.txt", "Three\n")]
    parts = [("counts", file) for file in files]
    parts.append(("spec", ("spec.json", json.dumps({"mechanism": PRESET, "top_level": "county"}))))
    assert api.post("/v1/inspections", files=parts).json()["total"] == 16
    assert api.post("/v1/releases", files=parts).json()["top_level"] == "county"
