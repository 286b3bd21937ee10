"""How often 90% intervals hold for rates of Poisson events, and for a publisher's sums and means.

    python -m benchmarks.rates_and_means [--draws N]

The people are Guernsey County's of 2010. Deaths are made up, at one rate for each age everywhere, so a place
that is called different from the county is called wrongly. Incomes are made up too.
"""

import argparse

import numpy as np
import pandas as pd

import dpvar
from checks.accuracy_targets import Figure
from checks.answers import AGE_EDGES, LEAST_COVERAGE, SHARED, guernsey_blocks
from dpvar.analysis.local import run_kept
from dpvar.limits import DEFAULT_LIMITS
from dpvar.mechanisms.simulate import simulate
from dpvar.spec.job import JobSpec

MOST_CALLED_DIFFERENT, MOST_INCOME = 0.12, 200_000
RISKS = 5 * (0.0003 + 0.00005 * np.exp(0.088 * np.array(AGE_EDGES)))
"""Of dying in five years."""


def rates(draws):
    truth, rng = guernsey_blocks(2), np.random.default_rng(0)
    spec = JobSpec(release_id="table", replicates=50, seed=1)
    kept = run_kept(spec, simulate(truth, 1), workers=1, progress=None, limits=DEFAULT_LIMITS)
    depth, ages = truth.tree.levels.index("block_group"), truth.schema.attributes[1].categories
    people = truth.counts[depth].dense(truth.schema.size).reshape(-1, *truth.schema.shape).sum(axis=(1, 3))
    cells = pd.MultiIndex.from_product([truth.tree.ids[depth].to_pylist(), ages], names=["geography", "age"])
    standard = {"attribute": "age", "population": dict(zip(ages, people.sum(axis=0).tolist(), strict=True))}
    true, own = people.sum(axis=0) @ RISKS / people.sum(), {"level": "block_group"}
    found = {"exact": [], "poisson": []}
    for _ in range(draws):
        rows = pd.DataFrame({"deaths": rng.poisson(people * RISKS).ravel()}, cells).reset_index()
        for events, all_rows in found.items():
            asked = {
                "rate": {
                    "numerator": {"rows": rows, "column": "deaths"},
                    "standard": standard,
                    "events": events,
                }
            }
            ends = kept.query({"name": "rate", **own, **asked}).table.to_pandas()
            gaps = kept.compare(
                {"name": "gap", "left": own | asked, "right": asked, "each_row": True}
            ).table.to_pandas()
            covered, different = (
                (ends["lower"] <= true) & (true <= ends["upper"]),
                gaps["answer"] != "unclear",
            )
            all_rows.append(np.column_stack([covered, different])[ends["value"].notna()])
    for events, all_rows in found.items():
        (covered, different), note = np.vstack(all_rows).mean(axis=0), f"{sum(map(len, all_rows)):,} rows"
        least, most = (LEAST_COVERAGE, MOST_CALLED_DIFFERENT) if events == "poisson" else (-np.inf, np.inf)
        yield Figure(f"standardised rate, {events}", "coverage", covered, least, note=note)
        yield Figure(f"standardised rate, {events}", "called different", different, most=most, note=note)


def means():
    counts = pd.read_csv(SHARED / "data/guernsey_oh_age_2010.csv.gz", dtype=str).astype({"count": int})
    levels = ["tract", "block_group", "block"]
    table = counts.groupby([*levels, "sex"], as_index=False)["count"].sum()
    table["income"] = table["count"] * np.random.default_rng(0).integers(20_000, 90_000, len(table))
    scales = dict(zip(sorted(set(table["sex"])), (2, 4), strict=True))
    income = {
        "name": "income",
        "bounds": [0, MOST_INCOME],
        "scale": {"sex": {sex: b * MOST_INCOME for sex, b in scales.items()}},
    }
    first, second = ({"where": {"sex": [sex]}} for sex in scales)
    asked = {"count": {}, "sum": {"sum": "income"}, "mean": {"mean": "income"}}
    queries = [
        {"name": f"{name} by {level}", "level": level, "by": ["sex"], **own}
        for name, own in asked.items()
        for level in levels[1:]
    ]
    ratio = {"name": "ratio of means", "level": "block", "mean": "income", **first, "ratio_to": second}
    for threshold in (None, 10):
        noise = {
            "type": "independent",
            "noise": "geometric",
            "scale": {"sex": scales},
            "threshold": threshold,
        }
        release = {"levels": levels, "attributes": [{"name": "sex"}], "sums": [income], "mechanism": noise}
        study = {
            "release": release,
            "queries": queries + [ratio] * (not threshold),
            "intervals": ["auto"],
            "seed": 1,
        }
        for query in dpvar.study(study | {"runs": 20, "replicates": 50}, table).report.budgets[0].queries:
            for row in query.coverage:
                if (row.interval, row.count_class) == ("auto", "all"):
                    yield Figure(
                        f"{query.name}, threshold {threshold}", "coverage", row.coverage, LEAST_COVERAGE
                    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--draws", type=int, default=30)
    missed = False
    for figure in (*rates(parser.parse_args().draws), *means()):
        print(figure)
        missed |= figure.missed
    raise SystemExit(missed)


if __name__ == "__main__":
    main()
