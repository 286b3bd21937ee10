/** A new job on the counts of an earlier one, with no upload. */

import type { types } from "dpvar-client";
import { useMemo, useState } from "preact/hooks";
import { client } from "../api";
import { storedTable } from "../labels";
import { useLoaded } from "../loading";
import { Busy } from "../parts";
import { Failure } from "../problems";
import { blankQuestion } from "./questions";
import { QuestionsStep } from "./QuestionsStep";
import { type Asking, DEFAULT_RUNS, submit } from "./submit";
import { Submitting } from "./Submitting";

export function MoreQuestions({ jobId }: { jobId: string }) {
  const { value, error } = useLoaded(async (signal) => {
    const job = await client.getJob(jobId, { signal });
    if (!job.release_id) throw new Error("It has no uploaded counts. Look up another place instead.");
    const spec = (await client.getJobSpec(jobId, { signal })) as Partial<types.JobSpec>;
    return { job, spec, release: await client.getRelease(job.release_id, { signal }) };
  }, []);
  if (value) return <Questions {...value} />;
  return error ? <Failure error={error} title="The job could not be found" /> : <Busy>Loading…</Busy>;
}

function Questions({
  job,
  spec,
  release,
}: {
  job: types.Job;
  spec: Partial<types.JobSpec>;
  release: types.Release;
}) {
  const table = useMemo(() => storedTable(release), []);
  // With the same seed, a question that is asked again gets the same answer.
  const runs = {
    ...DEFAULT_RUNS,
    confidence: String(spec.confidence ?? DEFAULT_RUNS.confidence),
    seed: String(job.seed ?? ""),
    replicates: String(job.progress.total || 100),
    method: spec.method === "closed_form" ? spec.method : DEFAULT_RUNS.method,
    interval: spec.interval ?? DEFAULT_RUNS.interval,
    inherited: { grading: spec.grading, solver: spec.solver },
  };
  const unrepeatable =
    job.kind === "import"
      ? "replicates that were imported"
      : spec.method === "remeasurement" && "fresh answers to its own questions";
  const [asking, setAsking] = useState<Asking>({ questions: [blankQuestion(table)], runs });
  return (
    <>
      <div class="intro">
        <h1>More questions about {release.name ?? "these counts"}</h1>
        <p>
          They make a new job, with the same settings. <a href={`#/jobs/${job.id}`}>The earlier results</a>{" "}
          stay as they are.
        </p>
      </div>
      {unrepeatable && (
        <p class="notice warning">
          The earlier job's errors came from {unrepeatable}. This one repeats the noise instead, so its
          margins will differ.
        </p>
      )}
      <Submitting form={asking} send={() => submit(asking, table, async () => release.id)}>
        {(busy, faults) => (
          <div class="card">
            <QuestionsStep
              {...{ asking, table, busy }}
              onChange={(change) => setAsking({ ...asking, ...change })}
            >
              {faults}
            </QuestionsStep>
          </div>
        )}
      </Submitting>
    </>
  );
}
