"""Tables of places and districts that come with no blocks, beside the errors that such areas really have."""

import numpy as np
import pandas as pd

from checks.downloads import PL94, TABLES, download, pooled, real, rows_of
from checks.real_run import guernsey_truth, judged
from checks.releases import make_release
from dpvar.census.geography import AREA_KINDS
from dpvar.census.states import STRONG_MCD

# The Bureau's Detailed Summary Metrics, tables 1.b and 1.g to 1.i: the RMSE of total population by size.
_SIZES = (1_000, 5_000, 10_000, 50_000, 100_000, 500_000)
BUREAU = {
    "place": dict(zip((500, *_SIZES), (3.52, 5.77, 8.50, 10.04, 7.22, 10.42, 18.07), strict=True)),
    "county_subdivision": dict(zip(_SIZES, (3.21, 4.10, 3.75, 5.35, 9.41, 13.79), strict=True)),
    "unified_school_district": dict(zip(_SIZES, (18.26, 27.54, 33.27, 38.72, 61.64, 76.53), strict=True)),
    "elementary_school_district": dict(zip(_SIZES, (20.88, 28.31, 31.76, 57.93, 80.69, 136.53), strict=True)),
    "secondary_school_district": dict(zip(_SIZES, (17.76, 22.82, 22.60, 39.57, 61.36, 75.23), strict=True)),
    "aian_area": {100: 1.53, 1_000: 2.30, 10_000: 2.50, 50_000: 3.75},
}


def by_size(kind, state, replicates, each=12):
    """Pooled RMSE of made-up areas, with sizes spread evenly in logarithm over each class."""
    tops = np.array(list(BUREAU[kind]))
    sizes = np.geomspace(np.append(tops[0] / 6, tops[:-1]), tops, 2 * each + 1)[1::2].ravel().round()
    parents = [[state, f"{number // 12:03}"][: AREA_KINDS[kind].scope] for number in range(len(sizes))]
    leaves = ["/".join([*above, f"{number:05}"]) for number, above in enumerate(parents)]
    names = {"name": ["Any city"] * len(sizes)}  # The Bureau measured incorporated places.
    release = make_release(PL94, sizes, leaves, AREA_KINDS[kind].levels, columns=names)
    rows = rows_of(release, [{"name": kind, "level": kind}], replicates, interval="normal")
    assert all("modelled" in flags for flags in rows["flags"])
    ours = rows["rmse"].groupby(tops[np.searchsorted(tops, rows["value"])]).apply(pooled)
    return pd.DataFrame({"ours": ours, "bureau": BUREAU[kind]})


def kinds():
    """Each kind with a state where the Bureau measured it, and for places with one of either sort."""
    assert "39" not in STRONG_MCD
    return [("place", "39"), *((kind, "42") for kind in BUREAU)]


def guernsey_towns(replicates, tables="P1"):
    """The real run's places and townships, each uploaded as a table of its own."""
    counts, listed = real("dp_guernsey_oh_ppmf_2010")
    counts, truth, rows, true = counts.merge(listed), guernsey_truth(), [], {}
    for kind in ("place", "county_subdivision"):
        release = download(counts, listed[listed[kind] != ""], TABLES[tables], AREA_KINDS[kind].levels)
        found = rows_of(release, [{"name": kind, "level": kind}], replicates)
        rows.append(found.assign(geography=[(kind, name[-5:]) for name in found["geography"]]))
        true[kind] = truth.groupby(kind)["total"].sum()
    named = {"places": rows[0], "townships": rows[1], "together": pd.concat(rows)}
    return pd.DataFrame({name: judged(own, pd.concat(true)) for name, own in named.items()}).T


def like_areas(kind, people, replicates, tracts=200):
    """Pooled RMSE of areas made from Cook County's blocks: uploaded as a table, and added up from the blocks.

    With no coordinates to go by, tracts are laid in rows of 14, and each tract's blocks in rows in the order
    of their codes. The areas are the squares of another grid, at an angle.
    """
    counts, listed = real("cook_il_block_2010")
    listed = listed[listed["tract"].isin(listed["tract"].unique()[:tracts])]
    groups = listed.groupby("tract")
    side = np.ceil(np.sqrt(groups["block"].transform("size")))
    row, column = np.divmod(groups.cumcount(), side)
    x, y = groups.ngroup() % 14 + column / side, groups.ngroup() // 14 + row / side
    width = np.sqrt(people / listed["population"].astype(int).groupby(listed["tract"]).sum().mean())
    squares = np.floor((0.8 * x + 0.6 * y) / width) * 1000 + np.floor((0.6 * x - 0.8 * y) / width)
    listed = listed.assign(**{kind: [f"{6 * 10**4 + code:05}" for code in pd.factorize(squares)[0]]})
    blocks = download(
        counts, listed, TABLES["P1 to line 9"], columns=["housing_units", kind], top_level="county"
    )
    table = download(counts.merge(listed), listed, TABLES["P1 to line 9"], AREA_KINDS[kind].levels)
    asked = (table, {"level": kind}), (blocks, {"areas_from": kind})
    return [
        pooled(rows_of(release, [{"name": kind, **query}], replicates, interval="normal")["rmse"])
        for release, query in asked
    ]
