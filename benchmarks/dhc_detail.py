"""Whether non-negativity over the DHC's sparse detail explains counties' large errors at some ages.

    python -m benchmarks.dhc_detail

The DHC's first pass runs from Arizona to its 15 counties, without rounding: on a table with every race
and origin and 25 relationships and kinds of group quarters, beside the preset's own. The counties'
sizes are real. Their ages, races and relationships are drawn at rough national rates.
"""

import numpy as np
import pandas as pd

from dpvar.census import rates
from tests.dhc_checks import bureau_ages, county_ages
from tests.downloads import pooled, real
from tests.releases import make_release, replicates_of

STARTS = np.array([*range(19), 20, *range(25, 61, 5), 62, 65, 67, *range(70, 106, 5)])[:-1]
# For each relationship: its share of households' people, and the mean and spread of their ages.
RELATIONS = (
    *((11, 60, 18), (28, 50, 15), (18, 52, 15), (2.5, 36, 12), (0.2, 50, 13), (0.2, 38, 13), (26, 12, 11)),
    *((0.5, 13, 9), (1.3, 16, 9), (1.3, 40, 20), (1.4, 68, 12), (2.4, 9, 9), (0.4, 72, 10), (0.4, 34, 11)),
    *((1.7, 28, 22), (1.9, 28, 12), (0.1, 9, 6), (1.4, 32, 20)),
)
RHOS = {"root": (999, 3996), "county": (310, 1240)}


def shares():
    """Of shape (relationship or type of quarters, origin and race, sex, age)."""
    by_age = rates.sex_and_age(STARTS)
    related = np.array(
        [share / sd * np.exp(-(((STARTS - mean) / sd) ** 2) / 2) for share, mean, sd in RELATIONS]
    )
    households = by_age[0] * (related / related.sum(axis=0))[:, None]
    return np.einsum("rsa,o->rosa", np.concatenate([households, by_age[1:]]), rates.origin_and_race().ravel())


def mechanism(attributes):
    def recode(name, attribute, starts, values):
        groups = pd.Series(attributes[attribute]).groupby(np.searchsorted(starts, values, side="right"))
        return {"name": name, "attribute": attribute, "groups": {str(n): list(own) for n, own in groups}}

    recodes = [
        recode("voting_age", "age", [18], STARTS),
        recode("age3", "age", [18, 65], STARTS),
        recode("age10", "age", [3, 15, 16, 17, 18, 20, 25, 30, 35], STARTS),
        recode("age38", "age", np.setdiff1d(STARTS, [16, 17]), STARTS),
        recode("rel4", "relation", [2, 18, 22], range(25)),
        recode("hhgq", "relation", range(18, 25), range(25)),
        recode("hispanic", "origin", [63], range(126)),
    ]
    margins = [["age3", "rel4"], ["age3", "sex"], ["age38", "sex"], ["hispanic", "sex"], ["sex", "rel4"]]
    # The two detailed queries of the first pass are one here, with both their budgets.
    queries = [*((by, 0, 1) for by in margins), (["hhgq", "age10"], 1, 1), (list(attributes), 0, 2)]
    return {
        "type": "topdown",
        "noise": "discrete_gaussian",
        "integer": False,
        "failsafe": False,
        "recodes": recodes,
        "invariants": [{"level": "county", "by": ["hhgq", "voting_age", "origin"]}],
        "measurements": [
            {
                "name": str(by),
                "by": by,
                "scale": {level: (times * rhos[which] / 1e4) ** -0.5 for level, rhos in RHOS.items()},
            }
            for by, which, times in queries
        ],
    }


def main(replicates=2):
    counts, table = real("us_county_2010")[0], shares()
    sizes = counts[counts["state"] == "04"].groupby("county")["count"].sum()
    truth = np.random.default_rng(0).multinomial(sizes, table.ravel() / table.sum()).reshape(-1, *table.shape)
    axes = zip(("relation", "origin", "sex", "age"), table.shape, strict=True)
    attributes = {name: [f"{number:03}" for number in range(size)] for name, size in axes}
    release = make_release(mechanism(attributes), truth, levels=["county"], attributes=attributes)
    errors = (replicates_of(release, replicates)[1].reshape(-1, *truth.shape) - truth).sum(axis=(2, 3))
    detailed = {
        f"male {start}-{start + 4}": errors[..., 0, (start <= STARTS) & (start + 5 > STARTS)].sum(axis=-1)
        for start in (20, 25, 40, 65, 75)
    }
    detailed["65_plus"] = errors[..., STARTS >= 65].sum(axis=(-1, -2))
    found = {
        "detailed, less the redistricting error": pd.Series(
            {name: pooled(own) for name, own in detailed.items()}
        ),
        "the preset": county_ages(20, ["04"])["ours"],
        "the Bureau, all counties": bureau_ages("county"),
    }
    print(f"{table.size:,} cells", pd.DataFrame(found).dropna().round(1).to_string(), sep="\n")


if __name__ == "__main__":
    main()
