"""What the store hands out."""

from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any, Literal, Self, TypeAlias

from dpvar_store.errors import FAULT, DamagedRecordError
from dpvar_store.ids import made_at

Json: TypeAlias = dict[str, Any]
Status: TypeAlias = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED = ("queued", "running")
NEVER = 1e18

FailureType: TypeAlias = Literal[
    "invalid-input",
    "mechanism-failed",
    "fetch-failed",
    "worker-lost",
    "hung",
    "disk-full",
    "damaged",
    "internal",
]


DEFAULT_TENANT = "default"
"""Owns whatever is made while the server has no keys."""


class Scope(StrEnum):
    READ = "read"
    WRITE = "write"
    QUERY = "query"


@dataclass(frozen=True)
class Failure:
    """Why an attempt at a task failed, in words for the job's owner."""

    type: FailureType
    detail: str
    facts: Json = field(default_factory=dict)
    """More fields for the job's `error`."""


@dataclass(frozen=True)
class ReleaseRecord:
    id: str
    tenant: str
    created_at: float
    inline: bool
    """Whether it came inside a job, and so goes with its last job."""
    summary: Json
    stored_bytes: int


@dataclass(frozen=True)
class JobRecord:
    id: str
    tenant: str
    release_id: str | None
    """None for a job on the census by name."""
    kind: str
    extends: str | None
    """The job whose replicates this one starts from."""
    status: Status
    engine_version: str
    input_hash: str
    seed: int | None
    done: int
    """Replicates, those of unfinished chunks included."""
    finished_replicates: int
    """Those of finished chunks, which `work_seconds` is the time of."""
    leases: int
    """How many workers have a task of it now."""
    served_at: float
    """When a worker last took one."""
    total: int
    pinned: bool
    created_at: float
    started_at: float | None
    finished_at: float | None
    retries: int
    work_seconds: float
    stored_bytes: int
    result: str | None
    """The key of the result's folder."""
    cost: Json
    diagnostics: Json
    warnings: list[str]
    error: Json | None
    summary: Json | None
    read_at: float
    tokens_end_at: float | None
    """When the last of its tokens that are not revoked expires, which may be `NEVER`."""
    published: bool
    step: Json | None
    """What a job that has no chunks is doing: its `name`, `done` and `total`."""
    damaged: bool = False
    """Whether this only stands in for a record that cannot be trusted."""

    @classmethod
    def in_place_of(cls, job_id: str, tenant: str, *, pinned: bool) -> Self:
        """A damaged job is shown as one that failed, so that its owner can find it and delete it."""
        error = {"type": "damaged", "detail": str(DamagedRecordError("job", job_id, FAULT))}
        zeros = ("done", "finished_replicates", "leases", "served_at", "total", "retries", "work_seconds")
        known: Json = {
            **dict.fromkeys(one.name for one in fields(cls)),
            **dict.fromkeys((*zeros, "stored_bytes", "read_at"), 0),
            **dict.fromkeys(("release_id", "engine_version", "input_hash"), ""),
            **dict.fromkeys(("created_at", "finished_at"), made_at(job_id)),
            "cost": dict.fromkeys(("cpu_seconds", "memory_bytes", "disk_bytes", "rows"), 0),
            **{"id": job_id, "tenant": tenant, "kind": "estimate", "status": "failed", "pinned": pinned},
            **{"diagnostics": {}, "warnings": [], "error": error, "damaged": True, "published": False},
        }
        return cls(**known)

    @property
    def finished(self) -> bool:
        return self.status not in UNFINISHED


@dataclass(frozen=True)
class Lease:
    """The right to do one task for a while: a chunk of replicates, or the reduction of all of them."""

    token: str
    tenant: str
    job_id: str
    engine_version: str
    kind: Literal["chunk", "reduction"]
    replicates: range
