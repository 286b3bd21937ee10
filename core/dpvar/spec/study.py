"""The spec of a study: a table taken as the truth, and how hard to test the estimators on it."""

from collections import Counter
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from dpvar.spec.base import Number, Positive, Whole, refusal
from dpvar.spec.job import DEFAULT_REPLICATES, Method
from dpvar.spec.query import Queries
from dpvar.spec.reporting import Confidence, IntervalName
from dpvar.spec.submission import Submission

TruthKind = Literal["data", "release"]
RunCount = Annotated[Whole, Field(ge=8, le=10_000)]


class Measured(NamedTuple):
    """A kind of interval whose coverage is measured. Only the bootstrap's have a name."""

    method: Method
    interval: IntervalName | None
    confidence: float


class StudySpec(Submission):
    """A test of the error estimates against a known truth. Only the release, as that truth, is required."""

    truth: TruthKind = "data"
    """`data` for public or test data; `release` for a privatized table that stands in for its own truth."""
    budgets: Annotated[list[Positive], Field(min_length=1, max_length=12)] | None = None
    """Values for the mechanism's `epsilon` or `rho`, whichever it takes. Its own if left out."""
    queries: Queries | None = None
    """What to study; a job's default queries if left out."""
    runs: RunCount = DEFAULT_REPLICATES
    """Runs of the mechanism on the truth at each budget, which give the true errors."""
    replicates: RunCount = DEFAULT_REPLICATES
    """Replicates in each release's bootstrap."""
    releases: Annotated[Whole, Field(ge=1, le=1000)] = 5
    """Simulated releases at each budget, over which coverage and width are measured."""
    confidences: Annotated[list[Confidence], Field(min_length=1, max_length=5)] = [0.9]
    """The confidences at which to measure each interval."""
    intervals: Annotated[list[IntervalName], Field(min_length=1)] = ["auto", "census", "normal", "percentile"]
    """The bootstrap's intervals to measure. `census` and the other two methods are always measured."""
    remeasurement_share: Annotated[Number, Field(ge=1e-6, le=100)] = 1.0
    """The further budget that `remeasurement` spends on all queries together, as a share of the budget."""

    @model_validator(mode="after")
    def _check_distinct(self) -> Self:
        for field in ("budgets", "confidences", "intervals"):
            for value, times in Counter(getattr(self, field) or ()).items():
                if times > 1:
                    raise refusal(field, f"{value} is listed {times} times. List it once.")
        return self

    @property
    def holds_truth(self) -> bool:
        return self.truth == "data"

    @property
    def compared(self) -> list[Measured]:
        """Comparisons always take their sides' `auto` intervals."""
        return [Measured("bootstrap", "auto", confidence) for confidence in self.confidences]

    @property
    def measured(self) -> list[Measured]:
        """At each confidence `census` comes first, since the others' widths are relative to it."""
        kinds: list[tuple[Method, IntervalName | None]] = [("bootstrap", "census")]
        kinds += [("bootstrap", name) for name in self.intervals if name != "census"]
        kinds += [("closed_form", None), ("remeasurement", None)]
        return [Measured(*kind, confidence) for confidence in self.confidences for kind in kinds]
