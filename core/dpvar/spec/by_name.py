"""Requests to a server about the 2020 census, which it fetches itself."""

from typing import Annotated, Literal

from pydantic import Field

from dpvar.spec.base import Name, Number, Spec, Switch, Whole
from dpvar.spec.query import Queries
from dpvar.spec.reporting import Reporting
from dpvar.spec.submission import SEED_LIMIT

Names = Annotated[list[Name], Field(min_length=1, max_length=1000)]


class CensusRuns(Reporting):
    replicates: Annotated[Whole, Field(ge=2, le=2000)] = 100
    """How often to rerun the Bureau's mechanism."""
    seed: Annotated[Whole, Field(ge=0, lt=SEED_LIMIT)] = 2020
    """Leave it, and your margins are everyone's."""
    test_data: Switch = False
    """Takes a state whose total is not the published one."""


class _Located(CensusRuns):
    state: Name | Annotated[list[Name], Field(max_length=60)] = []
    """One state or several, such as IL, or `all`."""
    level: Name | None = None
    """A kind of geography, such as county, tract, place or voting_district, or a summary level's number."""

    @property
    def states(self) -> list[str]:
        return [self.state] if isinstance(self.state, str) else self.state


class CensusQuestion(_Located):
    """One place's counts, by `name`; or a whole `level`, in a `state` or `within` a place."""

    name: Name | None = None
    """A place, such as "Oak Park, IL", or a GEOID."""
    within: Name | None = None
    """In place of `name`: a place, such as "Cook County, IL", in which to list all of `level`."""
    table: Name | None = None
    """Every line of one table, such as P2."""
    variables: Names | None = None
    """In place of `table`: some lines, such as P2_002N. With neither, the total population."""
    above: Number | None = None
    """A threshold. Rows then end in `tested_threshold` and `above_threshold`, as a job's do."""


class AnnotationSpec(_Located):
    """How to read a table of 2020 counts. `state` is for areas whose GEOID names none."""

    tables: Annotated[list[Name], Field(max_length=250)] = []
    """DHC tables in which to look for renamed columns, such as P12."""
    sheet: Name | None = None
    """Which worksheet, if it has several."""
    format: Literal["csv", "xlsx", "parquet"] | None = None
    """That of the file that comes back. If left out: the file's own, or else csv."""


class CensusRelease(Spec):
    """Every block of one state in the 2020 census."""

    census_2020: Name
    """The state's name, postal code or FIPS code."""
    tables: Names | Literal["all"] = ["P1", "P5", "H1"]
    """Those to keep replicates for, each with the others of its run: P1 brings P2 to P4. A query that
    names no table or variable is of the first."""


class CensusJobSpec(CensusRuns):
    """A job whose release is a state of the 2020 census."""

    release: CensusRelease
    """The state."""
    queries: Queries | None = None
    """What to estimate. If left out, each county's total."""
    keep_replicates: Switch = False
    """Reruns every county, and stores the replicates, so that the job can be queried and published."""
