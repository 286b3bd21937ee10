/** The first screen: from a place, or from a file, to a submitted job. */

import type { types } from "dpvar-client";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { briefClient, client } from "../api";
import { catalog } from "../census/catalog";
import { FETCHING_OFF, LookUp } from "../census/LookUp";
import { Chips } from "../controls";
import { inspectedTable } from "../labels";
import { useLoaded } from "../loading";
import { Busy, Button, type Parent } from "../parts";
import { Failure, inWords, refusal } from "../problems";
import { rememberUpload } from "../uploads";
import { counted } from "../words";
import { Assumptions, openLevels } from "./Assumptions";
import { DataStep } from "./DataStep";
import { ASK_AGAIN, BLANK_MECHANISM, is2020, mechanismSpec, SAMPLE_MECHANISM } from "./mechanism";
import { MechanismStep } from "./MechanismStep";
import { blankQuestion, everyCell } from "./questions";
import { QuestionsStep, withPlan } from "./QuestionsStep";
import { type Read, read, type Upload } from "./reading";
import { type Asking, DEFAULT_RUNS, submit } from "./submit";
import { Submitting } from "./Submitting";

export function NewEstimate({ signIns }: { signIns: number }) {
  const [upload, setUpload] = useState<Upload>();
  const [strayPlan, setStrayPlan] = useState<File>();
  // This also finds out at once whether the server needs a key.
  const { value: census, error } = useLoaded(catalog, [signIns]);
  // The last files that could be read, so that mending a file does not cost the choices made for it.
  const last = useRef<Read>(undefined);
  const reading = useLoaded(
    async (signal) => upload && (last.current?.upload === upload ? last.current : read(upload, signal)),
    [upload, signIns],
  );
  useEffect(() => {
    const amended = !reading.busy && reading.value?.upload;
    if (amended && amended !== upload) setUpload((now) => (now === upload ? amended : now));
  }, [reading.value]);
  if (!reading.busy) last.current = reading.value ?? last.current;
  if (!upload || last.current?.upload.sample !== upload.sample) last.current = undefined;
  const usable = last.current && (reading.busy || reading.value);
  return (
    <>
      <div class="intro">
        <h1>Margins of error for census counts</h1>
        <p>
          The 2020 Census, like other tables that protect privacy, has noise added to its counts. dpvar tells
          you how far that noise may have moved the figures that you use.
        </p>
      </div>
      <Failure error={error} title="The server could not be used" />
      {/* Hidden and not removed, so that what was typed is there after starting again. */}
      <section class="card" hidden={Boolean(upload || error)}>
        <h2>Look up a place</h2>
        {!census ? (
          <Busy>Loading…</Busy>
        ) : census.enabled ? (
          <LookUp census={census} />
        ) : (
          <p class="notice">{FETCHING_OFF} You can still start from a file.</p>
        )}
      </section>
      <Step number={upload && 1} title={upload ? "Your counts" : "Or start from a file"}>
        <DataStep
          {...{ upload, reading, census, strayPlan }}
          onChange={setUpload}
          onStrayPlan={setStrayPlan}
          last={last.current}
        />
      </Step>
      {last.current && (
        <div hidden={!usable} inert={reading.busy} aria-busy={reading.busy}>
          <JobForm
            read={last.current}
            onUpload={setUpload}
            strayPlan={strayPlan}
            onPlanChange={() => setStrayPlan(undefined)}
          />
        </div>
      )}
      {upload && !usable && (
        <>
          <Step
            number={2}
            title="Their noise"
            ahead="dpvar knows the Census Bureau's. For a table of your own, you describe it."
          />
          <Step
            number={3}
            title="Your questions"
            ahead="Counts, shares, thresholds and district plans, for any area or group."
          />
        </>
      )}
    </>
  );
}

function Step({
  number,
  title,
  ahead,
  children,
}: Parent & { number?: number; title: string; ahead?: string }) {
  return (
    <section class={ahead ? "card step ahead" : "card step"}>
      <h2>
        {number && <span class="number">{number}</span>}
        {title}
      </h2>
      {ahead ? <p class="quiet">{ahead}</p> : children}
    </section>
  );
}

/** What the user vouches for, such as that a county is whole, is true of these files, read this way, and of no others. */
function useAnswer(files: File[], about: string): [string, (text: string) => void] {
  const [given, setGiven] = useState({ files, about, text: "" });
  return [
    given.files === files && given.about === about ? given.text : "",
    (text) => setGiven({ files, about, text }),
  ];
}

interface JobFormProps {
  read: Read;
  onUpload: (upload: Upload) => void;
  strayPlan?: File;
  onPlanChange: () => void;
}

function JobForm({ read, onUpload, strayPlan, onPlanChange }: JobFormProps) {
  const { upload, found, draft } = read;
  const [noise, setNoise] = useState(upload.sample ? SAMPLE_MECHANISM : BLANK_MECHANISM);
  const [topLevel, setTopLevel] = useAnswer(upload.counts, "");
  const mechanism = useMemo(
    () => ({ ...noise, topLevel: topLevel || (noise.topLevel && ASK_AGAIN) }),
    [noise, topLevel],
  );
  const setMechanism = (next: typeof noise) => (setNoise(next), setTopLevel(next.topLevel));
  const [chosen, setChosen] = useState<Partial<Asking>>({});
  const [checked, setChecked] = useAnswer(upload.counts, String(draft.reading?.guesses));
  const [whole, setWhole] = useAnswer(
    upload.counts,
    JSON.stringify(found.levels.map(({ name, nodes }) => [name, nodes])),
  );
  const stored = useRef<{ upload: Upload; spec: string; id: string }>(undefined);

  const given = read.preset || upload.options.mechanism ? draft.mechanism : undefined;
  const preset = read.preset ?? (!given && is2020(mechanism.kind) ? mechanism.kind : null);
  // A preset has things to say of a table that was read without it.
  const trial = useLoaded(
    async (signal) => {
      if (!preset || read.preset) return undefined;
      return client.inspectUpload(upload, {
        spec: { ...draft, mechanism: mechanismSpec(mechanism, []) },
        signal,
      });
    },
    [read, preset],
  );
  const assumed = read.preset ? found : trial.busy ? undefined : trial.value;
  const table = useMemo(() => inspectedTable(assumed ?? found, preset), [assumed, found, preset]);
  const first = useMemo(() => {
    const blank = blankQuestion(table);
    return upload.sample ? [blank, { ...blank, by: ["age"] }] : [preset ? blank : everyCell(table)];
  }, [table]);
  const asking = { questions: first, runs: DEFAULT_RUNS, ...chosen };
  const { guesses, ...reading } = draft.reading ?? {};
  const unchecked = checked ? (JSON.parse(checked) as string[]) : (guesses ?? []);
  useEffect(() => {
    if (strayPlan)
      setChosen({ ...chosen, ...withPlan(asking, { file: strayPlan, geography: "", area: "" }, table) });
  }, [strayPlan]);
  useEffect(() => {
    if (asking.plan && upload.counts.includes(asking.plan.file))
      setChosen({ ...chosen, ...withPlan(asking, undefined, table) });
  }, [upload.counts]);

  function releaseSpec(): types.ReleaseSpec {
    if (preset && !assumed)
      throw trial.error ?? refusal("", "The counts are still being checked. Try again in a moment.");
    const described = !given && mechanism.kind !== "independent" && mechanism.topLevel;
    const top = assumed ? openLevels(assumed).find(({ name }) => name === whole)?.name : described;
    if (top === ASK_AGAIN) throw refusal("top_level", "Say how much of a larger release this file holds.");
    const others = upload.counts.length - 1;
    return {
      name:
        [...upload.counts[0]!.name].slice(0, 180).join("") +
        (others ? ` and ${counted(others, "more file")}` : ""),
      ...draft,
      ...(checked && { reading: { ...reading, guesses: unchecked } }),
      ...(top && { top_level: top }),
      mechanism:
        given ??
        mechanismSpec(
          mechanism,
          table.attributes.map(({ name }) => name),
        ),
    };
  }

  /** Uploads again only if the files or the spec have changed. */
  async function releaseId(): Promise<string> {
    const [spec, { current }] = [releaseSpec(), stored];
    if (current?.upload === upload && current.spec === JSON.stringify(spec)) {
      if (await briefClient.getRelease(current.id).catch(() => null)) return current.id;
    }
    const { counts, geographies } = upload;
    const { id } = await briefClient.createRelease(spec, { counts, geographies });
    // The synthetic files are on nobody's disk.
    if (!upload.sample)
      rememberUpload(id, { spec, counts: counts.map(({ name }) => name), geographies: geographies?.name });
    stored.current = { upload, spec: JSON.stringify(spec), id };
    return id;
  }

  return (
    <Submitting
      form={{ ...asking, plan: asking.plan, upload, mechanism, whole }}
      send={() => submit(asking, table, releaseId)}
    >
      {(busy, faults) => (
        <>
          <Step number={2} title={read.preset ? "Before you run" : "Their noise"}>
            {upload.notCensus && (
              <p class="quiet">
                These counts are not being taken as the 2020 Census's.{" "}
                <Button kind="plain" onClick={() => onUpload({ ...upload, notCensus: false })}>
                  They are from 2020 after all
                </Button>
              </p>
            )}
            {given && !read.preset && (
              <p class="quiet">The mechanism is the one in your JSON, under “Change how the file is read”.</p>
            )}
            {!given && <MechanismStep form={mechanism} onChange={setMechanism} table={table} />}
            {preset && !assumed && trial.busy && <Busy>Checking the counts…</Busy>}
            <Failure error={trial.error} title="The Census Bureau's noise does not fit this table" />
            {preset && assumed && (
              <Assumptions found={assumed} preset={preset} whole={whole} onWhole={setWhole}>
                {read.preset && (
                  <Button kind="plain" onClick={() => onUpload({ ...upload, notCensus: true })}>
                    These are not 2020 Census counts
                  </Button>
                )}
              </Assumptions>
            )}
            {!!guesses?.length && (
              <Chips
                label="Guesses to check"
                hint="Untick each one that is right. The others are repeated in the results' notes."
                options={guesses.map((guess) => [guess, inWords(guess)])}
                value={unchecked}
                onChange={(left) => setChecked(JSON.stringify(left))}
              />
            )}
          </Step>
          <Step number={3} title="Your questions">
            <QuestionsStep
              {...{ asking, table, busy }}
              onChange={(change) => {
                if ("plan" in change) onPlanChange();
                setChosen({ ...chosen, ...change });
              }}
            >
              {faults}
            </QuestionsStep>
          </Step>
        </>
      )}
    </Submitting>
  );
}
