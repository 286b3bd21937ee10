# Written by generate.py from _async/client.py. Do not edit.
"""The client: every operation, and the calls that chain them."""

import io
import math
import time
import warnings
from contextlib import suppress
from typing import cast

from dpvar_client import _frames
from dpvar_client._bodies import Table, Tables
from dpvar_client._concurrency import call, sleep
from dpvar_client._errors import (
    DpvarError,
    DpvarWarning,
    InputError,
    JobFailedError,
    RateLimitError,
    WaitTimeoutError,
)
from dpvar_client._frames import Frame, Library
from dpvar_client._progress import Progress, reporter
from dpvar_client._retries import retry_after
from dpvar_client._sync.operations import Names, Operations, filters, job_path
from dpvar_client._sync.session import decoded
from dpvar_client.types import CensusJobSpec, CensusQuestion, Job, JobSpec


class Client(Operations):
    """A connection to a dpvar server. `estimate` does everything; the other methods are its steps."""

    def estimate(
        self,
        job: JobSpec | CensusJobSpec,
        counts: "Tables | None" = None,
        geographies: "Table | None" = None,
        *,
        library: Library | None = None,
        progress: Progress = None,
    ) -> Frame:
        """Uploads, runs and waits, and returns the rows. Each of the job's warnings is a `DpvarWarning`.

        The frame is of the library that `counts` is from; else pandas if that is installed; else polars.
        A pandas frame has the job's record, with the seed and the footnote, in `attrs["job"]`.
        """
        library = _frames.chosen(library or _frames.library_of(counts))
        return self._frame_of(self.run(job, counts, geographies, progress=progress), library)

    def census(
        self, question: CensusQuestion, *, library: Library | None = None, progress: Progress = None
    ) -> Frame:
        """As `estimate`, for a question about the 2020 census, such as `{"name": "Oak Park, IL"}`."""
        library, accepted = _frames.chosen(library), self.ask_census(question)
        return self._frame_of(self.wait(accepted["id"], progress=progress), library)

    def _frame_of(self, ended: Job, library: Library) -> Frame:
        for warning in ended["warnings"]:
            warnings.warn(warning, DpvarWarning, stacklevel=3)
        frame = self.get_frame(ended["id"], library=library)
        if library == "pandas":
            frame.attrs["job"] = ended
        return frame

    def run(
        self,
        job: JobSpec | CensusJobSpec,
        counts: "Tables | None" = None,
        geographies: "Table | None" = None,
        *,
        progress: Progress = None,
    ) -> Job:
        """Uploads, runs and waits, and returns the job's record. `job["release"]` describes the tables."""
        if counts is None and geographies is None:
            return self.wait((self.create_job(job))["id"], progress=progress)
        rest = cast(JobSpec, job).copy()
        if (spec := rest.pop("release", None)) is None or rest.get("release_id") is not None:
            raise ValueError(
                "To upload tables, give the job a `release` that describes them, and no `release_id`."
            )
        rest["release_id"] = release_id = (self.create_release(spec, counts, geographies))["id"]
        try:
            accepted = self.create_job(rest)
        except (InputError, RateLimitError):
            # The caller never learns this release's id, and it would count towards their quota.
            with suppress(DpvarError):
                self.delete_release(release_id)
            raise
        return self.wait(accepted["id"], progress=progress)

    def wait(self, job_id: str, *, progress: Progress = None, timeout: float = math.inf) -> Job:
        """The job's record, once it has succeeded. Giving up or interrupting does not cancel it."""
        deadline, headers = time.monotonic() + timeout, dict[str, str]()
        with reporter(progress) as report:
            while True:
                try:
                    reply = self._session.send("GET", job_path(job_id), headers=headers)
                except BaseException as error:
                    error.add_note(f'To go on waiting for this job, call wait("{job_id}").')
                    raise
                job: Job = decoded(reply)
                report(job)
                if job["status"] == "succeeded":
                    return job
                if job["status"] in ("failed", "cancelled"):
                    raise JobFailedError(job)
                if (left := deadline - time.monotonic()) <= 0:
                    raise WaitTimeoutError(job)
                # A server that held the reply has done the waiting for us.
                if headers and reply.headers.get("preference-applied") != headers["Prefer"]:
                    sleep(min(retry_after(reply) or 1, left))
                headers = {"Prefer": "wait=1"}

    def get_frame(
        self, job_id: str, *, query: Names = None, geography: Names = None, library: Library | None = None
    ) -> Frame:
        """The rows of a job that has succeeded. Codes and categories are text."""
        using = _frames.chosen(library)
        if not _frames.reads_parquet(using):
            rows = list(self.get_estimates(job_id, query=query, geography=geography))
            return call(lambda: _frames.to_frame(rows, using))
        sink, params = io.BytesIO(), {"format": "parquet", **filters(query=query, geography=geography)}
        self._session.send("GET", job_path(job_id, "estimates"), params=params, sink=sink)
        return call(lambda: _frames.from_parquet(sink.getvalue(), using))
