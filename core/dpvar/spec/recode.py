"""Recodes: coarser versions of an attribute, for measurements and queries."""

from typing import Annotated

from pydantic import Field

from dpvar.spec.base import Name, Spec


class Recode(Spec):
    """Groups an attribute's categories. Its name can be used wherever an attribute's can."""

    name: Name
    """The name to use in `by` and `where`."""
    attribute: Name
    """The attribute that is grouped."""
    groups: Annotated[dict[Name, list[str]], Field(min_length=1)]
    """The categories in each group. Every category belongs to exactly one."""
