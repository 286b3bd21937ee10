"""The errors that users can act on."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self


@dataclass(frozen=True)
class Problem:
    """One thing wrong with the input: `place` says where; `message` gives the rule, value and remedy."""

    place: str
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message


class InputError(ValueError):
    """The input is refused. Trying again with the same input cannot help."""

    problems: tuple[Problem, ...]

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    @classmethod
    def at(cls, place: str, message: str) -> Self:
        return cls(Problem(place, message))

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class LimitError(InputError):
    """The input is well formed, but larger than a limit allows."""


class MechanismError(RuntimeError):
    """The mechanism cannot finish a replicate. It would fail the same way on any retry."""


class DamagedError(RuntimeError):
    """A stored file is not as it was written."""

    def __init__(self, path: Path, fault: str) -> None:
        super().__init__(path, fault)
        self.path, self.fault = path, fault

    def __str__(self) -> str:
        return f"{self.path} {self.fault}"


def suggestion(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or else lists the first few."""
    names = list(valid)
    if nearest := difflib.get_close_matches(name, names[:10_000], n=1):
        return f'Did you mean "{nearest[0]}"?'
    if not names:
        return "There are none to choose from."
    listed = ", ".join(f'"{other}"' for other in names[:12])
    return f"Use one of {listed}{', ...' if len(names) > 12 else ''}."
