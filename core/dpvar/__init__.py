"""Error bars for differentially private counts.

The names in `__all__` are public. Every module beneath this package is private, and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dpvar.errors import InputError, LimitError, MechanismError
from dpvar.version import __version__

if TYPE_CHECKING:
    from dpvar.analysis.local import Replicates, bootstrap
    from dpvar.by_name.annotated import annotate
    from dpvar.by_name.census import census_2020
    from dpvar.jobs.local import Estimates, estimate
    from dpvar.limits import Limits
    from dpvar.read.paths import inspect
    from dpvar.studies.local import Study, study

__all__ = [
    "Estimates",
    "InputError",
    "LimitError",
    "Limits",
    "MechanismError",
    "Replicates",
    "Study",
    "__version__",
    "annotate",
    "bootstrap",
    "census_2020",
    "estimate",
    "inspect",
    "study",
]

# Imported on first use, so that a command which needs no numerical library starts at once.
_HOMES = {
    "Estimates": "jobs.local",
    "Limits": "limits",
    "Replicates": "analysis.local",
    "Study": "studies.local",
    "annotate": "by_name.annotated",
    "bootstrap": "analysis.local",
    "census_2020": "by_name.census",
    "estimate": "jobs.local",
    "inspect": "read.paths",
    "study": "studies.local",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
