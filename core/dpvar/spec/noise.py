"""The fields that say how much noise a mechanism adds."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, Field, ValidatorFunctionWrapHandler, WrapValidator, model_validator

from dpvar.spec.base import Name, Number, Positive, Spec, fraction, refusal
from dpvar.spec.declared import DeclaringSpec

NoiseName = Literal["laplace", "geometric", "gaussian", "discrete_gaussian"]
Neighbors = Literal["bounded", "unbounded"]
PURE_NOISES = ("laplace", "geometric")


def _check_share(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
    try:
        share = handler(value)
        in_range = 0 <= fraction(share) <= 1
    except (ValueError, ZeroDivisionError):
        in_range = False
    if not in_range:
        raise refusal("", f'a share is a number from 0 to 1, or a fraction such as "1/4", but got {value!r}.')
    return share


Share = Annotated[
    Annotated[Number, Field(ge=0, le=1)] | Annotated[str, Field(pattern=r"^[0-9]{1,18}/[0-9]{1,18}$")],
    WrapValidator(_check_share),
]


def _check_by_group(given: Any) -> Any:
    if isinstance(given, dict) and len(given) != 1:
        example = '{"group": {"a": 8, "b": {"state": {"01": 4, "02": 2}}}}'
        raise refusal("", f"name one attribute, level or column at a time, as in {example}.")
    return given


_Values = TypeVar("_Values")
_By = Annotated[dict[Name, dict[str, _Values]], AfterValidator(_check_by_group)]
Scale = Positive | _By[Positive | _By[Positive]]
Cutoff = Number | _By[Number | _By[Number]]
"""A number, or one for each value of an attribute, a level or a column; and within that, of another."""


def scaled(scale: Any, factor: float) -> Any:
    return (
        {key: scaled(own, factor) for key, own in scale.items()}
        if isinstance(scale, dict)
        else scale * factor
    )


class Sensitivity(Spec):
    """How far one person can move the counts."""

    l1: Positive | None = None
    """The L1 sensitivity, for `laplace` and `geometric` noise."""
    l2: Positive | None = None
    """The L2 sensitivity (not its square), for `gaussian` and `discrete_gaussian` noise."""


class NoiseFields(DeclaringSpec):
    """Either a budget with `neighbors` or `sensitivity`, or else a `scale`."""

    noise: NoiseName
    """The distribution of the noise."""
    epsilon: Positive | None = None
    """The budget for `laplace` and `geometric` noise."""
    rho: Positive | None = None
    """The zCDP budget for `gaussian` and `discrete_gaussian` noise."""
    delta: Annotated[Number, Field(gt=0, lt=1)] | None = None
    """The delta at which `rho` is reported as an epsilon; 1e-10 if left out. It does not affect the noise."""
    neighbors: Neighbors | None = None
    """`bounded` if neighbouring tables differ by a changed record, `unbounded` if by an added one."""
    sensitivity: Sensitivity | None = None
    """In place of `neighbors`, where one person can touch several cells."""
    scale: Positive | None = None
    """The noise's b or sigma, in place of the budget and of `neighbors` or `sensitivity`."""

    @property
    def budget_name(self) -> Literal["epsilon", "rho"]:
        return "epsilon" if self.noise in PURE_NOISES else "rho"

    @property
    def budget(self) -> float | None:
        return self.epsilon if self.noise in PURE_NOISES else self.rho

    def needs_budget(self) -> bool:
        return self.scale is None

    def stated_beside_scale(self) -> tuple[str, ...]:
        """The fields that may say what a `scale` spent."""
        return ()

    @model_validator(mode="after")
    def _check_budget(self) -> Self:
        if not self.needs_budget():
            for field in ("epsilon", "rho", "delta", "neighbors", "sensitivity"):
                if getattr(self, field) is not None and field not in self.stated_beside_scale():
                    raise refusal(field, f"`scale` already fixes the noise. Remove `{field}` or `scale`.")
            return self
        for field in ("rho", "delta") if self.noise in PURE_NOISES else ("epsilon",):
            if getattr(self, field) is not None:
                raise refusal(field, f"{self.noise} noise takes `{self.budget_name}`. Remove `{field}`.")
        if self.budget is None:
            raise refusal(self.budget_name, f"{self.noise} noise needs `{self.budget_name}`, or a `scale`.")
        self._check_sensitivity()
        return self

    def _check_sensitivity(self) -> None:
        if self.sensitivity is None and self.neighbors is None:
            raise refusal(
                "neighbors",
                "this field has no default, since a wrong guess is a factor of up to four in the variance. "
                'Give "bounded" (a record is changed) or "unbounded" (a record is added or removed).',
            )
        if self.sensitivity is not None:
            if self.neighbors is not None:
                raise refusal("sensitivity", "this stands in place of `neighbors`. Remove one of the two.")
            norm = "l1" if self.noise in PURE_NOISES else "l2"
            if getattr(self.sensitivity, norm) is None:
                raise refusal("sensitivity", f"{self.noise} noise needs `{norm}`. Add it.")
