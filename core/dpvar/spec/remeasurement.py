"""The spec of fresh noisy answers, for the `remeasurement` method."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from dpvar.spec.base import Name, Number, Spec, refusal
from dpvar.spec.release import ROOT

NoiseVariance = Annotated[Number, Field(ge=0, le=1e100)]


class FreshAnswer(Spec):
    """The true answer to one row, plus new noise of mean zero, with no clamping or other processing."""

    query: Name
    """The name of the row's query."""
    geography: str = ROOT
    """The row's id, geoid or area name."""
    cell: dict[Name, str] = {}
    """The row's category of each of the query's `by`."""
    value: Annotated[Number, Field(ge=-1e100, le=1e100)]
    """The noisy answer."""
    variance: NoiseVariance | None = None
    """The variance of its noise, where that differs from the others'."""


class Remeasurement(Spec):
    """Fresh noisy answers, on which the publisher has spent further budget."""

    answers: Annotated[list[FreshAnswer], Field(min_length=1)]
    """At most one for each row. They may be a random sample of the rows."""
    variance: NoiseVariance | None = None
    """The variance of the noise in each answer that gives none of its own."""
    group_by: list[Name] = []
    """What splits a query's rows into groups that share one error: `geography`, a level, or one of `by`."""

    @model_validator(mode="after")
    def _check_variances(self) -> Self:
        if self.variance is None:
            for i, answer in enumerate(self.answers):
                if answer.variance is None:
                    message = "the noise's variance is needed. Give it here, or once beside `answers`."
                    raise refusal(f"answers[{i}].variance", message)
        return self
