"""A job's report, read as its reader would."""

import io

import pandas as pd
import pyarrow as pa
import pytest

import dpvar
from checks.shared import shared
from dpvar.estimates.thresholds import with_answers
from dpvar.reports.figures import MINUS, Shown

NOISE = {"type": "independent", "noise": "geometric", "scale": 3, "nonnegative": True}


def report(rows, folder):
    rows.write(folder / "report.html")
    return (folder / "report.html").read_text()


def test_a_report_holds_every_county_and_says_its_state(tmp_path):
    counts = pd.read_csv(shared("data/us_county_2010.csv.gz"), dtype=str).astype({"count": int})
    counts = counts.groupby(["state", "county", "hispanic"], as_index=False)["count"].sum()
    release = {"levels": ["state", "county"], "attributes": [{"name": "hispanic"}], "mechanism": NOISE}
    job = {"release": release, "queries": [{"name": "q", "level": "county", "by": ["hispanic"]}]}
    rows = dpvar.estimate(job | {"method": "closed_form"}, counts, shared("data/us_county_2010.geo.csv.gz"))
    page = report(rows, tmp_path)
    assert page.count("<tr>") == 1 + 2 * 3143
    assert "holds the first" not in page
    for words in (
        "Cook County, Illinois",
        "Cook County, Minnesota",
        "Not Hispanic or Latino",
        "Hispanic origin",
    ):
        assert f">{words}<" in page


@pytest.mark.parametrize(
    ("header", "source"),
    [
        ("P1_001N", "the 2020 Census&#39;s table of population"),
        ("H1_001N,H1_002N,H1_003N", "the 2020 Census&#39;s table of housing by occupancy"),
        # The DHC's P3, which has the categories of the redistricting file's P1.
        (
            ",".join(f"P3_00{line}N" for line in range(1, 9)),
            "the 2020 Census&#39;s table of population by race",
        ),
    ],
)
def test_a_census_report_names_the_table_and_not_the_file(tmp_path, header, source):
    counts = ",".join(["500", "450", "50", *"00000"][: header.count(",") + 1])
    text = f"GEO_ID,{header}\n1400000US17031000100,{counts}\n1400000US17031000200,{counts}\n"
    preset = {"type": "preset", "name": "census-2020-pl94" + "-units" * ("H1" in header)}
    reading = {"product": "dhc"} if "P3" in header else {}
    job = {"release": {"name": "download (3).csv", "mechanism": preset, "reading": reading}, "replicates": 5}
    page = report(dpvar.estimate(job, pd.read_csv(io.StringIO(text), dtype=str)), tmp_path)
    assert f"<h1>Error bars: {source}" in page
    assert f"The data are {source}" in page
    assert "table P1" not in page
    assert "download (3)" not in page.partition("<h2>Methods")[2]


def test_a_thresholds_answers_are_those_of_a_comparison():
    counts = [{"town": f"t{n:02}", "count": n} for n in range(40)]
    job = {"release": {"levels": ["town"], "mechanism": NOISE, "counts": counts}, "replicates": 50, "seed": 1}
    replicates, query = dpvar.bootstrap(job), {"name": "q", "level": "town"}
    compared = replicates.compare({"name": "c", "each_row": True, "left": query, "right": 20})
    rows = replicates.query([query, {"name": "other"}]).table.to_reader()
    found = with_answers(rows, {"q": 20}).read_all()
    answers = found["above_threshold"].to_pylist()
    assert answers == [*(one["answer"] for one in compared["comparisons"]), None]
    assert set(answers) == {"yes", "no", "unclear", None}
    assert found["tested_threshold"].to_pylist() == [20] * 40 + [None]


def test_a_row_with_no_figure_has_no_answer_and_one_with_no_interval_is_unclear():
    rows = pa.table({"query": ["q"] * 3, "value": [None, 9.0, 9.0], "lower": [None, None, 6.0]})
    rows = rows.append_column("upper", pa.nulls(3, pa.float64()))
    answers = with_answers(rows.to_reader(), {"q": 5}).read_all()["above_threshold"]
    assert answers.to_pylist() == [None, "unclear", "yes"]


@pytest.mark.parametrize(
    ("row", "shown"),
    [
        ((1379, 1371, 1387, False), ("1,379", "± 8", "1,371 to 1,387")),
        ((3, 0, 9, False), ("3", f"{MINUS}3 / +6", "0 to 9")),
        ((40, 34.32, 45.68, False), ("40", "± 5.7", "34.3 to 45.7")),
        ((0.00062, 0, 0.004, True), ("0.06%", f"{MINUS}0.06 / +0.34 pts", "0.00% to 0.40%")),
        ((0.5, 0.43, 0.57, True), ("50.0%", "± 7.0 pts", "43.0% to 57.0%")),
    ],
)
def test_a_margin_leads_from_the_figure_shown_to_the_ends_shown(row, shown):
    assert Shown.of(*row) == Shown(*shown)
