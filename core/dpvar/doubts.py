"""Reasons to doubt some rows. Each is stated once, and gives those rows' flag and the reply's warning."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict

from dpvar.flags import NO_FLAGS, Flag, FlagName

if TYPE_CHECKING:
    from scipy import sparse

    from dpvar.arrays import Bools

TOTAL_UNCERTAINTY = "total_uncertainty"
"""The code of a doubt whose rows' errors hold more than the privacy noise."""


@dataclass(frozen=True, eq=False)
class Doubt:
    """With `geographies`, it marks rows and gives them its `flags`, which can cost them their grade
    (`flags.UNGRADED`) or their errors (`ERROR_UNKNOWN`).

    Without, it speaks of the rows that have those flags already, or of every row if it has none.
    """

    code: str
    text: str
    """For a planner: which rows, which way, how much, and the remedy."""
    flags: Flag = NO_FLAGS
    geographies: "Sequence[Bools] | None" = None
    """By depth: the nodes that it concerns. An area inherits it from any member."""
    answers: "Callable[[sparse.csr_array], Bools] | None" = None
    """Given weights of shape (answers, cells): the answers that it concerns, where that is not all."""
    areas_only: bool = False
    widening: float = 1
    """The factor on its rows' intervals. Give it with the flag `WIDENED`."""

    def marks_any(self, depth: int = 0) -> bool:
        """Whether it can concern a row at this depth or below."""
        return self.geographies is None or any(marks.any() for marks in self.geographies[depth:])

    def raised(self, queries: Iterable[str] | None = None) -> "RaisedDoubt":
        names = None if queries is None else list(queries)
        return RaisedDoubt(code=self.code, text=self.text, flags=self.flags.names, queries=names)


class RaisedDoubt(BaseModel):
    """Something to know before printing some of the rows."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    code: str
    """A stable name for its kind. Programs should test this, and not the text."""
    text: str
    """The warning."""
    flags: list[FlagName]
    """Those that its rows have because of it."""
    queries: list[str] | None
    """The queries that it concerns; null for all."""


class DoubtLog:
    """Gathers the doubts that concern some rows, as those go by."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, str], tuple[Doubt, dict[str | None, None]]] = {}

    def add(self, doubt: Doubt, query: str | None = None) -> None:
        """With no `query`, it concerns all."""
        self._found.setdefault((doubt.code, doubt.text), (doubt, {}))[1][query] = None

    @property
    def raised(self) -> list[RaisedDoubt]:
        return [
            doubt.raised(None if None in queries else map(str, queries))
            for doubt, queries in self._found.values()
        ]


def notes(code: str, texts: Iterable[str]) -> list[Doubt]:
    return [Doubt(code, text) for text in texts]


def warnings_of(doubts: Iterable[Doubt | RaisedDoubt]) -> list[str]:
    return list(dict.fromkeys(doubt.text for doubt in doubts))


def concerning(
    doubts: Iterable[RaisedDoubt], queries: Collection[str] = (), flags: Collection[str] | None = None
) -> list[RaisedDoubt]:
    """Those about the rows of some queries (or all), which have no flags but these (or any)."""
    return [
        doubt
        for doubt in doubts
        if (not queries or doubt.queries is None or not set(queries).isdisjoint(doubt.queries))
        and (flags is None or set(flags).issuperset(doubt.flags))
    ]
