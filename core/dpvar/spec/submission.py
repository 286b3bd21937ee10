"""What a job and a study have in common: a table to run on, a seed and a solver."""

import secrets
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from dpvar.spec.base import Name, Spec, Whole, refusal
from dpvar.spec.release import ReleaseSpec

SEED_LIMIT = 2**53


def draw_seed() -> int:
    """A seed that any JSON parser reads exactly."""
    return secrets.randbelow(SEED_LIMIT)


class Submission(Spec):
    release_id: Name | None = None
    """The id of a stored release."""
    release: ReleaseSpec | None = None
    """In place of `release_id`: the release itself."""
    seed: Annotated[Whole, Field(ge=0, lt=SEED_LIMIT)] | None = None
    """Fixes the noise that is drawn. Drawn and reported if left out."""
    solver: Literal["auto", "highs"] = "auto"
    """`highs` sends every problem to HiGHS; `auto` tries the compiled kernel first."""

    @model_validator(mode="after")
    def _check_release(self) -> Self:
        if self.release is None and self.release_id is None:
            raise refusal("release_id", "this needs a release. Give `release_id`, or `release` inline.")
        if self.release is not None and self.release_id is not None:
            raise refusal("release", "this stands in place of `release_id`. Remove one of the two.")
        return self

    @property
    def holds_truth(self) -> bool:
        """Whether the counts are true ones, and not an output of the mechanism."""
        return False

    def with_seed(self) -> Self:
        return self if self.seed is not None else self.model_copy(update={"seed": draw_seed()})
