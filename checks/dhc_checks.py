"""The presets for age, sex and housing, beside the errors that the Census Bureau measured."""

from functools import cache

import numpy as np
import pandas as pd

from checks.downloads import download, pooled, read, real, rows_of
from checks.shared import shared
from dpvar.census.vocabulary import LEVELS
from dpvar.read import read_release
from dpvar.read.paths import source
from dpvar.spec.release import ReleaseSpec

H1 = {"type": "preset", "name": "census-2020-pl94-units"}
DHC = {"type": "preset", "name": "census-2020-dhc"}
H4 = {"type": "preset", "name": "census-2020-dhc-units", "universe": {"occupancy": ["occupied"]}}

# RMSE in the Detailed Summary Metrics, tables 15 and 16: men, and then women, in bands from 0-4 to 80-84.
_BANDS = {
    "tract": (
        "5.44 5.67 5.74 4.76 3.69 3.53 3.42 3.82 3.79 3.77 3.71 3.59 4.35 3.94 3.10 2.98 2.84",
        "5.43 5.66 5.69 4.69 3.58 3.43 3.35 3.76 3.76 3.74 3.71 3.60 4.39 4.07 3.22 3.12 3.04",
    ),
    "county": (
        "10.64 10.95 10.86 12.79 17.27 9.37 7.31 7.10 7.60 7.26 7.18 6.95 7.80 9.95 6.87 6.00 5.41",
        "10.50 10.35 10.77 11.03 13.10 8.54 6.92 7.07 7.36 6.87 6.98 6.58 7.71 8.19 6.03 6.01 5.99",
    ),
    "place": (
        "5.76 5.03 5.10 5.61 7.08 5.30 4.12 3.47 3.65 3.58 3.57 3.38 3.80 4.17 3.01 2.69 2.51",
        "5.48 4.87 4.97 5.62 6.03 5.22 4.17 3.45 3.49 3.51 3.43 3.42 3.70 3.85 2.84 2.78 2.64",
    ),
}
_GROUPS = {"tract": (9.61, 6.63, 5.82), "county": (12.96, 32.14, 31.70), "place": (20.97, 19.06, 14.57)}
TENURE = {"county": (3.21, 3.25, 3.30), "tract": (2.66, 2.66, 2.65)}


def bureau_ages(level):
    bands = {
        f"{sex} {5 * i}-{5 * i + 4}": float(rmse)
        for sex, figures in zip(("male", "female"), _BANDS[level], strict=True)
        for i, rmse in enumerate(figures.split())
    }
    return pd.Series(bands | dict(zip(("under_18", "18_to_64", "65_plus"), _GROUPS[level], strict=True)))


def spread(listed, sizes, shares):
    """Counts that share each geography's size at random among the rows of `shares`, by its `count`."""
    drawn = np.random.default_rng(0).multinomial(sizes, shares["count"] / shares["count"].sum())
    return listed.merge(shares, how="cross").assign(count=drawn.ravel())


def with_ages(listed, sizes):
    """Spread over sex and age as Guernsey County's people are."""
    return spread(
        listed,
        sizes,
        read("data/guernsey_oh_age_2010.csv.gz").groupby(["sex", "age"], as_index=False)["count"].sum(),
    )


def age_errors(counts, listed, levels, replicates, **fields):
    return _by_age(download(counts, listed, ("sex", "age"), levels, mechanism=DHC, **fields), replicates)


def _by_age(release, replicates):
    """Pooled RMSE of each of the Bureau's rows, at the lowest level."""
    level = release.tree.levels[-1]
    queries = [
        {"name": "bands", "level": level, "by": ["sex", "age_band"]},
        {"name": "groups", "level": level, "by": ["age_group"]},
    ]
    rows = rows_of(release, queries, replicates, interval="normal")
    names = (rows["sex"] + " " + rows["age_band"]).fillna(rows["age_group"])
    return (
        pd.DataFrame({"ours": rows["rmse"].groupby(names).apply(pooled), "bureau": bureau_ages(level)})
        .dropna()
        .loc[bureau_ages(level).index]
    )


def guernsey_ages(replicates):
    counts = read("data/guernsey_oh_age_2010.csv.gz")
    return age_errors(counts, counts, LEVELS[:3], replicates, top_level="county")


@cache
def illinois_p12():
    """The real table, for every tract."""
    release = {"mechanism": DHC, "reading": {"tables": ["P12"]}}
    return read_release(
        ReleaseSpec.model_validate(release), [source(shared("data/formats/il2020_dhc_tract_wide.csv.gz"))]
    )


def illinois_ages(replicates):
    return _by_age(illinois_p12(), replicates)


def county_ages(replicates, states=None):
    counts = real("us_county_2010")[0]
    sizes = (
        counts[counts["state"].isin(states or counts["state"])]
        .groupby(["state", "county"], as_index=False)["count"]
        .sum()
    )
    listed = sizes[["state", "county"]]
    return age_errors(with_ages(listed, sizes["count"]), listed, LEVELS[:2], replicates, top_level="state")


def place_ages(replicates, count=200):
    """Made-up places, with the sizes that the Bureau's 19,540 have."""
    ends, numbers = (50, 500, 1e3, 5e3, 1e4, 5e4, 1e5, 6e5), (0, 6168, 3066, 5672, 1664, 2265, 432, 273)
    sizes = np.exp(
        np.interp((np.arange(count) + 0.5) / count * sum(numbers), np.cumsum(numbers), np.log(ends))
    )
    listed = pd.DataFrame({"state": "39", "place": [f"{number:05}" for number in range(count)]})
    return age_errors(with_ages(listed, sizes.astype(int)), listed, ("state", "place"), replicates)


def _illinois_units():
    wide = read("data/formats/il2020_pl_tract_wide.csv.gz")
    geoids = wide[next(name for name in wide if name.upper() in ("GEOID", "GEOID20", "GEO_ID"))].str[-11:]
    listed = pd.DataFrame({"state": geoids.str[:2], "county": geoids.str[2:5], "tract": geoids.str[5:]})
    return listed, wide["H0010002"].astype(int), wide["H0010003"].astype(int)


def _by_level(release, by, replicates):
    queries = [{"name": level, "level": level, "by": [by]} for level in ("county", "tract")]
    return (
        rows_of(release, queries, replicates, interval="normal").groupby(["query", by])["rmse"].apply(pooled)
    )


def illinois_occupancy(replicates):
    listed, occupied, vacant = _illinois_units()
    counts = pd.concat(
        [listed.assign(occupancy="occupied", count=occupied), listed.assign(occupancy="vacant", count=vacant)]
    )
    return _by_level(
        download(counts, listed, ["occupancy"], LEVELS[:3], mechanism=H1, top_level="state"),
        "occupancy",
        replicates,
    )


def illinois_tenure(replicates, tenures=("mortgage", "owned_outright", "rented_for_pay", "no_rent_paid")):
    """The real occupied units, spread over tenures."""
    listed, occupied, _ = _illinois_units()
    counts = spread(
        listed, occupied, pd.DataFrame({"tenure": tenures, "count": (42, 24, 32, 2)[: len(tenures)]})
    )
    return _by_level(
        download(counts, listed, ["tenure"], LEVELS[:3], mechanism=H4, top_level="state"),
        "tenure",
        replicates,
    )
