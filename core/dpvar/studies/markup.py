"""The pieces of a self-contained HTML page. All text goes in escaped."""

import base64
import io
import threading
import warnings
from collections.abc import Callable, Iterable, Sequence
from html import escape

import matplotlib.style
from matplotlib.figure import Figure

from dpvar.reports.pages import PAGE_POLICY
from dpvar.studies import plots

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1b1b1b; background: white; max-width: 66rem;
  margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.6rem }
h2 { font-size: 1.25rem; margin-top: 2.5rem; border-top: 1px solid #ddd; padding-top: 1rem }
p, li { max-width: 50rem } img { max-width: 100%; display: block; margin: 1rem 0 }
.notice { background: #fff4e0; border-left: 4px solid #e69f00; padding: .6rem .9rem }
.table { overflow-x: auto; margin: .8rem 0 } summary { cursor: pointer; color: #005a8e; margin: .4rem 0 }
table { border-collapse: collapse; font-size: .87rem; font-variant-numeric: tabular-nums;
  overflow-wrap: normal }
th, td { padding: .2rem .6rem; border-bottom: 1px solid #e6e6e6; text-align: right }
th { border-bottom-color: #888; vertical-align: bottom } td { white-space: nowrap } .text { text-align: left }
pre { background: #f5f5f5; padding: .8rem; overflow-x: auto }
"""
_drawing = threading.Lock()
"""matplotlib's settings belong to the process."""


def document(heading: str, body: str) -> str:
    title = escape(heading)
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{PAGE_POLICY}">'
        f"<title>{title}</title><style>{_STYLE}</style></head>\n"
        f"<body><main><h1>{title}</h1>\n{body}\n</main></body></html>\n"
    )


def image(draw: Callable[[], Figure], description: str) -> str:
    drawing = io.BytesIO()
    with _drawing, matplotlib.style.context(["default", plots.STYLE]), warnings.catch_warnings():
        # The reader's browser sets the text, with fonts that matplotlib may lack.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        draw().savefig(drawing, format="svg", metadata={"Date": None, "Creator": None})
    encoded = base64.b64encode(drawing.getvalue()).decode()
    return f'<img alt="{escape(description)}" src="data:image/svg+xml;base64,{encoded}">'


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def folded(summary: str, html: str) -> str:
    return f"<details><summary>{escape(summary)}</summary>{html}</details>"


def table(heads: Sequence[str], lines: Sequence[Iterable[str]], texts: int) -> str:
    """The first `texts` columns are words, and the rest numbers."""
    if not lines:
        return paragraph("There are none.")

    def row(tag: str, cells: Iterable[str]) -> str:
        opening = (f'<{tag} class="text">', f"<{tag}>")
        return (
            "<tr>"
            + "".join(f"{opening[i >= texts]}{escape(c)}</{tag}>" for i, c in enumerate(cells))
            + "</tr>"
        )

    body = "\n".join(row("td", line) for line in lines)
    html = f"<table><thead>{row('th', heads)}</thead><tbody>{body}</tbody></table>"
    return f'<div class="table" tabindex="0">{html}</div>'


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
