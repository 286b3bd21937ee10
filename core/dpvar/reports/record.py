"""What a report knows of the job behind its rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from dpvar.spec.reporting import Grading
from dpvar.summary import ReleaseSummary


@dataclass(frozen=True)
class Described:
    """A query, in words."""

    text: str
    is_percent: bool = False
    title: str | None = None


@dataclass(frozen=True)
class Record:
    summarize: Callable[[], ReleaseSummary]
    """It takes a while for a large release, and most rows are never reported."""
    method: Literal["bootstrap", "closed_form", "remeasurement", "import"]
    replicates: int
    seed: int | None
    version: str
    footnote: str
    queries: Mapping[str, Described] = field(default_factory=dict)
    """One that is not here is a plain count."""
    grading: Grading = field(default_factory=Grading)
    job_id: str | None = None
    function: str | None = None
    """The name of the publisher's own function, where that was rerun in place of a `mechanism`."""
    subject: str = "Error bars"
    variables: Sequence[str] = ()
    """The census's lines among its rows."""

    @cached_property
    def release(self) -> ReleaseSummary:
        return self.summarize()
