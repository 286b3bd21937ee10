"""The fields that say how errors are reported, whatever request they come in."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from dpvar.spec.base import Number, Positive, Spec, refusal

IntervalName = Literal["auto", "census", "calibrated", "normal", "percentile"]
Confidence = Annotated[Number, Field(ge=0.5, le=0.9999)]


class Grading(Spec):
    """The thresholds behind `small_count` and `reliability`."""

    small_count: Annotated[Number, Field(ge=0)] = 10
    """Noisy counts and denominators below this are flagged."""
    high: Positive = 0.12
    """The largest relative error that is graded `high`: the standard error that `moe` implies / value."""
    medium: Positive = 0.4
    """The largest relative error that is graded `medium`. Anything above is `low`."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.medium < self.high:
            raise refusal("medium", f"{self.medium:g} is below `high`, {self.high:g}. Raise it.")
        return self


class Reporting(Spec):
    """How to turn errors into intervals and grades."""

    confidence: Confidence = 0.9
    """The share of intervals that should hold the true value."""
    interval: IntervalName = "auto"
    """The kind of interval. Each row names the one that was used."""
    grading: Grading = Grading()
    """The thresholds behind `small_count` and `reliability`."""

    @property
    def automatic(self) -> bool:
        """Whether rows may take whichever method suits them, and not just the formula that was named."""
        return self.interval in ("auto", "calibrated")


class Asking(Spec):
    """The same fields, in a question to a job that has its own."""

    confidence: Confidence | None = None
    """The share of intervals that should hold the true value; the job's if left out."""
    interval: IntervalName | None = None
    """The kind of interval; the job's if left out."""
    grading: Grading | None = None
    """The thresholds behind `small_count` and `reliability`; the job's if left out."""

    def over(self, job: Reporting) -> Reporting:
        return Reporting(**{name: getattr(self, name) or getattr(job, name) for name in Asking.model_fields})
