"""The spec of a job: a release, what to ask of it, and how to estimate the errors."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from dpvar.errors import suggestion
from dpvar.spec.base import Name, Number, Spec, Switch, Whole, refusal
from dpvar.spec.query import Queries
from dpvar.spec.remeasurement import Remeasurement
from dpvar.spec.reporting import Reporting
from dpvar.spec.submission import Submission

DEFAULT_REPLICATES = 100
DEFAULT_MAX_REPLICATES = 1600
MAX_REPLICATES = 1_000_000

Method = Literal["bootstrap", "closed_form", "remeasurement"]
ReplicateCount = Annotated[Whole, Field(ge=2, le=MAX_REPLICATES)]


class Runs(Spec):
    """How many times to rerun the mechanism."""

    replicates: ReplicateCount | None = None
    """The number of runs; 100 if this and `precision` are left out."""
    precision: Annotated[Number, Field(gt=0, lt=1)] | None = None
    """In place of `replicates`: the relative error that nine standard errors in ten must reach."""
    max_replicates: ReplicateCount | None = None
    """Where `precision` gives up; 1,600 if left out."""

    @model_validator(mode="after")
    def _check_one_rule(self) -> Self:
        if self.replicates is not None and self.precision is not None:
            raise refusal("precision", "this stands in place of `replicates`. Remove one of the two.")
        if self.max_replicates is not None and self.precision is None:
            raise refusal("max_replicates", "this is the cap for `precision`. Add that, or use `replicates`.")
        return self


class Extension(Runs):
    """More replicates for a finished job. `replicates` counts those that it has already."""

    @model_validator(mode="after")
    def _check_given(self) -> Self:
        if self.replicates is None and self.precision is None:
            raise refusal("replicates", "give the new total of `replicates`, or a `precision` to reach.")
        return self


class JobSpec(Reporting, Runs, Submission):
    """A request for error estimates. Only the release is required."""

    queries: Queries | None = None
    """What to estimate. If left out: totals, one-way margins and the table's cells, up to 100,000 rows."""
    method: Method = "bootstrap"
    """`bootstrap` reruns the mechanism; `closed_form` uses its linear part; `remeasurement` fresh answers."""
    keep_replicates: Switch = False
    """Store every replicate in full, so that later queries need no solving."""
    remeasurement: Remeasurement | None = None
    """The fresh answers for the `remeasurement` method."""
    above: dict[Name, Number] = {}
    """A threshold for some queries, by name. Their rows then say whether the true figure is above it."""

    @model_validator(mode="after")
    def _check_above(self) -> Self:
        names = [query.name for query in self.queries or ()]
        for name in (name for name in self.above if name not in names):
            raise refusal("above", f'"{name}" is not among `queries`. {suggestion(name, names)}')
        return self

    @model_validator(mode="after")
    def _check_method(self) -> Self:
        if self.method == "remeasurement" and self.remeasurement is None:
            raise refusal("remeasurement", "this method needs the publisher's fresh noisy answers. Add them.")
        if self.method != "remeasurement" and self.remeasurement is not None:
            raise refusal("method", 'fresh answers are used only by "remeasurement". Set that method.')
        if self.method != "bootstrap":
            needs = f'needs replicates, and {self.method} runs none. Remove it, or use "bootstrap".'
            if self.keep_replicates:
                raise refusal("keep_replicates", f"this {needs}")
            if self.precision is not None:
                raise refusal("precision", f"this {needs}")
            if self.interval in ("percentile", "calibrated"):
                raise refusal("interval", f'"{self.interval}" {needs}')
        return self
