"""From a validated request to a record. Whatever can be refused is refused before anything is stored."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace

from dpvar.analysis.imported import import_histograms
from dpvar.by_name import served
from dpvar.by_name.kept import tables_of
from dpvar.errors import InputError, LimitError
from dpvar.jobs.computation import Computation, Cost
from dpvar.jobs.plan import extended, plan_job
from dpvar.read import read_release
from dpvar.read.formats.source import Source
from dpvar.release.model import Release
from dpvar.release.storage import save_release
from dpvar.spec.base import parse
from dpvar.spec.by_name import AnnotationSpec, CensusJobSpec, CensusQuestion
from dpvar.spec.job import Extension, JobSpec
from dpvar.spec.kept import HistogramImport
from dpvar.spec.study import StudySpec
from dpvar.studies.plan import plan_study
from dpvar.summary import input_hash, summarize
from dpvar.version import __version__
from dpvar_service.opened import OpenRecords
from dpvar_service.problems import Kind, ProblemError
from dpvar_service.settings import ServiceSettings
from dpvar_store.admission import Idempotency
from dpvar_store.errors import ConflictError
from dpvar_store.jobs import NewJob
from dpvar_store.records import JobRecord, ReleaseRecord
from dpvar_store.releases import StagedRelease
from dpvar_store.scratch import size_of
from dpvar_store.store import Store
from dpvar_worker.census import TURNED_OFF
from dpvar_worker.kinds import ANNOTATION, CENSUS, ESTIMATE, IMPORT, STUDY
from dpvar_worker.logs import logger

log = logger("dpvar.api")


class Submissions:
    def __init__(
        self, store: Store, settings: ServiceSettings, opened: OpenRecords, wake: Callable[[], None]
    ) -> None:
        self._store = store
        self._settings = settings
        self._opened = opened
        self._wake = wake

    def add_release(self, tenant: str, release: Release, idempotency: Idempotency | None) -> ReleaseRecord:
        with self._staged(release) as staged:
            record = self._store.releases.add(tenant, staged, self._settings.quota, idempotency)
        log.info("release stored", release_id=record.id)
        return record

    def plan(self, tenant: str, spec: JobSpec | StudySpec) -> tuple[Release, Computation]:
        limits = self._settings.limits
        if spec.release is not None:
            read = read_release(spec.release, limits=limits, truth=spec.holds_truth)
            release = replace(read, is_truth=spec.holds_truth)
        else:
            release = self._opened.release(self._store.releases.get(tenant, spec.release_id or "").id)
        if isinstance(spec, StudySpec):
            return release, plan_study(spec.with_seed(), release, limits=limits)
        _refuse_truth(release)
        return release, plan_job(spec.with_seed(), release, limits=limits)

    def add_job(
        self,
        tenant: str,
        spec: JobSpec | StudySpec,
        idempotency: Idempotency | None,
        *,
        extends: str | None = None,
        inherited: Sequence[range] = (),
    ) -> JobRecord:
        spec = spec.with_seed()
        release, computation = self.plan(tenant, spec)
        self.check_cost(computation.cost)
        start = inherited[-1].stop if inherited else 0
        fresh = computation.chunks(range(start, computation.total)) if start < computation.total else []
        with ExitStack() as stack:
            source = spec.release_id or stack.enter_context(self._staged(release))
            stored = spec.model_dump(mode="json", exclude_unset=True, exclude={"release"})
            stored["release_id"] = source if isinstance(source, str) else source.id
            job = NewJob(
                release=source,
                kind=STUDY if isinstance(spec, StudySpec) else ESTIMATE,
                spec=stored,
                seed=stored["seed"],
                engine_version=__version__,
                input_hash=input_hash(release),
                chunks=[*inherited, *fresh],
                cost=asdict(computation.cost),
                warnings=list(computation.warnings),
                extends=extends,
            )
            record = self._store.jobs.add(tenant, job, self._settings.quota, idempotency)
            self._wake()
        log.info("job accepted", job_id=record.id)
        return record

    def check_fetching(self) -> None:
        if not self._settings.census_by_name:
            raise ProblemError(Kind.FORBIDDEN, TURNED_OFF)

    def plan_by_name(self, spec: CensusJobSpec | CensusQuestion | AnnotationSpec) -> Cost:
        self.check_fetching()
        try:
            return served.check(spec)
        except InputError as error:
            raise served.refusal_in_fields(error) from None

    def add_by_name(
        self,
        tenant: str,
        spec: CensusJobSpec | CensusQuestion | AnnotationSpec,
        idempotency: Idempotency | None,
        file: Source | None = None,
    ) -> JobRecord:
        self.check_cost(cost := self.plan_by_name(spec))
        stored = spec.model_dump(mode="json", exclude_unset=True)
        stored |= {"seed": spec.seed, "replicates": spec.replicates}
        if isinstance(spec, CensusJobSpec):  # A later version may have more tables than this job keeps.
            stored["release"]["tables"] = tables_of(spec)
        with self._store.arrays.scratch.folder() as folder:
            if file is not None:
                (folder / served.UPLOAD_FILE).hardlink_to(file.path)
                stored["file_name"] = "".join(filter(str.isprintable, file.file_name)) or "table"
                cost = replace(cost, disk_bytes=size_of(folder))
            job = NewJob(
                release=None,
                kind=CENSUS if file is None else ANNOTATION,
                spec=stored,
                seed=spec.seed,
                engine_version=__version__,
                input_hash="",
                chunks=[],
                cost=asdict(cost),
                upload=None if file is None else folder,
            )
            record = self._store.jobs.add(tenant, job, self._settings.quota, idempotency)
        self._wake()
        log.info("job accepted", job_id=record.id)
        return record

    def extend(
        self, tenant: str, job_id: str, extension: Extension, idempotency: Idempotency | None
    ) -> JobRecord:
        job = self._store.jobs.get(tenant, job_id)
        if job.kind == CENSUS:
            raise ConflictError(f"Job {job.id} is of the census by name. Submit it with more `replicates`.")
        if job.status != "succeeded" or job.kind != ESTIMATE:
            raise ConflictError(
                f"Job {job.id} is a {job.status} {job.kind}. Only a succeeded estimate can be extended."
            )
        spec = extended(parse(JobSpec, self._store.jobs.spec(tenant, job.id)), extension, done=job.total)
        chunks = list(self._store.jobs.chunks(tenant, job.id))
        return self.add_job(tenant, spec, idempotency, extends=job.id, inherited=chunks)

    def add_imported(
        self,
        tenant: str,
        release_id: str,
        sources: Sequence[Source],
        spec: HistogramImport,
        idempotency: Idempotency | None,
    ) -> JobRecord:
        release = self._opened.release(self._store.releases.get(tenant, release_id).id)
        _refuse_truth(release)
        with self._store.arrays.scratch.folder() as folder:
            finished = import_histograms(sources, release, spec, folder, self._settings.limits)
            job = NewJob(
                release=release_id,
                kind=IMPORT,
                spec=spec.model_dump(mode="json", exclude_unset=True),
                seed=None,
                engine_version=__version__,
                input_hash=input_hash(release),
                chunks=[range(finished.summary["replicates"])],
                cost=asdict(Cost(0, 0, size_of(folder), finished.summary["rows"])),
                warnings=list(finished.warnings),
            )
            return self._store.jobs.add_finished(
                tenant, job, folder, finished.summary, self._settings.quota, idempotency
            )

    def check_cost(self, cost: Cost) -> None:
        for field, unit in (
            ("cpu_seconds", "CPU seconds"),
            ("memory_bytes", "bytes of memory"),
            ("disk_bytes", "bytes of disk"),
        ):
            needed, cap = getattr(cost, field), self._settings.job_cap(field)
            if cap is not None and needed > cap:
                raise LimitError.at(
                    "job",
                    f"this would take about {needed:,.0f} {unit}, and the server allows a job {cap:,.0f} "
                    f"(DPVAR_MAX_JOB_{field.upper()}). Ask for fewer replicates, geographies or levels.",
                )

    @contextmanager
    def _staged(self, release: Release) -> Iterator[StagedRelease]:
        summary = summarize(release).model_dump(mode="json")
        with self._store.arrays.scratch.folder() as folder:
            save_release(release, folder)
            with self._store.releases.staged(folder, summary) as staged:
                yield staged


def _refuse_truth(release: Release) -> None:
    if release.is_truth:
        message = "this is a study's true table, so a job would print its counts with no noise."
        raise InputError.at("release_id", f"{message} Upload a published table, or a simulated one.")
