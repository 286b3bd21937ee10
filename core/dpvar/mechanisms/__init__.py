"""The mechanisms that a bootstrap reruns."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dpvar.mechanisms.interface import Mechanism, Solver
    from dpvar.release.model import Release

# Imported on first use, so that a command that only reads files does not wait for numba.
_CLASSES = {"independent": "Independent", "matrix": "Matrix", "topdown": "TopDown"}


def build_mechanism(release: "Release", solver: "Solver" = "auto") -> "Mechanism":
    """What really makes the release's replicates, with the release as its input."""
    spec = release.mechanism
    if release.function:
        from dpvar.mechanisms.opaque import Opaque

        return Opaque(release.function, release)
    if release.census:
        from dpvar.mechanisms.census.mechanism import CensusRun

        return CensusRun(release, solver)
    kind = getattr(import_module(f"{__name__}.{spec.type}"), _CLASSES[spec.type])
    mechanism: Mechanism = kind(spec, release, solver)
    return mechanism


def warm_up() -> None:
    """Compiles the kernels, or loads them from the cache, so that the first job does not wait for it."""
    from dpvar.mechanisms.simulate import run_smallest

    run_smallest()
