/** A method for each operation of the OpenAPI document, under that operation's name in camel case. */

import type * as t from "./schema.js";
import { type Abortable, asJson, type ClientOptions, Session, type Table } from "./session.js";

export interface Tables {
  /** Several files are read as one table. */
  counts?: Table | Table[];
  /** Every leaf, empty ones included. */
  geographies?: Table;
}

/** An operation's query parameters, and a signal. */
type Options<Name extends keyof t.operations, Without extends string = never> = Abortable &
  Omit<NonNullable<t.operations[Name]["parameters"]["query"]>, "cursor" | "limit" | Without>;
/** How many to fetch in each request. Every page is followed. */
type Paged = { pageSize?: number };
type Saved = Abortable & { format?: "csv" | "parquet" | "xlsx" };
type Once = Abortable & { idempotencyKey?: string };
type CamelCase<S> = S extends `${infer Head}_${infer Rest}` ? `${Head}${Capitalize<CamelCase<Rest>>}` : S;

/** What to summarise: plans as areas, or as assignment files. */
export type Districts =
  t.DistrictsRequest | (t.DistrictFiles & { plan: Table; other_plan?: Table; blocks?: Table });

/** Where and what to count; or in their place, whole queries. */
export type RowsAsked = Options<"get_rows", "query"> & { query?: Partial<t.Query>[] };

function inUrl({ signal, query, ...params }: RowsAsked) {
  return { signal, params: { ...params, query: query?.map((one) => asJson(one)) } };
}

function plans(request: Districts) {
  const { plan, other_plan, ...spec } = request;
  if (typeof plan === "object" && ("areas" in plan || "areas_from" in plan)) return { body: request };
  const { blocks, ...body } = spec as typeof spec & { blocks?: Table };
  return { body, tables: { plan: plan as Table, other_plan: other_plan as Table | undefined, blocks } };
}

export class Operations implements Record<CamelCase<keyof t.operations>, unknown> {
  protected readonly session: Session;

  constructor(options: ClientOptions = {}) {
    this.session = new Session(options);
  }

  /** What is in some files, and a draft of their spec. Nothing is stored. */
  inspectUpload(
    { counts, geographies }: Tables,
    { spec, signal, ...params }: Options<"inspect_upload"> & { spec?: Partial<t.ReleaseSpec> } = {},
  ): Promise<t.Inspection> {
    return this.session.json("post /v1/inspections", {
      body: spec,
      tables: { counts, geographies },
      params,
      signal,
    });
  }

  /** The Census Bureau's settings that a release can name. */
  async listPresets(options?: Abortable): Promise<t.Preset[]> {
    return (await this.session.json("get /v1/presets", options)).presets;
  }

  /** Stores a privatized histogram with its mechanism. */
  createRelease(
    spec: t.ReleaseSpec,
    { counts, geographies, ...options }: Tables & Once = {},
  ): Promise<t.Release> {
    return this.session.create("post /v1/releases", {
      ...options,
      body: spec,
      tables: { counts, geographies },
    });
  }

  /** Every release, newest first. */
  async *listReleases({ signal, pageSize }: Abortable & Paged = {}): AsyncGenerator<t.Release> {
    const params = { limit: pageSize };
    for await (const page of this.session.pages("get /v1/releases", { params, signal })) yield* page.releases;
  }

  /** A release as it was understood. */
  getRelease(releaseId: string, options?: Abortable): Promise<t.Release> {
    return this.session.json("get /v1/releases/{release_id}", { ...options, ids: [releaseId] });
  }

  /** A release's geographies, or those that match `search`, the best first. Stop reading when you have enough. */
  async *listGeographies(
    releaseId: string,
    { signal, pageSize, ...filters }: Options<"list_geographies"> & Paged = {},
  ): AsyncGenerator<t.Geography> {
    const call = { ids: [releaseId], params: { limit: pageSize, ...filters }, signal };
    for await (const page of this.session.pages("get /v1/releases/{release_id}/geographies", call))
      yield* page.geographies;
  }

  /** Deletes a release that has no jobs. */
  async deleteRelease(releaseId: string, options?: Abortable): Promise<void> {
    await this.session.send("delete /v1/releases/{release_id}", {
      ...options,
      ids: [releaseId],
      deletes: true,
    });
  }

  /** Checks a job and estimates its cost, without running it. */
  planJob(job: t.JobSpec | t.CensusJobSpec, options?: Abortable): Promise<t.JobPlan> {
    return this.session.json("post /v1/job-plans", { ...options, body: job });
  }

  /** Submits a job, and returns at once. */
  createJob(job: t.JobSpec | t.CensusJobSpec, options?: Once): Promise<t.Job> {
    return this.session.create("post /v1/jobs", { ...options, body: job });
  }

  /** The tables, levels and states that can be asked for by name, and whether this server fetches them. */
  getCensus(options?: Abortable): Promise<t.Census> {
    return this.session.json("get /v1/census", options);
  }

  /** Submits a question about the 2020 census, as a job. */
  askCensus(question: t.CensusQuestion, options?: Once): Promise<t.Job> {
    return this.session.create("post /v1/census/questions", { ...options, body: question });
  }

  /** Submits a table of 2020 counts, to be checked against the Bureau's and given margins, as a job. */
  annotate(file: Table, spec?: t.AnnotationSpec, options?: Once): Promise<t.Job> {
    return this.session.create("post /v1/census/annotations", { ...options, body: spec, tables: { file } });
  }

  /** What an annotation found, with the values that differ. */
  getAnnotation(jobId: string, options?: Abortable): Promise<t.Annotation> {
    return this.session.json("get /v1/jobs/{job_id}/annotation", { ...options, ids: [jobId] });
  }

  /** The table, with its margins. */
  downloadAnnotated(jobId: string, options?: Abortable): Promise<Blob> {
    return this.session.file("get /v1/jobs/{job_id}/annotation/file", { ...options, ids: [jobId] });
  }

  /** Every job and study, newest first. */
  async *listJobs({
    signal,
    pageSize,
    ...filters
  }: Options<"list_jobs"> & Paged = {}): AsyncGenerator<t.Job> {
    const params = { limit: pageSize, ...filters };
    for await (const page of this.session.pages("get /v1/jobs", { params, signal })) yield* page.jobs;
  }

  /** A job's status and progress. */
  getJob(jobId: string, options?: Abortable): Promise<t.Job> {
    return this.session.json("get /v1/jobs/{job_id}", { ...options, ids: [jobId] });
  }

  /** The request that a job was made from, with its seed. */
  getJobSpec(jobId: string, options?: Abortable): Promise<Record<string, unknown>> {
    return this.session.json("get /v1/jobs/{job_id}/spec", { ...options, ids: [jobId] });
  }

  /** Stops a job. One that has ended stays as it is. */
  cancelJob(jobId: string, options?: Abortable): Promise<t.Job> {
    return this.session.json("post /v1/jobs/{job_id}/cancel", { ...options, ids: [jobId] });
  }

  /** A new job with more replicates, which reuses this one's. */
  extendJob(jobId: string, extension: t.Extension, options?: Once): Promise<t.Job> {
    return this.session.create("post /v1/jobs/{job_id}/extend", {
      ...options,
      ids: [jobId],
      body: extension,
    });
  }

  /** Spares a job from retention and from deletion. */
  pinJob(jobId: string, options?: Abortable): Promise<t.Job> {
    return this.session.json("put /v1/jobs/{job_id}/pin", { ...options, ids: [jobId] });
  }

  /** Undoes a pin. */
  unpinJob(jobId: string, options?: Abortable): Promise<t.Job> {
    return this.session.json("delete /v1/jobs/{job_id}/pin", { ...options, ids: [jobId] });
  }

  /** Stops and deletes a job that is not pinned. */
  async deleteJob(jobId: string, { signal, ...params }: Options<"delete_job"> = {}): Promise<void> {
    await this.session.send("delete /v1/jobs/{job_id}", { signal, params, ids: [jobId], deletes: true });
  }

  /** Every row of a job that has succeeded. */
  async *getEstimates(
    jobId: string,
    { signal, pageSize = 10_000, ...filters }: Options<"get_estimates", "format"> & Paged = {},
  ): AsyncGenerator<t.Row> {
    const call = { ids: [jobId], params: { limit: pageSize, ...filters }, signal };
    for await (const page of this.session.pages("get /v1/jobs/{job_id}/estimates", call))
      yield* page.estimates;
  }

  /** The rows as a file: CSV, unless another `format` is given. */
  downloadEstimates(
    jobId: string,
    {
      signal,
      format = "csv",
      ...filters
    }: Options<"get_estimates"> & { format?: "csv" | "parquet" | "xlsx" } = {},
  ): Promise<Blob> {
    return this.session.file("get /v1/jobs/{job_id}/estimates", {
      ids: [jobId],
      params: { format, ...filters },
      signal,
    });
  }

  /** Answers new queries at once, from a job's kept replicates. */
  queryJob(jobId: string, request: t.QueriesRequest, options?: Abortable): Promise<t.EstimatesReply> {
    return this.session.json("post /v1/jobs/{job_id}/queries", { ...options, ids: [jobId], body: request });
  }

  /** The same by a GET. With `token` here and no `key` in the client, any cache may keep the reply. */
  getRows(jobId: string, asked: RowsAsked = {}): Promise<t.EstimatesReply> {
    return this.session.json("get /v1/jobs/{job_id}/rows", { ids: [jobId], ...inUrl(asked) });
  }

  /** As `listGeographies`, for a job that kept its replicates. */
  async *listJobGeographies(
    jobId: string,
    { signal, pageSize, ...filters }: Options<"list_geographies"> & Paged = {},
  ): AsyncGenerator<t.Geography> {
    const call = { ids: [jobId], params: { limit: pageSize, ...filters }, signal };
    for await (const page of this.session.pages("get /v1/jobs/{job_id}/geographies", call))
      yield* page.geographies;
  }

  /** Whether one figure is above another: yes, no or unclear. */
  compare(jobId: string, request: t.ComparisonsRequest, options?: Abortable): Promise<t.ComparisonsReply> {
    return this.session.json("post /v1/jobs/{job_id}/comparisons", {
      ...options,
      ids: [jobId],
      body: request,
    });
  }

  /** Those answers as a file: CSV, unless another `format` is given. */
  downloadComparisons(
    jobId: string,
    request: t.ComparisonsRequest,
    { signal, format = "csv" }: Saved = {},
  ): Promise<Blob> {
    const call = { ids: [jobId], body: request, params: { format }, signal };
    return this.session.file("post /v1/jobs/{job_id}/comparisons", call);
  }

  /** A plan's populations, deviations, shares and majorities. Plans are areas, or assignment files. */
  summarizeDistricts(jobId: string, request: Districts, options?: Abortable): Promise<t.DistrictsReply> {
    return this.session.json("post /v1/jobs/{job_id}/districts", {
      ...options,
      ids: [jobId],
      ...plans(request),
    });
  }

  /** That summary as a file: a report in HTML, unless another `format` is given. */
  downloadDistricts(
    jobId: string,
    request: Districts,
    { signal, format = "html" }: Abortable & { format?: "csv" | "parquet" | "xlsx" | "html" } = {},
  ): Promise<Blob> {
    const call = { ids: [jobId], params: { format }, signal, ...plans(request) };
    return this.session.file("post /v1/jobs/{job_id}/districts", call);
  }

  /** Some rows, and the covariance matrix of their errors. */
  getCovariance(jobId: string, request: t.QueriesRequest, options?: Abortable): Promise<t.CovarianceReply> {
    return this.session.json("post /v1/jobs/{job_id}/covariance", {
      ...options,
      ids: [jobId],
      body: request,
    });
  }

  /** Some rows' values in the release (replicate 0) and in every replicate, as a file. */
  exportRowReplicates(
    jobId: string,
    request: t.RowsRequest,
    { signal, ...params }: Options<"export_row_replicates"> = {},
  ): Promise<Blob> {
    return this.session.file("post /v1/jobs/{job_id}/row-replicates", {
      ids: [jobId],
      body: request,
      params,
      signal,
    });
  }

  /** The kept replicates as histograms, in a file. */
  exportReplicates(jobId: string, { signal, ...params }: Options<"export_replicates"> = {}): Promise<Blob> {
    return this.session.file("get /v1/jobs/{job_id}/replicates", { ids: [jobId], params, signal });
  }

  /** Turns a block assignment file into a query's `areas`. */
  readAreas(
    releaseId: string,
    assignment: Table,
    { spec, blocks, signal }: Abortable & { spec?: t.AssignmentSpec; blocks?: Table } = {},
  ): Promise<t.AreasReply> {
    const call = { ids: [releaseId], body: spec, tables: { assignment, blocks }, signal };
    return this.session.json("post /v1/releases/{release_id}/areas", call);
  }

  /** Stores histograms that were made elsewhere, as a finished job. */
  importReplicates(
    releaseId: string,
    replicates: Table | Table[],
    { spec, ...options }: Once & { spec?: t.HistogramImport } = {},
  ): Promise<t.Job> {
    const call = { ...options, ids: [releaseId], body: spec, tables: { replicates } };
    return this.session.create("post /v1/releases/{release_id}/imports", call);
  }

  /** Errors from answers that were tabulated in each replicate elsewhere. */
  estimateFromTabulated(
    replicates: Table,
    { spec, signal }: Abortable & { spec?: t.TabulatedImport } = {},
  ): Promise<t.EstimatesReply> {
    return this.session.json("post /v1/tabulated-estimates", { body: spec, tables: { replicates }, signal });
  }

  /** Submits a study of public or test data. It is a job whose `kind` is "study". */
  createStudy(study: t.StudySpec, options?: Once): Promise<t.Job> {
    return this.session.create("post /v1/studies", { ...options, body: study });
  }

  /** Checks a study and estimates its cost, without running it. */
  planStudy(study: t.StudySpec, options?: Abortable): Promise<t.JobPlan> {
    return this.session.json("post /v1/study-plans", { ...options, body: study });
  }

  /** What a study found. */
  getReport(jobId: string, options?: Abortable): Promise<t.StudyReport> {
    return this.session.json("get /v1/jobs/{job_id}/report", { ...options, ids: [jobId] });
  }

  /** Any job's report as a page of HTML, or with another `format`, a study's as JSON. */
  downloadReport(
    jobId: string,
    { signal, format = "html", ...filters }: Options<"get_report"> = {},
  ): Promise<Blob> {
    const params = { format, ...filters };
    return this.session.file("get /v1/jobs/{job_id}/report", { ids: [jobId], params, signal });
  }

  /** A token for a public page, which can query this job and do nothing else. */
  createToken(jobId: string, spec?: t.TokenSpec, options?: Abortable): Promise<t.NewToken> {
    return this.session.json("post /v1/jobs/{job_id}/tokens", {
      ...options,
      ids: [jobId],
      body: spec,
      retry: "unsent",
    });
  }

  /** A job's tokens, without their text. */
  async listTokens(jobId: string, options?: Abortable): Promise<t.Token[]> {
    return (await this.session.json("get /v1/jobs/{job_id}/tokens", { ...options, ids: [jobId] })).tokens;
  }

  /** Stops a token from working. */
  async revokeToken(jobId: string, tokenId: string, options?: Abortable): Promise<void> {
    const call = { ...options, ids: [jobId, tokenId], deletes: true };
    await this.session.send("delete /v1/jobs/{job_id}/tokens/{token_id}", call);
  }

  /** Makes a lasting address for a job, or turns it to another job at once. */
  putPublication(name: string, jobId: string, options?: Abortable): Promise<t.Publication> {
    return this.session.json("put /v1/publications/{name}", {
      ...options,
      ids: [name],
      body: { job_id: jobId },
    });
  }

  /** By name. */
  async listPublications(options?: Abortable): Promise<t.Publication[]> {
    return (await this.session.json("get /v1/publications", options)).publications;
  }

  /** Which job answers there. */
  getPublication(name: string, options?: Abortable): Promise<t.Publication> {
    return this.session.json("get /v1/publications/{name}", { ...options, ids: [name] });
  }

  /** Deletes a publication with its tokens, and leaves its job. */
  async deletePublication(name: string, options?: Abortable): Promise<void> {
    await this.session.send("delete /v1/publications/{name}", { ...options, ids: [name], deletes: true });
  }

  /** As `queryJob`. The reply's `job_id` says which job answered. */
  queryPublication(
    name: string,
    request: t.QueriesRequest,
    options?: Abortable,
  ): Promise<t.PublishedEstimatesReply> {
    return this.session.json("post /v1/publications/{name}/queries", {
      ...options,
      ids: [name],
      body: request,
    });
  }

  /** As `getRows`. */
  getPublicationRows(name: string, asked: RowsAsked = {}): Promise<t.PublishedEstimatesReply> {
    return this.session.json("get /v1/publications/{name}/rows", { ids: [name], ...inUrl(asked) });
  }

  /** As `listGeographies`. */
  async *listPublicationGeographies(
    name: string,
    { signal, pageSize, ...filters }: Options<"list_geographies"> & Paged = {},
  ): AsyncGenerator<t.Geography> {
    const call = { ids: [name], params: { limit: pageSize, ...filters }, signal };
    for await (const page of this.session.pages("get /v1/publications/{name}/geographies", call))
      yield* page.geographies;
  }

  /** As `compare`. */
  compareInPublication(
    name: string,
    request: t.ComparisonsRequest,
    options?: Abortable,
  ): Promise<t.PublishedComparisonsReply> {
    const call = { ...options, ids: [name], body: request };
    return this.session.json("post /v1/publications/{name}/comparisons", call);
  }

  /** As `downloadComparisons`. */
  downloadPublicationComparisons(
    name: string,
    request: t.ComparisonsRequest,
    { signal, format = "csv" }: Saved = {},
  ): Promise<Blob> {
    const call = { ids: [name], body: request, params: { format }, signal };
    return this.session.file("post /v1/publications/{name}/comparisons", call);
  }

  /** As `summarizeDistricts`. */
  summarizePublicationDistricts(
    name: string,
    request: Districts,
    options?: Abortable,
  ): Promise<t.PublishedDistrictsReply> {
    const call = { ...options, ids: [name], ...plans(request) };
    return this.session.json("post /v1/publications/{name}/districts", call);
  }

  /** As `downloadDistricts`. */
  downloadPublicationDistricts(
    name: string,
    request: Districts,
    { signal, format = "html" }: Abortable & { format?: "csv" | "parquet" | "xlsx" | "html" } = {},
  ): Promise<Blob> {
    const call = { ids: [name], params: { format }, signal, ...plans(request) };
    return this.session.file("post /v1/publications/{name}/districts", call);
  }

  /** As `getCovariance`. */
  getPublicationCovariance(
    name: string,
    request: t.QueriesRequest,
    options?: Abortable,
  ): Promise<t.PublishedCovarianceReply> {
    const call = { ...options, ids: [name], body: request };
    return this.session.json("post /v1/publications/{name}/covariance", call);
  }

  /** As `exportRowReplicates`. */
  exportPublicationRowReplicates(
    name: string,
    request: t.RowsRequest,
    { signal, ...params }: Options<"export_row_replicates"> = {},
  ): Promise<Blob> {
    const call = { ids: [name], body: request, params, signal };
    return this.session.file("post /v1/publications/{name}/row-replicates", call);
  }

  /** A token for a public page, which can query whichever job is published there. */
  createPublicationToken(name: string, spec?: t.TokenSpec, options?: Abortable): Promise<t.NewToken> {
    const call = { ...options, ids: [name], body: spec, retry: "unsent" as const };
    return this.session.json("post /v1/publications/{name}/tokens", call);
  }

  /** As `listTokens`. */
  async listPublicationTokens(name: string, options?: Abortable): Promise<t.Token[]> {
    const call = { ...options, ids: [name] };
    return (await this.session.json("get /v1/publications/{name}/tokens", call)).tokens;
  }

  /** As `revokeToken`. */
  async revokePublicationToken(name: string, tokenId: string, options?: Abortable): Promise<void> {
    const call = { ...options, ids: [name, tokenId], deletes: true };
    await this.session.send("delete /v1/publications/{name}/tokens/{token_id}", call);
  }

  /** Has a signed message sent there whenever a job ends. Keep its `secret`. */
  createWebhook(url: string, options?: Abortable): Promise<t.NewWebhook> {
    return this.session.json("post /v1/webhooks", { ...options, body: { url }, retry: "unsent" });
  }

  /** With how each last fared. */
  async listWebhooks(options?: Abortable): Promise<t.Webhook[]> {
    return (await this.session.json("get /v1/webhooks", options)).webhooks;
  }

  /** With the messages that wait for it. */
  async deleteWebhook(webhookId: string, options?: Abortable): Promise<void> {
    await this.session.send("delete /v1/webhooks/{webhook_id}", {
      ...options,
      ids: [webhookId],
      deletes: true,
    });
  }

  /** Whether the server answers. It is asked once. */
  getHealth(options?: Abortable): Promise<t.Health> {
    return this.session.json("get /healthz", { ...options, retry: "never" });
  }

  /** Whether a job would run now. It is asked once, and the error names each part that is down. */
  getReadiness({ signal, ...params }: Options<"get_readiness"> = {}): Promise<t.Health> {
    return this.session.json("get /readyz", { params, signal, retry: "never" });
  }

  /** The server's metrics, in Prometheus's text format. */
  async getMetrics(options?: Abortable): Promise<string> {
    return (await this.session.file("get /metrics", options)).text();
  }
}
