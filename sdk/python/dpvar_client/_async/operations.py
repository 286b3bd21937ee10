"""A method for each operation of the OpenAPI document, under that operation's name."""

import os
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, Literal, Self, TypedDict, Unpack, cast, get_args
from urllib.parse import quote

import httpx

from dpvar_client import types as t
from dpvar_client._async.session import AsyncSession
from dpvar_client._bodies import Table, Tables, encoded

File = str | os.PathLike[str]
Names = str | Sequence[str] | None
Format = Literal["csv", "parquet"]
EstimatesFormat = Literal["csv", "parquet", "xlsx"]
DistrictsFormat = Literal["csv", "parquet", "xlsx", "html"]
ReportFormat = Literal["html", "json"]
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Kind = Literal["estimate", "study", "import", "census", "annotation"]
ServerPart = Literal["database", "storage", "disk", "broker", "workers"]


class RowsAsked(TypedDict, total=False):
    """Where and what to count; or in their place, whole queries."""

    level: str
    geography: Names
    within: Names
    by: Names
    variable: Names
    table: str
    query: Sequence[Mapping[str, Any]]
    confidence: float
    token: str


class AsyncOperations:
    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        retry_for: float = 60,
        timeout: float = 600,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        """`url` and `key` default to DPVAR_URL (else http://127.0.0.1:8000) and DPVAR_KEY.

        A request that fails for a passing reason is retried for `retry_for` seconds. `timeout` is how long
        the server may stay silent, which it does while it reads a large upload.
        """
        url = url or os.environ.get("DPVAR_URL") or "http://127.0.0.1:8000"
        if not url.lower().startswith(("http://", "https://")):
            raise ValueError(f'url: this must start with http:// or https://, but got "{url}".')
        key = (os.environ.get("DPVAR_KEY", "") if key is None else key).strip()
        http = httpx.AsyncClient(
            base_url=url,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(timeout, connect=min(timeout, 10)),
            transport=transport,
        )
        self._session = AsyncSession(http, retry_for)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Closes the connections."""
        await self._session.http.aclose()

    async def inspect_upload(
        self,
        counts: Tables,
        geographies: "Table | None" = None,
        *,
        spec: Mapping[str, Any] | None = None,
        year: int | None = None,
    ) -> t.Inspection:
        """What is in some files, and a draft of their spec. Nothing is stored."""
        tables = {"counts": counts, "geographies": geographies}
        reply = await self._session.json(
            "POST", "/v1/inspections", params={"year": year}, body=spec, tables=tables
        )
        return cast(t.Inspection, reply)

    async def list_presets(self) -> list[t.Preset]:
        """The Census Bureau's settings that a release can name."""
        return cast(t.PresetList, await self._session.json("GET", "/v1/presets"))["presets"]

    async def create_release(
        self,
        spec: t.ReleaseSpec,
        counts: "Tables | None" = None,
        geographies: "Table | None" = None,
        *,
        idempotency_key: str | None = None,
    ) -> t.Release:
        """Stores a privatized histogram with its mechanism."""
        tables = {"counts": counts, "geographies": geographies}
        return cast(
            t.Release, await self._session.create("/v1/releases", idempotency_key, body=spec, tables=tables)
        )

    def list_releases(self, *, page_size: int = 100) -> AsyncIterator[t.Release]:
        """Every release, newest first."""
        return self._session.pages("/v1/releases", "releases", limit=page_size)

    async def get_release(self, release_id: str) -> t.Release:
        """A release as it was understood."""
        return cast(t.Release, await self._session.json("GET", _path("releases", release_id)))

    def list_geographies(
        self,
        release_id: str,
        *,
        level: str | None = None,
        within: Names = None,
        search: str | None = None,
        page_size: int = 1000,
    ) -> AsyncIterator[t.Geography]:
        """A release's geographies, or those that match `search`, the best first."""
        path = _path("releases", release_id, "geographies")
        return self._session.pages(
            path, "geographies", level=level, search=search, limit=page_size, **filters(within=within)
        )

    async def delete_release(self, release_id: str) -> None:
        """Deletes a release that has no jobs."""
        await self._session.delete(_path("releases", release_id))

    async def plan_job(self, job: t.JobSpec | t.CensusJobSpec) -> t.JobPlan:
        """Checks a job and estimates its cost, without running it."""
        return cast(t.JobPlan, await self._session.json("POST", "/v1/job-plans", body=job))

    async def create_job(
        self, job: t.JobSpec | t.CensusJobSpec, *, idempotency_key: str | None = None
    ) -> t.Job:
        """Submits a job, and returns at once."""
        return cast(t.Job, await self._session.create("/v1/jobs", idempotency_key, body=job))

    async def get_census(self) -> t.Census:
        """The tables, levels and states that can be asked for by name, and if the server fetches them."""
        return cast(t.Census, await self._session.json("GET", "/v1/census"))

    async def ask_census(self, question: t.CensusQuestion, *, idempotency_key: str | None = None) -> t.Job:
        """Submits a question about the 2020 census, as a job."""
        return cast(t.Job, await self._session.create("/v1/census/questions", idempotency_key, body=question))

    async def annotate(
        self, file: Table, spec: t.AnnotationSpec | None = None, *, idempotency_key: str | None = None
    ) -> t.Job:
        """Submits a table of 2020 counts, to be checked against the Bureau's and given margins, as a job."""
        path = "/v1/census/annotations"
        return cast(
            t.Job, await self._session.create(path, idempotency_key, body=spec, tables={"file": file})
        )

    async def get_annotation(self, job_id: str) -> t.Annotation:
        """What an annotation found, with the values that differ."""
        return cast(t.Annotation, await self._session.json("GET", job_path(job_id, "annotation")))

    async def download_annotated(self, job_id: str, file: File) -> Path:
        """Saves the table with its margins, in the format of the annotation's `file_name`."""
        if (ending := Path((await self.get_annotation(job_id))["file_name"]).suffix) != Path(
            file
        ).suffix.lower():
            raise ValueError(f"{file}: end its name with {ending}, or give `annotate` another `format`.")
        return await self._session.save(file, "GET", job_path(job_id, "annotation", "file"))

    def list_jobs(
        self,
        *,
        status: Status | None = None,
        kind: Kind | None = None,
        release_id: str | None = None,
        page_size: int = 100,
    ) -> AsyncIterator[t.Job]:
        """Every job, newest first."""
        return self._session.pages(
            "/v1/jobs", "jobs", status=status, kind=kind, release_id=release_id, limit=page_size
        )

    async def get_job(self, job_id: str) -> t.Job:
        """A job's status and progress."""
        return cast(t.Job, await self._session.json("GET", job_path(job_id)))

    async def get_job_spec(self, job_id: str) -> dict[str, Any]:
        """The request that a job was made from, with its seed."""
        return cast(dict[str, Any], await self._session.json("GET", job_path(job_id, "spec")))

    async def cancel_job(self, job_id: str) -> t.Job:
        """Stops a job. One that has ended stays as it is."""
        return cast(t.Job, await self._session.json("POST", job_path(job_id, "cancel")))

    async def extend_job(
        self, job_id: str, extension: t.Extension, *, idempotency_key: str | None = None
    ) -> t.Job:
        """A new job with more replicates, which reuses this one's."""
        return cast(
            t.Job, await self._session.create(job_path(job_id, "extend"), idempotency_key, body=extension)
        )

    async def pin_job(self, job_id: str) -> t.Job:
        """Spares a job from retention and from deletion."""
        return cast(t.Job, await self._session.json("PUT", job_path(job_id, "pin")))

    async def unpin_job(self, job_id: str) -> t.Job:
        """Undoes a pin."""
        return cast(t.Job, await self._session.json("DELETE", job_path(job_id, "pin")))

    async def delete_job(self, job_id: str, *, keep_release: bool | None = None) -> None:
        """Stops and deletes a job that is not pinned."""
        await self._session.delete(job_path(job_id), keep_release=keep_release)

    def get_estimates(
        self,
        job_id: str,
        *,
        query: Names = None,
        geography: Names = None,
        above: Names = None,
        page_size: int = 10_000,
    ) -> AsyncIterator[t.Row]:
        """Every row of a job that has succeeded, a page at a time."""
        path = job_path(job_id, "estimates")
        return self._session.pages(
            path, "estimates", limit=page_size, **filters(query=query, geography=geography, above=above)
        )

    async def download_estimates(
        self,
        job_id: str,
        file: File,
        *,
        query: Names = None,
        geography: Names = None,
        above: Names = None,
        format: EstimatesFormat | None = None,
    ) -> Path:
        """Saves the rows, in the format of the file's extension unless one is given."""
        params = {
            "format": format or _format(file, EstimatesFormat),
            **filters(query=query, geography=geography, above=above),
        }
        return await self._session.save(file, "GET", job_path(job_id, "estimates"), params=params)

    async def query_job(self, job_id: str, request: t.QueriesRequest) -> t.EstimatesReply:
        """Answers new queries at once, from a job's kept replicates."""
        return cast(
            t.EstimatesReply, await self._session.json("POST", job_path(job_id, "queries"), body=request)
        )

    async def get_rows(self, job_id: str, **asked: Unpack[RowsAsked]) -> t.EstimatesReply:
        """The same by a GET, whose reply a cache may keep."""
        reply = await self._session.json("GET", job_path(job_id, "rows"), params=_in_url(asked))
        return cast(t.EstimatesReply, reply)

    def list_job_geographies(
        self,
        job_id: str,
        *,
        level: str | None = None,
        within: Names = None,
        search: str | None = None,
        page_size: int = 1000,
    ) -> AsyncIterator[t.Geography]:
        """As `list_geographies`, for a job that kept its replicates."""
        asked = {"level": level, "search": search, "limit": page_size, **filters(within=within)}
        return self._session.pages(job_path(job_id, "geographies"), "geographies", **asked)

    async def compare(self, job_id: str, request: t.ComparisonsRequest) -> t.ComparisonsReply:
        """Whether one figure is above another: yes, no or unclear."""
        reply = await self._session.json("POST", job_path(job_id, "comparisons"), body=request)
        return cast(t.ComparisonsReply, reply)

    async def download_comparisons(
        self, job_id: str, request: t.ComparisonsRequest, file: File, *, format: EstimatesFormat | None = None
    ) -> Path:
        """Saves those answers as a table."""
        params, path = {"format": format or _format(file, EstimatesFormat)}, job_path(job_id, "comparisons")
        return await self._session.save(file, "POST", path, params=params, body=request)

    async def summarize_districts(
        self,
        job_id: str,
        plan: "t.Plan | Table",
        other_plan: "t.Plan | Table | None" = None,
        *,
        spec: t.DistrictFiles | None = None,
        blocks: "Table | None" = None,
    ) -> t.DistrictsReply:
        """A plan's populations, deviations, shares and majorities. Plans are assignment files, or areas."""
        reply = await self._session.json(
            "POST", job_path(job_id, "districts"), **_plans(plan, other_plan, spec, blocks)
        )
        return cast(t.DistrictsReply, reply)

    async def download_districts(
        self,
        job_id: str,
        file: File,
        plan: "t.Plan | Table",
        other_plan: "t.Plan | Table | None" = None,
        *,
        spec: t.DistrictFiles | None = None,
        blocks: "Table | None" = None,
        format: DistrictsFormat | None = None,
    ) -> Path:
        """Saves that summary as a table or a report, in the format of the file's extension."""
        params, path = {"format": format or _format(file, DistrictsFormat)}, job_path(job_id, "districts")
        return await self._session.save(
            file, "POST", path, params=params, **_plans(plan, other_plan, spec, blocks)
        )

    async def get_covariance(self, job_id: str, request: t.QueriesRequest) -> t.CovarianceReply:
        """Some rows, and the covariance matrix of their errors."""
        reply = await self._session.json("POST", job_path(job_id, "covariance"), body=request)
        return cast(t.CovarianceReply, reply)

    async def export_row_replicates(
        self, job_id: str, request: t.RowsRequest, file: File, *, format: Format | None = None
    ) -> Path:
        """Saves some rows' values in the release (replicate 0) and in every replicate."""
        params = {"format": format or _format(file, Format)}
        return await self._session.save(
            file, "POST", job_path(job_id, "row-replicates"), params=params, body=request
        )

    async def export_replicates(
        self,
        job_id: str,
        file: File,
        *,
        level: str | None = None,
        geography: Names = None,
        format: Format | None = None,
    ) -> Path:
        """Saves the kept replicates as histograms."""
        params = {"format": format or _format(file, Format), "level": level, **filters(geography=geography)}
        return await self._session.save(file, "GET", job_path(job_id, "replicates"), params=params)

    async def read_areas(
        self,
        release_id: str,
        assignment: Table,
        spec: t.AssignmentSpec | None = None,
        *,
        blocks: "Table | None" = None,
    ) -> t.AreasReply:
        """Turns a block assignment file into a query's `areas`."""
        path = _path("releases", release_id, "areas")
        return cast(
            t.AreasReply,
            await self._session.json(
                "POST", path, body=spec, tables={"assignment": assignment, "blocks": blocks}
            ),
        )

    async def import_replicates(
        self,
        release_id: str,
        replicates: Tables,
        spec: t.HistogramImport | None = None,
        *,
        idempotency_key: str | None = None,
    ) -> t.Job:
        """Stores histograms that were made elsewhere, as a finished job."""
        path, tables = _path("releases", release_id, "imports"), {"replicates": replicates}
        return cast(t.Job, await self._session.create(path, idempotency_key, body=spec, tables=tables))

    async def estimate_from_tabulated(
        self, replicates: Table, spec: t.TabulatedImport | None = None
    ) -> t.EstimatesReply:
        """Errors from answers that were tabulated in each replicate elsewhere."""
        reply = await self._session.json(
            "POST", "/v1/tabulated-estimates", body=spec, tables={"replicates": replicates}
        )
        return cast(t.EstimatesReply, reply)

    async def create_study(self, study: t.StudySpec, *, idempotency_key: str | None = None) -> t.Job:
        """Submits a study of public or test data. It is a job whose `kind` is "study"."""
        return cast(t.Job, await self._session.create("/v1/studies", idempotency_key, body=study))

    async def plan_study(self, study: t.StudySpec) -> t.JobPlan:
        """Checks a study and estimates its cost, without running it."""
        return cast(t.JobPlan, await self._session.json("POST", "/v1/study-plans", body=study))

    async def get_report(self, job_id: str) -> t.StudyReport:
        """What a study found."""
        return cast(t.StudyReport, await self._session.json("GET", job_path(job_id, "report")))

    async def download_report(
        self,
        job_id: str,
        file: File,
        *,
        format: ReportFormat | None = None,
        query: Names = None,
        geography: Names = None,
        above: Names = None,
        rows: Sequence[int] | None = None,
    ) -> Path:
        """Saves any job's report as HTML, or a study's as JSON, as the file's name ends."""
        params = {
            "format": format or _format(file, ReportFormat),
            "rows": ".".join(map(str, rows)) if rows else None,
            **filters(query=query, geography=geography, above=above),
        }
        return await self._session.save(file, "GET", job_path(job_id, "report"), params=params)

    async def create_token(self, job_id: str, spec: t.TokenSpec | None = None) -> t.NewToken:
        """A token for a public page, which can query this job and do nothing else."""
        reply = await self._session.json("POST", job_path(job_id, "tokens"), body=spec, repeatable=False)
        return cast(t.NewToken, reply)

    async def list_tokens(self, job_id: str) -> list[t.Token]:
        """A job's tokens, without their text."""
        return cast(t.TokenList, await self._session.json("GET", job_path(job_id, "tokens")))["tokens"]

    async def revoke_token(self, job_id: str, token_id: str) -> None:
        """Stops a token from working."""
        await self._session.delete(job_path(job_id, "tokens", token_id))

    async def put_publication(self, name: str, job_id: str) -> t.Publication:
        """Makes a lasting address for a job, or turns it to another job at once."""
        return cast(t.Publication, await self._session.json("PUT", _published(name), body={"job_id": job_id}))

    async def list_publications(self) -> list[t.Publication]:
        """By name."""
        return cast(t.PublicationList, await self._session.json("GET", "/v1/publications"))["publications"]

    async def get_publication(self, name: str) -> t.Publication:
        """Which job answers there."""
        return cast(t.Publication, await self._session.json("GET", _published(name)))

    async def delete_publication(self, name: str) -> None:
        """Deletes a publication with its tokens, and leaves its job."""
        await self._session.delete(_published(name))

    async def query_publication(self, name: str, request: t.QueriesRequest) -> t.PublishedEstimatesReply:
        """As `query_job`. The reply's `job_id` says which job answered."""
        reply = await self._session.json("POST", _published(name, "queries"), body=request)
        return cast(t.PublishedEstimatesReply, reply)

    async def get_publication_rows(self, name: str, **asked: Unpack[RowsAsked]) -> t.PublishedEstimatesReply:
        """As `get_rows`."""
        reply = await self._session.json("GET", _published(name, "rows"), params=_in_url(asked))
        return cast(t.PublishedEstimatesReply, reply)

    def list_publication_geographies(
        self,
        name: str,
        *,
        level: str | None = None,
        within: Names = None,
        search: str | None = None,
        page_size: int = 1000,
    ) -> AsyncIterator[t.Geography]:
        """As `list_geographies`."""
        asked = {"level": level, "search": search, "limit": page_size, **filters(within=within)}
        return self._session.pages(_published(name, "geographies"), "geographies", **asked)

    async def compare_in_publication(
        self, name: str, request: t.ComparisonsRequest
    ) -> t.PublishedComparisonsReply:
        """As `compare`."""
        reply = await self._session.json("POST", _published(name, "comparisons"), body=request)
        return cast(t.PublishedComparisonsReply, reply)

    async def download_publication_comparisons(
        self, name: str, request: t.ComparisonsRequest, file: File, *, format: EstimatesFormat | None = None
    ) -> Path:
        """As `download_comparisons`."""
        params, path = {"format": format or _format(file, EstimatesFormat)}, _published(name, "comparisons")
        return await self._session.save(file, "POST", path, params=params, body=request)

    async def summarize_publication_districts(
        self,
        name: str,
        plan: "t.Plan | Table",
        other_plan: "t.Plan | Table | None" = None,
        *,
        spec: t.DistrictFiles | None = None,
        blocks: "Table | None" = None,
    ) -> t.PublishedDistrictsReply:
        """As `summarize_districts`."""
        reply = await self._session.json(
            "POST", _published(name, "districts"), **_plans(plan, other_plan, spec, blocks)
        )
        return cast(t.PublishedDistrictsReply, reply)

    async def download_publication_districts(
        self,
        name: str,
        file: File,
        plan: "t.Plan | Table",
        other_plan: "t.Plan | Table | None" = None,
        *,
        spec: t.DistrictFiles | None = None,
        blocks: "Table | None" = None,
        format: DistrictsFormat | None = None,
    ) -> Path:
        """As `download_districts`."""
        params, path = {"format": format or _format(file, DistrictsFormat)}, _published(name, "districts")
        return await self._session.save(
            file, "POST", path, params=params, **_plans(plan, other_plan, spec, blocks)
        )

    async def get_publication_covariance(
        self, name: str, request: t.QueriesRequest
    ) -> t.PublishedCovarianceReply:
        """As `get_covariance`."""
        reply = await self._session.json("POST", _published(name, "covariance"), body=request)
        return cast(t.PublishedCovarianceReply, reply)

    async def export_publication_row_replicates(
        self, name: str, request: t.RowsRequest, file: File, *, format: Format | None = None
    ) -> Path:
        """As `export_row_replicates`."""
        params, path = {"format": format or _format(file, Format)}, _published(name, "row-replicates")
        return await self._session.save(file, "POST", path, params=params, body=request)

    async def create_publication_token(self, name: str, spec: t.TokenSpec | None = None) -> t.NewToken:
        """A token for a public page, which can query whichever job is published there."""
        reply = await self._session.json("POST", _published(name, "tokens"), body=spec, repeatable=False)
        return cast(t.NewToken, reply)

    async def list_publication_tokens(self, name: str) -> list[t.Token]:
        """As `list_tokens`."""
        return cast(t.TokenList, await self._session.json("GET", _published(name, "tokens")))["tokens"]

    async def revoke_publication_token(self, name: str, token_id: str) -> None:
        """As `revoke_token`."""
        await self._session.delete(_published(name, "tokens", token_id))

    async def create_webhook(self, url: str) -> t.NewWebhook:
        """Has a signed message sent there whenever a job ends. Keep its `secret`."""
        reply = await self._session.json("POST", "/v1/webhooks", body={"url": url}, repeatable=False)
        return cast(t.NewWebhook, reply)

    async def list_webhooks(self) -> list[t.Webhook]:
        """With how each last fared."""
        return cast(t.WebhookList, await self._session.json("GET", "/v1/webhooks"))["webhooks"]

    async def delete_webhook(self, webhook_id: str) -> None:
        """With the messages that wait for it."""
        await self._session.delete(_path("webhooks", webhook_id))

    async def get_health(self) -> t.Health:
        """Whether the server answers. It is asked once."""
        return cast(t.Health, await self._session.json("GET", "/healthz", retry=False))

    async def get_readiness(self, *, only: Sequence[ServerPart] | None = None) -> t.Health:
        """Whether a job would run now. It is asked once, and the error names each part that is down."""
        return cast(
            t.Health, await self._session.json("GET", "/readyz", params=filters(only=only), retry=False)
        )

    async def get_metrics(self) -> str:
        """The server's metrics, in Prometheus's text format."""
        return (await self._session.send("GET", "/metrics")).text


def job_path(job_id: str, *rest: str) -> str:
    return _path("jobs", job_id, *rest)


def _published(name: str, *rest: str) -> str:
    return _path("publications", name, *rest)


def _in_url(asked: Mapping[str, Any]) -> dict[str, Any]:
    queries = [encoded(query).decode() for query in asked["query"]] if "query" in asked else None
    lists = {name: asked.get(name) for name in ("geography", "within", "by", "variable")}
    return {**asked, **filters(query=queries, **lists)}


def _path(*steps: str) -> str:
    for step in steps:
        # Each of these would name another route.
        if not isinstance(step, str) or step in ("", ".", "..") or "/" in step:
            raise ValueError(f'This is not an id: {step!r:.60}. Pass a record\'s "id".')
    return "/v1/" + "/".join(quote(step, safe="") for step in steps)


def filters(**given: Names) -> dict[str, list[str]]:
    made = {name: [v] if isinstance(v, str) else list(v) for name, v in given.items() if v is not None}
    for name, values in made.items():
        if not values:
            raise ValueError(f"{name}: an empty list would filter nothing out. Name some, or pass None.")
    return made


def _plans(
    plan: object, other_plan: object, spec: Mapping[str, Any] | None, blocks: object
) -> dict[str, Any]:
    plans = {name: one for name, one in (("plan", plan), ("other_plan", other_plan)) if one is not None}
    forms = {isinstance(one, Mapping) for one in plans.values()}
    if len(forms) > 1:
        raise TypeError("other_plan: give both plans as files, or both as areas. `read_areas` reads a file.")
    return (
        {"body": {**(spec or {}), **plans}}
        if True in forms
        else {"body": spec, "tables": plans | {"blocks": blocks}}
    )


def _format(file: File, formats: object) -> str:
    if (suffix := Path(file).suffix[1:].lower()) not in get_args(formats):
        raise ValueError(
            f"{file}: end its name with one of {', '.join(get_args(formats))}, or pass `format`."
        )
    return suffix
