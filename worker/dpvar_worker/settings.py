"""How workers get their work, and when they give up on it."""

from functools import cached_property
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from pydantic import Field, PositiveFloat, PositiveInt, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from dpvar.limits import Limits
from dpvar_store.settings import StoreSettings
from dpvar_worker.logs import LogFormat, LogLevel


class LimitSettings(BaseSettings, Limits):
    """Each limit from the variable of its name, such as `DPVAR_MAX_ROWS`."""

    model_config = SettingsConfigDict(env_prefix="DPVAR_", env_ignore_empty=True, frozen=True)


def limits_from_environment() -> Limits:
    return Limits(**LimitSettings().model_dump())


class WorkerSettings(StoreSettings):
    broker_url: str | None = Field(default=None, repr=False, pattern=r"^(rediss?|redis\+socket)://")
    lease_seconds: float = Field(default=10, ge=1)
    hang_seconds: PositiveFloat = 900
    max_attempts: PositiveInt = 5
    retention_days: PositiveFloat | None = None
    census_by_name: bool = True
    log_level: LogLevel = "info"
    log_format: LogFormat = "auto"

    @field_validator("broker_url")
    @classmethod
    def _verify_certificates(cls, url: str | None) -> str | None:
        """Left to itself, kombu accepts any certificate."""
        if url is None or not url.startswith("rediss://"):
            return url
        parts = urlsplit(url)
        options = {"ssl_cert_reqs": "required", **dict(parse_qsl(parts.query))}
        rule = options["ssl_cert_reqs"] = options["ssl_cert_reqs"].lower().removeprefix("cert_")
        if rule not in ("required", "optional", "none"):
            raise ValueError('ssl_cert_reqs must be "required", or "none" to accept any certificate')
        if "ssl_ca_certs" in options and not Path(options["ssl_ca_certs"]).is_file():
            raise ValueError("ssl_ca_certs names no file. Give the path of the authority's PEM certificate")
        options.setdefault("ssl_check_hostname", str(rule != "none").lower())
        return parts._replace(query=urlencode(options)).geturl()

    @cached_property
    def limits(self) -> Limits:
        return limits_from_environment()
