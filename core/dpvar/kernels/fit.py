"""Moves records among their options until they add up to published tables, or as nearly as it can.

A *layer* is some lines that do not overlap, and one more for everyone else. A record in a line that has too
many looks through its options for those that are in the fewest full lines. It takes one that is no worse than
its own, so a surplus wanders from record to record until it meets a shortfall.
"""

import numpy as np

from dpvar.arrays import Floats, Ints
from dpvar.kernels.jit import compiled

_SWEEPS = 60
_RELUCTANCE = 4.0
"""In sweep s, a record will take an option this many to the s times rarer. So likely moves come first."""


@compiled
def fit_records(
    rng: np.random.Generator,
    leaves: Ints,
    lists: Ints,
    chosen: Ints,
    starts: Ints,
    options: Ints,
    weights: Floats,
    labels: Ints,
    ranks: Ints,
    origins: Ints,
    excess: Ints,
) -> None:
    """Changes each record's `chosen` option, one of `options[starts[l]:starts[l + 1]]` for its list l.

    In layer t, option o of a record in leaf g counts at `excess[origins[g, t] + labels[o, t]]`. `excess`
    starts as the negative of what was published. A line with too many costs `ranks[t]`.
    """
    layers = labels.shape[1]
    for i in range(len(chosen)):
        for t in range(layers):
            excess[origins[leaves[i], t] + labels[chosen[i], t]] += 1
    waiting = np.empty(len(chosen), np.int64)
    for sweep in range(_SWEEPS):
        count, first = 0, 0
        for i in range(len(chosen)):
            is_over = False
            for t in range(layers):
                is_over |= excess[origins[leaves[i], t] + labels[chosen[i], t]] > 0
            if is_over and starts[lists[i] + 1] - starts[lists[i]] > 1:
                # Shuffled within the leaf, whose counts then stay in the processor's cache.
                first = first if count and leaves[waiting[first]] == leaves[i] else count
                other = first + int(rng.random() * (count - first + 1))
                waiting[count], count = waiting[other], count + 1
                waiting[other] = i
        if count == 0:
            return
        for i in waiting[:count]:
            own, origin, cost = chosen[i], origins[leaves[i]], 0
            for t in range(layers):
                cost += ranks[t] * (excess[origin[t] + labels[own, t]] > 0)
            if cost == 0:
                continue
            for t in range(layers):
                excess[origin[t] + labels[own, t]] -= 1
            least, best, reach, own_weight = cost, own, 0.0, 0.0
            for place in range(starts[lists[i]], starts[lists[i] + 1]):
                option, full = options[place], 0
                if option == own:
                    own_weight = weights[place]
                    continue
                for t in range(layers):
                    full += ranks[t] * (excess[origin[t] + labels[option, t]] >= 0)
                    if full > least:
                        break
                if full <= least:
                    least, reach = full, weights[place] + reach * (full == least)
                    if rng.random() * reach < weights[place]:
                        best = option
            # A move that gains nothing is left to chance, or all would drift to rare options.
            eagerness = _RELUCTANCE**sweep if least < cost else 1.0
            if rng.random() * (own_weight + reach * eagerness) < reach * eagerness:
                chosen[i] = best
            for t in range(layers):
                excess[origin[t] + labels[chosen[i], t]] += 1
