"""The other half of a query: what is computed from its sums, within each replicate."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from dpvar.arrays import Floats


@dataclass(frozen=True)
class Linear:
    """A count, a weighted sum or a difference. Its one part is the answer."""

    is_count: bool
    limits = (-np.inf, np.inf)

    def __call__(self, parts: Floats) -> Floats:
        return parts[:, 0]


@dataclass(frozen=True)
class Ratio:
    """Its parts are a numerator and a denominator. It is undefined unless the denominator is positive."""

    is_share: bool

    @property
    def limits(self) -> tuple[float, float]:
        return 0, 1 if self.is_share else np.inf

    def __call__(self, parts: Floats) -> Floats:
        return _divided(parts[:, 0], parts[:, 1])

    def denominator(self, parts: Floats) -> Floats:
        return parts[:, 1]


@dataclass(frozen=True, eq=False)
class OrderStatistic:
    """Its parts are the counts of ordered categories, and category k runs from `lows[k]` to `highs[k]`.

    The answer lies in the first category whose running total reaches the share `probability`, as far
    through it as that takes. It is undefined unless the total is positive.
    """

    probability: float
    lows: Floats
    highs: Floats

    @property
    def limits(self) -> tuple[float, float]:
        return float(self.lows[0]), float(self.highs[-1])

    def __call__(self, parts: Floats) -> Floats:
        running = np.cumsum(parts, axis=1)
        total = running[:, -1:]
        target = self.probability * total
        # 0.07 * 100 is a hair over 7, which must not push the answer into the next category.
        category = np.argmax(running >= target * (1 - 1e-12), axis=1, keepdims=True)
        inside = np.take_along_axis(parts, category, axis=1)
        below = np.take_along_axis(running, category, axis=1) - inside
        through = np.minimum(_divided(target - below, inside), 1)
        answer = self.lows[category] + through * (self.highs - self.lows)[category]
        return np.where(total > 0, answer, np.nan)[:, 0]

    def denominator(self, parts: Floats) -> Floats:
        return np.cumsum(parts, axis=1)[:, -1]


Statistic: TypeAlias = Linear | Ratio | OrderStatistic
"""Maps parts of shape (rows, parts, ...) to values of shape (rows, ...), with NaN where undefined."""


def _divided(numerator: Floats, denominator: Floats) -> Floats:
    quotient = np.full(numerator.shape, np.nan)
    np.divide(numerator, denominator, out=quotient, where=denominator > 0)
    return quotient
