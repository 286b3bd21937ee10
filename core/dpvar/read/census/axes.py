"""Fitting what a Census file holds to what the spec asks for."""

from collections.abc import Mapping, Sequence

from dpvar.errors import InputError
from dpvar.read.tables.sheet import listing, quoted
from dpvar.spec.release import AttributeSpec, TableSpec


def asked_levels(spec: TableSpec) -> list[str] | None:
    """The spec's levels, or None to take the file's."""
    return spec.levels if spec.levels or "levels" in spec.model_fields_set else None


def asked_attributes(spec: TableSpec) -> list[str] | None:
    """The names of the spec's attributes, or None to take the file's."""
    given = spec.attributes or "attributes" in spec.model_fields_set
    return [axis.name for axis in spec.attributes] if given else None


def chosen_attributes(spec: TableSpec, held: Mapping[str, Sequence[str]]) -> tuple[AttributeSpec, ...]:
    """The attributes to read, each with its categories. The others are added up."""
    declared = {axis.name: axis.categories for axis in spec.attributes}
    for i, name in enumerate(declared):
        if name not in held:
            message = (
                f"this Census file has no attribute {quoted(name)}. It has {listing(list(held)) or 'none'}."
            )
            raise InputError.at(f"attributes[{i}].name", f"{message} Use those, or leave `attributes` out.")
    names = asked_attributes(spec)
    return tuple(
        AttributeSpec(name=name, categories=declared.get(name) or list(held[name]))
        for name in (held if names is None else names)
    )
