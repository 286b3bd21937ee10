"""What the API allows its callers."""

import re
from typing import Annotated

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, field_validator
from pydantic_settings import NoDecode

from dpvar.effort import available_memory
from dpvar_store.admission import Quota
from dpvar_worker.settings import WorkerSettings

HOST = r"(?:[a-z0-9][a-z0-9_.-]*|\[[0-9a-f:]+\])(?::[0-9]{1,5})?"


class ServiceSettings(WorkerSettings):
    cors_origins: Annotated[tuple[str, ...], NoDecode] = ()
    webhook_hosts: Annotated[tuple[str, ...], NoDecode] = ()
    trusted_proxies: str = "127.0.0.1"
    requests_per_second: PositiveFloat = 200
    max_active_jobs: PositiveInt = 1000
    max_stored_bytes: PositiveInt | None = None
    max_job_cpu_seconds: PositiveFloat = 1_000_000
    max_job_memory_bytes: PositiveInt | None = None
    max_job_disk_bytes: PositiveInt | None = None
    max_query_work: PositiveInt | None = None
    max_request_memory_bytes: PositiveInt | None = None
    max_wait_seconds: NonNegativeInt = 60
    upload_threads: PositiveInt = 2
    query_threads: PositiveInt = 2

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _split_origins(cls, value: str | list[str]) -> list[str]:
        origins = [
            part.strip().rstrip("/").lower()
            for part in (value.split(",") if isinstance(value, str) else value)
        ]
        for origin in filter(None, origins):
            if not re.fullmatch(r"\*|https?://[^/\s*]+", origin):
                raise ValueError(
                    f'"{origin}" is not an origin. Write it as https://portal.example, with no path'
                )
        return list(filter(None, origins))

    @field_validator("webhook_hosts", mode="before")
    @classmethod
    def _split_hosts(cls, value: str | list[str]) -> list[str]:
        hosts = (value if isinstance(value, str) else ",".join(value)).lower().replace(",", " ").split()
        for host in hosts:
            if not re.fullmatch(HOST, host):
                raise ValueError(f'"{host}" is not a host. Write it as portal.example or portal.example:8443')
        return hosts

    def job_cap(self, field: str) -> float | None:
        """On a field of a job's cost. The embedded server's workers have only this machine's memory."""
        cap: float | None = getattr(self, f"max_job_{field}")
        return cap or (available_memory() if field == "memory_bytes" and self.broker_url is None else None)

    @property
    def quota(self) -> Quota:
        return Quota(self.max_active_jobs, self.max_stored_bytes)
