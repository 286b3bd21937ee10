/** The questions, a district plan, the settings of the run, and the button that starts it. */

import { Check, Confidence, Input, type Option, Select } from "../controls";
import { PlanDrop, WHAT_TO_DROP } from "../districts/PlanDrop";
import type { Table } from "../labels";
import { Busy, Button, type Parent } from "../parts";
import { QuestionEditor } from "./QuestionEditor";
import { blankQuestion, PLAN } from "./questions";
import type { Asking, Runs } from "./submit";

interface Props extends Parent {
  asking: Asking;
  onChange: (change: Partial<Asking>) => void;
  table: Table;
  busy: boolean;
}

const METHODS: Option[] = [
  ["bootstrap", "Repeat the noise"],
  ["closed_form", "A formula: quick, but rougher"],
];
const INTERVALS: Option[] = [
  ["auto", "The best for each row"],
  ["census", "The Census Bureau's formula"],
  ["calibrated", "Calibrated"],
  ["normal", "Normal"],
  ["percentile", "Percentile"],
];

/** A first plan brings a question about its districts. Those about a plan that is removed stay, once edited. */
export function withPlan({ questions, plan }: Asking, next: Asking["plan"], table: Table): Partial<Asking> {
  const blank = blankQuestion(table);
  const without = (untouched: object) =>
    questions.filter((question) => JSON.stringify(question) !== JSON.stringify(untouched));
  const first = { ...blank, place: PLAN };
  if (!next) return { plan: next, questions: without(first).length ? without(first) : [blank] };
  if (plan || questions.some(({ place }) => place === PLAN)) return { plan: next };
  return { plan: next, questions: [first, ...without(blank)] };
}

export function QuestionsStep({ asking, onChange, table, busy, children }: Props) {
  const { questions, plan, runs } = asking;
  const setRuns = (change: Partial<Runs>) => onChange({ runs: { ...runs, ...change } });
  const reruns = runs.method === "bootstrap";
  return (
    <>
      <div class="entries">
        {questions.map((question, index) => (
          <QuestionEditor
            {...{ index, question, table }}
            hasPlan={Boolean(plan)}
            onChange={(changed) => onChange({ questions: questions.with(index, changed) })}
            onRemove={
              questions.length > 1 ? () => onChange({ questions: questions.toSpliced(index, 1) }) : undefined
            }
          />
        ))}
        <div class="row">
          <Button
            onClick={() =>
              onChange({
                questions: [...questions, { ...blankQuestion(table), place: questions.at(-1)!.place }],
              })
            }
          >
            Add a question
          </Button>
        </div>
      </div>
      {table.levels.length > 0 && (
        <PlanDrop
          title="Checking a district plan?"
          about={WHAT_TO_DROP}
          choose="Choose a plan"
          field="plan"
          plan={plan}
          onChange={(next) => onChange(withPlan(asking, next, table))}
        />
      )}
      <details class="more">
        <summary>Settings of the run</summary>
        <div class="fields">
          <Confidence value={runs.confidence} onChange={(confidence) => setRuns({ confidence })} />
          <Select
            label="Method"
            field="method"
            value={runs.method}
            options={METHODS}
            onChange={(method) => setRuns({ method })}
          />
          <Select
            label="Intervals"
            field="interval"
            value={runs.interval}
            options={INTERVALS}
            onChange={(interval) => setRuns({ interval })}
          />
          {reruns && (
            <Input
              label="Replicates"
              field="replicates"
              type="number"
              hint="How often to repeat the noise. More give steadier margins, and take longer."
              value={runs.replicates}
              onChange={(replicates) => setRuns({ replicates })}
            />
          )}
          <Input
            label="Seed"
            field="seed"
            type="number"
            placeholder="Drawn at random"
            hint="The same seed gives the same numbers again."
            value={runs.seed}
            onChange={(seed) => setRuns({ seed })}
          />
        </div>
        {reruns && (
          <Check
            label="Keep the replicates, for histograms. A plan keeps them anyway."
            value={runs.keep}
            onChange={(keep) => setRuns({ keep })}
          />
        )}
      </details>
      {children}
      <div class="row">
        <button class="button primary large" disabled={busy}>
          Get the margins of error
        </button>
        {busy && <Busy>Sending…</Busy>}
      </div>
    </>
  );
}
