/** Past and running jobs, each with what it asked. */

import type { types } from "dpvar-client";
import { useEffect, useState } from "preact/hooks";
import { client, hasKey, tenant } from "./api";
import { DeleteJob } from "./DeleteJob";
import { useLoaded } from "./loading";
import { Busy, Button, Status } from "./parts";
import { Failure } from "./problems";
import { ReportLink } from "./Report";
import { counted, mechanismOf, percent, when } from "./words";

const AT_A_TIME = 25;
const REFRESH_MILLISECONDS = 3000;
const QUESTIONS_NAMED = 8;

/** By id. What is shown of them never changes. */
const releases = new Map<string, types.Release>();
const specs = new Map<string, Partial<types.JobSpec> & Pick<Partial<types.StudySpec>, "budgets">>();

async function learn<T>(
  known: Map<string, T>,
  ids: string[],
  ask: (id: string) => Promise<T>,
): Promise<void> {
  const unknown = [...new Set(ids)].filter((id) => !known.has(id));
  // One that was deleted meanwhile, or is damaged, must not hide the others.
  await Promise.allSettled(unknown.map(async (id) => known.set(id, await ask(id))));
}

function questionsOf({ queries }: Partial<types.JobSpec>): string {
  if (!queries) return "Totals and breakdowns at each level";
  const more = queries.length > QUESTIONS_NAMED ? [`and ${queries.length - QUESTIONS_NAMED} more`] : [];
  return [...queries.slice(0, QUESTIONS_NAMED).map(({ name }) => name), ...more].join("; ");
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
      await Promise.all([
        learn(
          releases,
          found.map((job) => job.release_id),
          (id) => client.getRelease(id, { signal }),
        ),
        learn(
          specs,
          found.map((job) => job.id),
          async (id) => (await client.getJobSpec(id, { signal })) as Partial<types.JobSpec>,
        ),
      ]);
      return found;
    },
    [wanted, refreshes],
  );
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
  const [release, spec] = [releases.get(job.release_id), specs.get(job.id)];
  const name = release ? (release.name ?? "Unnamed counts") : job.id;
  const isStudy = job.kind === "study";
  const asked = isStudy ? "A study of the methods' accuracy" : spec && questionsOf(spec);
  const facts = [
    when(job.created_at),
    release && mechanismOf(release, spec?.budgets),
    spec?.confidence && `${percent(spec.confidence)} confidence`,
    job.result && !isStudy && counted(job.result.rows, "row"),
    job.progress.total > 0 &&
      counted(job.progress.total, job.kind === "import" ? "imported replicate" : "replicate"),
    job.seed !== null && `seed ${job.seed}`,
    job.pinned && "pinned",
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
        {!job.pinned && (
          <DeleteJob
            job={job}
            about={`the job on ${name} of ${when(job.created_at)}`}
            details={[asked, ...facts.slice(1)].filter(Boolean).join(" · ")}
            inline={release?.inline}
            onDeleted={onDeleted}
          />
        )}
      </div>
    </li>
  );
}
