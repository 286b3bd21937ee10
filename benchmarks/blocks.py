"""Real blocks under census-2020-pl94: the kernel against HiGHS, and a projection to the whole country.

    python -m benchmarks.blocks

HiGHS is timed in full on the county and its tracts, and beneath them on a random sample of tracts, scaled up
by the number of problems. Times are CPU times of the mechanism alone.
"""

import time

import numpy as np

from benchmarks.tables import real_release
from dpvar.mechanisms import build_mechanism, warm_up
from dpvar.mechanisms.interface import Diagnostics

SAMPLED_TRACTS = 100
US_BLOCKS, US_BLOCK_GROUPS, US_TRACTS = 5_800_000, 240_000, 85_000


def run(release, depth, nodes=None, solver="auto", replicates=1):
    """The CPU time of one replicate down to these nodes, and its count of problems."""
    mechanism, tally = build_mechanism(release, solver), Diagnostics()
    needed = {depth: np.arange(release.tree.size(depth)) if nodes is None else nodes}
    started = time.process_time()
    for _ in mechanism.run(1, range(replicates), needed, tally):
        pass
    return (time.process_time() - started) / replicates, tally


def cook_county():
    cook = real_release("cook_il_block_2010", top_level="county")
    seconds, tally = run(cook, 5, replicates=5)
    problems = (tally.kernel + tally.highs) / 5
    tracts = np.sort(np.random.default_rng(0).choice(cook.tree.size(3), SAMPLED_TRACTS, replace=False))
    top, above = run(cook, 3, solver="highs")
    both, sampled = run(cook, 5, cook.tree.descendants(3, tracts, 5), "highs")
    highs = top + (both - top) * (problems - above.highs) / (sampled.highs - above.highs)
    print(f"Cook County: {seconds:.2f} CPU s a replicate (aim 2)")
    print(f"HiGHS: {highs:.0f} s, {highs / seconds:.0f} times as long (target 50)")
    print(f"fell back: {tally.highs} of {tally.kernel + tally.highs} problems (target 1%)")


def projection():
    """Blocks and block groups at Perry County's rate, on the full schema, and tracts at Illinois's."""
    perry, illinois = real_release("dp_perry_al_ppmf_2010"), real_release("dp_il_tract_2020")
    block = (run(perry, 5, replicates=200)[0] - run(perry, 4, replicates=200)[0]) / perry.tree.size(5)
    tract = run(illinois, 3, replicates=3)[0] / illinois.tree.size(3)
    print(f"rates: {block * 1e6:.1f} us a Perry County block; {tract * 1e6:.0f} us an Illinois tract")
    above = tract * (US_TRACTS + US_BLOCK_GROUPS)
    low, high = block * US_BLOCKS + above, tract * US_BLOCKS + above
    print(f"projection for {US_BLOCKS:,} blocks: {low / 60:.0f} to {high / 60:.0f} CPU minutes a replicate")


if __name__ == "__main__":
    warm_up()
    cook_county()
    projection()
