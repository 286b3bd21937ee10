"""Reads all that a store holds, to find damage before a user does."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from sqlalchemy import select

from dpvar.errors import DamagedError
from dpvar.jobs import results
from dpvar.release.content import new_release
from dpvar.release.storage import load_release
from dpvar.replicates.array_file import ArrayFile
from dpvar.replicates.kept import REPLICATES_FILE
from dpvar.stored import StoredFolder, parsing
from dpvar.studies.report import REPORT_FILE, StudyReport
from dpvar_service.replies import UNSHOWABLE, Job, Release
from dpvar_store import seals
from dpvar_store.errors import FAULT, DamagedRecordError, NotFoundError
from dpvar_store.layout import release_folder
from dpvar_store.schema import checksums, jobs, keys, releases
from dpvar_store.store import Store


@dataclass(frozen=True)
class Finding:
    record_id: str
    state: Literal["sound", "unchecked", "added", "damaged"]
    """`unchecked` has no checksums, and could be read. `added` was given them just now."""
    detail: str = ""


def verify(store: Store, *, add_checksums: bool = False) -> Iterator[Finding]:
    """A finding for each release and job, and each damaged key. The service may be running meanwhile."""
    store.database.check_integrity()
    with store.database.read() as connection:
        records = [
            (kind, *row)
            for kind, table in (("job", jobs), ("release", releases))
            for row in connection.execute(select(table.c.id, table.c.tenant).order_by(table.c.id))
        ]
        in_use = connection.execute(seals.KEY.rows.where(keys.c.revoked_at.is_(None))).all()
    for kind, record_id, tenant in records:
        try:
            finding = Finding(record_id, "sound")
            if key := _read_record(store, kind, tenant, record_id):
                with store.checked.explaining(), ExitStack() as stack:
                    stack.callback(store.arrays.drop_copies, key)
                    finding = _verify_files(store, record_id, key, add_checksums)
        except NotFoundError:
            continue
        except DamagedRecordError as error:
            finding = Finding(record_id, "damaged", str(error))
        yield finding
    for row in in_use:
        if not seals.KEY.holds(row):
            yield Finding(row.id, "damaged", str(DamagedRecordError("key", row.id, FAULT)))


def _read_record(store: Store, kind: str, tenant: str, record_id: str) -> str | None:
    """Reads it as the routes do. Returns the key of its folder, if it has one."""
    try:
        if kind == "release":
            Release.of(store.releases.get(tenant, record_id))
            return release_folder(record_id)
        Job.exactly(job := store.jobs.get(tenant, record_id), None)
        store.jobs.spec(tenant, record_id)
        store.jobs.chunks(tenant, record_id)
    except UNSHOWABLE:
        raise DamagedRecordError(kind, record_id, FAULT) from None
    if job.damaged:
        raise DamagedRecordError(kind, record_id, FAULT)
    return job.result


def _verify_files(store: Store, record_id: str, key: str, add_checksums: bool) -> Finding:
    store.arrays.drop_copies(key)
    path = store.checked.folder(key)
    if store.checked.digest(key) is None:
        _read_through(path, is_release=key == release_folder(record_id))
        if add_checksums:
            store.checked.add_checksums(key)
        return Finding(record_id, "added" if add_checksums else "unchecked")
    folder = StoredFolder(path)
    for name in folder.names():
        folder.file(name).verify()
    with store.database.read() as connection:
        others = select(checksums.c.key).where(checksums.c.record_id == record_id, checksums.c.key != key)
        chunks = [other for other in connection.scalars(others) if "/chunks/" in other]
    for chunk in chunks:
        # A chunk serves only to extend its job, which runs a missing one again.
        with store.arrays.scratch.folder() as scratch, suppress(FileNotFoundError):
            store.checked.file(chunk, scratch / "chunk")
    return Finding(record_id, "sound")


def _read_through(path: Path, *, is_release: bool) -> None:
    """All that can be checked without checksums: that each file makes sense."""
    if is_release:
        _check_counts(path)
        return
    if (path / REPORT_FILE).exists():
        with parsing(path / REPORT_FILE):
            StudyReport.model_validate_json((path / REPORT_FILE).read_bytes())
    else:
        sum(map(len, results.stream(path)))
    if (path / REPLICATES_FILE).exists():
        ArrayFile(path / REPLICATES_FILE)


def _check_counts(path: Path) -> None:
    """Against the hash that a release has always had of its leaves, and against their sums."""
    stored = load_release(path)
    with parsing(path):
        # Unchecked, a wrong index would have scipy write outside its arrays.
        stored.counts[-1].matrix(stored.schema.size).check_format(full_check=True)
        parts = (stored.mechanism, stored.schema, stored.tree, stored.counts[-1], stored.geographies)
        again = new_release(stored.spec, *parts)
        if again.content_hash != stored.content_hash or not all(
            np.array_equal(getattr(ours, part), getattr(theirs, part))
            for ours, theirs in zip(again.counts, stored.counts, strict=True)
            for part in ("starts", "cells", "values")
        ):
            raise DamagedError(path / "the table of counts", "does not match its hash")
