"""The other half of a query: what is computed from its sums, within each replicate."""

from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np

from dpvar.arrays import Bools, Floats, Ints
from dpvar.queries.numbers import Matched


class _Properties:
    """What a statistic declares, so that estimators need not know its type.

    Calling one maps parts of shape (rows, parts, ...) to values of shape (rows, ...), with NaN where
    undefined. `ends(parts, reach)` gives its values if its contrast (see `estimates.linear`) were `reach`
    lower or higher, where `slack` is how far off each part may be. `margins(parts)` gives the least count
    that raises it, and the least that lowers it.
    """

    additive = False
    """Whether it is a weighted sum of cells."""
    smooth = True
    """Whether it has a variance by the delta method."""
    has_contrast = True
    open_from = np.inf
    """Where an open-ended top category starts."""

    def of(self, places: slice, cells: Ints) -> Self:
        """For the rows of some of the query's places and cells."""
        return self

    def size(self, parts: Floats) -> Floats:
        """How many people a study takes a row to be about."""
        return parts[:, 0]


@dataclass(frozen=True)
class Linear(_Properties):
    """A count, a weighted sum or a difference. Its one part is the answer."""

    is_count: bool
    additive = True
    limits = (-np.inf, np.inf)

    def __call__(self, parts: Floats) -> Floats:
        return parts[:, 0]

    def denominator(self, parts: Floats) -> None:
        return None

    def size(self, parts: Floats) -> Floats:
        return parts[:, 0] if self.is_count else np.abs(parts[:, 0])

    def ends(self, parts: Floats, reach: Floats, slack: Floats | None = None) -> tuple[Floats, Floats]:
        return parts[:, 0] - reach, parts[:, 0] + reach


@dataclass(frozen=True)
class Ratio(_Properties):
    """Its parts are a numerator and a denominator. It is undefined unless the denominator is positive."""

    is_share: bool
    is_count = False

    @property
    def limits(self) -> tuple[float, float]:
        return 0, 1 if self.is_share else np.inf

    def __call__(self, parts: Floats) -> Floats:
        return _divided(parts[:, 0], parts[:, 1])

    def denominator(self, parts: Floats) -> Floats:
        return parts[:, 1]

    def margins(self, parts: Floats) -> tuple[Floats, Floats]:
        top, base = parts.T
        return (top, base - top) if self.is_share else (np.minimum(top, base), base)

    def ends(self, parts: Floats, reach: Floats, slack: Floats | None = None) -> tuple[Floats, Floats]:
        """The error is the contrast's over the true denominator, which may be smaller than the released."""
        base = least = parts[:, 1]
        if slack is not None and not self.is_share:
            least = np.maximum(base - slack[:, 1], np.minimum(base, 1))
        return self(parts) - _divided(reach, base), self(parts) + _divided(reach, least)


@dataclass(frozen=True)
class Mean(Ratio):
    """Its parts are a sum of amounts that lie within `bounds`, and the count of their people."""

    bounds: tuple[float, float]

    @property
    def limits(self) -> tuple[float, float]:
        return self.bounds

    def size(self, parts: Floats) -> Floats:
        return parts[:, 1]

    def margins(self, parts: Floats) -> tuple[Floats, Floats]:
        """Its parts are in different units, and holding its count above zero damps none of its error."""
        return np.full(len(parts), np.inf), np.full(len(parts), np.inf)


@dataclass(frozen=True)
class TwoMeans(Ratio):
    """One mean over another, or less it. Its parts are those of the two."""

    bounds: tuple[float, float]
    divides: bool
    smooth = False
    has_contrast = False

    @property
    def limits(self) -> tuple[float, float]:
        low, high = self.bounds
        return (0, np.inf) if self.divides else (low - high, high - low)

    def __call__(self, parts: Floats) -> Floats:
        first, second = _divided(parts[:, 0], parts[:, 1]), _divided(parts[:, 2], parts[:, 3])
        return _divided(first, second) if self.divides else first - second

    def denominator(self, parts: Floats) -> Floats:
        return np.where(np.isnan(self(parts)), 0, self.size(parts))

    def size(self, parts: Floats) -> Floats:
        return np.minimum(parts[:, 1], parts[:, 3])


@dataclass(frozen=True)
class OrderStatistic(_Properties):
    """Its parts are the counts of ordered categories, and category k runs from `lows[k]` to `highs[k]`.

    The answer lies in the first category whose running total reaches the share `probability`, as far
    through it as that takes, or at its start if it has no end. It is undefined unless the total is positive.
    """

    probability: float
    lows: tuple[float, ...]
    highs: tuple[float, ...]
    open_from: float
    is_count = False
    smooth = False

    @property
    def limits(self) -> tuple[float, float]:
        return float(self.lows[0]), float(self.highs[-1])

    def __call__(self, parts: Floats) -> Floats:
        return self._at(parts, self.probability)

    def denominator(self, parts: Floats) -> Floats:
        return np.cumsum(parts, axis=1)[:, -1]

    def size(self, parts: Floats) -> Floats:
        return self.denominator(parts)

    def margins(self, parts: Floats) -> tuple[Floats, Floats]:
        return parts.min(axis=1), parts.min(axis=1)

    def ends(self, parts: Floats, reach: Floats, slack: Floats | None = None) -> tuple[Floats, Floats]:
        """Woodruff's interval (JASA 47, 1952): the quantiles at p +/- reach / total."""
        step, (low, high) = _divided(reach, self.denominator(parts))[:, None], self.limits
        below, above = self.probability - step, self.probability + step
        return (
            np.where(below[:, 0] <= 0, low, self._at(parts, below)),
            np.where(above[:, 0] >= 1, high, self._at(parts, above)),
        )

    def category(self, parts: Floats, probability: Floats | float) -> Ints:
        """Of shape (rows, 1, ...)."""
        running = np.cumsum(parts, axis=1)
        # 0.07 * 100 is a hair over 7, which must not push the answer into the next category.
        reached = running >= probability * running[:, -1:] * (1 - 1e-12)
        return np.asarray(np.argmax(reached, axis=1, keepdims=True))

    def _at(self, parts: Floats, probability: Floats | float) -> Floats:
        running, category = np.cumsum(parts, axis=1), self.category(parts, probability)
        total = running[:, -1:]
        inside = np.take_along_axis(parts, category, axis=1)
        below = np.take_along_axis(running, category, axis=1) - inside
        through = np.minimum(_divided(probability * total - below, inside), 1)
        widths = np.nan_to_num(np.subtract(self.highs, self.lows), posinf=0)
        return np.where(total > 0, np.array(self.lows)[category] + through * widths[category], np.nan)[:, 0]


@dataclass(frozen=True, eq=False)
class Change(_Properties):
    """(count - `offsets`) / `divisors`, with the user's numbers for each, of shape (places, cells, 1)."""

    offsets: Floats
    divisors: Floats
    is_count = False
    straight = True

    def of(self, places: slice, cells: Ints) -> Self:
        return type(self)(self.offsets[places, cells], self.divisors[places, cells])

    def __call__(self, parts: Floats) -> Floats:
        return self.terms(parts)[:, 0]

    @property
    def matters(self) -> Bools:
        return np.ones((self.offsets.size, 1), bool)

    def terms(self, parts: Floats) -> Floats:
        return _divided(parts - _beside(self.offsets, parts), _beside(self.divisors, parts))

    def slopes(self, parts: Floats) -> Floats:
        return _divided(np.ones_like(parts), _beside(self.divisors, parts))

    def term_ends(self, parts: Floats, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        return self.terms(lower), self.terms(upper)


@dataclass(frozen=True, eq=False)
class EventRate(_Properties):
    """The sum over strata of weighted `events` / count. `events` has shape (places, cells, strata).

    A stratum with no events adds nothing, even if it is empty. The rate is undefined if one with events has
    no people, or if all have none.
    """

    events: Floats
    weights: Floats
    """Each stratum's."""
    poisson: Matched | None = None
    """The events as they were given, if they vary by chance."""
    is_count = False
    straight = False

    @property
    def smooth(self) -> bool:  # type: ignore[override]
        return bool(self.events.shape[-1] == 1)

    def of(self, places: slice, cells: Ints) -> Self:
        return replace(self, events=self.events[places, cells])

    def __call__(self, parts: Floats) -> Floats:
        return np.where(parts.sum(axis=1) > 0, self.terms(parts).sum(axis=1), np.nan)

    def size(self, parts: Floats) -> Floats:
        return np.asarray(parts.sum(axis=1))

    @property
    def matters(self) -> Bools:
        return (self.events.reshape(-1, self.events.shape[-1]) > 0) | (self.poisson is not None)

    def per_event(self, people: Floats) -> Floats:
        """What one event adds in each stratum, of shape (rows, strata). An empty one can have none."""
        return np.where(people <= 0, 0, _divided(np.broadcast_to(self.weights, people.shape), people))

    def terms(self, parts: Floats) -> Floats:
        events = np.broadcast_to(_beside(self.events, parts), parts.shape)
        return np.where(events == 0, 0, _divided(events, parts))

    def slopes(self, parts: Floats) -> Floats:
        return -_divided(self.terms(parts), parts)

    def term_ends(self, parts: Floats, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """Where there were events, there is at least one person."""
        least = np.where(parts > 0, np.minimum(parts, 1), 1)
        return self.terms(np.maximum(upper, least)), self.terms(np.maximum(lower, least))


OfCounts: TypeAlias = Change | EventRate
"""A sum of `terms`, each of which moves one way with its own count, if that count `matters` at all."""
OfCells: TypeAlias = Linear | Ratio | OrderStatistic
Statistic: TypeAlias = OfCells | OfCounts


def _beside(numbers: Floats, parts: Floats) -> Floats:
    """From shape (places, cells, parts) to one that broadcasts with (rows, parts, ...)."""
    return numbers.reshape(parts.shape[:2] + (1,) * (parts.ndim - 2))


def _divided(numerator: Floats, denominator: Floats) -> Floats:
    quotient = np.full(numerator.shape, np.nan)
    np.divide(numerator, denominator, out=quotient, where=denominator > 0)
    return quotient
