"""The 2020 preset on real tables: whatever is downloaded, one published count must have one error."""

from functools import cache

import numpy as np
import pandas as pd

from checks.downloads import TABLES, download, ids, pooled, real, rows_of
from checks.real_run import judged
from dpvar.census.vocabulary import LEVELS, SINGLE_RACES
from dpvar.mechanisms.simulate import simulate

PARTIAL = ("P1", "P2", "P1 to line 9", "totals")
RACES = SINGLE_RACES[:2] + SINGLE_RACES[3:4]


def _counts(tables, other):
    """By name: the `where` in this download of each count that `other` has too."""
    if other == "P2":
        named = {"hispanic": "hispanic"} | {f"nh_{race}": race for race in RACES}
        if tables == "P2":
            return {"total": {}} | {name: {"race_ethnicity": [name]} for name in named}
        origin = {name: {"hispanic": ["not_hispanic"], "race": [race]} for name, race in named.items()}
        return {"total": {}} | origin | {"hispanic": {"hispanic": ["hispanic"]}}
    return {"total": {}} | {race: {"race": [race]} for race in RACES if other != "totals"}


def _queries(counts, levels):
    return [
        {"name": f"{level} {name}", "level": level, "where": where}
        for level in levels
        for name, where in counts.items()
    ]


def illinois(replicates, partial=PARTIAL, counties=None, for_counties=5):
    """Pooled RMSE of each count from each partial download, and from P1 to P4."""
    counts, listed = real("dp_il_tract_2020")
    listed = listed if counties is None else listed[listed["county"].isin(counties)]

    def errors(tables, wanted):
        release = download(counts, listed, TABLES[tables], LEVELS[:3], top_level="state")
        # Counties are few, so their pooled figure needs more replicates.
        rows = pd.concat(
            rows_of(release, _queries(wanted, [level]), times * replicates, interval="normal")
            for level, times in (("county", for_counties), ("tract", 1))
        )
        return rows.groupby("query")["rmse"].apply(pooled)

    full = errors("P1 to P4", _counts("P1 to P4", "P1") | _counts("P1 to P4", "P2"))
    found = {tables: errors(tables, _counts(tables, tables)) for tables in partial}
    return pd.DataFrame({"P1 to P4": full} | found)


@cache
def cook(tracts=None):
    """Cook County's first tracts: the truth, the full preset's output from it, and the geography list."""
    counts, listed = real("cook_il_block_2010")
    listed = listed[listed["tract"].isin(listed["tract"].unique()[:tracts])].sort_values(list(LEVELS))
    truth = download(counts, listed, TABLES["P1 to P4"], columns=["housing_units"], top_level="county")

    def table(release):
        leaves, schema = release.counts[-1], release.schema
        codes = np.unravel_index(leaves.cells, schema.shape)
        labels = {
            axis.name: np.array(axis.categories)[own]
            for axis, own in zip(schema.attributes, codes, strict=True)
        }
        return listed[list(LEVELS)].iloc[leaves.row_of_entries()].assign(**labels, count=leaves.values)

    return table(truth), table(simulate(truth, seed=1)), listed


def cook_coverage(tables, replicates, tracts=None):
    """By level, over the counts whose truth is 100 or more."""
    truth, output, listed = cook(tracts)
    release = download(output, listed, TABLES[tables], columns=["housing_units"], top_level="county")
    levels, true = LEVELS[2:], _counts("P1 to P4", tables)
    rows, found = rows_of(release, _queries(_counts(tables, tables), levels), replicates), {}
    for level in levels:
        own, sums = rows[rows["level"] == level], {}
        for name, where in true.items():
            counted = truth[truth.isin(where).sum(axis=1) == len(where)] if where else truth
            sums[f"{level} {name}"] = counted["count"].groupby(ids(counted, level)).sum()
        large = pd.concat(sums).loc[lambda counts: counts >= 100]
        own = own.assign(geography=list(zip(own["query"], own["geography"], strict=True)))
        found[level] = judged(own[own["geography"].isin(set(large.index))], large)
    return pd.DataFrame(found).T


def cook_areas(replicates, columns, tracts=None):
    """Pooled RMSE of areas that are a random 100 of each run of 200 blocks."""
    _, output, listed = cook(tracts)
    chosen = np.random.default_rng(0).random(len(listed)) < 0.5
    areas = np.where(chosen, (np.cumsum(chosen) // 100).astype(str), "")
    release = download(
        output,
        listed.assign(area_code=areas),
        TABLES["P1 to P4"],
        columns=["area_code", *columns],
        top_level="county",
    )
    return pooled(
        rows_of(release, [{"name": "areas", "areas_from": "area_code"}], replicates, interval="normal")[
            "rmse"
        ]
    )


def cook_half(replicates):
    """The RMSE of a random half of the county's tracts: uploaded alone, and as an area of the whole."""
    counts, listed = real("cook_il_block_2010")
    tracts = listed.drop_duplicates("tract")
    chosen = np.random.default_rng(0).random(len(tracts)) < 0.5
    whole = download(
        counts, tracts.assign(half=np.where(chosen, "half", "")), (), LEVELS[:3], ["half"], top_level="county"
    )
    alone = download(counts, tracts[chosen], (), LEVELS[:3])
    asked = (alone, {"level": "county"}), (whole, {"areas_from": "half"})
    return [
        rows_of(release, [{"name": "sum", **query}], replicates)["rmse"].item() for release, query in asked
    ]
