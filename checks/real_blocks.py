"""Coverage on real blocks under the 2020 preset, by true count and by published count."""

from functools import partial

import numpy as np
import pandas as pd

from checks.accuracy_targets import Figure
from checks.downloads import TABLES, download, read, real, rows_of
from dpvar.census.vocabulary import LEVELS
from dpvar.mechanisms.simulate import simulate
from dpvar.release.content import with_leaves

CLASS_ROWS, LEAST_COVERAGE, MOST_FALSE_YES = 200, {"true": 0.87, "published": 0.82}, 0.07
FIRST_COUNTS = [0, 1, 5, 10, 25, 100, 300]
BLOCKS_IN_A_DISTRICT = 100
_GROUPS = {"hisp": "hispanic", "two": "nh_two_or_more"} | {
    race: f"nh_{race}" for race in ("white", "black", "aian", "asian", "nhpi", "other")
}


def hawaii(county):
    """A county's 2020 blocks: the counts, the geography list, and the attributes with race first."""
    table = read("data/formats/hi2020_alarm_block.csv.gz")
    table = table[table["GEOID20"].str[2:5] == county]
    spans = zip(LEVELS, (0, 2, 5, 11, 11), (2, 5, 11, 12, 15), strict=True)
    listed = pd.DataFrame({level: table["GEOID20"].str[start:stop] for level, start, stop in spans})
    parts = []
    for column, group in _GROUPS.items():
        everyone, adults = (table[f"{kind}_{column}"].astype(int) for kind in ("pop", "vap"))
        for age, count in (("18_plus", adults), ("under_18", everyone - adults)):
            parts.append(listed.assign(race_ethnicity=group, voting_age=age, count=count))
    people, vacant = table["pop"].astype(int), np.random.default_rng(0).random(len(table)) < 0.15
    listed["housing_units"] = np.where(people > 0, -(-people // 3), vacant)
    return pd.concat(parts), listed, ("race_ethnicity", "voting_age")


def cook(tracts=None):
    counts, listed = real("cook_il_block_2010")
    return counts, listed[listed["tract"].isin(listed["tract"].unique()[:tracts])], TABLES["P1 to P4"][::-1]


PLACES = {
    "kauai": (partial(hawaii, "007"), 8),
    "honolulu": (partial(hawaii, "003"), 2),
    "maui": (partial(hawaii, "009"), 4),
    "cook": (cook, 1),
}
"""Each table, and how many releases of it are simulated. The interval was developed on Kauai."""


def outcomes(table, releases, housing, workers=1):
    """The rows that can vary, over all releases, each with its `true` count."""
    counts, listed, attributes = table
    listed = listed.sort_values(list(LEVELS))
    ragged = np.argsort(
        np.argsort(np.arange(len(listed)) + np.random.default_rng(0).normal(0, 50, len(listed)))
    )
    listed = listed.assign(district=ragged // BLOCKS_IN_A_DISTRICT)
    truth, upload = (
        download(counts, listed, attributes, columns=["district", *columns], top_level="county")
        for columns in (["housing_units"], ["housing_units"] * housing)
    )
    blocks = truth.counts[-1].matrix(truth.schema.size)
    races = (blocks @ truth.schema.margin(attributes[:1]).matrix().T).toarray()
    districts = pd.Series(races.sum(axis=1)).groupby(listed["district"].astype(str).to_numpy()).sum()
    queries = [
        {"name": "totals", "level": "block"},
        {"name": "races", "level": "block", "by": attributes[:1]},
        {"name": "districts", "areas_from": "district"},
    ]
    found = []
    for run in range(releases):
        rows = rows_of(with_leaves(upload, simulate(truth, 24, run).counts[-1]), queries, 25, workers)
        areas = rows.loc[rows["query"] == "districts", "geography"]
        rows["true"] = np.concatenate([races.sum(axis=1), races.ravel(), districts[areas]])
        found.append(rows[[not {"structural_zero", "invariant"} & set(flags) for flags in rows["flags"]]])
    return pd.concat(found).rename(columns={"value": "published"})


def figures(rows):
    """For each query: its worst classes of those that have enough rows."""
    rows = rows.assign(above=rows["lower"] > rows["true"], below=rows["upper"] < rows["true"])
    rows["held"] = (rows["lower"] <= rows["true"]) & (rows["true"] <= rows["upper"])
    for query, own in rows.groupby("query", sort=False):
        for kind, least in LEAST_COVERAGE.items():
            classes = np.take(FIRST_COUNTS, np.digitize(own[kind], FIRST_COUNTS) - 1)
            grouped = own.groupby(classes)[["held", "above", "below"]]
            if (shares := grouped.mean()[grouped.size() >= CLASS_ROWS]).empty:
                continue
            note = ", ".join(f"{first}+ {share:.2f}" for first, share in shares["held"].items())
            yield Figure(query, f"coverage, by {kind}", shares["held"].min(), least, note=note)
            if kind == "true":
                yield Figure(query, "yes to a tie", shares["above"].max(), most=MOST_FALSE_YES)
                yield Figure(query, "wholly below the truth", shares["below"].max())
        widths = own["upper"] - own["lower"]
        yield Figure(query, "intervals of no width", (~(widths > 0)).sum(), most=0)
        note = f"{len(own):,} rows, of which {own['held'].mean():.3f} are covered"
        yield Figure(query, "mean width", widths.mean(), note=note)
