"""A table of text, ready for a template."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Grid:
    heads: Sequence[str]
    lines: Sequence[Sequence[str]]
    texts: int
    """How many of the first columns are words, and not numbers."""
    last_texts: int = 0

    def is_text(self, column: int) -> bool:
        return not self.texts <= column < len(self.heads) - self.last_texts
