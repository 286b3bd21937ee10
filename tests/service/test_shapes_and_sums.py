"""Shapes, Poisson events and sums give the same through a server and the command as in Python."""

import io
import json

import pandas as pd
import pytest

import dpvar
from checks.servers import stack
from checks.servers.inside import inside
from tests.core.analysis import test_publishers as publishers
from tests.core.analysis.test_shapes import BLOCKS, COUNTS, HALVES, JOB, OUTLINES, RELEASE, box, drawn, saved

CUTTING = drawn(box(0, 0, 2.7, 6), box(2.7, 0, 6, 6)).to_crs(3735)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with inside(tmp_path_factory.mktemp("shapes")) as server:
        yield server


@pytest.fixture(scope="module")
def town():
    return dpvar.bootstrap(JOB, COUNTS, BLOCKS)


def test_shapes_come_as_geojson_or_as_files(server, town, tmp_path):
    rows = {"counts": COUNTS.to_dict("records"), "geographies": BLOCKS.to_dict("records")}
    geojson = json.loads(HALVES.to_crs(3735).to_json())
    rate = {
        "numerator": {"column": "n", "rows": [{"area": "1", "n": 3}, {"area": "2", "n": 0}]},
        "events": "poisson",
    }
    queries = [{"name": "people", "areas": geojson}, {"name": "rate", "areas": geojson, "rate": rate}]
    job = server.run(JOB | {"release": RELEASE | rows, "keep_replicates": True, "queries": queries})
    path, ours = f"/v1/jobs/{job['id']}", town.query(queries)

    def post(route, status=200, **body):
        return server.api.expect(status, "POST", f"{path}/{route}", **body)

    for reply in (
        server.api.expect(200, "GET", f"{path}/estimates"),
        post("queries", json={"queries": queries}),
    ):
        assert (reply["estimates"], reply["footnote"]) == (ours.rows(), ours.footnote)
    assert post("districts", json={"plan": {"areas": geojson}})["estimates"] == town.districts(HALVES).rows()
    files = {
        "plan": saved(CUTTING, tmp_path / "p.shp.zip").read_bytes(),
        "blocks": saved(OUTLINES, tmp_path / "b.gpkg").read_bytes(),
    }
    assert post("districts", files=files)["estimates"] == town.districts(CUTTING, blocks=OUTLINES).rows()
    areas = server.api.expect(
        200, "POST", f"/v1/releases/{job['release_id']}/areas", files={"assignment": files["plan"]}
    )
    assert areas["areas"] == town.read_areas(CUTTING)["areas"]
    asked = {"name": "c", "left": queries[1], "right": 0.0001, "each_row": True}
    file = pd.read_csv(io.BytesIO(post("comparisons?format=csv", json={"comparisons": [asked]})))
    assert file["answer"].tolist() == town.compare(asked).table["answer"].to_pylist() == ["yes", "unclear"]
    # Only a job on this machine may name a file.
    post("queries", 422, json={"queries": [{"name": "q", "areas": str(tmp_path / "p.shp.zip")}]})
    refused = post("districts", 422, json={"plan": {"areas": geojson | {"crs": None}}})
    assert "nothing says what projection" in json.dumps(refused)


def test_a_release_of_sums_is_stored_and_answers(server):
    table = publishers.towns(10).query("count >= 100")
    job = {"queries": publishers.QUERIES, "replicates": 25, "seed": 1}
    release = publishers.release(threshold={"group": {"a": 100, "b": 50}}) | {
        "counts": table.to_dict("records")
    }
    done = server.run(job | {"release": release, "keep_replicates": True})
    reply = server.api.expect(200, "GET", f"/v1/jobs/{done['id']}/estimates")
    assert reply["estimates"] == dpvar.estimate(job | {"release": release}).rows()
    assert (
        server.api.expect(200, "GET", f"/v1/releases/{done['release_id']}")["total"] == table["count"].sum()
    )
    exported = pd.read_csv(io.BytesIO(server.api.expect(200, "GET", f"/v1/jobs/{done['id']}/replicates")))
    assert (
        exported.query("replicate == 0").groupby("cell")["count"].sum().tolist()
        == table[["count", "income"]].sum().tolist()
    )


@pytest.mark.slow
def test_the_command_takes_shapes(town, tmp_path):
    town.save(tmp_path / "kept")
    plan, blocks = saved(CUTTING, tmp_path / "plan.shp"), saved(OUTLINES, tmp_path / "blocks.shp.zip")
    done = stack.dpvar("districts", tmp_path / "kept", plan, "--blocks", blocks)
    wanted = town.districts(CUTTING, blocks=OUTLINES).table["upper"].to_pylist()
    assert pd.read_csv(io.StringIO(done.stdout))["upper"].tolist() == pytest.approx(wanted)
    assert "a boundary cuts" in done.stderr
