"""Whether imported replicates can be reruns of their release.

An absent row is zero, so a file that was cut short or left out gives no other sign than counts that noise
cannot explain. Each bound is many times the noise, since a refusal of good replicates has no way round.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Floats, Ints
from dpvar.errors import InputError
from dpvar.mechanisms import build_mechanism
from dpvar.read.tables import quoted
from dpvar.release.model import Release

_ENOUGH_TO_COMPARE = 10
_CELLS_THAT_CANNOT_ALL_AGREE = 30
_STANDARD_ERRORS = 15
"""Laplace noise, which has the heaviest tails, falls this far about once in three billion draws."""
_SLACK, _CENSUS_SLACK = 10, 100
"""For what a linear variance leaves out. A preset's is only a model of the Bureau's runs."""
_MOST_SUSPECTS = 100
_REMEDY = "Noise cannot explain that. Is its file complete, and of this release and its mechanism?"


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
    if census_scale is None and (is_far.any() or release.census is None):
        below, above = _mechanism_bounds(release)
        is_far &= (errors < -below) | (errors > above) | (np.median(errors) - errors > below)
        if release.census is None:
            is_far |= errors < -below - _SLACK
    if len(errors) >= _ENOUGH_TO_COMPARE:
        is_far |= distances > 100 + 30 * np.quantile(distances, 0.75)
    for i in np.flatnonzero(is_far)[:1].tolist():
        hint = " If the release is of one group, give `where`." if errors[i] > 0 else ""
        message = f"replicate {i + 1} counts {totals[i]:,.0f}, and the release {released:,.0f}."
        raise InputError.at(source_of(i + 1), f"{message} {_REMEDY}{hint}")


def check_nothing_vanished(
    release: Release, leaves: sparse.csr_array, source_of: Callable[[int], str]
) -> None:
    """A geography or a cell can be lost in the noise of the total, and still be too large to become zero.

    `leaves` has rows in the order (leaf, replicate).
    """
    tree, size = release.tree, release.schema.size
    cells, count = sparse.eye_array(size, format="csr"), leaves.shape[0] // tree.size(tree.leaf_depth)
    answers = sparse.vstack([sparse.csr_array(np.ones((1, size))), cells], format="csr")
    released = (release.counts[-1].matrix(size) @ answers.T).tocoo()
    slack = _SLACK if release.census is None else _CENSUS_SLACK
    is_large = abs(released.data) > slack
    if not is_large.any():
        return
    leaf, answer, value = released.row[is_large], released.col[is_large], released.data[is_large]
    lacking, farthest = np.zeros(len(value), np.int64), np.zeros(len(value))
    for i in range(count):
        own = (leaves[i::count] @ answers.T)[leaf, answer]
        lacking[own == 0] = i + 1
        farthest = np.maximum(farthest, abs(own - value) * (own != 0))
    suspects = np.flatnonzero((lacking > 0) & (abs(value) > 5 * farthest))
    suspects = suspects[np.argsort(-abs(value[suspects]))][:_MOST_SUSPECTS]
    if not len(suspects):
        return
    nodes, node_of = np.unique(leaf[suspects].astype(np.int64), return_inverse=True)
    variances = _variances(release, tree.leaf_depth, nodes, answers[answer[suspects]])
    bounds = slack + _STANDARD_ERRORS * np.sqrt(variances[node_of].diagonal())
    for i in suspects[abs(value[suspects]) > bounds][:1].tolist():
        where = "a cell of " * bool(answer[i] and size > 1) + quoted(tree.ids[-1][leaf[i]].as_py())
        message = f"replicate {lacking[i]} has nothing in {where}, where the release has {value[i]:,.0f}."
        raise InputError.at(source_of(int(lacking[i])), f"{message} {_REMEDY}")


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
    tree, top, size = release.tree, release.top_depth, release.schema.size
    variances = _variances(release, top, np.arange(tree.size(top)), sparse.csr_array(np.ones((1, size))))
    cells, mechanism = tree.size(tree.leaf_depth) * size, release.mechanism
    # Rounding each cell adds to the error, unless the total is held exact.
    error = math.sqrt(variances.sum() + cells / 12 * (mechanism.integer and variances.any()))
    return _STANDARD_ERRORS * error, (_STANDARD_ERRORS + mechanism.nonnegative * math.sqrt(cells)) * error


def _variances(release: Release, depth: int, nodes: Ints, weights: sparse.csr_array) -> Floats:
    mechanism = build_mechanism(release)
    try:
        return mechanism.variance(depth, nodes, weights)
    except InputError:
        return np.full((len(nodes), weights.shape[0]), np.inf)
