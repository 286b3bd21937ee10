"""The templates. Everything that goes into one is escaped."""

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jinja2 import Environment

PAGE_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def render(template: str, **context: object) -> str:
    return _environment().get_template(template).render(policy=PAGE_POLICY, **context)


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined  # Only a process that draws needs it.

    return Environment(
        loader=PackageLoader("dpvar.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
