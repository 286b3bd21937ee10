"""A data folder in which version 0.1.0 ran the 2020 preset on six made-up block groups."""

import io
import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from checks.servers.stack import Stack
from tests.archives import as_then, unpack


@pytest.mark.slow
def test_an_old_job_keeps_its_rows_and_answers_nothing_new_while_a_new_one_is_corrected(tmp_path):
    unpack(Path(__file__).parent / "census-0.1.0.tar.gz", tmp_path)
    then = json.loads((tmp_path / "expected.json").read_text())
    path, asked = f"/v1/jobs/{then['job']['id']}", {"queries": then["queries"]}
    with Stack(tmp_path / "stack", data_dir=tmp_path / "data") as stack:
        stack.serve(workers=1)
        api = stack.api
        assert as_then(api.rows(then["job"]), then["rows"]) == then["rows"]
        outdated = api.expect(200, "GET", path)["result"]["doubts"][0]
        assert outdated["code"] == "outdated"
        replies = [
            api.expect(200, "GET", path),
            api.expect(200, "GET", "/v1/jobs")["jobs"][0],
            api.expect(200, "GET", f"{path}/estimates", params={"query": "county"}),
        ]
        assert all(outdated["text"] in reply["warnings"] for reply in replies)
        comparison = {"name": "large", "left": {"level": "county"}, "right": 5000}
        questions = {
            "queries": asked,
            "covariance": asked,
            "comparisons": {"comparisons": [comparison]},
            "districts": {"plan": {"areas": [{"name": "1", "members": ["root"]}]}},
        }
        for route, body in questions.items():
            assert "Run it again" in api.expect(409, "POST", f"{path}/{route}", json=body)["detail"]
        file = io.BytesIO(api.post(f"{path}/row-replicates?format=parquet", json=asked).content)
        values = pq.read_table(file)["value"].to_numpy().reshape(len(then["rows"]), -1)
        assert values[:, 1:].var(axis=1, ddof=1) == pytest.approx([row["variance"] for row in then["rows"]])
        for route in ("estimates", "replicates"):
            file = io.BytesIO(api.get(f"{path}/{route}", params={"format": "parquet"}).content)
            assert outdated["text"] in json.loads(pq.read_schema(file).metadata[b"warnings"])

        job = api.ended(api.submit({"release_id": then["job"]["release_id"], "replicates": 25, **asked}))
        *groups, county = api.rows(job)
    assert not any("production run" in warning or warning == outdated["text"] for warning in job["warnings"])
    assert "incomplete_geography" in county["flags"]
    assert all(new["rmse"] > 2 * old["rmse"] for new, old in zip(groups, then["rows"], strict=False))
