"""A summary of 500 plans at once, on Guernsey County's 3,769 blocks.

    python -m benchmarks.plans [--plans N] [--replicates N] [--cache FOLDER]

Each plan cuts the county's interior points into five bands of equal population, at an angle of its own.
The peer adds up `Replicates.values` by district in NumPy, with no intervals.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio

import dpvar
from benchmarks.kept_queries import DATA, LEVELS, report

DISTRICTS = 5
GROUPS = ["minority", "hispanic", "white_alone_not_hispanic"]
GROUPS += [f"{race}_alone_or_in_combination" for race in ("black", "aian", "asian", "nhpi")]


def guernsey(replicates, cache):
    if cache and cache.exists():
        return dpvar.Replicates.open(cache)
    release = {
        "levels": list(LEVELS),
        "attributes": [{"name": name} for name in ("hhgq", "voting_age", "hispanic", "race")],
        "mechanism": {"type": "preset", "name": "census-2020-pl94"},
        "top_level": "county",
    }
    files = (DATA / f"dp_guernsey_oh_ppmf_2010{part}.csv.gz" for part in ("", ".geo"))
    found = dpvar.bootstrap({"release": release, "replicates": replicates, "seed": 1}, *files)
    if cache:
        found.save(cache)
    return found


def plans_of(county, count):
    people = county.query({"name": "people", "level": "block"}, interval="census").table.to_pandas()
    blocks = pyogrio.read_dataframe(DATA / "boundaries/tl_2020_39059_tabblock10.zip", read_geometry=False)
    points = blocks.set_index("GEOID10").loc[people["geoid"], ["INTPTLON10", "INTPTLAT10"]].to_numpy(float)
    plans = {}
    for i, angle in enumerate(np.linspace(0, np.pi, count, endpoint=False)):
        before = people["value"].iloc[np.argsort(points @ [np.cos(angle), np.sin(angle)])].cumsum()
        plans[f"plan {i}"] = (before * DISTRICTS // (before.max() + 1)).sort_index().to_numpy(int)
    return pd.DataFrame(plans, pd.Index(people["geoid"], name="geoid"))


def in_numpy(county, plans):
    chosen = [[], ["voting_age"], *(["voting_age", group] for group in GROUPS)]
    queries = [{"name": str(i), "level": "block", "groups": groups} for i, groups in enumerate(chosen)]
    blocks = county.values(queries).reshape(len(chosen), len(plans), -1)
    return np.array([np.eye(DISTRICTS)[plan].T @ blocks for plan in plans.to_numpy().T])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--plans", type=int, default=500)
    parser.add_argument("--replicates", type=int, default=100)
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    if not DATA.exists():
        print(f"skipped: needs the table of blocks in {DATA}")
        return 0
    county = guernsey(options.replicates, options.cache)
    plans, start = plans_of(county, options.plans), time.perf_counter()
    rows = county.districts(plans).table.to_pandas()
    ours, start = time.perf_counter() - start, time.perf_counter()
    sums = in_numpy(county, plans)
    peer = time.perf_counter() - start
    people = rows[rows["query"] == "population"]
    assert np.allclose(people["std_error"], sums[:, 0, :, 1:].std(axis=2, ddof=1).ravel())
    note = f"{ours / peer:.1f} times as long as NumPy's sums"
    return int(not report(f"{options.plans} plans", ours, "s", 10, note=note))


if __name__ == "__main__":
    sys.exit(main())
