"""How often 90% intervals hold for a districting summary, and for a dissimilarity index given as a function.

    python -m benchmarks.analysts [case ...] [--releases N] [--replicates N] [--workers N]

The truth is Rhode Island's blocks of 2010, and true answers are computed here from its dense table. A plan
has 75 districts of nearly equal population, each a run of blocks that were shuffled locally, so that its
edges cut block groups. The indexes are of Black, Hispanic and Asian against white residents, in each of the
5 counties, and are counted apart where `bias_dominates`. The exit code is 1 if a target is missed.
"""

import argparse
from collections import defaultdict
from functools import partial

import numpy as np

from checks.accuracy import ri_blocks
from checks.accuracy_targets import Figure
from checks.answers import LEAST_COVERAGE, at
from checks.tables import real_release
from dpvar.analysis.local import run_kept
from dpvar.limits import DEFAULT_LIMITS
from dpvar.mechanisms.simulate import simulate
from dpvar.spec.job import JobSpec

DISTRICTS = 75
GROUPS = {
    "black_alone_not_hispanic": "nh_black",
    "hispanic": "hispanic",
    "asian_alone_not_hispanic": "nh_asian",
}
EVERY_GROUP = GROUPS | {"white_alone_not_hispanic": "nh_white"}
CASES = {
    "ri-2020": partial(real_release, "ri_block_2010", top_level="state"),
    "ri-1": partial(at, ri_blocks, 1),
}


def true_counts(truth, depth):
    """Everyone, adults, and each group's people and adults, in each geography."""
    (race, age), table = truth.schema.attributes, truth.counts[depth].dense(truth.schema.size)
    table, adult = table.reshape(-1, *truth.schema.shape), age.categories.index("18_plus")
    of = {group: table[:, race.categories.index(label)] for group, label in EVERY_GROUP.items()}
    people = {group: own.sum(axis=1) for group, own in of.items()}
    return table.sum(axis=(1, 2)), table[..., adult].sum(axis=1), people, {g: of[g][:, adult] for g in GROUPS}


def plan_of(truth, rng):
    """The plan, and its true rows by query."""
    everyone, adults, _, groups = true_counts(truth, -1)
    order, owners = (
        np.argsort(np.arange(len(everyone)) + rng.normal(0, 50, len(everyone))),
        np.zeros_like(everyone, int),
    )
    owners[order] = np.minimum(np.cumsum(everyone[order]) * DISTRICTS // everyone.sum(), DISTRICTS - 1)
    ids = np.array(truth.tree.ids[-1].to_pylist())
    areas = [{"name": str(i), "members": ids[owners == i].tolist()} for i in range(DISTRICTS)]
    people, base = np.bincount(owners, everyone), np.bincount(owners, adults)
    shares = np.column_stack([np.bincount(owners, own) / base for own in groups.values()])
    return {"areas": areas}, {
        "population": people,
        "deviation": people / people.mean() - 1,
        "voting_age_population": base,
        "voting_age_share": shares.ravel(),
        "overall_deviation": np.array([np.ptp(people) / people.mean()]),
        "majority_districts": (shares > 0.5).sum(axis=0),
    }


def indexes(counties, people):
    found, white = {}, people["white_alone_not_hispanic"]
    for county in np.unique(counties):
        inside = counties == county
        for group in GROUPS:
            shares = [own[inside] / own[inside].sum() for own in (people[group], white)]
            found[f"{county}/{group}"] = np.abs(shares[0] - shares[1]).sum() / 2
    return found


def dissimilarity(table):
    counties = table["county"].combine_chunks().dictionary_encode().indices.to_numpy()
    return indexes(counties, {group: table[group].to_numpy() for group in EVERY_GROUP})


def trial(truth, run, replicates, workers):
    """Pairs of a kind of row, and whether each of its intervals held the truth."""
    spec = JobSpec(release_id="table", replicates=replicates, seed=17)
    kept = run_kept(spec, simulate(truth, 17, run), workers=workers, progress=None, limits=DEFAULT_LIMITS)
    (plan, ours), (other, theirs) = (plan_of(truth, np.random.default_rng([run, i])) for i in range(2))
    rows = kept.districts(plan, other, groups=list(GROUPS)).table.to_pandas()
    for query in ours:
        for name, true in (
            ("plan", ours[query]),
            ("other_plan", theirs[query]),
            ("difference", ours[query] - theirs[query]),
        ):
            own = rows[(rows["query"] == query) & (rows["plan"] == name)]
            kind = "two plans" if name == "difference" else "a plan"
            yield (kind, query), (own["lower"] - 1e-12 <= true) & (true <= own["upper"] + 1e-12)
    for level in ("tract", "block"):
        depth = truth.tree.levels.index(level)
        counties = truth.tree.ancestors(depth, np.arange(truth.tree.size(depth)), 2)
        true = indexes(counties, true_counts(truth, depth)[2])
        columns = {group: {"groups": [group]} for group in EVERY_GROUP}
        for row in kept.statistic(dissimilarity, columns, level=level).rows():
            wanted, flagged = true[row["cell"]["key"]], "bias_dominates" in row["flags"]
            kind = f"index by {level}, {'flagged' if flagged else 'not flagged'}"
            yield (kind, "the row's interval"), [row["lower"] <= wanted <= row["upper"]]
            yield (kind, "x0 +/- 2.015 rmse"), [abs(row["value"] - wanted) <= 2.015 * row["rmse"]]


def figures(truth, releases, replicates, workers=1):
    held = defaultdict(list)
    for run in range(releases):
        for kind, some in trial(truth, run, replicates, workers):
            held[kind] += list(some)
    for (kind, what), all_held in sorted(held.items(), key=lambda item: item[0][0]):
        least = -np.inf if what.startswith("x0") else LEAST_COVERAGE
        yield Figure(kind, what, float(np.mean(all_held)), least, note=f"{len(all_held):,} rows")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="case", help=f"any of {', '.join(CASES)}; all by default")
    parser.add_argument("--releases", type=int, default=10)
    parser.add_argument("--replicates", type=int, default=25)
    parser.add_argument("--workers", type=int, default=1)
    arguments, missed = parser.parse_args(), False
    for case in arguments.cases or CASES:
        print(f"\n## {case}")
        for figure in figures(CASES[case](), arguments.releases, arguments.replicates, arguments.workers):
            print(figure, flush=True)
            missed |= figure.missed
    raise SystemExit(missed)


if __name__ == "__main__":
    main()
