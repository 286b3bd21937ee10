/** The questions, a district plan, the settings of the run, and the button that starts it. */

import { Check, Input, Select } from "../controls";
import { PlanDrop } from "../districts/PlanDrop";
import type { Table } from "../labels";
import { Busy, Button, type Parent } from "../parts";
import { percent } from "../words";
import { QuestionEditor } from "./QuestionEditor";
import { blankQuestion, PLAN } from "./questions";
import type { Asking, Runs } from "./submit";

interface Props extends Parent {
  asking: Asking;
  onChange: (change: Partial<Asking>) => void;
  table: Table;
  busy: boolean;
}

const CONFIDENCES: [string, string][] = [
  ["0.9", "90%, as the Census Bureau uses"],
  ["0.95", "95%"],
  ["0.99", "99%"],
];

export function QuestionsStep({ asking: { questions, plan, runs }, onChange, table, busy, children }: Props) {
  const setRuns = (change: Partial<Runs>) => onChange({ runs: { ...runs, ...change } });

  function setPlan(next: Asking["plan"]): void {
    const blank = blankQuestion(table);
    const without = (untouched: object) =>
      questions.filter((question) => JSON.stringify(question) !== JSON.stringify(untouched));
    const first = { ...blank, place: PLAN };
    // Questions about a plan that is removed stay, for the next plan or another kind of area.
    if (!next) onChange({ plan: next, questions: without(first).length ? without(first) : [blank] });
    else if (plan || questions.some(({ place }) => place === PLAN)) onChange({ plan: next });
    else onChange({ plan: next, questions: [first, ...without(blank)] });
  }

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
          about="Drop its assignment file, to get each district's population, deviation and majorities."
          choose="Choose a plan"
          field="plan"
          plan={plan}
          onChange={setPlan}
        />
      )}
      <details class="more">
        <summary>Settings of the run</summary>
        <div class="fields">
          <Select
            label="Confidence"
            value={runs.confidence}
            options={
              CONFIDENCES.some(([level]) => level === runs.confidence)
                ? CONFIDENCES
                : [...CONFIDENCES, [runs.confidence, percent(Number(runs.confidence))]]
            }
            onChange={(confidence) => setRuns({ confidence })}
          />
          <Input
            label="Replicates"
            field="replicates"
            type="number"
            hint="How often to repeat the noise. More give steadier margins, and take longer."
            value={runs.replicates}
            onChange={(replicates) => setRuns({ replicates })}
          />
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
        <Check
          label="Keep the replicates, for histograms. A threshold or a plan keeps them anyway."
          value={runs.keep}
          onChange={(keep) => setRuns({ keep })}
        />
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
