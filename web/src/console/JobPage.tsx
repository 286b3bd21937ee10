/** One job: its progress while it runs, and then its results. */

import { ApiError, JobFailedError, type types } from "dpvar-client";
import { useState } from "preact/hooks";
import { aboutJob } from "./about";
import { useParams } from "./address";
import { briefClient, client, withQuery } from "./api";
import { Annotation } from "./census/Annotation";
import { Candidates } from "./census/Candidates";
import type { Question } from "./census/subjects";
import { Code } from "./Code";
import { DeleteJob } from "./DeleteJob";
import { Districts, planQuery } from "./districts/Districts";
import { useAction, useLoaded, useSilence } from "./loading";
import { Busy, Facts, FileLink, Status } from "./parts";
import { Failure, Warnings } from "./problems";
import { ReportLink, Study } from "./Report";
import { Glossary } from "./results/Glossary";
import { Results } from "./results/Results";
import { type Shown, typedThresholds } from "./results/shown";
import { recallPlanNotes } from "./uploads";
import { counted, duration, number, when } from "./words";

const FORMATS = [
  ["csv", "CSV"],
  ["xlsx", "Excel"],
  ["parquet", "Parquet"],
] as const;
const ROWS_IN_A_SHEET = 1_048_574;

export function JobPage({ id, offline }: { id: string; offline: boolean }) {
  const [job, setJob] = useState<types.Job>();
  const [params, setParams] = useParams();
  const watched = useLoaded((signal) => client.wait(id, { signal, onProgress: setJob }), [id]);
  const about = useLoaded(
    async (signal) => job && aboutJob(job, signal),
    [!job, job?.status === "succeeded"],
  );
  const trouble = watched.error instanceof JobFailedError ? about.error : (watched.error ?? about.error);
  const silent = useSilence(job, !job?.finished_at);
  if (job && trouble instanceof ApiError && trouble.status === 404)
    return (
      <p class="notice" role="status">
        This job has been deleted. <a href="#/jobs">See the other jobs</a>.
      </p>
    );
  if (!job || !about.value)
    return trouble ? (
      <Failure error={trouble} title="The job could not be shown" />
    ) : (
      <Busy>{silent ? "Waiting for word from the server…" : "Loading…"}</Busy>
    );

  const { spec, release, table, name, source } = about.value;
  const hasCandidates = Boolean(job.error?.candidates.length);
  const hasRows = job.status === "succeeded" && job.kind !== "study" && job.kind !== "annotation";
  const kept = job.kind === "import" || Boolean(spec.keep_replicates);
  const unheard = !job.finished_at && (offline || silent || Boolean(trouble));
  const shown = { job, spec, table, kept, params, setParams };
  const districts = hasRows && kept && release && table.levels.length > 0 && <Districts {...shown} />;
  return (
    <>
      <div class="intro spread">
        <div>
          <h1>{name}</h1>
          <p class="quiet">
            {!unheard && !hasCandidates && <Status job={job} />} {source} · {when(job.created_at)}
          </p>
        </div>
        {hasRows && <Downloads {...shown} />}
      </div>
      <Failure error={trouble} title="The job's progress could not be followed" />
      {!job.finished_at && <Progress job={job} unheard={unheard} onCancelled={setJob} />}
      {hasCandidates && <Candidates job={job} asked={spec as Question} />}
      {job.error && !hasCandidates && <Failed job={job} />}
      {job.status === "cancelled" && (
        <p class="notice" role="status">
          This job was cancelled. <a href="#/">Go back to the form</a> to change it or run it again.
        </p>
      )}
      <Warnings
        warnings={[
          ...(planQuery(spec) ? [] : recallPlanNotes(job.id)),
          ...(job.kind === "annotation" ? [] : job.warnings),
        ]}
        about="to read before using these numbers"
      />
      {planQuery(spec) && districts}
      {hasRows && <Results {...shown} />}
      {!planQuery(spec) && districts}
      {hasRows && <Glossary spec={spec} />}
      {job.status === "succeeded" && job.kind === "study" && <Study job={job} />}
      {job.status === "succeeded" && job.kind === "annotation" && <Annotation job={job} />}
      {job.kind === "estimate" && release && <Code releaseId={release.id} spec={spec} />}
      <section class="card" aria-label="About this job">
        <div class="spread">
          <Facts
            facts={[
              ...(release ? [["Total count", number(release.total, 10)] as [string, string]] : []),
              ["Replicates", number(job.progress.total || (release ? 0 : (spec.replicates ?? 100)))],
              ["Seed", job.seed ?? "–"],
              ["Job", <code>{job.id}</code>],
            ]}
          />
          {job.pinned || job.published ? (
            <p class="quiet">This job is {job.pinned ? "pinned" : "published"}, so it cannot be deleted.</p>
          ) : (
            <DeleteJob job={job} about="this job" onDeleted={() => location.replace("#/jobs")} />
          )}
        </div>
      </section>
    </>
  );
}

function Failed({ job }: { job: types.Job }) {
  const { detail, problems } = job.error!;
  if (job.release_id) return <Failure error={new Error(detail)} title="The job failed" />;
  const title = job.kind === "annotation" ? "The file got no margins" : "The figures could not be had";
  return (
    <>
      <Failure error={new ApiError(detail, 422, undefined, problems)} title={title} />
      <p class="notice">
        <a href="#/">Go back to the form</a> to change it or try again.
      </p>
    </>
  );
}

function Progress({
  job,
  unheard,
  onCancelled,
}: {
  job: types.Job;
  /** The job may have moved on since this record of it. */
  unheard: boolean;
  onCancelled: (job: types.Job) => void;
}) {
  const { eta_seconds, step } = job.progress;
  const { done, total } = step ?? job.progress;
  const action = useAction();
  const title = unheard
    ? "Waiting for word from the server"
    : job.status === "queued"
      ? "Waiting for a worker"
      : (step?.name ?? (done < total ? "Repeating the privacy noise" : "Computing the margins of error"));
  return (
    <section class="card">
      <div class="spread">
        <div>
          <h2 aria-live="polite">{title}</h2>
          <p class="quiet">
            {job.release_id ? (
              <>
                {number(done)} of {counted(total, "replicate")}
                {eta_seconds !== null && !unheard && `, about ${duration(eta_seconds)} left`}.
              </>
            ) : (
              "A state is downloaded once, and each county is rerun once. Later questions about it are quick."
            )}{" "}
            The job goes on if you leave this page.
          </p>
        </div>
        <button
          type="button"
          class="button"
          disabled={action.busy}
          onClick={() => action.run(async () => onCancelled(await briefClient.cancelJob(job.id)))}
        >
          Cancel the job
        </button>
      </div>
      <progress max={total || 1} value={done} aria-label={job.release_id ? "Replicates done" : "This step"} />
      <Failure error={action.error} title="The job was not cancelled" />
    </section>
  );
}

function Downloads(shown: Shown) {
  const [{ job }, above] = [shown, typedThresholds(shown)];
  const fits = (format: string) => format !== "xlsx" || (job.result?.rows ?? 0) <= ROWS_IN_A_SHEET;
  return (
    <div class="row" role="group" aria-label="Downloads">
      <ReportLink job={job} primary options={{ above }} />
      {FORMATS.filter(([format]) => fits(format)).map(([format, label]) => (
        <FileLink
          path={withQuery(`/v1/jobs/${job.id}/estimates`, { format, above })}
          name={`${job.id}-estimates.${format}`}
          fetch={() => briefClient.downloadEstimates(job.id, { format, above })}
        >
          {label}
        </FileLink>
      ))}
    </div>
  );
}
