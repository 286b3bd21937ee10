"""Jobs on the census by name. Each is one task, and what it fetches and reruns stays in the cache."""

import os
from dataclasses import asdict, replace
from pathlib import Path

from dpvar.by_name import served
from dpvar.by_name.cache import Cache
from dpvar.by_name.geographies import AmbiguousError
from dpvar.by_name.snapshot import WorkersCache
from dpvar.by_name.state import Fetching, Report, UnfetchedError
from dpvar.errors import InputError
from dpvar.jobs.computation import Finished
from dpvar_store.layout import input_folder
from dpvar_store.records import Failure, JobRecord
from dpvar_store.store import Store
from dpvar_worker.kinds import ANNOTATION
from dpvar_worker.settings import WorkerSettings

TURNED_OFF = "This server does not fetch the census (DPVAR_CENSUS_BY_NAME). Upload your table as a release."


def run(job: JobRecord, store: Store, settings: WorkerSettings, folder: Path, report: Report) -> Finished:
    if not settings.census_by_name:
        raise InputError.at("", TURNED_OFF)
    stored, cache = store.jobs.spec(job.tenant, job.id), Cache.from_environment()
    if not os.environ.get("DPVAR_CACHE_DIR"):  # A service's user may have no home to write in.
        cache = replace(cache, folder=settings.data_dir.resolve() / cache.folder.name)
    own = WorkersCache(cache.folder, cache.most_bytes)
    fetching = Fetching(cache=own, test_data=stored.get("test_data", False), report=report)
    if job.kind == ANNOTATION:
        return served.annotate(stored, store.checked.folder(input_folder(job.id)), fetching, folder)
    return served.answer(served.parsed(stored), fetching, folder, settings.limits)


def failure_of(error: InputError) -> Failure:
    if isinstance(error, UnfetchedError):
        # Its own message has the server's folders, and is for the log.
        detail = f"The census file for {error.problems[0].place} could not be had: {error.reason}."
        return Failure("fetch-failed", f"{detail} Try again later, or ask the operator to see the log.")
    candidates = error.candidates if isinstance(error, AmbiguousError) else []
    error = served.refusal_in_fields(error)
    facts = {"problems": list(map(asdict, error.problems)), "candidates": list(map(asdict, candidates))}
    return Failure("invalid-input", str(error), facts)
