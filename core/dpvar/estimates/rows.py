"""A result row: as the API describes it, and as arrays while it is computed."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, Self, get_args

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ConfigDict

from dpvar.arrays import Bools, Floats, Ints, offsets
from dpvar.doubts import TOTAL_UNCERTAINTY, Doubt, RaisedDoubt
from dpvar.flags import CERTAIN, FLAG_NAMES, Flag, FlagName
from dpvar.texts import FEW_ROWS, named

FOOTNOTE = (
    "These errors cover privacy noise only, and not coverage, sampling or response error. "
    "Estimating them spent no privacy budget."
)
REMEASUREMENT_FOOTNOTE = (
    "These errors cover privacy noise only, and not coverage, sampling or response error. "
    "They rest on fresh noisy answers, on which the publisher spent privacy budget."
)
_TOTAL_FOOTNOTE = (
    "These errors cover privacy noise, and in rows that have a privacy share, chance variation too. They do "
    "not cover coverage or response error. Estimating them spent no privacy budget."
)


def footnote_for(doubts: Iterable[Doubt | RaisedDoubt], otherwise: str = FOOTNOTE) -> str:
    return _TOTAL_FOOTNOTE if any(doubt.code == TOTAL_UNCERTAINTY for doubt in doubts) else otherwise


IntervalUsed = Literal[
    "census",
    "calibrated",
    "normal",
    "percentile",
    "closed_form",
    "threshold",
    "bounds",
    "bias_range",
    "gamma",
]
Reliability = Literal["high", "medium", "low"]


class Row(BaseModel):
    """One answer and its error. What is undefined is null, and a flag says why."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    query: str
    """The name of the query."""
    level: str
    """The level of the geography, or `area`."""
    geography: str
    """The geography's id, or the area's name."""
    cell: dict[str, str]
    """The category of each of the query's `by`."""
    value: float | None
    """The answer in the release."""
    moe: float | None
    """The margin of error: the larger of the interval's two reaches from `value`."""
    variance: float | None
    """The variance of the privacy noise in `value`; or with a `privacy_share`, that and chance together."""
    std_error: float | None
    """The square root of `variance`."""
    bias: float | None
    """The mean of the replicates, less `value`."""
    rmse: float | None
    """The root mean squared error, which holds both variance and bias."""
    mse: float | None
    """The mean squared error. Under `remeasurement` it can be negative."""
    variance_mcse: float | None
    """The simulation error of `variance` itself, which more replicates shrink."""
    smoothed_std_error: float | None
    """A steadier `std_error` that borrows from like rows. Only for counts, and where that helps."""
    lower: float | None
    """The lower end of the interval for the true answer."""
    upper: float | None
    """The upper end of the interval for the true answer. Null alone, under `open_category`, for no limit."""
    confidence: float
    """The share of such intervals that should hold the true answer."""
    interval: IntervalUsed | None
    """How the interval was made."""
    reliability: Reliability | None
    """A grade from the interval: the standard error that `moe` implies, over `value`."""
    undefined_replicates: int
    """How many replicates had a zero denominator, and were left out."""
    flags: list[FlagName]
    """What a reader must know about the row."""
    geoid: str | None
    """The geography's GEOID, without a prefix such as 1400000US, where the release gives one."""
    geography_name: str | None
    """Its name in the geography list: `name` at the lowest level, and such as `county_name` above it."""
    privacy_share: float | None = None
    """Only where some rows hold chance variation too: the share of `variance` that is privacy noise."""
    tested_threshold: float | None = None
    """Only where the job has `above`: this query's threshold."""
    above_threshold: Literal["yes", "no", "unclear"] | None = None
    """Whether the true figure is above it."""


_NUMBERS = (
    "value",
    "moe",
    "variance",
    "std_error",
    "bias",
    "rmse",
    "mse",
    "variance_mcse",
    "smoothed_std_error",
    "lower",
    "upper",
)
RESULT_FIELDS = [
    *(pa.field(name, pa.float64()) for name in (*_NUMBERS, "confidence")),
    pa.field("interval", pa.string()),
    pa.field("reliability", pa.string()),
    pa.field("undefined_replicates", pa.int32()),
    pa.field("flags", pa.list_(pa.field("element", pa.string()))),
]
OTHER_NAME_FIELDS = [pa.field(name, pa.string()) for name in ("geoid", "geography_name")]
PRIVACY_SHARE = pa.field("privacy_share", pa.float64())
_INTERVALS, _GRADES = get_args(IntervalUsed), get_args(Reliability)


@dataclass(eq=False)
class Estimate:
    """The numbers of some rows, each of shape (rows,), with NaN or infinity for null, and -1 for no name."""

    value: Floats
    variance: Floats
    bias: Floats
    mse: Floats
    variance_mcse: Floats
    undefined_replicates: Ints
    smoothed_std_error: Floats = field(init=False)
    chance: Floats = field(init=False)
    """The part of `variance` that is not privacy noise, where there is one."""
    lower: Floats = field(init=False)
    upper: Floats = field(init=False)
    widening: Floats = field(init=False)
    interval: Ints = field(init=False)
    reliability: Ints = field(init=False)
    flags: Ints = field(init=False)

    def __post_init__(self) -> None:
        rows = len(self.value)
        self.smoothed_std_error, self.chance, self.lower, self.upper = np.full((4, rows), np.nan)
        self.interval, self.reliability = np.full((2, rows), -1, np.int8)
        self.flags, self.widening = np.zeros(rows, np.int64), np.ones(rows)

    @classmethod
    def unknown(cls, value: Floats) -> Self:
        """Rows with values, and as yet no errors."""
        variance, bias, mse, variance_mcse = np.full((4, len(value)), np.nan)
        return cls(value, variance, bias, mse, variance_mcse, np.zeros(len(value), np.int32))

    @property
    def std_error(self) -> Floats:
        return np.sqrt(self.variance)

    @property
    def rmse(self) -> Floats:
        return np.sqrt(np.where(self.mse >= 0, self.mse, np.nan))

    @property
    def moe(self) -> Floats:
        return np.maximum(self.upper - self.value, self.value - self.lower)

    @property
    def privacy_share(self) -> pa.Array:
        """With no variance at all, as where there were no events, the interval is all chance."""
        share = np.clip(1 - self.chance / np.where(self.variance == 0, np.nan, self.variance), 0, 1)
        share[(self.variance == 0) & (self.chance == 0)] = 0
        return pa.array(share, mask=np.isnan(share))

    def add_chance(self, variance: Floats) -> None:
        """Joins variation that the replicates do not show to theirs. Rows with NaN have none."""
        self.chance[:], own = variance, np.nan_to_num(variance)
        self.variance += own
        self.mse += own
        self.unflag(Flag.NEVER_VARIED, ~np.isnan(variance))

    def take(self, rows: slice | Ints) -> Self:
        part = copy(self)
        vars(part).update({name: column[rows] for name, column in vars(self).items()})
        return part

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        whole = copy(parts[0])
        vars(whole).update({name: np.concatenate([vars(one)[name] for one in parts]) for name in vars(whole)})
        return whole

    def put(self, rows: Ints, other: Self) -> None:
        for name, column in vars(self).items():
            column[rows] = vars(other)[name]

    def has(self, flags: Flag) -> Bools:
        return (self.flags & int(flags)).astype(bool)

    def has_interval(self, name: IntervalUsed) -> Bools:
        return np.asarray(self.interval == _INTERVALS.index(name))

    def flag(self, flag: Flag, rows: Bools | bool) -> None:
        np.bitwise_or(self.flags, int(flag), out=self.flags, where=rows)

    def unflag(self, flags: Flag, rows: Bools) -> None:
        self.flags[rows] &= ~int(flags)

    def doubt(self, doubt: Doubt, rows: Bools) -> bool:
        """Does to some rows what a doubt says. Returns whether it concerns any of them."""
        if Flag.INCOMPLETE_GEOGRAPHY not in doubt.flags:  # The others are about errors.
            rows = rows & ~self.has(CERTAIN)
        self.flag(doubt.flags, rows)
        np.maximum(self.widening, doubt.widening, out=self.widening, where=rows)
        return bool(rows.any())

    def set_errors(self, rows: Bools, error: float) -> None:
        for column in (self.variance, self.bias, self.mse, self.variance_mcse):
            column[rows] = error

    def set_interval(
        self, name: IntervalUsed | None, lower: Floats, upper: Floats, rows: Bools | bool = True
    ) -> None:
        np.copyto(self.lower, lower, where=rows)
        np.copyto(self.upper, upper, where=rows)
        np.copyto(self.interval, -1 if name is None else _INTERVALS.index(name), where=rows)

    def columns(self, confidence: float, other_names: Sequence[pa.Array] = ()) -> list[pa.Array]:
        """The columns that follow a row's labels."""
        # Adding zero turns -0.0, which would print as "-0", into 0.0.
        numbers = np.array(
            [*(getattr(self, name) for name in _NUMBERS), np.full(len(self.value), confidence)]
        )
        numbers += 0.0
        slack = 1e-9 * np.abs(self.value)
        outside = (self.value < self.lower - slack) | (self.value > self.upper + slack)
        return [
            *_finite_or_null(numbers),
            named(_INTERVALS, self.interval),
            named(_GRADES, self.reliability),
            pa.array(self.undefined_replicates, pa.int32()),
            _flag_lists(self.flags | outside * Flag.OUTSIDE_INTERVAL.value),
            *(other_names or [pa.nulls(len(self.value), field.type) for field in OTHER_NAME_FIELDS]),
        ]


def _finite_or_null(columns: Floats) -> list[pa.Array]:
    joined, rows = pa.array(columns.ravel(), mask=~np.isfinite(columns).ravel()), columns.shape[1]
    return [joined.slice(column * rows, rows) for column in range(len(columns))]


@lru_cache(1024)
def _flag_names(flags: int) -> list[str]:
    return Flag(flags).names


def _flag_lists(flags: Ints) -> pa.Array:
    if len(flags) <= FEW_ROWS:
        return pa.array(list(map(_flag_names, flags.tolist())), RESULT_FIELDS[-1].type)
    flagged = np.flatnonzero(flags)
    bits = (flags[flagged, None] >> np.arange(len(FLAG_NAMES)) & 1).astype(bool)
    names = pa.array(FLAG_NAMES).take(np.nonzero(bits)[1])
    starts = offsets(np.bitwise_count(flags).astype(np.int64)).astype(np.int32)
    return pa.ListArray.from_arrays(starts, names, RESULT_FIELDS[-1].type)
