"""The 2020 preset's errors in total population, beside those that the Census Bureau measured.

    python -m benchmarks.bureau_errors

The Bureau's figures are from its Detailed Summary Metrics of 2023-04-03, at production settings on 2010 data.
"""

import numpy as np

from benchmarks.tables import real_release
from dpvar.mechanisms.simulate import simulate
from tests.releases import replicates_of


def totals(release, depth):
    return release.counts[depth].dense(release.schema.size).sum(axis=1)


def report(name, errors, bureau):
    mean_absolute, rmse = np.abs(errors).mean(), np.sqrt((errors**2).mean())
    print(f"{name}: mean absolute error {mean_absolute:.2f}, RMSE {rmse:.2f}; {bureau}")


def main():
    illinois = real_release("dp_il_tract_2020")
    tables = replicates_of(
        illinois, 20, needed={depth: np.arange(illinois.tree.size(depth)) for depth in (2, 3)}
    )
    report("Illinois counties", tables[2].sum(axis=2) - totals(illinois, 2), "the Bureau's 1.86, 2.39")
    report("Illinois tracts", tables[3].sum(axis=2) - totals(illinois, 3), "the Bureau's 1.94, 2.49")
    cook = real_release("cook_il_block_2010")
    truth = totals(cook, 5)
    errors = np.array([totals(simulate(cook, 1, run), 5) - truth for run in range(5)])
    habitable = (truth > 0) | (np.array(cook.geographies["housing_units"].to_pylist(), float) > 0)
    urban = "the Bureau's urban blocks 4.23, 6.94"
    report(f"Cook County's {habitable.sum():,} blocks with people or housing", errors[:, habitable], urban)
    report(f"Cook County's {len(truth):,} blocks", errors, urban)


if __name__ == "__main__":
    main()
