/** One job: its progress while it runs, and then its results. */

import { ApiError, JobFailedError, type types } from "dpvar-client";
import { useEffect, useState } from "preact/hooks";
import { useParams } from "./address";
import { briefClient, client } from "./api";
import { Code } from "./Code";
import { DeleteJob } from "./DeleteJob";
import { Districts, planQuery } from "./districts/Districts";
import { storedTable } from "./labels";
import { useAction, useLoaded } from "./loading";
import { Busy, Facts, FileLink, Status } from "./parts";
import { Failure, Warnings } from "./problems";
import { ReportLink, Study } from "./Report";
import { Glossary } from "./results/Glossary";
import { Results } from "./results/Results";
import { recallPlanNotes } from "./uploads";
import { counted, duration, mechanismOf, number, when } from "./words";

const FORMATS = [
  ["csv", "CSV"],
  ["xlsx", "Excel"],
  ["parquet", "Parquet"],
] as const;
const ROWS_IN_A_SHEET = 1_048_574;
/** A server that is well answers about once a second. */
const SILENT_MILLISECONDS = 15_000;

export function JobPage({ id, offline }: { id: string; offline: boolean }) {
  const [job, setJob] = useState<types.Job>();
  const [params, setParams] = useParams();
  const watched = useLoaded((signal) => client.wait(id, { signal, onProgress: setJob }), [id]);
  const about = useLoaded(
    async (signal) => {
      const [{ release_id }, spec] = await Promise.all([
        client.getJob(id, { signal }),
        client.getJobSpec(id, { signal }),
      ]);
      const release = await client.getRelease(release_id, { signal });
      return { spec: spec as Partial<types.JobSpec>, release, table: storedTable(release) };
    },
    [id],
  );
  const trouble = watched.error instanceof JobFailedError ? about.error : (watched.error ?? about.error);
  const [silent, setSilent] = useState(false);
  useEffect(() => {
    setSilent(false);
    if (!job || job.finished_at) return;
    const timer = setTimeout(() => setSilent(true), SILENT_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [job]);
  if (job && trouble instanceof ApiError && trouble.status === 404)
    return (
      <p class="notice" role="status">
        This job has been deleted. <a href="#/jobs">See the other jobs</a>.
      </p>
    );
  if (!job || !about.value)
    return trouble ? <Failure error={trouble} title="The job could not be shown" /> : <Busy>Loading…</Busy>;

  const { spec, release, table } = about.value;
  const hasRows = job.status === "succeeded" && job.kind !== "study";
  const kept = job.kind === "import" || Boolean(spec.keep_replicates);
  const unheard = !job.finished_at && (offline || silent || Boolean(trouble));
  const shown = { job, spec, table, kept, params, setParams };
  const districts = hasRows && kept && table.levels.length > 0 && <Districts {...shown} />;
  return (
    <>
      <div class="intro spread">
        <div>
          <h1>{release.name ?? "Unnamed counts"}</h1>
          <p class="quiet">
            {!unheard && <Status job={job} />}{" "}
            {mechanismOf(release, (spec as Partial<types.StudySpec>).budgets)} · {when(job.created_at)}
          </p>
        </div>
        {hasRows && <Downloads job={job} />}
      </div>
      <Failure error={trouble} title="The job's progress could not be followed" />
      {!job.finished_at && <Progress job={job} unheard={unheard} onCancelled={setJob} />}
      {job.error && <Failure error={new Error(job.error.detail)} title="The job failed" />}
      {job.status === "cancelled" && (
        <p class="notice" role="status">
          This job was cancelled. <a href="#/">Go back to the form</a> to change it or run it again.
        </p>
      )}
      <Warnings
        warnings={[...(planQuery(spec) ? [] : recallPlanNotes(job.id)), ...job.warnings]}
        about="to read before using these numbers"
      />
      {planQuery(spec) && districts}
      {hasRows && <Results {...shown} />}
      {!planQuery(spec) && districts}
      {hasRows && <Glossary spec={spec} />}
      {job.status === "succeeded" && job.kind === "study" && <Study job={job} />}
      {job.kind === "estimate" && <Code releaseId={job.release_id} spec={spec} />}
      <section class="card" aria-label="About this job">
        <div class="spread">
          <Facts
            facts={[
              ["Total count", number(release.total, 10)],
              ["Replicates", number(job.progress.total)],
              ["Seed", job.seed ?? "–"],
              ["Job", <code>{job.id}</code>],
            ]}
          />
          {job.pinned ? (
            <p class="quiet">This job is pinned, so it cannot be deleted.</p>
          ) : (
            <DeleteJob
              job={job}
              about="this job"
              inline={release.inline}
              onDeleted={() => location.replace("#/jobs")}
            />
          )}
        </div>
      </section>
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
  const { done, total, eta_seconds } = job.progress;
  const action = useAction();
  const title = unheard
    ? "Waiting for word from the server"
    : job.status === "queued"
      ? "Waiting for a worker"
      : done < total
        ? "Repeating the privacy noise"
        : "Computing the margins of error";
  return (
    <section class="card">
      <div class="spread">
        <div>
          <h2 aria-live="polite">{title}</h2>
          <p class="quiet">
            {number(done)} of {counted(total, "replicate")}
            {eta_seconds !== null && !unheard && `, about ${duration(eta_seconds)} left`}. The job goes on if
            you leave this page.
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
      <progress max={total || 1} value={done} aria-label="Replicates done" />
      <Failure error={action.error} title="The job was not cancelled" />
    </section>
  );
}

function Downloads({ job }: { job: types.Job }) {
  const fits = (format: string) => format !== "xlsx" || (job.result?.rows ?? 0) <= ROWS_IN_A_SHEET;
  return (
    <div class="row" role="group" aria-label="Downloads">
      <ReportLink job={job} primary />
      {FORMATS.filter(([format]) => fits(format)).map(([format, label]) => (
        <FileLink
          path={`/v1/jobs/${job.id}/estimates?format=${format}`}
          name={`${job.id}-estimates.${format}`}
          fetch={() => briefClient.downloadEstimates(job.id, { format })}
        >
          {label}
        </FileLink>
      ))}
    </div>
  );
}
