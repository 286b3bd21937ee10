/** One job: its progress while it runs, and then its results. */

import { JobFailedError, type types } from "dpvar-client";
import { useState } from "preact/hooks";
import { client } from "./api";
import { Code } from "./Code";
import { useAction, useLoaded } from "./loading";
import { Busy, Facts, Failure, FileLink, Status, Warnings } from "./parts";
import { Results } from "./results/Results";
import { Study } from "./Study";
import { counted, duration, mechanismOf, number, when } from "./words";

const FORMATS = [
  ["csv", "Download CSV"],
  ["xlsx", "Excel"],
  ["parquet", "Parquet"],
] as const;
const ROWS_IN_A_SHEET = 1_048_574;

export function JobPage({ id }: { id: string }) {
  const [job, setJob] = useState<types.Job>();
  const watched = useLoaded((signal) => client.wait(id, { signal, onProgress: setJob }), [id]);
  const about = useLoaded(
    async (signal) => {
      const [{ release_id }, spec] = await Promise.all([
        client.getJob(id, { signal }),
        client.getJobSpec(id, { signal }),
      ]);
      return { spec, release: await client.getRelease(release_id, { signal }) };
    },
    [id],
  );
  const trouble = watched.error instanceof JobFailedError ? about.error : (watched.error ?? about.error);
  if (!job || !about.value)
    return trouble ? <Failure error={trouble} title="The job could not be shown" /> : <Busy>Loading…</Busy>;

  const { spec, release } = about.value;
  const hasRows = job.status === "succeeded" && job.kind !== "study";
  return (
    <>
      <div class="intro spread">
        <div>
          <h1>{release.name ?? "Unnamed release"}</h1>
          <p class="quiet">
            <Status job={job} /> Submitted {when(job.created_at)}
          </p>
        </div>
        {hasRows && <Downloads job={job} />}
      </div>
      <div class="card">
        <Facts
          facts={[
            ["Total count", number(release.total, 10)],
            ["Mechanism", mechanismOf(release)],
            ["Replicates", number(job.progress.total)],
            ["Seed", job.seed ?? "–"],
            ["Job", <code>{job.id}</code>],
          ]}
        />
      </div>
      <Failure error={trouble} title="The job's progress could not be followed" />
      {!job.finished_at && <Progress job={job} onCancelled={setJob} />}
      {job.error && <Failure error={new Error(job.error.detail)} title="The job failed" />}
      {job.status === "cancelled" && (
        <p class="notice" role="status">
          This job was cancelled. <a href="#/">Go back to the form</a> to change it or run it again.
        </p>
      )}
      <Warnings warnings={job.warnings} about="to read before using these numbers" />
      {hasRows && <Results job={job} spec={spec} />}
      {job.status === "succeeded" && job.kind === "study" && <Study job={job} />}
      {job.kind === "estimate" && <Code releaseId={job.release_id} spec={spec} />}
    </>
  );
}

function Progress({ job, onCancelled }: { job: types.Job; onCancelled: (job: types.Job) => void }) {
  const { done, total, eta_seconds } = job.progress;
  const action = useAction();
  const title =
    job.status === "queued"
      ? "Waiting for a worker"
      : done < total
        ? "Rerunning the mechanism"
        : "Computing the errors";
  return (
    <section class="card">
      <div class="spread">
        <div>
          <h2 aria-live="polite">{title}</h2>
          <p class="quiet">
            {number(done)} of {counted(total, "replicate")}
            {eta_seconds !== null && `, about ${duration(eta_seconds)} left`}. The job goes on if you leave
            this page.
          </p>
        </div>
        <button
          type="button"
          class="button"
          disabled={action.busy}
          onClick={() => action.run(async () => onCancelled(await client.cancelJob(job.id)))}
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
      {FORMATS.filter(([format]) => fits(format)).map(([format, label]) => (
        <FileLink
          path={`/v1/jobs/${job.id}/estimates?format=${format}`}
          name={`${job.id}-estimates.${format}`}
          fetch={() => client.downloadEstimates(job.id, { format })}
          primary={format === "csv"}
        >
          {label}
        </FileLink>
      ))}
    </div>
  );
}
