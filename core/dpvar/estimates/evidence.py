"""All that is known about some rows' errors, from which their intervals are made."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dpvar.arrays import Bools, Floats, Ints
from dpvar.estimates.linear import Linearised
from dpvar.estimates.pools import Pooled
from dpvar.estimates.rows import Estimate
from dpvar.estimates.withheld import Withheld


class Operands(NamedTuple):
    """The two sides of some differences, which have their intervals already."""

    left: Estimate
    right: Estimate
    correlation: Floats
    """Of the sides' errors. NaN where the difference's own rmse describes it."""


class Summands(NamedTuple):
    """What some rows are sums of, each with an interval from one count. Arrays have shape (rows, terms)."""

    values: Floats
    lower: Floats
    upper: Floats
    intervals: Ints
    """How each count's was made."""
    counts: Floats | None
    """The counts' replicates, of shape (rows, terms, n)."""


class Chance(NamedTuple):
    """The chance variation of some rates' events."""

    variance: Floats
    step: Floats
    """The most that one more event would add."""
    highest_step: Floats
    """The same, at the lower end of that stratum's population."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """Arrays have shape (rows,). Only the first two fields are needed; each other opens up a method."""

    estimate: Estimate
    scale: Floats
    """The size of each row's error: its rmse, or its standard error where the bias is unknown."""
    counts: Bools | bool = False
    """Which rows are counts that the mechanism keeps non-negative."""
    replicates: Floats | None = None
    """Of shape (rows, n), with NaN where one is undefined."""
    gaussian: bool = False
    """Whether the errors are known to be exactly normal."""
    limits: tuple[Floats | float, Floats | float] = (-np.inf, np.inf)
    """The least and the greatest that the true answer can be."""
    open_from: float = np.inf
    """Where a quantile's open-ended top category starts."""
    pooled: Pooled | None = None
    linear: Linearised | None = None
    withheld: Withheld | None = None
    operands: Operands | None = None
    terms: Summands | None = None
    chance: Chance | None = None
    bounds: tuple[Floats, Floats] | None = None
    """Ends that follow from other rows' intervals, for a figure that no formula of its own error suits."""
