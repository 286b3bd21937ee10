"""Where the marks of an interval plot go."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

PLOTTED_ROWS = 45
"""As many as fit on a printed page."""
_WIDTH, _LEFT, _RIGHT, _ROW_HEIGHT, _LABEL_LENGTH = 760, 290, 715, 16, 46


@dataclass(frozen=True)
class Mark:
    label: str
    y: int
    value: float | None
    lower: float | None
    upper: float | None
    weak: bool


@dataclass(frozen=True)
class Plot:
    marks: list[Mark]
    ticks: list[tuple[float, str]]
    height: int
    width: int = _WIDTH
    left: int = _LEFT


def interval_plot(
    rows: Sequence[Mapping[str, Any]], labels: Sequence[str], number: Callable[[float], str]
) -> Plot | None:
    """`number` writes a tick. An interval with no upper end runs to the edge."""
    ends = [row[name] for row in rows for name in ("lower", "value", "upper") if row[name] is not None]
    if not ends:
        return None
    step = _step(max(ends) - min(ends) or abs(ends[0]) or 1)
    first = math.floor(min(ends) / step)
    last = max(math.ceil(max(ends) / step), first + 1)

    def x(value: float | None) -> float | None:
        return (
            None
            if value is None
            else round(_LEFT + (_RIGHT - _LEFT) * (value / step - first) / (last - first), 1)
        )

    marks = [
        Mark(
            _shortened(label),
            _ROW_HEIGHT * i + 10,
            x(row["value"]),
            x(row["lower"]),
            x(row["upper"]) or _WIDTH,
            row["reliability"] == "low",
        )
        for i, (row, label) in enumerate(zip(rows, labels, strict=True))
    ]
    ticks = [(x(i * step) or 0, number(i * step)) for i in range(first, last + 1)]
    return Plot(marks, ticks, _ROW_HEIGHT * len(marks) + 24)


def _shortened(label: str) -> str:
    """In the middle, since rows differ in their place or in their last category."""
    half = _LABEL_LENGTH // 2
    return label if len(label) <= _LABEL_LENGTH else f"{label[: half - 1]}…{label[-half:]}"


def _step(span: float) -> float:
    """1, 2 or 5 times a power of ten, which cuts the span into about four."""
    power = 10.0 ** math.floor(math.log10(span / 4))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= span / 4 * (1 - 1e-9))
