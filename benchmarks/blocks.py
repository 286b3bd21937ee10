"""Real blocks under census-2020-pl94, completion and spine included, against NumPy's noise and against HiGHS.

    python -m benchmarks.blocks

The first peer draws one normal for each of the 2,016 cells of each inhabitable block. HiGHS is timed on
Guernsey County. Times are CPU times of the mechanism alone, the least of several rounds.
"""

import time

import numpy as np

from checks.downloads import TABLES, download, real
from dpvar.mechanisms import build_mechanism, warm_up
from dpvar.mechanisms.interface import Diagnostics

CELLS = 2016
COUNTIES = {
    # The table, what is uploaded of it, the replicates in a round, and the target.
    "Guernsey": ("dp_guernsey_oh_ppmf_2010", "microdata", 50, 0.25),
    "Cook": ("cook_il_block_2010", "P1 to P4", 2, 0.35),
}


def normal_seconds(blocks):
    rng, started = np.random.default_rng(0), time.process_time()
    for _ in range(50):
        rng.standard_normal((500, CELLS))
    return (time.process_time() - started) * blocks / (50 * 500)


def run(mechanism, replicates, tally):
    """The CPU time of one replicate of every block."""
    tree = mechanism.release.tree
    needed, started = {tree.leaf_depth: np.arange(tree.size(tree.leaf_depth))}, time.process_time()
    for _ in mechanism.run(1, range(replicates), needed, tally):
        pass
    return (time.process_time() - started) / replicates


def main():
    warm_up()
    for county, (name, tables, replicates, target) in COUNTIES.items():
        counts, listed = real(name)
        columns = listed.columns.intersection(["housing_units", "place", "county_subdivision"])
        release = download(counts, listed, TABLES[tables], columns=columns, top_level="county")
        blocks = np.count_nonzero((release.counts[-1].lengths > 0) | (listed["housing_units"] != "0"))
        mechanism, tally = build_mechanism(release), Diagnostics()
        ours, peer = np.min(
            [(run(mechanism, replicates, tally), normal_seconds(blocks)) for _ in range(3)], axis=0
        )
        print(
            f"{county}, {blocks:,} inhabitable blocks: {ours:.3f} CPU s, {ours / peer:.2f} of NumPy "
            f"(target {target})"
        )
        print(f"  fell back: {tally.highs} of {tally.kernel + tally.highs} problems (target 1%)")
        if county == "Guernsey":
            highs = run(build_mechanism(release, "highs"), 1, Diagnostics())
            print(f"  HiGHS: {highs / ours:.0f} times as long (target 50)")


if __name__ == "__main__":
    main()
