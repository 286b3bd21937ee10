/** Past and running jobs, each with what it asked. */

import type { types } from "dpvar-client";
import { useEffect, useState } from "preact/hooks";
import { type About, aboutJob } from "./about";
import { client, hasKey, tenant } from "./api";
import { DeleteJob } from "./DeleteJob";
import { useLoaded, useSilence } from "./loading";
import { Busy, Button, Status } from "./parts";
import { Failure } from "./problems";
import { ReportLink } from "./Report";
import { counted, percent, when } from "./words";

const AT_A_TIME = 25;
const REFRESH_MILLISECONDS = 3000;

/** By id. What is shown of them changes only when a job ends. */
const releases = new Map<string, Promise<types.Release>>();
const abouts = new Map<string, About>();
const keyOf = ({ id, finished_at }: types.Job) => `${id} ${finished_at}`;

function release(id: string): Promise<types.Release> {
  if (!releases.has(id)) {
    releases.set(id, client.getRelease(id));
    releases.get(id)!.catch(() => releases.delete(id));
  }
  return releases.get(id)!;
}

export function JobList() {
  const [wanted, setWanted] = useState(AT_A_TIME);
  const [refreshes, setRefreshes] = useState(0);
  const refresh = () => setRefreshes((before) => before + 1);
  const {
    value: jobs,
    error,
    busy,
  } = useLoaded(
    async (signal) => {
      const found: types.Job[] = [];
      for await (const job of client.listJobs({ pageSize: Math.min(wanted + 1, 1000), signal })) {
        if (found.push(job) > wanted) break;
      }
      // One that was deleted meanwhile, or is damaged, must not hide the others.
      await Promise.allSettled(
        found
          .filter((job) => !abouts.has(keyOf(job)))
          .map(async (job) => abouts.set(keyOf(job), await aboutJob(job, signal, release))),
      );
      return found;
    },
    [wanted, refreshes],
  );
  const silent = useSilence(jobs, busy);
  const { value: owner } = useLoaded(tenant, [!jobs]);
  useEffect(() => {
    if (busy) return;
    // Jobs are also started and deleted elsewhere, so a list of finished ones is refreshed too, but less often.
    const running = jobs?.some((job) => !job.finished_at);
    const timer = setTimeout(refresh, REFRESH_MILLISECONDS * (running ? 1 : 5));
    return () => clearTimeout(timer);
  }, [jobs, error, busy]);

  return (
    <>
      <div class="intro">
        <h1>Jobs and studies</h1>
        {owner && (
          <p>
            These belong to the tenant <strong>{owner}</strong>, and are shared with{" "}
            {hasKey() ? "everyone who has one of its keys" : "everyone on this machine, until it has keys"}.
          </p>
        )}
      </div>
      <section class="card">
        <Failure error={error} title="The jobs could not be listed" />
        {silent && (
          <p class="notice warning" role="status">
            Waiting for word from the server. This list may be out of date.
          </p>
        )}
        {!jobs && !error && <Busy>Loading…</Busy>}
        {jobs?.length === 0 && (
          <p class="quiet">
            There are none yet. <a href="#/">Make an estimate</a> to start.
          </p>
        )}
        {!!jobs?.length && (
          <ul class="jobs">
            {jobs.slice(0, wanted).map((job) => (
              <Entry key={job.id} job={job} onDeleted={refresh} />
            ))}
          </ul>
        )}
        {jobs && jobs.length > wanted && (
          <div class="row">
            <Button onClick={() => setWanted(wanted + AT_A_TIME)}>Show more</Button>
          </div>
        )}
      </section>
    </>
  );
}

function Entry({ job, onDeleted }: { job: types.Job; onDeleted: () => void }) {
  const { spec, name = job.id, source, asked } = abouts.get(keyOf(job)) ?? {};
  const isStudy = job.kind === "study";
  const facts = [
    when(job.created_at),
    source,
    spec?.confidence && `${percent(spec.confidence)} confidence`,
    spec?.interval && spec.interval !== "auto" && `${spec.interval} intervals`,
    spec?.method && spec.method !== "bootstrap" && spec.method.replace("_", " "),
    job.result && !isStudy && job.kind !== "annotation" && counted(job.result.rows, "row"),
    job.progress.total > 0 &&
      counted(job.progress.total, job.kind === "import" ? "imported replicate" : "replicate"),
    job.seed !== null && `seed ${job.seed}`,
    job.pinned && "pinned",
    job.published && "published",
    job.id,
  ].filter(Boolean);
  return (
    <li class="spread">
      <div>
        <a href={`#/jobs/${job.id}`}>{name}</a>
        <p>{asked}</p>
        <p class="quiet">
          <Status job={job} /> {facts.join(" · ")}
        </p>
      </div>
      <div class="row">
        {isStudy && job.status === "succeeded" && <ReportLink job={job} />}
        {!job.pinned && !job.published && (
          <DeleteJob
            job={job}
            about={`the job on ${name} of ${when(job.created_at)}`}
            details={[asked, ...facts.slice(1)].filter(Boolean).join(" · ")}
            onDeleted={onDeleted}
          />
        )}
      </div>
    </li>
  );
}
