"""A study's plots and numbers, as its page shows them."""

import base64
import io
import threading
import warnings
from collections.abc import Callable

import matplotlib.style
from matplotlib.figure import Figure

from dpvar.studies import plots

_drawing = threading.Lock()
"""matplotlib's settings belong to the process."""


def plot_url(draw: Callable[..., Figure], *arguments: object) -> str:
    drawing = io.BytesIO()
    with _drawing, matplotlib.style.context(["default", plots.STYLE]), warnings.catch_warnings():
        # The reader's browser sets the text, with fonts that matplotlib may lack.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        draw(*arguments).savefig(drawing, format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(drawing.getvalue()).decode()}"


def as_count(count: float) -> str:
    return f"{count:,.1f}".removesuffix(".0")


def as_percent(share: float) -> str:
    return f"{100 * share:g}%"


def as_share(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def as_ratio(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.2f}"


def as_amount(value: float | None) -> str:
    return "n/a" if value is None else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
