/** From a file to a submitted job. */

import type { types } from "dpvar-client";
import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import { client } from "../api";
import { useAction, useLoaded } from "../loading";
import { Busy, Check, Failure, Input, parsed, Select } from "../parts";
import { rememberUpload } from "../uploads";
import { DataStep, type Upload } from "./DataStep";
import { blankMechanism, mechanismSpec, numberIn, SAMPLE_MECHANISM } from "./mechanism";
import { MechanismStep } from "./MechanismStep";
import { blankQuery, querySpecs } from "./queries";
import { QueriesStep } from "./QueriesStep";

export function NewEstimate({ signIns }: { signIns: number }) {
  const [upload, setUpload] = useState<Upload>();
  const presets = useLoaded((signal) => client.listPresets({ signal }), [signIns]);
  const inspection = useLoaded(
    async (signal) => {
      if (!upload) return undefined;
      const spec = upload.spec === undefined ? undefined : parsed<types.ReleaseSpec>("spec", upload.spec);
      return { upload, found: await client.inspectUpload(upload, { spec, signal }) };
    },
    [upload, signIns],
  );
  // The last file that could be read, so that mending a file does not cost the choices made for it.
  const read = useRef(inspection.value);
  read.current = inspection.value ?? read.current;
  const ready = !inspection.busy && inspection.value !== undefined;
  return (
    <>
      <div class="intro">
        <h1>Error bars for differentially private counts</h1>
        <p>
          Bring published counts, and say how their noise was made. dpvar reruns that mechanism to measure
          each figure's error. It needs no confidential data, and spends no privacy budget.
        </p>
      </div>
      <Failure error={presets.error} title="The server could not be used" />
      <Step number={1} title="Published counts">
        <DataStep
          upload={upload}
          onChange={setUpload}
          inspection={{ ...inspection, value: inspection.value?.found }}
        />
      </Step>
      {read.current && (
        <div hidden={!ready}>
          <JobForm
            key={shapeOf(read.current.upload, read.current.found)}
            upload={read.current.upload}
            inspection={read.current.found}
            presets={presets.value ?? []}
          />
        </div>
      )}
      {!ready && (
        <>
          <Step
            number={2}
            title="How the noise was made"
            ahead="Choose a Census Bureau preset, or describe your own mechanism."
          />
          <Step number={3} title="What to estimate" ahead="Counts and shares, for any level and breakdown." />
        </>
      )}
    </>
  );
}

/** Choices carry over between files only while every name that they can hold is the same. */
function shapeOf(upload: Upload, { levels, attributes }: types.Inspection): string {
  return JSON.stringify([
    upload.sample,
    levels.map(({ name }) => name),
    attributes.map(({ name, totals }) => [name, Object.keys(totals)]),
  ]);
}

function Step({
  number,
  title,
  ahead,
  children,
}: {
  number: number;
  title: string;
  ahead?: string;
  children?: ComponentChildren;
}) {
  return (
    <section class={ahead ? "card step ahead" : "card step"}>
      <h2>
        <span class="number">{number}</span>
        {title}
      </h2>
      {ahead ? <p class="quiet">{ahead}</p> : children}
    </section>
  );
}

function JobForm({
  upload,
  inspection,
  presets,
}: {
  upload: Upload;
  inspection: types.Inspection;
  presets: types.Preset[];
}) {
  const attributes = inspection.attributes.map(({ name }) => name);
  const first = blankQuery(inspection);
  const [mechanism, setMechanism] = useState(upload.sample ? SAMPLE_MECHANISM : blankMechanism(attributes));
  const [queries, setQueries] = useState(upload.sample ? [first, { ...first, by: ["age"] }] : [first]);
  const [runs, setRuns] = useState({ replicates: "100", confidence: "0.9", seed: "", keep: true });
  const stored = useRef<{ upload: Upload; spec: string; id: string }>(undefined);
  const action = useAction();

  /** Uploads again only if the files or the mechanism have changed. */
  async function releaseId(spec: types.ReleaseSpec): Promise<string> {
    const { current } = stored;
    if (current?.upload === upload && current.spec === JSON.stringify(spec)) {
      if (await client.getRelease(current.id).catch(() => null)) return current.id;
    }
    const { id } = await client.createRelease(spec, {
      counts: upload.counts,
      geographies: upload.geographies,
    });
    rememberUpload(id, {
      spec,
      counts: upload.counts.map(({ name }) => name),
      geographies: upload.geographies?.name,
    });
    stored.current = { upload, spec: JSON.stringify(spec), id };
    return id;
  }

  async function submit(): Promise<void> {
    const top =
      mechanism.topLevel && mechanism.kind !== "independent" ? { top_level: mechanism.topLevel } : {};
    const spec = {
      name: upload.counts[0]!.name.slice(0, 200),
      ...inspection.spec,
      ...top,
      mechanism: mechanismSpec(mechanism),
    };
    const job = await client.createJob({
      release_id: await releaseId(spec),
      queries: querySpecs(queries),
      replicates: numberIn(runs.replicates),
      confidence: Number(runs.confidence),
      seed: numberIn(runs.seed),
      keep_replicates: runs.keep,
    });
    location.hash = `#/jobs/${job.id}`;
  }

  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        action.run(submit);
      }}
    >
      <Step number={2} title="How the noise was made">
        <MechanismStep
          form={mechanism}
          onChange={setMechanism}
          presets={presets}
          levels={inspection.levels.map(({ name }) => name)}
          attributes={attributes}
        />
      </Step>
      <Step number={3} title="What to estimate">
        <QueriesStep forms={queries} onChange={setQueries} inspection={inspection} />
        <div class="fields">
          <Input
            label="Replicates"
            numeric
            required
            value={runs.replicates}
            onChange={(replicates) => setRuns({ ...runs, replicates })}
          />
          <Select
            label="Confidence"
            value={runs.confidence}
            options={[
              ["0.9", "90%"],
              ["0.95", "95%"],
              ["0.99", "99%"],
            ]}
            onChange={(confidence) => setRuns({ ...runs, confidence })}
          />
          <Input
            label="Seed"
            numeric
            placeholder="Drawn at random"
            value={runs.seed}
            onChange={(seed) => setRuns({ ...runs, seed })}
          />
        </div>
        <Check
          label="Keep the replicates, for histograms and later queries"
          value={runs.keep}
          onChange={(keep) => setRuns({ ...runs, keep })}
        />
        <Failure error={action.error} title="The job was not started" />
        <div class="row">
          <button class="button primary large" disabled={action.busy}>
            Estimate the errors
          </button>
          {action.busy && <Busy>Uploading…</Busy>}
        </div>
      </Step>
    </form>
  );
}
