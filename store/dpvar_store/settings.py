"""Where records and arrays are kept."""

from pathlib import Path

from pydantic import Field, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict


class StoreSettings(BaseSettings):
    """Each field is read from the environment variable of its name, with the prefix `DPVAR_`."""

    model_config = SettingsConfigDict(
        env_prefix="DPVAR_", env_ignore_empty=True, env_nested_delimiter="__", frozen=True
    )

    data_dir: Path = Path("dpvar-data")
    database_url: str | None = Field(default=None, repr=False)
    storage_url: str | None = None
    s3_endpoint_url: str | None = None
    cache_bytes: PositiveInt = 20 * 2**30
