"""The spec of a study: a table taken as the truth, and how hard to test the estimators on it."""

from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from dpvar.spec.base import Name, Number, Positive, Spec, Whole, refusal
from dpvar.spec.job import DEFAULT_REPLICATES, SEED_LIMIT
from dpvar.spec.query import Queries
from dpvar.spec.release import ReleaseSpec
from dpvar.spec.reporting import Confidence

TruthKind = Literal["data", "release"]
StudiedInterval = Literal["auto", "census", "normal", "percentile", "closed_form", "remeasurement"]
RunCount = Annotated[Whole, Field(ge=8, le=10_000)]


class StudySpec(Spec):
    """A test of the error estimates against a known truth. Only the table is required."""

    release_id: Name | None = None
    """The id of a stored table, which is taken as the truth."""
    release: ReleaseSpec | None = None
    """In place of `release_id`: the true table itself, with the mechanism to study."""
    truth: TruthKind = "data"
    """`data` for public or test data; `release` for a privatized table that stands in for its own truth."""
    budgets: Annotated[list[Positive], Field(min_length=1, max_length=12)] | None = None
    """Values for the mechanism's `epsilon` or `rho`, whichever it takes. Its own if left out."""
    queries: Queries | None = None
    """The counts to study. If left out: the total and each one-way margin, down to about 100,000 rows."""
    runs: RunCount = DEFAULT_REPLICATES
    """Runs of the mechanism on the truth at each budget, which give the true errors."""
    replicates: RunCount = DEFAULT_REPLICATES
    """Replicates in each release's bootstrap."""
    releases: Annotated[Whole, Field(ge=1, le=1000)] = 5
    """Simulated releases at each budget, over which coverage and width are measured."""
    confidences: Annotated[list[Confidence], Field(min_length=1, max_length=5)] = [0.9]
    """The confidences at which to measure each interval."""
    intervals: Annotated[list[StudiedInterval], Field(min_length=1)] = [
        "auto",
        "census",
        "normal",
        "percentile",
        "closed_form",
        "remeasurement",
    ]
    """The bootstrap's intervals to measure, and the other two methods' own. `census` is always measured."""
    remeasurement_share: Annotated[Number, Field(ge=1e-6, le=100)] = 1.0
    """The further budget that `remeasurement` spends on all queries together, as a share of the budget."""
    seed: Annotated[Whole, Field(ge=0, lt=SEED_LIMIT)] | None = None
    """Fixes all of the noise. Drawn and reported if left out."""
    solver: Literal["auto", "highs"] = "auto"
    """`highs` sends the problems of every run and replicate to HiGHS."""

    @model_validator(mode="after")
    def _check_release(self) -> Self:
        if self.release is None and self.release_id is None:
            raise refusal("release_id", "a study needs a table. Give `release_id`, or `release` inline.")
        if self.release is not None and self.release_id is not None:
            raise refusal("release", "this stands in place of `release_id`. Remove one of the two.")
        return self

    @model_validator(mode="after")
    def _check_distinct(self) -> Self:
        for field in ("budgets", "confidences", "intervals"):
            for value, times in Counter(getattr(self, field) or ()).items():
                if times > 1:
                    raise refusal(field, f"{value} is listed {times} times. List it once.")
        return self

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        for i, query in enumerate(self.queries or ()):
            for field in ("sum", "minus", "share_of", "ratio_to", "quantile"):
                if getattr(query, field) is not None:
                    message = "a study sorts rows by their true count, so it takes only counts. Remove this."
                    raise refusal(f"queries[{i}].{field}", message)
        return self

    @property
    def measured(self) -> list[tuple[StudiedInterval, float]]:
        """Each interval at each confidence, `census` first: the others' widths are relative to it."""
        names: list[StudiedInterval] = ["census", *(name for name in self.intervals if name != "census")]
        return [(name, confidence) for confidence in self.confidences for name in names]
