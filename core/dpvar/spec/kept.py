"""Requests that are answered from stored replicates, and those that bring replicates or areas in."""

from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from dpvar.spec.base import Name, Number, Spec, Switch, Where, refusal
from dpvar.spec.job import ReplicateCount
from dpvar.spec.query import MAX_QUERIES, Queries, Query
from dpvar.spec.reporting import Asking, IntervalName, Reporting
from dpvar.spec.selection import Numbers, is_numbers

Finite = Annotated[Number, Field(ge=-1e100, le=1e100)]


class QueriesRequest(Asking):
    """Queries on a job's kept replicates."""

    queries: Queries
    """What to estimate."""


class RowsRequest(Spec):
    """Some rows of a job's kept replicates, to look at more closely."""

    queries: Queries
    """The queries that give the rows, in order."""


class RowOperand(Query):
    """A query that has exactly one row, unless the comparison has `each_row`."""

    name: Name = "operand"
    """A label, which is not used."""
    job_id: Name | None = None
    """A job with kept replicates of another release; this job if left out."""


class PublishedOperand(Spec):
    """A figure from an independent source, with its own error."""

    value: Finite
    """The figure."""
    std_error: Annotated[Finite, Field(ge=0)]
    """Its standard error, or its rmse if it is biased."""


def _operand_form(operand: Any) -> str:
    if is_numbers(operand):
        return "numbers"
    if isinstance(operand, dict):
        return "published" if "value" in operand or "std_error" in operand else "row"
    if isinstance(operand, Spec):
        return "row" if isinstance(operand, RowOperand) else "published"
    return "constant"


Operand = Annotated[
    Annotated[Finite, Tag("constant")]
    | Annotated[RowOperand, Tag("row")]
    | Annotated[PublishedOperand, Tag("published")]
    | Annotated[Numbers, Tag("numbers")],
    Discriminator(_operand_form),
]


class Comparison(Spec):
    """Is the true `left` above the true `right`?"""

    name: Name
    """A label that the answer carries."""
    left: Operand
    """A query of one row, an exact number, or a published figure."""
    right: Operand
    """The same, or your own numbers for the rows on the left."""
    each_row: Switch = False
    """Compares every row of the left with the right's row for that geography and cell, or its only one."""
    independent: Switch = False
    """Says that two releases' noise was drawn separately, as for two years. It narrows their interval."""

    @model_validator(mode="after")
    def _check_sides(self) -> Self:
        needs_rows = self.each_row or isinstance(self.right, Numbers)
        if isinstance(self.left, Numbers) or (needs_rows and not isinstance(self.left, RowOperand)):
            raise refusal("left", "this must be a query here. Put your own numbers on the right.")
        return self


class ComparisonsRequest(Asking):
    """Questions to answer with yes, no or unclear."""

    comparisons: Annotated[list[Comparison], Field(min_length=1, max_length=MAX_QUERIES)]
    """The questions."""


class AssignmentSpec(Spec):
    """Which columns of an assignment or of shapes hold what. Each is recognised by its name if left out."""

    geography: Name | None = None
    """The column of ids or geoids."""
    area: Name | Annotated[list[Name], Field(min_length=1)] | None = None
    """The column of district names; or for a summary of many plans, a column for each."""
    weight: Name | None = None
    """The column of weights; all are 1 if there is none."""
    crs: Annotated[str, Field(max_length=10_000)] | None = None
    """For shapes: their projection, such as `EPSG:3734`, where the file does not say."""


class _Import(Reporting):
    replicates: ReplicateCount | None = None
    """How many there are; the highest number in the files if left out. An absent row is zero."""


class HistogramImport(_Import):
    """Replicates of a stored release that were made elsewhere, as leaf histograms or as microdata."""

    layout: Literal["auto", "persons"] = "auto"
    """`persons` for a row for each person or unit. The Census Bureau's microdata is recognised without it."""
    columns: dict[Name, Name] = {}
    """In microdata, the column for an attribute that has another name, as in `{"size": "HHSIZE"}`."""
    where: Where | None = None
    """In microdata, the rows that the release counts, by attribute or column, as in `{"race": ["black"]}`."""
    queries: Queries | None = None
    """What to estimate at once; a job's default queries if left out."""


class TabulatedImport(_Import):
    """Answers in the release (replicate 0) and in replicates that were made elsewhere."""

    interval: IntervalName = "census"
    """The kind of interval. Each row names the one that was used."""
    nonnegative_counts: Switch = True
    """Whether the answers are counts, to which the `census` interval's rounding and thresholds apply."""
