"""The kinds of job. To add one, give it a planner here and a route that submits it."""

from collections.abc import Callable
from typing import TypeAlias

from dpvar.jobs.computation import Computation
from dpvar.jobs.plan import plan_job
from dpvar.limits import Limits
from dpvar.release.model import Release
from dpvar.spec.base import parse
from dpvar.spec.job import JobSpec
from dpvar.spec.study import StudySpec
from dpvar.studies.plan import plan_study
from dpvar_store.records import Json

Planner: TypeAlias = Callable[[Json, Release, Limits], Computation]
"""Builds the computation again from a job's stored spec."""

ESTIMATE = "estimate"
STUDY = "study"
IMPORT = "import"
"""Finished when it is recorded, so it has no planner."""
CENSUS = "census"
ANNOTATION = "annotation"
BY_NAME = (CENSUS, ANNOTATION)
"""These have no stored release and no chunks. `census.py` does them."""


def _plan_estimate(spec: Json, release: Release, limits: Limits) -> Computation:
    return plan_job(parse(JobSpec, spec), release, limits=limits)


def _plan_study(spec: Json, release: Release, limits: Limits) -> Computation:
    return plan_study(parse(StudySpec, spec), release, limits=limits)


PLANNERS: dict[str, Planner] = {ESTIMATE: _plan_estimate, STUDY: _plan_study}
