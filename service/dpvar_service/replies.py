"""The bodies of replies. Every field is always present; one that does not apply is null."""

from datetime import UTC, datetime
from typing import Literal, Self, overload

from pydantic import BaseModel, ConfigDict

from dpvar.doubts import RaisedDoubt
from dpvar.queries.groups import available_groups
from dpvar.release.schema import Attribute, Schema
from dpvar.spec.selection import GroupName
from dpvar.summary import ReleaseSummary
from dpvar_service.problems import InputProblem
from dpvar_store.keys import KeyRecord
from dpvar_store.records import NEVER, FailureType, JobRecord, ReleaseRecord, Status

JobKind = Literal["estimate", "study", "import", "census", "annotation"]
UNSHOWABLE = (ValueError, TypeError, LookupError, ArithmeticError)
"""What a reply raises for a record that was damaged before it had a checksum."""


class Reply(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class Release(ReleaseSummary):
    """A stored release. It never changes."""

    id: str
    """Give this as a job's `release_id`."""
    created_at: datetime
    """When it was stored."""
    inline: bool
    """Whether it came inside a job. Such a release is deleted along with its last job."""
    stored_bytes: int
    """Its size on the server, which counts towards the quota."""
    groups: list[GroupName]
    """The Census groups that its categories can give."""

    @classmethod
    def of(cls, record: ReleaseRecord) -> Self:
        about = {"id": record.id, "inline": record.inline, "stored_bytes": record.stored_bytes}
        axes = (Attribute(axis["name"], tuple(axis["categories"])) for axis in record.summary["attributes"])
        groups = available_groups(Schema(tuple(axes)))
        return cls.model_validate(
            {**record.summary, **about, "groups": groups, "created_at": as_time(record.created_at)}
        )


class ReleaseList(Reply):
    """A page of releases."""

    releases: list[Release]
    """Newest first."""
    next: str | None
    """The URL of the next page, or null on the last."""


class Cost(Reply):
    """What a job needs, estimated from sizes before it runs."""

    cpu_seconds: float
    """Time on one core. Workers share it out."""
    memory_bytes: int
    """The most that one worker process holds."""
    disk_bytes: int
    """Replicates and results together."""
    rows: int
    """Rows in the result."""


class JobPlan(Reply):
    """What a job would do, if it were submitted."""

    cost: Cost
    """Its estimated needs."""
    replicates: int
    """The replicates that it would start with."""
    refusal: str | None
    """Why this server would refuse the cost, or null if it is within the caps."""
    warnings: list[str]
    """Those that the job would start with."""


class Step(Reply):
    """What a job on the census by name is doing."""

    name: str
    """Such as "Downloading Illinois"."""
    done: int
    """How much of this step is done, in bytes or in replicates."""
    total: int
    """How much there is, or 0 if that is not known."""


class Progress(Reply):
    """How far a job has come."""

    done: int
    """Replicates that have been run. It falls back a little if a worker is lost."""
    total: int
    """Replicates in all. It grows under `precision`, and is 0 for a method that runs none."""
    eta_seconds: float | None
    """Time until the replicates are done, if its workers keep their pace. Null unless they are under way."""
    step: Step | None
    """For the kinds `census` and `annotation`, whose `total` is 0, while a worker has something to say."""


class Candidate(Reply):
    """A place that a name could stand for."""

    name: str
    """Its full name."""
    level: str
    """Its kind."""
    geoid: str
    """Give this as the `name`, with its `state`."""
    counties: list[str]
    """Those that it lies in."""
    state: str
    """Its postal code."""


class JobError(Reply):
    """Why a job failed."""

    type: FailureType
    """A stable name for the cause."""
    detail: str
    """Which replicates failed, and why."""
    problems: list[InputProblem]
    """What was wrong with a request about the census by name. Otherwise empty."""
    candidates: list[Candidate]
    """The first places that an ambiguous name could stand for. Otherwise empty."""


class Diagnostics(Reply):
    """How many problems, each one parent in one replicate, went each way."""

    kernel: int
    """Solved by the compiled kernel, with a certificate."""
    highs: int
    """Solved by HiGHS."""
    failsafe: int
    """Infeasible as posed, and solved with relaxed constraints."""


class Provenance(Reply):
    """With the seed, this fixes the numbers."""

    input_hash: str
    """SHA-256 of the release's counts, geographies and mechanism. Empty for the census by name."""
    version: str
    """The version of dpvar that ran every replicate."""


class PrecisionOutcome(Reply):
    """Whether a job reached the `precision` that it asked for."""

    target: float
    """What was asked."""
    met: bool
    """False if the job stopped at `max_replicates` first."""
    share_of_rows: float
    """The share of rows whose standard errors are that good."""


class JobResult(Reply):
    """What a job made."""

    rows: int
    """The number of estimates."""
    replicates: int
    """The number of replicates behind them."""
    footnote: str
    """What to print beneath the numbers."""
    doubts: list[RaisedDoubt]
    """The warnings about its rows, each with its code."""
    precision: PrecisionOutcome | None
    """Null unless the job asked for a `precision`."""


class Job(Reply):
    """A job. Once it has succeeded, failed or been cancelled, only what keeps it stored can change."""

    id: str
    """Names the job in its routes."""
    status: Status
    """A job is `queued`, then `running`, and ends in one of the other three."""
    progress: Progress
    """In replicates."""
    kind: JobKind
    """A `study` has a report in place of estimates. An `import` holds replicates that were made elsewhere.
    A `census` is of the 2020 census by name, and an `annotation` gives back a file with its margins."""
    seed: int | None
    """As given, or as drawn. Null for an import."""
    warnings: list[str]
    """About the release and the job. Read these before printing any number."""
    error: JobError | None
    """Null unless the job failed."""
    result: JobResult | None
    """Null until the job succeeds."""
    release_id: str | None
    """The release that it runs on. Null for the kinds `census` and `annotation`."""
    extends: str | None
    """The job whose replicates this one started from."""
    cost: Cost
    """As estimated before it ran."""
    diagnostics: Diagnostics
    """The solvers' work so far."""
    provenance: Provenance
    """What the numbers came from."""
    retries: int
    """Attempts that were lost and made again. They do not affect the numbers."""
    work_seconds: float
    """The time that workers have spent on it, added up."""
    stored_bytes: int
    """Its size on the server, which counts towards the quota. An estimate until it ends."""
    pinned: bool
    """A pinned job neither expires nor can be deleted."""
    published: bool
    """Nor does one that a publication answers from."""
    created_at: datetime
    """When it was accepted."""
    started_at: datetime | None
    """When a worker first took it up."""
    finished_at: datetime | None
    """When it ended."""
    expires_at: datetime | None
    """When the server's retention will delete it, which waits for its tokens; null if it will not."""

    @classmethod
    def of(cls, job: JobRecord, retention_days: float | None) -> Self:
        try:
            return cls.exactly(job, retention_days)
        except UNSHOWABLE:
            return cls.exactly(JobRecord.in_place_of(job.id, job.tenant, pinned=job.pinned), None)

    @classmethod
    def exactly(cls, job: JobRecord, retention_days: float | None) -> Self:
        expires_at = None
        is_spared = job.pinned or job.published or job.damaged or job.tokens_end_at == NEVER
        if retention_days is not None and job.finished_at is not None and not is_spared:
            expires_at = max(job.finished_at + retention_days * 86_400, job.tokens_end_at or 0)
        return cls.model_validate(
            {
                **vars(job),
                "progress": {
                    "done": job.done,
                    "total": job.total,
                    "eta_seconds": eta_seconds(job),
                    "step": job.step,
                },
                "error": job.error and {"problems": [], "candidates": [], **job.error},
                "result": None if job.summary is None else {"precision": None, "doubts": [], **job.summary},
                "diagnostics": {**dict.fromkeys(Diagnostics.model_fields, 0), **job.diagnostics},
                "provenance": Provenance(input_hash=job.input_hash, version=job.engine_version),
                "work_seconds": round(job.work_seconds, 3),
                "created_at": as_time(job.created_at),
                "started_at": as_time(job.started_at),
                "finished_at": as_time(job.finished_at),
                "expires_at": as_time(expires_at),
            }
        )


class JobList(Reply):
    """A page of jobs."""

    tenant: str
    """Whose jobs these are. All of a tenant's keys share them."""
    jobs: list[Job]
    """Newest first."""
    next: str | None
    """The URL of the next page, or null on the last."""


class Token(Reply):
    """A credential that can query one job or publication, and do nothing else."""

    id: str
    """Names the token, to revoke it."""
    name: str | None
    """The label that it was given."""
    columns: list[str]
    """The columns of the geography list that it was allowed to read."""
    created_at: datetime
    """When it was made."""
    expires_at: datetime | None
    """When it stops working; null if it does not."""

    @classmethod
    def of(cls, key: KeyRecord, **more: str) -> Self:
        times = {"created_at": as_time(key.created_at), "expires_at": as_time(key.expires_at)}
        return cls.model_validate(
            {"id": key.id, "name": key.name, "columns": key.geography_columns, **times, **more}
        )


class NewToken(Token):
    """A token with its text, which is shown only this once."""

    token: str
    """Send it as `Authorization: Bearer TOKEN`. It is safe to put in a public page."""


class TokenList(Reply):
    """The tokens of a job or a publication."""

    tokens: list[Token]
    """Those that have not been revoked, oldest first."""


class Health(Reply):
    """The server answers."""

    status: Literal["ok"]
    """Always `ok`; anything else is an error."""
    version: str
    """The version of dpvar."""


def eta_seconds(job: JobRecord) -> float | None:
    """From the time that workers spent on the job, so that a wait or an outage does not count."""
    if job.status != "running" or not 0 < job.done < job.total:
        return None
    if job.finished_replicates:
        each = job.work_seconds / job.finished_replicates / max(job.leases, 1)
    else:
        each = (job.read_at - job.served_at) / job.done
    return round(each * (job.total - job.done), 1)


@overload
def as_time(seconds: float) -> datetime: ...
@overload
def as_time(seconds: float | None) -> datetime | None: ...
def as_time(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(round(seconds, 3), UTC)
