"""How often 90% intervals hold for what has no pool: districts of blocks, and shares.

    python -m benchmarks.districts [case ...] [--workers N]

A district is a random half of the blocks in a run of consecutive ones, so its edge cuts every block group
that it touches, which is the hardest case. Districts of one size do not overlap. Rows are by race.
"""

import argparse
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.accuracy import cook_blocks, ri_blocks
from benchmarks.tables import real_release
from dpvar.jobs.local import run_job
from dpvar.limits import DEFAULT_LIMITS
from dpvar.mechanisms.simulate import simulate
from dpvar.spec.base import parse
from dpvar.spec.job import JobSpec
from dpvar.studies.groups import count_classes
from dpvar.studies.report import LARGE_CATEGORY_ROWS

SIZES = (10, 100, 1000)
MOST_DISTRICTS = 500


def at(table, epsilon):
    truth = table()
    return replace(truth, mechanism=truth.mechanism.model_copy(update={"epsilon": epsilon}))


CASES = {
    "ri-1": partial(at, ri_blocks, 1),
    "ri-5": partial(at, ri_blocks, 5),
    "ri-2020": partial(real_release, "ri_block_2010"),
    "cook-5": partial(at, cook_blocks, 5),
    "cook-2020": partial(real_release, "cook_il_block_2010"),
}


def queries_of(truth):
    blocks, rng = truth.tree.ids[-1].to_pylist(), np.random.default_rng(0)
    race = {"by": [next(name for name in truth.schema.names if name.startswith("race"))]}
    places = {level: {"level": level} for level in ("tract", "block_group", "block")}
    for size in SIZES:
        starts = rng.permutation(np.arange(0, len(blocks) - 2 * size, 2 * size))[:MOST_DISTRICTS]
        members = ([blocks[start + i] for i in rng.permutation(2 * size)[:size]] for start in starts)
        places[f"{size} blocks"] = {"areas": [{"name": str(i), "members": m} for i, m in enumerate(members)]}
    for name, place in places.items():
        yield {"name": f"{name}, count", **place, **race}
        yield {"name": f"{name}, share", **place, **race, "share_of": {}}


def rows_of(release, queries, workers, **fields):
    spec = parse(JobSpec, {"release_id": "table", "queries": queries, "seed": 1, **fields})
    return run_job(spec, release, workers=workers, progress=None, limits=DEFAULT_LIMITS).table.to_pandas()


def measured(truth, workers=1, seed=1, **fields):
    """The rows of one simulated release, each with its true value, true count and whether it is covered."""
    queries = list(queries_of(truth))
    rows = rows_of(simulate(truth, seed), queries, workers, **fields)
    rows["true"] = rows_of(truth, queries, 1, replicates=2, interval="normal")["value"]
    is_count = rows["query"].str.endswith("count")
    rows["true_count"] = rows["true"]
    rows.loc[~is_count, "true_count"] = rows["true"][is_count].to_numpy()
    rows["covered"] = (rows["lower"] - 1e-9 <= rows["true"]) & (rows["true"] <= rows["upper"] + 1e-9)
    return rows.dropna(subset=["true", "value"])


def figures(rows):
    """For each query: coverage in all, and in the worst class of true count and race that has enough rows."""
    race = next(name for name in rows if name.startswith("race"))
    for name, own in rows.groupby("query", sort=False):
        groups = own.groupby([count_classes(own["true_count"]), race])["covered"].agg(["size", "mean"])
        large = groups[groups["size"] >= LARGE_CATEGORY_ROWS]["mean"]
        yield name, len(own), own["covered"].mean(), large.min()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="case", help=f"any of {', '.join(CASES)}; all by default")
    parser.add_argument("--workers", type=int, default=1)
    arguments = parser.parse_args()
    for case in arguments.cases or CASES:
        print(f"\n{'## ' + case:<24}{'rows':>10}{'coverage':>10}{'worst':>8}")
        for name, rows, coverage, worst in figures(measured(CASES[case](), arguments.workers)):
            print(f"{name:<24}{rows:>10,}{coverage:>10.3f}{worst:>8.2f}", flush=True)


if __name__ == "__main__":
    main()
