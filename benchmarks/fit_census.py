"""Fits the fitted constants of `dpvar.mechanisms.census.constants` again, beside the values in use.

    python -m benchmarks.fit_census [people] [NAME ...]

`people` is a regression on real counts. For a constant of the areas, such as ONE_TRACT, the preset is rerun
with it halved, kept and doubled. That takes a few minutes each, and gives the misfit to the Bureau's errors:
the root mean square of the ratios' logarithms.
"""

import sys
from unittest import mock

import numpy as np
import pandas as pd
from scipy import special

from checks.area_checks import by_size, kinds
from checks.downloads import real
from dpvar.mechanisms.census import constants as const

REPLICATES = 30
TOWNS = ("place", "county_subdivision")


def groups(name, levels):
    """Non-Hispanic white, non-Hispanic Black, Hispanic and other people, by geography."""
    counts = real(name)[0]
    if "race_ethnicity" in counts:
        race = counts["race_ethnicity"].str.removeprefix("nh_")
    else:
        race = counts["race"].where(counts["hispanic"] == "not_hispanic", "hispanic")
    group = race.where(race.isin(["white", "black", "hispanic"]), "other").rename("group")
    table = counts.groupby([*levels, group])["count"].sum().unstack(fill_value=0)
    return table[table.sum(axis=1) >= 100] + 0.5


def odds(table):
    return special.logit(1 - table["white"] / table.sum(axis=1))


def of_tracts(name):
    tracts = groups(name, ["county", "tract"])
    return {
        "DIVERSITY_SPREAD": (odds(tracts) - odds(tracts).groupby("county").transform("mean")).std(),
        "LEANS_BLACK": (tracts["black"] > tracts["hispanic"]).mean(),
    }


def people():
    """Each county is weighted by its people."""
    counties = groups("us_county_2010", ["state", "county"])
    sizes, states = counties.sum(axis=1), counties.groupby("state").transform("sum")
    relative = np.log(sizes / sizes.groupby("state").transform("mean"))
    slope, level = np.polyfit(relative, odds(counties) - odds(states), 1, w=np.sqrt(sizes))
    found = {
        "US counties": {"DIVERSITY_SLOPE": slope, "DIVERSITY_REFERENCE": np.exp(-level / slope)},
        "Rhode Island's tracts": of_tracts("ri_block_2010"),
        "Illinois's tracts": of_tracts("dp_il_tract_2020"),
    }
    table = pd.DataFrame(found)
    return table.assign(**{"in use": [getattr(const, name) for name in table.index]})


def misfit(tables):
    ratios = np.log(pd.concat([table["ours"] / table["bureau"] for table in tables]).dropna())
    return np.sqrt((ratios**2).mean())


def steps(name, key, measure):
    """The misfit with a constant, or the first number of one of its entries, halved, kept and doubled."""
    found = {}
    for factor in (0.5, 1, 2):
        value = getattr(const, name)
        if key is None:
            value = value * factor
        elif isinstance(value[key], tuple):
            value = value | {key: (value[key][0] * factor, *value[key][1:])}
        else:
            value = value | {key: value[key] * factor}
        with mock.patch.object(const, name, value):
            found[f"x {factor}"] = measure()
    return found


def area_fits():
    def of(*names):
        return lambda: misfit(by_size(kind, state, REPLICATES) for kind, state in kinds() if kind in names)

    fits = {("CROSSING", kind): of(kind) for kind in const.CROSSING}
    fits |= {("STRAYS", kind): of(kind) for kind in const.STRAYS}
    fits |= {(name, None): of(*TOWNS) for name in ("RURAL", "MOST_RURAL")}
    fits |= {("MINGLING", None): of(*(kind for kind in const.CROSSING if kind not in TOWNS))}
    fits |= {(name, None): of("aian_area") for name in ("ONE_TRACT", "PEOPLE_PER_TRIBAL_PART")}
    return fits


def main(chosen):
    if "people" in chosen or not chosen:
        print(people().round(2).to_string(na_rep=""))
    for (name, key), fit in area_fits().items():
        if name in chosen or not chosen:
            print(
                name,
                key or "",
                {step: f"{gap:.3f}" for step, gap in steps(name, key, fit).items()},
                flush=True,
            )


if __name__ == "__main__":
    main(sys.argv[1:])
