import { InputError, JobFailedError, RateLimitError } from "./errors.js";
import { Operations, type Tables } from "./operations.js";
import type { CensusJobSpec, Job, JobSpec, Row } from "./schema.js";
import { type Abortable, decoded, retryAfter, sleep } from "./session.js";

export interface WaitOptions extends Abortable {
  /** Gets the job's record about once a second, and when it ends. */
  onProgress?: (job: Job) => void;
}

export type RunOptions = Tables & WaitOptions;

/** A connection to a dpvar server. `estimate` does everything; the other methods are its steps. */
export class Client extends Operations {
  /** Uploads, runs and waits. Read `job.warnings` before printing any of the rows. */
  async estimate(
    spec: JobSpec | CensusJobSpec,
    options: RunOptions = {},
  ): Promise<{ job: Job; rows: Row[] }> {
    const job = await this.run(spec, options);
    const rows: Row[] = [];
    for await (const row of this.getEstimates(job.id, { signal: options.signal })) rows.push(row);
    return { job, rows };
  }

  /** Uploads, runs and waits, and returns the job's record. `spec.release` describes the tables. */
  async run(
    spec: JobSpec | CensusJobSpec,
    { counts, geographies, ...options }: RunOptions = {},
  ): Promise<Job> {
    const { signal } = options;
    if (counts === undefined && geographies === undefined) {
      return this.wait((await this.createJob(spec, { signal })).id, options);
    }
    const { release, ...rest } = spec as JobSpec;
    if (!release || rest.release_id) {
      throw new TypeError(
        "To upload tables, give the job a `release` that describes them, and no `release_id`.",
      );
    }
    const { id } = await this.createRelease(release, { counts, geographies, signal });
    const accepted = await this.createJob({ ...rest, release_id: id }, { signal }).catch(async (error) => {
      // The caller never learns this release's id, and it would count towards their quota.
      const refused = error instanceof InputError || error instanceof RateLimitError;
      if (refused) await this.deleteRelease(id, { signal }).catch(() => {});
      throw error;
    });
    return this.wait(accepted.id, options);
  }

  /** The job's record, once it has succeeded. Aborting the wait does not cancel the job. */
  async wait(jobId: string, { onProgress, signal }: WaitOptions = {}): Promise<Job> {
    for (let headers: { Prefer: string } | undefined; ; headers = { Prefer: "wait=1" }) {
      const answer = await this.session.send("get /v1/jobs/{job_id}", { ids: [jobId], headers, signal });
      const job = await decoded<Job>(answer);
      onProgress?.(job);
      if (job.status === "succeeded") return job;
      if (job.status === "failed" || job.status === "cancelled") throw new JobFailedError(job);
      // A server that held the reply has done the waiting for us.
      if (headers && answer.reply.headers.get("preference-applied") !== headers.Prefer) {
        await sleep(retryAfter(answer.reply) || 1, signal);
      }
    }
  }
}
