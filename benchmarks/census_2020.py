"""The 2020 presets against the Census Bureau's real output, and against each other.

    python -m benchmarks.census_2020 [SECTION ...]

It exits 1 if a target is missed. All the sections take about 25 CPU minutes.
"""

import sys

import numpy as np
import pandas as pd

from checks import area_checks, census_checks, dhc_checks, real_run

misses = []


def show(title, table, *failures):
    print(f"\n{title}\n{table.round(2).to_string()}", flush=True)
    misses.extend(f"{title}: {failure}" for failure in failures)


def outside(ratios, factor=None, within=None):
    low, high = (1 / factor, factor) if factor else (1 - within, 1 + within)
    return [
        f"{name} is {ratio:.2f} times" for name, ratio in ratios.dropna().items() if not low <= ratio <= high
    ]


def guernsey():
    for tables, leaves in (
        *((tables, "block") for tables in ("microdata", "P1", "totals")),
        *((tables, "block_group") for tables in ("P1 to P4", "P1", "totals")),
    ):
        found = real_run.guernsey(tables, leaves)
        show(f"The real run, from {tables} by {leaves}", found, *real_run.guernsey_misses(found, tables))
    found = area_checks.guernsey_towns(100)
    show(
        "The real run, from P1 by town", found, *["coverage"] * int(found.loc["together", "coverage"] < 0.85)
    )


def illinois():
    found = census_checks.illinois(16)
    ratios = found.drop(columns="P1 to P4").div(found["P1 to P4"], axis=0).stack()
    show("Illinois, by download", found, *outside(ratios, within=0.15))


def cook():
    for tables in census_checks.PARTIAL:
        found = census_checks.cook_coverage(tables, 25)
        show(
            f"Cook County's counts of 100 or more, from {tables}",
            found,
            *found.index[found["coverage"] < 0.87],
        )


def parts():
    areas = [census_checks.cook_areas(5, columns) for columns in ([], ["housing_units"])]
    found = pd.DataFrame(
        {"areas with no housing": areas, "half the tracts": census_checks.cook_half(60)}, ["less", "all"]
    )
    show(
        "Cook County, from less of it and from all",
        found.T,
        *outside(found.loc["less"] / found.loc["all"], within=0.25),
    )


def areas():
    for kind, state in area_checks.kinds():
        found = area_checks.by_size(kind, state, 16)
        show(
            f"{kind} in state {state}, up to each size",
            found.T,
            *outside(found["ours"] / found["bureau"], 1.5),
        )
    alike = {
        kind: area_checks.like_areas(kind, size, 8)
        for kind, size in (("voting_district", 1500), ("zcta", 25_000))
    }
    found = pd.DataFrame(alike, ["table", "blocks"])
    show("Like areas in Cook County", found.T, *outside(found.loc["table"] / found.loc["blocks"], 1.5))


def housing():
    found = dhc_checks.illinois_occupancy(50).xs("occupied", level=1)
    show(
        "Illinois's occupied units",
        found,
        *outside(found / pd.Series({"county": 9.1, "tract": 4.5}), within=0.2),
    )
    cells = dhc_checks.illinois_tenure(50).unstack()[["mortgage", "owned_outright", "rented_for_pay"]]
    ratios = (cells / np.array([dhc_checks.TENURE[level] for level in cells.index])).stack()
    cells["rented"] = dhc_checks.illinois_tenure(50, ("mortgage", "owned_outright", "rented")).unstack()[
        "rented"
    ]
    show("Illinois's tenure", cells, *outside(ratios, within=0.25))


def ages():
    ours = {
        "Guernsey's tracts": dhc_checks.guernsey_ages(100),
        "Illinois's tracts": dhc_checks.illinois_ages(4),
        "counties": dhc_checks.county_ages(4),
        "places": dhc_checks.place_ages(12),
    }
    ratios = pd.concat(
        {name: found["ours"] / found["bureau"] for name, found in ours.items() if "tracts" in name}
    )
    show("Sex by age", pd.concat(ours, axis=1), *outside(ratios, 1.35))


SECTIONS = {section.__name__: section for section in (guernsey, illinois, cook, parts, areas, housing, ages)}

if __name__ == "__main__":
    for name in sys.argv[1:] or SECTIONS:
        SECTIONS[name]()
    sys.exit("\n".join(["\nMissed:", *misses]) if misses else 0)
