"""What a token in a public page can learn, and how long its job lasts."""

import json

import pytest

from checks.servers.infrastructure import eventually
from checks.servers.inside import inside
from checks.servers.stack import Stack

CASES = [70_101, 70_202, 70_303, 70_404]
LISTED = [
    {
        **{"county": county, "town": f"t{i}", "name": f"Town {i}", "county_name": f"County {county}"},
        **{"place": f"p{i % 2}", "place_name": f"Place {i % 2}", "ward": f"w{i // 3}"},
        **{"cases": CASES[i], "Clinic Note": f"outbreak {i}", "patient_name": f"outbreak {i}"},
    }
    for i, county in enumerate("aabb")
]
JOB = {
    "release": {
        "levels": ["county", "town"],
        "mechanism": {"type": "independent", "noise": "gaussian", "scale": 2},
        "counts": [{"county": row["county"], "town": row["town"], "count": 100} for row in LISTED],
        "geographies": LISTED,
    },
    "keep_replicates": True,
    "replicates": 8,
    "seed": 1,
}
SECRETS = ("cases", "clinic_note", "patient_name", "outbreak", "ward")


def requests(column):
    """Each way in which a request can name a column."""
    numbers = {"name": "q", "level": "town", "minus": {"column": column}}
    areas = {"name": "q", "areas_from": column}
    for query in (numbers, areas):
        for route in ("queries", "covariance", "row-replicates"):
            yield route, {"queries": [query]}
    yield (
        "comparisons",
        {"comparisons": [{"name": "c", "left": {"areas_from": column}, "right": 0, "each_row": True}]},
    )
    for kind in ("json", "html", "csv"):
        yield f"districts?format={kind}", {"plan": {"areas_from": column}}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with inside(tmp_path_factory.mktemp("data"), retention_days=1) as server:
        server.path = f"/v1/jobs/{server.run(JOB)['id']}"
        yield server


def visitor(server, **spec):
    return server.client(server.api.expect(201, "POST", f"{server.path}/tokens", json=spec)["token"])


def test_a_token_cannot_tell_a_private_column_from_one_that_does_not_exist(server):
    token = visitor(server)
    for (route, body), (_, absent) in zip(requests("cases"), requests("zzzzz"), strict=True):
        assert server.api.post(f"{server.path}/{route}", json=body).status_code == 200
        refusals = [token.expect(422, "POST", f"{server.path}/{route}", json=one) for one in (body, absent)]
        assert refusals[0]["detail"].replace("cases", "zzzzz") == refusals[1]["detail"]
    for slip in ("case", "Clinic Notes", "patient_nam", "wards", "zzzzz"):
        for route, body in requests(slip):
            reply = token.expect(422, "POST", f"{server.path}/{route}", json=body)
            assert not [word for word in SECRETS if word in json.dumps(reply).replace(slip + "\\", "")]


def test_a_token_sees_names_and_the_bureaus_areas_as_a_key_does(server):
    token = visitor(server)
    queries = [{"name": level, "level": level} for level in ("county", "town")]
    body = {"queries": [*queries, {"name": "places", "areas_from": "place"}]}
    theirs, ours = (
        one.expect(200, "POST", f"{server.path}/queries", json=body) for one in (token, server.api)
    )
    assert theirs == ours
    assert all(name in json.dumps(theirs) for name in ("County a", "Town 3", "Place 1"))
    page = token.post(f"{server.path}/districts?format=html", json={"plan": {"areas_from": "place"}})
    assert not [word for word in SECRETS[:4] if word in page.raise_for_status().text]


def test_a_token_sees_the_columns_that_were_named_and_lends_them_to_no_other(server):
    body = {"queries": [{"name": "q", "level": "town", "minus": {"column": "cases"}}]}
    rows = visitor(server, columns=["Cases"]).expect(200, "POST", f"{server.path}/queries", json=body)
    assert [row["value"] for row in rows["estimates"]] == [100 - cases for cases in CASES]
    visitor(server, columns=["ward"]).expect(422, "POST", f"{server.path}/queries", json=body)
    listed = server.api.expect(200, "GET", f"{server.path}/tokens")["tokens"]
    assert [token["columns"] for token in listed[-2:]] == [["cases"], ["ward"]]
    refusal = server.api.expect(422, "POST", f"{server.path}/tokens", json={"columns": ["wart"]})
    assert 'Did you mean "ward"?' in refusal["detail"]


def test_a_job_expires_no_sooner_than_its_tokens(server):
    path = f"/v1/jobs/{server.run(JOB)['id']}"
    tomorrow = server.api.expect(200, "GET", path)["expires_at"]
    year = server.api.expect(201, "POST", f"{path}/tokens", json={"days": 365})
    assert server.api.expect(200, "GET", path)["expires_at"] == year["expires_at"] > tomorrow
    for_good = server.api.expect(201, "POST", f"{path}/tokens")
    assert server.api.expect(200, "GET", path)["expires_at"] is None
    for token in (year, for_good):
        server.api.expect(204, "DELETE", f"{path}/tokens/{token['id']}")
    assert server.api.expect(200, "GET", path)["expires_at"] == tomorrow


@pytest.mark.slow
def test_retention_logs_the_job_that_it_deletes_and_spares_one_with_a_token(tmp_path):
    with Stack(tmp_path, retention_days=1e-6) as stack:
        stack.serve(workers=0)
        shown, plain = (stack.api.submit(JOB)["id"] for _ in range(2))
        stack.api.expect(201, "POST", f"/v1/jobs/{shown}/tokens", json={"days": 365})
        for job in (shown, plain):
            stack.api.expect(200, "POST", f"/v1/jobs/{job}/cancel")
        eventually(lambda: "DPVAR_RETENTION_DAYS" in stack.log())
        [line] = [line for line in stack.log().splitlines() if "DPVAR_RETENTION_DAYS" in line]
        assert json.loads(line)["job_id"] == plain
        assert [job["id"] for job in stack.api.expect(200, "GET", "/v1/jobs")["jobs"]] == [shown]
