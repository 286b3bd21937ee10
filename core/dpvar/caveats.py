"""Warnings that say which rows they concern."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Caveat:
    """A warning about the rows that meet all of its conditions. With none, it is about every row."""

    text: str
    flag: str | None = None
    """The name of a flag that the row has."""
    levels: tuple[str, ...] | None = None
    """The levels that the row may be at. `area` is one."""
    query: str | None = None
    """The name of the row's query."""
