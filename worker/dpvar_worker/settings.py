"""How workers get their work, and when they give up on it."""

import os
from functools import cached_property

from pydantic import Field, PositiveFloat, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict

from dpvar.limits import Limits
from dpvar_store.settings import StoreSettings
from dpvar_worker.logs import LogFormat, LogLevel


class LimitSettings(BaseSettings, Limits):
    """Each limit from the variable of its name, such as `DPVAR_MAX_ROWS`."""

    model_config = SettingsConfigDict(env_prefix="DPVAR_", env_ignore_empty=True, frozen=True)


def limits_from_environment() -> Limits:
    return Limits(**LimitSettings().model_dump())


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class WorkerSettings(StoreSettings):
    broker_url: str | None = Field(default=None, repr=False, pattern=r"^(rediss?|redis\+socket)://")
    lease_seconds: float = Field(default=10, ge=1)
    hang_seconds: PositiveFloat = 900
    max_attempts: PositiveInt = 5
    retention_days: PositiveFloat | None = None
    log_level: LogLevel = "info"
    log_format: LogFormat = "auto"

    @cached_property
    def limits(self) -> Limits:
        return limits_from_environment()
