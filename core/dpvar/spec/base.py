"""The base of every spec model, and the translation of pydantic's errors into ours."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from dpvar.errors import InputError, Problem, suggestion

Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Positive = Annotated[Number, Field(gt=0)]
Whole = Annotated[int, Field(strict=True)]
Switch = Annotated[bool, Field(strict=True)]
Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*$")]
Where = dict[Name, Annotated[list[str], Field(min_length=1)]]

MAX_PROBLEMS = 20


class Spec(BaseModel):
    """Frozen, described by its fields' docstrings, and strict about unknown fields."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _check_fields(cls, data: Any) -> Any:
        if isinstance(data, BaseModel):
            return data
        if not isinstance(data, Mapping):  # pydantic's own message would name the class.
            fields = sorted(cls.model_fields, key=lambda name: not cls.model_fields[name].is_required())
            example = {"fields": ", ".join(f"`{name}`" for name in fields[:4])}
            raise PydanticCustomError(
                "object_type", "this should be an object, with fields such as {fields}", example
            )
        for key in data:
            if key not in cls.model_fields:
                raise refusal(str(key), f"unknown field. {suggestion(str(key), cls.model_fields)}")
        # JSON does not tell 100.0 from 100, and some writers give only the former.
        return {key: int(value) if _is_whole(value) else value for key, value in data.items()}


def _is_whole(value: object) -> bool:
    return isinstance(value, float) and value.is_integer() and abs(value) < 2**53


def refusal(field: str, message: str) -> PydanticCustomError:
    """An error for a model validator to raise about one of the model's fields."""
    return PydanticCustomError("refused", "{message}", {"field": field, "message": message})


def fraction(share: float | str) -> float:
    """The value of a share, written as a number or as text such as "104/4099"."""
    return float(Fraction(share))


S = TypeVar("S", bound=BaseModel)


def parse(model: type[S], data: object, place: str = "") -> S:
    """Validate `data`, or raise an `InputError` whose places begin with `place`."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        errors = error.errors(include_url=False)[: 10 * MAX_PROBLEMS]
    # A union complains for each of its members. The deepest complaint says most, and a wrong type least.
    chosen: dict[str, Problem] = {}
    for details in errors:
        problem = _problem(details, data, place)
        if problem.place not in chosen or not details["type"].endswith("_type"):
            chosen[problem.place] = problem
    deepest = [
        problem
        for here, problem in chosen.items()
        if not any(other.startswith((f"{here}.", f"{here}[")) for other in chosen)
    ]
    raise InputError(*deepest[:MAX_PROBLEMS])


def _problem(details: Mapping[str, Any], data: object, place: str) -> Problem:
    path, kind, context = _path(details["loc"], data), details["type"], details.get("ctx", {})
    if kind == "refused":
        path, message = [*path, context["field"]], context["message"]
    elif kind == "missing":
        path, message = [*path, details["loc"][-1]], "this field is required. Add it."
    elif kind == "union_tag_not_found":
        path, message = [*path, context["discriminator"].strip("'")], "this field is required. Add it."
    elif kind == "union_tag_invalid":
        hint = suggestion(context["tag"], context["expected_tags"].replace("'", "").split(", "))
        path = [*path, context["discriminator"].strip("'")]
        message = f"{_shown(context['tag'])} is not known. {hint}"
    else:
        rule = details["msg"].removeprefix("Value error, ").replace("Input should", "this should")
        message = f"{rule.rstrip('.')}, but got {_shown(details['input'])}. Correct the value."
    steps = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path if step != "")
    return Problem((place + steps).lstrip(".") or "body", message)


def _path(location: tuple[int | str, ...], data: Any) -> list[int | str]:
    """The steps of a location that exist in the input; pydantic adds others for the members of unions."""
    path: list[int | str] = []
    for step in location:
        in_object = isinstance(data, Mapping) and step in data
        if in_object or (isinstance(data, list) and isinstance(step, int) and step < len(data)):
            path.append(step)
            data = data[step]
    return path


def _shown(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."
