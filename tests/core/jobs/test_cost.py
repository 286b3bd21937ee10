"""What a job will cost, and what it refuses before it begins. Times are in benchmarks/costs.py."""

import numpy as np
import pytest

from checks.jobs import CLAMPED, job_spec, keep, rows_in, run_into, topdown, tracts
from checks.releases import make_release
from dpvar.errors import LimitError
from dpvar.jobs.plan import plan_job
from dpvar.mechanisms.topdown import linear
from dpvar.spec.base import parse
from dpvar.spec.kept import QueriesRequest


def seconds(release, query, **fields):
    return plan_job(job_spec([{"name": "q", **query}], **fields), release).cost.cpu_seconds


def areas(count):
    return {"areas": [{"name": str(i), "members": ["01/001/000100"]} for i in range(count)]}


def test_queries_that_share_a_pool_store_it_once(tmp_path):
    release = make_release(CLAMPED, np.random.default_rng(0).integers(0, 50, (600, 2)))
    level, ids = release.tree.levels[-1], release.tree.ids[-1].to_pylist()[:30]
    apart = [{"name": one, "level": level, "geographies": [one]} for one in ids]
    sizes, rows = [], []
    for name, queries in (
        ("apart", apart),
        ("together", [{"name": "q", "level": level, "geographies": ids}]),
    ):
        _, chunks = run_into(tmp_path / name, job_spec(queries), release, chunk_size=100)
        sizes.append(sum(chunk.path.stat().st_size for chunk in chunks))
        rows.append([row | {"query": None} for row in rows_in(tmp_path / name)])
    assert sizes[0] < 1.5 * sizes[1]
    assert rows[0] == rows[1]


def test_an_oversized_closed_form_is_refused_before_it_runs():
    release = make_release(topdown(), np.ones((2, 100, 100)))
    with pytest.raises(LimitError, match=r"queries\[0\]: a closed form takes up to"):
        seconds(release, {"by": ["a", "b"]}, method="closed_form")
    assert seconds(release, {"by": ["a"]}, method="closed_form")


def test_a_closed_form_that_the_mechanism_cannot_give_is_refused_before_it_runs():
    margins = [{"name": "".join(by), "by": list(by)} for by in ("ab", "bc", "abc")]
    passes = [{"least_squares": [["ab", "bc"], ["abc"]]}]
    release = make_release(topdown(measurements=margins, passes=passes), np.ones((1, 2, 800, 2)))
    with pytest.raises(LimitError, match="margins that cross"):
        seconds(release, {}, method="closed_form")


def test_areas_share_the_dear_part_of_a_closed_form(tmp_path, monkeypatch):
    solves, solve = [], linear._conjugate_gradients
    monkeypatch.setattr(linear, "_conjugate_gradients", lambda *parts: solves.append(1) or solve(*parts))
    counts = []
    for count in (1, 50):
        job = keep(tmp_path / str(count), tracts(topdown(), high=4)[0], replicates=8)
        solves.clear()
        query = {"name": "q", "by": ["a", "b"], "share_of": {}, **areas(count)}
        job.query(parse(QueriesRequest, {"queries": [query]}))
        counts.append(len(solves))
    assert 0 < counts[0] == counts[1]


@pytest.mark.parametrize("method", ["bootstrap", "closed_form"])
def test_each_area_is_priced(method):
    release, fields = tracts(topdown())[0], {"replicates": 2} if method == "bootstrap" else {}
    few, many = (seconds(release, areas(count), method=method, **fields) for count in (1, 10_000))
    assert many - few > 1


def test_a_small_share_for_the_detail_is_priced():
    def at(share):
        measurements = [
            {"name": "margin", "by": ["a"], "share": 1 - share},
            {"name": "detailed", "by": ["a", "b"], "share": share},
        ]
        noise = {"noise": "geometric", "epsilon": 1, "neighbors": "bounded"}
        release, _ = tracts({"type": "topdown", "measurements": measurements, **noise})
        return seconds(release, {"level": "tract"}, replicates=1000)

    assert at(0.01) > 20 * at(0.5)
