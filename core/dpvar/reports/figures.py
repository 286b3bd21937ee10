"""A row's numbers as text, digit for digit as the console and the TypeScript client write them."""

import math
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Self

MINUS, DASH = "\N{MINUS SIGN}", "\N{EN DASH}"


@dataclass(frozen=True)
class Shown:
    value: str
    margin: str
    """Plus or minus one number, or two numbers where the sides differ. A share's is in points."""
    interval: str

    @classmethod
    def of(cls, value: float | None, lower: float | None, upper: float | None, is_percent: bool) -> Self:
        """A margin keeps two significant digits, and whole numbers stay whole. Ends are rounded outwards."""
        unit, sign, points = (100, "%", " pts") if is_percent else (1, "", "")
        if lower is None or upper is None or lower == value == upper:
            alone = DASH if value is None else _alone(value * unit, is_percent) + sign
            if lower is not None and upper is None:
                return cls(alone, DASH, f"{_alone(lower * unit, is_percent)}{sign} or more")
            return cls(alone, DASH if lower is None else "± 0", DASH)
        is_whole = value is None or float(value).is_integer()
        value, lower, upper = None if value is None else value * unit, lower * unit, upper * unit
        half = (upper - lower) / 2 or abs(upper) / 100 or 1
        digits = min(max(1 - math.floor(math.log10(half)), 0), 12)
        if (half >= 10 and is_whole) or all(float(x).is_integer() for x in (value or 0, lower, upper)):
            digits = 0

        def steps(x: float) -> float:
            scaled = x * 10.0**digits
            return round(scaled) if abs(scaled - round(scaled)) < 1e-7 else scaled

        def text(count: int) -> str:
            return f"{Decimal(count).scaleb(-digits):,f}"

        def side(gap: int, if_none: str) -> str:
            return (MINUS if gap < 0 else "+" if gap else if_none) + text(abs(gap))

        low, high = math.floor(steps(lower)), math.ceil(steps(upper))
        interval = f"{text(low)}{sign} to {text(high)}{sign}"
        if value is None:
            return cls(DASH, DASH, interval)
        centre = math.floor(steps(value) + 0.5)
        reach = max(centre - low, high - centre)
        # No side may seem to reach past zero, if the interval does not.
        is_even = abs(value - (lower + upper) / 2) <= half * 1e-6 and (lower < 0 or reach <= centre)
        margin = (
            f"± {text(reach)}" if is_even else f"{side(low - centre, MINUS)} / {side(high - centre, '+')}"
        )
        written = f"{value + 0:,.0f}" if is_whole and not is_percent else text(centre) + sign
        return cls(written, margin + points, interval)


def error_size(error: float | None, is_percent: bool) -> str:
    """To two significant digits, or whole if it is larger than that."""
    if not error:
        return DASH if error is None else "0"
    size = 100 * error if is_percent else error
    text = f"{Decimal(f'{size:.1e}'):f}" if size < 10 else _significant(size, 2)
    return text + " pts" * is_percent


def in_full(number: float, is_percent: bool) -> str:
    return _significant(100 * number, 10) + "%" if is_percent else _significant(number, 12)


def _alone(value: float, is_percent: bool) -> str:
    """With no margin to round to: whole numbers and short fractions in full, and others to four digits."""
    is_short = 99.99 < value < 100 if is_percent else f"{value:.10g}" == f"{value:.14g}"
    return _significant(value, 10 if is_short else 4)


def _significant(value: float, digits: int) -> str:
    rounding = Context(max(digits, len(f"{abs(value):.0f}")), ROUND_HALF_UP)
    return f"{Decimal(repr(value + 0.0)).normalize(rounding):,f}"
