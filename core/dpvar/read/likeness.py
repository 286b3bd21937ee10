"""Whether imported replicates can be reruns of their release.

An absent row is zero, so a file that was cut short or left out gives no other sign than counts that noise
cannot explain. Each bound is many times the noise, since a refusal of good replicates has no way round.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Floats
from dpvar.errors import InputError
from dpvar.mechanisms import build_mechanism
from dpvar.release.model import Release

_ENOUGH_TO_COMPARE = 10
_CELLS_THAT_CANNOT_ALL_AGREE = 30


def check_totals(
    release: Release, totals: Floats, census_scale: float | None, source_of: Callable[[int], str]
) -> None:
    """`totals` has each replicate's, from number 1.

    `census_scale` is for noise that the Bureau drew, where the release's mechanism may be only a stand-in.
    It is that noise's size beside the total population's.
    """
    released, tree = float(release.counts[0].values.sum()), release.tree
    errors = totals - released
    distances = abs(errors - np.median(errors))
    # In 2020 a county's total is off by a few people, and a city's by tens. Geographies that were picked out
    # of their parents can each add a bias, which all replicates share. Only a group can lose much so.
    scale = census_scale or 1
    noise = scale * (100 + 3 * math.sqrt(abs(released)) + 10 * math.sqrt(tree.size(tree.leaf_depth)))
    gain = scale * 2 * tree.size(release.top_depth)
    loss = gain if scale > 1 else min(gain, 0.02 * abs(released))
    is_far = (errors > noise + gain) | (errors < -noise - loss) | (np.minimum(distances, abs(errors)) > noise)
    if is_far.any() and census_scale is None:
        below, above = _mechanism_bounds(release)
        is_far &= (errors < -below) | (errors > above) | (np.median(errors) - errors > below)
    if len(errors) >= _ENOUGH_TO_COMPARE:
        is_far |= distances > 100 + 30 * np.quantile(distances, 0.75)
    for i in np.flatnonzero(is_far)[:1].tolist():
        remedy = "Is its file whole, and of this release?"
        remedy += " If the release is of one group, give `where`." if errors[i] > 0 else ""
        message = f"replicate {i + 1} counts {totals[i]:,.0f}, and the release {released:,.0f}."
        raise InputError.at(source_of(i + 1), f"{message} Noise cannot explain that. {remedy}")


def cannot_be_zero(released: Floats, replicates: Floats, present: Bools) -> Bools:
    """Which figures are too large to vanish, to judge by the replicates that have them.

    `released` has shape (figures,), and the others (figures, replicates).
    """
    farthest = np.where(present, abs(replicates - released[:, None]), 0).max(axis=1)
    return np.asarray(abs(released) > 30 + 10 * farthest)


def check_none_is_the_release(
    release: Release, leaves: sparse.csr_array, source_of: Callable[[int], str]
) -> None:
    """It would make the errors too small. `leaves` has rows in the order (leaf, replicate)."""
    released = release.counts[-1].matrix(release.schema.size)
    count = leaves.shape[0] // released.shape[0]
    differing = np.array([(leaves[i::count] != released).nnz for i in range(count)])
    if differing.min() == 0 and np.sort(differing)[1] >= _CELLS_THAT_CANNOT_ALL_AGREE:
        number = int(differing.argmin()) + 1
        message = f"replicate {number} equals the release in every cell, as the Bureau's file number 0 does."
        raise InputError.at(source_of(number), f"{message} It is no replicate. Leave it out.")


def _mechanism_bounds(release: Release) -> tuple[float, float]:
    """How far below and above. Raising negative counts to zero can add a standard error for each cell."""
    mechanism, tree = build_mechanism(release), release.tree
    everyone = sparse.csr_array(np.ones((1, release.schema.size)))
    try:
        variances = mechanism.variance(release.top_depth, np.arange(tree.size(release.top_depth)), everyone)
    except InputError:
        return math.inf, math.inf
    error, cells = math.sqrt(variances.sum()), tree.size(tree.leaf_depth) * release.schema.size
    return 15 * error, (15 + mechanism.traits.nonnegative * math.sqrt(cells)) * error
