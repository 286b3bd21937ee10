"""The census by name over HTTP, held against the library, which the command line calls."""

import io
import json
import shutil

import pandas as pd
import pytest

import dpvar
from checks.bureau import publish, small_state
from checks.bureau_dhc import publish_both, village_state
from checks.servers.inside import inside
from checks.servers.stack import WAIT, Stack
from tests.by_name import NUMBERS, REPLICATES, asked

pytestmark = pytest.mark.slow

STATE = {"release": {"census_2020": "WY"}, "replicates": REPLICATES}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """The library has a cache of its own, so the two agree only if they compute alike."""
    folder = tmp_path_factory.mktemp("by_name")
    mirror = publish(folder / "mirror", "56", small_state("56").zip())
    with (
        Stack(folder, census_url=mirror, max_result_rows=5000) as stack,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("DPVAR_CENSUS_URL", str(mirror))
        patch.setenv("DPVAR_CACHE_DIR", str(folder / "own"))
        stack.serve(workers=1)
        stack.wait_for_slots(1)
        yield stack


def ask(stack, **question):
    body = {"replicates": REPLICATES, **question}
    return stack.api.ended(stack.api.expect(202, "POST", "/v1/census/questions", json=body))


def numbers(rows):
    return pd.DataFrame(rows)[["geoid", "geography_name", *NUMBERS]].to_numpy().tolist()


def test_a_place_has_the_librarys_margins_and_only_its_county_is_rerun(stack):
    job = ask(stack, name="Oak Park, WY", table="P2")
    rows = stack.api.rows(job)
    assert (job["kind"], job["release_id"], job["seed"]) == ("census", None, 2020)
    assert numbers(rows) == numbers(asked("Oak Park, WY", table="P2"))
    published = small_state("56").table("160").set_index("NAME").loc["Oak Park village"]
    assert [row["value"] for row in rows] == [published[row["cell"]["variable"]] for row in rows]
    entries = (stack.data / "census-2020").glob("wy-*seed*")
    assert sorted(path.name[-3:] for path in entries) == ["001", "top"]
    path = f"/v1/jobs/{job['id']}"
    assert b"Oak Park village" in stack.api.expect(200, "GET", f"{path}/report?format=html")
    file = stack.api.expect(200, "GET", f"{path}/estimates?format=csv&geography=5610000&above=census:1")
    assert pd.read_csv(io.BytesIO(file))["above_threshold"].tolist()[0] == "yes"
    for route in ("tokens", "extend", "queries"):
        body = {"extend": {"replicates": 50}, "queries": {"queries": [{"name": "q"}]}}.get(route, {})
        stack.api.expect(409, "POST", f"{path}/{route}", json=body)
    stack.api.expect(204, "DELETE", path)


def test_an_ambiguous_name_gives_candidates_that_can_be_asked_for(stack):
    error = ask(stack, name="Union, WY")["error"]
    assert error["type"] == "invalid-input"
    assert error["detail"].startswith('name: "Union" could be')
    assert [(one["name"], one["counties"]) for one in error["candidates"]] == [
        ("Union village", ["Cedar County"]),
        ("Union township", ["Birch County"]),
    ]
    for one in error["candidates"]:
        [row] = stack.api.rows(ask(stack, name=one["geoid"], state=one["state"]))
        assert row["geography_name"] == one["name"]


@pytest.mark.parametrize(
    ("question", "place"),
    [
        ({"name": "Oak Park"}, "name"),
        ({"name": "Oak Park, WY", "table": "Q7"}, "table"),
        ({"name": "Oak Park, WY", "level": "hamlet"}, "level"),
        ({"state": "Narnia"}, "state"),
        ({"name": "Oak Park, WY", "within": "Alder County, WY"}, "within"),
    ],
)
def test_what_needs_no_download_is_refused_at_once(stack, question, place):
    refusal = stack.api.expect(422, "POST", "/v1/census/questions", json=question)
    assert refusal["problems"][0]["place"] == place
    assert "--" not in refusal["detail"]


def test_too_many_rows_and_a_missing_file_fail_the_job_plainly(stack):
    assert "max_result_rows" in ask(stack, state="WY", level="block", table="P1")["error"]["detail"]
    error = ask(stack, name="Idaho")["error"]
    assert (error["type"], str(stack.folder) in error["detail"]) == ("fetch-failed", False)
    assert "id2020.pl.zip" in stack.log()


def test_a_state_stands_for_a_release_and_all_its_tables_are_kept(stack):
    queries = [
        {"name": "town", "level": "place", "geographies": ["Cañon"], "variables": ["P2_002N", "H1_003N"]},
        {"name": "tracts", "level": "tract", "table": "P5"},
        {"name": "homes", "level": "county", "variables": ["H1_003N"]},
        {"name": "ages", "level": "place", "geographies": ["5630000"], "by": ["hispanic"]},
    ]
    job = stack.api.ended(stack.api.submit({**STATE, "queries": queries, "keep_replicates": True}))
    rows = stack.api.rows(job)
    town = asked("Cañon, WY", ["P2_002N", "H1_003N"])
    others = (
        asked(table="P5", states=["WY"], level="tract"),
        asked(None, ["H1_003N"], states=["WY"], level="county"),
    )
    assert numbers(rows[:-2]) == numbers(pd.concat([town, *others]))
    assert numbers(rows[-1:]) == numbers(town[:1])
    (stack.data / "census-2020").rename(stack.data / "away")
    path = f"/v1/jobs/{job['id']}"
    assert stack.api.expect(200, "POST", f"{path}/queries", json={"queries": queries})["estimates"] == rows
    assert not (stack.data / "census-2020").exists()
    faulty = [queries[0], {"name": "a", "level": "place", "geographies": ["Oz"]}, {"name": "b", "table": "Q"}]
    refusal = stack.api.expect(422, "POST", f"{path}/queries", json={"queries": faulty})
    assert [one["place"] for one in refusal["problems"]] == ["queries[1].geographies", "queries[2].table"]
    left = {"level": "place", "geographies": ["Cañon"], "variables": ["H1_003N"]}
    body = {"comparisons": [{"name": "vacant", "left": left, "right": 0}]}
    [answer] = stack.api.expect(200, "POST", f"{path}/comparisons", json=body)["comparisons"]
    assert (answer["left"], answer["moe"]) == (town["value"][1], town["moe"][1])
    found = stack.api.expect(200, "GET", f"{path}/geographies?level=place&search=canon&within=56003")
    assert [(one["id"], one["name"]) for one in found["geographies"]] == [("5630000", "Cañon city")]
    [state] = stack.api.expect(200, "GET", f"{path}/rows")["estimates"]
    assert (state["geography_name"], state["value"], state["flags"]) == ("Wyoming", 576851, ["invariant"])
    block = stack.api.expect(
        200, "GET", f"{path}/rows?level=block&geography=560010001001000&variable=P2_002N"
    )
    assert numbers(block["estimates"]) == numbers(asked("560010001001000", ["P2_002N"]))

    for file in stack.data.glob(f"arrays/jobs/{job['id']}/*/census-1/*-003/replicates.arrow"):
        file.write_bytes(bytes(file.stat().st_size))
    tracts = {"queries": [queries[1]]}
    assert "damaged" in stack.api.expect(500, "POST", f"{path}/queries", json=tracts)["type"]


def test_damage_in_the_cache_does_not_pass_into_a_job(stack):
    spec = {**STATE, "release": {"census_2020": "WY", "tables": ["H1"]}, "keep_replicates": True}

    def tracts():
        job = stack.api.ended(stack.api.submit(spec))
        return stack.api.expect(200, "GET", f"/v1/jobs/{job['id']}/rows?level=tract&table=H1")["estimates"]

    before = tracts()
    [file] = stack.data.glob("census-2020/*-housing-*-003/replicates.arrow")
    file.write_bytes(bytes(file.stat().st_size))
    assert tracts() == before


def test_one_publication_serves_the_dhc_too_with_no_files_to_read(tmp_path):
    mirror = publish_both(tmp_path / "mirror", made := village_state())
    runs = {"replicates": 2, "test_data": True}
    with Stack(tmp_path, census_url=mirror, max_query_work=400_000) as stack:
        stack.serve(workers=1)
        stack.wait_for_slots(1)
        # The job must take its own copy of what this leaves in the cache.
        town = stack.api.rows(ask(stack, name="Oak Park, WY", table="P12", **runs))
        release = {"census_2020": "WY", "tables": ["P1", "P12"]}
        job = stack.api.ended(stack.api.submit({"release": release, "keep_replicates": True, **runs}))
        stack.api.expect(200, "PUT", path := "/v1/publications/wy", json={"job_id": job["id"]})
        visitor = stack.client(stack.api.expect(201, "POST", f"{path}/tokens")["token"])
        for folder in (mirror, stack.data / "census-2020"):
            shutil.rmtree(folder)

        def rows(**query):
            return visitor.expect(200, "GET", f"{path}/rows", params={"query": json.dumps(query)})[
                "estimates"
            ]

        oak_park = {"level": "place", "geographies": ["5610000"]}
        assert numbers(rows(**oak_park, table="P12")) == numbers(town)
        [share] = rows(**oak_park, variables=["P12_002N"], share_of={"variable": "P1_001N"})
        assert share["value"] == pytest.approx(town[1]["value"] / town[0]["value"])
        for level in ("block", "tract", "zcta"):
            found = rows(level=level, variables=["P12_026N"])
            assert sum(row["value"] for row in found) == made.table("040", "P12")["P12_026N"].sum(), level
        assert "tables" in visitor.expect(422, "GET", f"{path}/rows?table=H4")["detail"]

        for heavy in ({"level": "block", "variables": ["P1_001N", "P5_001N"]}, {"level": "tract"}):
            body = {"queries": [{"name": str(i), **heavy} for i in range(12)]}
            assert rows(**heavy)
            assert "too much" in visitor.expect(422, "POST", f"{path}/queries", json=body)["detail"]

    with inside(stack.data, max_request_memory_bytes=50 * 10**6) as small:
        small.api.expect(200, "GET", f"{path}/rows?table=P1")
        refusal = small.api.expect(422, "GET", f"{path}/rows?table=P12")["detail"]
        assert "DPVAR_MAX_REQUEST_MEMORY_BYTES" in refusal
    with inside(stack.data) as large:
        counted = []
        for table in ("P1", "P12"):
            large.api.expect(200, "GET", f"{path}/rows?table={table}")
            counted.append(large.context.opened._open.currsize)
        assert counted[1] - counted[0] > 30 * 10**6


def test_a_question_is_held_to_the_cap_on_a_jobs_work(common_stack):
    nation = {"state": "all", "level": "tract", "table": "P12"}
    refusal = common_stack.api.expect(422, "POST", "/v1/census/questions", json=nation)
    assert "DPVAR_MAX_JOB_CPU_SECONDS" in refusal["detail"]

    def cost(**query):
        body = {**STATE, "queries": [{"name": "q", **query}]}
        return common_stack.api.expect(200, "POST", "/v1/job-plans", json=body)["cost"]["cpu_seconds"]

    assert cost(level="county") == cost(level="tract", within=["56001"]) < cost(level="tract")
    assert cost(level="tract") < cost(level="tract", table="P12")


def test_a_file_comes_back_with_the_librarys_margins_and_its_slips_listed(stack):
    table = small_state("56").table("140")[["GEO_ID", "P1_001N", "P2_002N"]]
    table = table.rename(columns={"P2_002N": "latino"})
    table.loc[2, "P1_001N"] += 1
    files = {"file": ("mis años.csv", table.to_csv(index=False)), "spec": f'{{"replicates": {REPLICATES}}}'}
    job = stack.api.expect(202, "POST", "/v1/census/annotations", files=files, headers=WAIT)
    path = f"/v1/jobs/{stack.api.ended(job)['id']}"
    found = stack.api.expect(200, "GET", f"{path}/annotation")
    assert (found["checked"], found["differing_count"]) == (23, 1)
    assert found["file_name"] == "mis años-margins.csv"
    assert [column["variable"] for column in found["columns"]] == ["P1_001N", "P2_002N"]
    with pytest.warns(UserWarning, match="is not the Bureau's"):
        expected = dpvar.annotate(table, replicates=REPLICATES)
    back = pd.read_csv(io.BytesIO(stack.api.expect(200, "GET", f"{path}/annotation/file")))
    pd.testing.assert_frame_equal(back.convert_dtypes(), expected, check_dtype=False)
    stack.api.expect(409, "GET", f"{path}/estimates")

    survey = {"file": table.assign(P1_001N=table["P1_001N"] + 7).drop(columns="latino").to_csv(index=False)}
    refused = stack.api.ended(stack.api.expect(202, "POST", "/v1/census/annotations", files=survey))
    assert "survey" in refused["error"]["detail"]


def test_the_tables_are_listed_in_plain_words(stack):
    census = stack.api.expect(200, "GET", "/v1/census")
    tables = {table["name"]: table for table in census["tables"]}
    assert (census["enabled"], tables["P1"]["title"], len(tables["P2"]["lines"])) == (True, "Race", 73)
    assert tables["P2"]["lines"][1]["label"] == "Hispanic or Latino"


def test_an_operator_can_turn_it_off(tmp_path):
    with Stack(tmp_path, census_by_name=False) as stack:
        stack.serve()
        assert not stack.api.expect(200, "GET", "/v1/census")["enabled"]
        for path, body in (
            ("/v1/census/questions", {"json": {"name": "Wyoming"}}),
            ("/v1/jobs", {"json": STATE}),
            ("/v1/census/annotations", {"files": {"file": "GEO_ID"}}),
        ):
            assert "DPVAR_CENSUS_BY_NAME" in stack.api.expect(403, "POST", path, **body)["detail"]
