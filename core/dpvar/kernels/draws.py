"""Keyed random draws.

There is no generator with a state. A draw is a hash of its address (job key, replicate, node, measurement,
row), made with SplitMix64's finaliser, so any draw can be made alone and in any order. That is fast and
repeatable, and unfit to protect anything.
"""

import math

import numpy as np

from dpvar.arrays import Floats, Ints, Keys
from dpvar.kernels.jit import compiled, loop
from dpvar.kernels.lanes import pick
from dpvar.kernels.problem import ALIAS_BITS, GAUSSIAN, GEOMETRIC, LAPLACE

_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_MIX_1 = np.uint64(0xBF58476D1CE4E5B9)
_MIX_2 = np.uint64(0x94D049BB133111EB)
_ALIAS_MASK = np.uint64((1 << ALIAS_BITS) - 1)


@loop
def branch(key: np.uint64, label: int | np.integer) -> np.uint64:
    """The key one step further down an address. Its 64 bits also serve as a uniform draw."""
    bits = key + (np.uint64(label) + np.uint64(1)) * _GAMMA
    bits = (bits ^ (bits >> np.uint64(30))) * _MIX_1
    bits = (bits ^ (bits >> np.uint64(27))) * _MIX_2
    return bits ^ (bits >> np.uint64(31))


@loop
def below(bits: np.uint64, limit: int) -> int:
    """A whole number from 0 to `limit - 1`."""
    return int(np.int64(((bits >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32)))


@loop
def uniform(bits: np.uint64) -> float:
    """A number in (0, 1], from the top 53 bits."""
    return float(np.int64(bits >> np.uint64(11)) + 1) * 2.0**-53


@loop
def _sign(bits: np.uint64) -> float:
    return float(np.int64(bits & np.uint64(1))) * 2.0 - 1.0


@loop
def tail_offset(scale: float) -> float:
    """log((1 + a) / 2) for a = exp(-1 / scale), which `draw` takes ready-made to save a logarithm."""
    return math.log1p(math.expm1(-1.0 / scale) / 2.0)


@loop
def _geometric(bits: np.uint64, scale: float, offset: float) -> float:
    # Inverts P(|n| >= m) = 2 a^m / (1 + a).
    return _sign(bits) * float(np.floor(-scale * (math.log(uniform(bits)) + offset)))


@loop
def look_up(aliases: Keys, start: int, length: int, bits: np.uint64) -> float:
    """One variate by Walker's alias method. The table's length is a power of two, and its middle is 0."""
    slot = bits & np.uint64(length - 1)
    entry = aliases[np.uint64(start) + slot]
    chosen = pick(bits | _ALIAS_MASK < entry, np.int64(slot), np.int64(entry & _ALIAS_MASK))
    return float(chosen - (length >> 1))


@loop
def draw(noise: int, bits: np.uint64, scale: float, offset: float) -> float:
    """One variate of `noise`, whose b or sigma is `scale`."""
    if noise == GEOMETRIC:
        return _geometric(bits, scale, offset)
    if noise == LAPLACE:
        return -_sign(bits) * scale * math.log(uniform(bits))
    if noise == GAUSSIAN:
        angle = 2.0 * math.pi * uniform(branch(bits, 0))
        return scale * math.sqrt(-2.0 * math.log(uniform(bits))) * math.cos(angle)
    # Rejection from a geometric of the same scale s: the ratio of exp(-n^2 / 2s^2) to exp(-|n| / s) is
    # proportional to exp(-(|n| / s - 1)^2 / 2).
    attempt = 0
    while True:
        candidate = _geometric(branch(bits, attempt), scale, offset)
        excess = abs(candidate) / scale - 1.0
        if uniform(branch(bits, attempt + 1)) <= math.exp(-0.5 * excess * excess):
            return candidate
        attempt += 2


@compiled
def noise_table(
    noise: int,
    scale: float,
    aliases: Keys,
    key: np.uint64,
    first: int,
    replicates: int,
    nodes: Keys,
    rows: Ints,
) -> Floats:
    """Noise of shape (replicates, entries), where entry e is row `rows[e]` of the node keyed `nodes[e]`."""
    table = np.empty((replicates, len(nodes)))
    offset, length = tail_offset(scale), len(aliases)
    for r in range(replicates):
        replicate_key = branch(key, first + r)
        for e in range(len(nodes)):
            bits = branch(branch(replicate_key, nodes[e]), rows[e])
            table[r, e] = look_up(aliases, 0, length, bits) if length else draw(noise, bits, scale, offset)
    return table
