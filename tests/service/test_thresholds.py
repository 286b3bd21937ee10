"""A job's thresholds and a choice of its rows, in its downloads and its report."""

import pytest

from tests.service.test_analysis import Text

COUNTS = [{"town": town, "count": count} for town, count in (("ash", 900), ("elm", 500), ("oak", 100))]
JOB = {
    "release": {
        "levels": ["town"],
        "mechanism": {"type": "independent", "noise": "laplace", "scale": 2},
        "counts": COUNTS,
    },
    "method": "closed_form",
    "queries": [{"name": "all"}, {"name": "a: b", "level": "town"}],
    "above": {"a: b": 500},
}


@pytest.fixture(scope="module")
def job(common_stack):
    return common_stack.api.ended(common_stack.api.submit(JOB))


def test_a_request_keeps_changes_or_drops_the_jobs_threshold(common_stack, job):
    def answers(*above):
        reply = common_stack.api.get(f"/v1/jobs/{job['id']}/estimates", params={"above": above})
        return [row.get("above_threshold") for row in reply.json()["estimates"]]

    assert answers() == [None, "yes", "unclear", "no"]
    assert answers("a: b:200", "all:2e3") == ["no", "yes", "yes", "no"]
    assert answers("a: b:") == [None] * 4


def test_a_report_has_the_rows_that_were_chosen_in_their_order(common_stack, job):
    params = {"format": "html", "query": "a: b", "rows": "2.0"}
    page = common_stack.api.get(f"/v1/jobs/{job['id']}/report", params=params).text
    towns = [part for part in Text(page[page.index("<table") :]).parts if part in ("ash", "elm", "oak")]
    assert towns == ["oak", "ash"]
    assert "Above 500, of the rows here: 1 surely, 0 too close to tell, and 1 not." in page


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"above": "all:0,5"}, "is not a query and a number"),
        ({"above": "all:nan"}, "is not a query and a number"),
        ({"above": "al:5"}, 'Did you mean "all"'),
        ({"rows": "1.4"}, "there is no row 4"),
    ],
)
def test_a_slip_is_refused(common_stack, job, params, words):
    reply = common_stack.api.get(f"/v1/jobs/{job['id']}/report", params={"format": "html", **params})
    assert (reply.status_code, words in reply.json()["detail"]) == (422, True)
