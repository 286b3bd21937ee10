"""Multinomial draws for many counts at once, each over its own list of options."""

import numpy as np

from dpvar.arrays import Floats, Ints
from dpvar.kernels.jit import compiled

_PEOPLE_PER_BINOMIAL = 4
"""One binomial draw takes about as long as placing this many people one by one."""


@compiled
def scatter(
    rng: np.random.Generator, counts: Ints, lists: Ints, starts: Ints, weights: Floats, together: float
) -> tuple[Ints, Ints, Ints]:
    """Shares each count among the options `starts[l]:starts[l + 1]` of its list l, by their `weights`.

    Where people are placed one by one, each goes with the one before with the chance `together`.
    Returns the parts that are not zero: for each, which count it is from, its option, and its size.
    """
    reach, longest, room = np.empty(len(weights)), 1, 0
    for one in range(len(starts) - 1):
        total, longest = 0.0, max(longest, starts[one + 1] - starts[one])
        for option in range(starts[one], starts[one + 1]):
            total += weights[option]
            reach[option] = total
    for i in range(len(counts)):
        room += min(counts[i], starts[lists[i] + 1] - starts[lists[i]])
    sources, options, sizes = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, np.int64)
    slots, end = np.full(longest, -1, np.int64), 0
    for i in range(len(counts)):
        first, last, left, begun = starts[lists[i]], starts[lists[i] + 1] - 1, counts[i], end
        # From the last option down, so that what is left is always shared among a prefix of the list.
        while left > _PEOPLE_PER_BINOMIAL * (last - first):
            size = left if last == first else rng.binomial(left, min(weights[last] / reach[last], 1.0))
            if size:
                sources[end], options[end], sizes[end] = i, last, size
                end, left = end + 1, left - size
            if left == 0:
                break
            last -= 1
        option = -1
        for _ in range(left):
            chance = rng.random()
            if option >= 0 and chance < together:
                sizes[slots[option - first]] += 1
                continue
            point = (chance if option < 0 else (chance - together) / (1 - together)) * reach[last]
            option, span = first, last - first + 1
            while span > 1:
                half = span >> 1
                option += half * (reach[option + half - 1] <= point)
                span -= half
            if slots[option - first] < 0:
                slots[option - first], sources[end], options[end], sizes[end] = end, i, option, 0
                end += 1
            sizes[slots[option - first]] += 1
        for part in range(begun, end):
            slots[options[part] - first] = -1
    return sources[:end], options[:end], sizes[:end]
