"""The store, put together from its settings."""

from pathlib import Path
from typing import Self

from sqlalchemy import URL

from dpvar_store.arrays import Arrays, FolderArrays
from dpvar_store.checked import CheckedArrays
from dpvar_store.database import Database
from dpvar_store.disk import Disk
from dpvar_store.errors import SetupError
from dpvar_store.garbage import Garbage
from dpvar_store.jobs import Jobs
from dpvar_store.keys import Keys
from dpvar_store.migrate import check_marker, prepare
from dpvar_store.private import private_database
from dpvar_store.publications import Publications
from dpvar_store.releases import Releases
from dpvar_store.settings import StoreSettings
from dpvar_store.tasks import Tasks
from dpvar_store.webhooks import Webhooks
from dpvar_store.workers import Workers

DATABASE_FILE = "dpvar.db"


class Store:
    """Safe to share between threads. Each process makes its own."""

    def __init__(self, settings: StoreSettings) -> None:
        """Connects to nothing yet. For a process whose parent has already called `open`."""
        local = settings.data_dir.resolve()
        self.database = Database(
            settings.database_url or URL.create("sqlite", database=str(local / DATABASE_FILE))
        )
        self.arrays = _arrays(settings, local)
        self.disk = Disk(local, self.arrays.scratch.root)
        self.checked = CheckedArrays(self.database, self.arrays)
        self.garbage = Garbage(self.database, self.arrays, self.checked)
        self.releases = Releases(self.database, self.checked, self.garbage, self.disk)
        self.jobs = Jobs(self.database, self.checked, self.garbage, self.releases, self.disk)
        self.tasks = Tasks(self.database, self.garbage)
        self.workers = Workers(self.database)
        self.keys = Keys(self.database)
        self.publications = Publications(self.database, self.disk)
        self.webhooks = Webhooks(self.database)

    @classmethod
    def open(cls, settings: StoreSettings) -> Self:
        """Creates or upgrades the store, and refuses one that a newer version wrote."""
        try:
            settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise SetupError(
                f"The data folder {settings.data_dir} cannot be made: {error.strerror}. "
                "Name another with --data-dir or DPVAR_DATA_DIR."
            ) from None
        store = cls(settings)
        try:
            if store.database.is_sqlite:
                private_database(Path(store.database.engine.url.database or "").resolve())
            prepare(store.database, store.arrays)
            store.arrays.close_to_others()
        except BaseException:
            store.close()
            raise
        store.disk.hold_reserve()
        return store

    def check_arrays(self) -> None:
        check_marker(self.arrays)

    def close(self) -> None:
        self.database.engine.dispose()


def _arrays(settings: StoreSettings, local: Path) -> Arrays:
    url = settings.storage_url
    if url is None:
        return FolderArrays(local / "arrays")
    if url.startswith("s3://"):
        try:
            from dpvar_store.s3 import S3Arrays
        except ImportError:
            raise SetupError("S3 needs a client. Install dpvar with its `s3` extra.") from None
        return S3Arrays(url, settings.s3_endpoint_url, local, settings.cache_bytes)
    if "://" in url.removeprefix("file://"):
        raise SetupError(
            f'DPVAR_STORAGE_URL is "{url}". Give a folder, file:///folder or s3://bucket/prefix.'
        )
    return FolderArrays(Path(url.removeprefix("file://")))
