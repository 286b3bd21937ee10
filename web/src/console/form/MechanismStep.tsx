/** Choosing a preset, or describing a mechanism. */

import type { types } from "dpvar-client";
import { Check, Chips, Input, JsonField, Message, Select } from "../parts";
import { pretty } from "../snippets";
import { NOISES, PRESETS } from "../words";
import { type MechanismForm, mechanismSpec, takesRho } from "./mechanism";

interface Props {
  form: MechanismForm;
  onChange: (form: MechanismForm) => void;
  presets: types.Preset[];
  levels: string[];
  attributes: string[];
}

type Fields = Pick<Props, "form" | "levels" | "attributes"> & {
  set: (change: Partial<MechanismForm>) => void;
};

const CHOOSE: [string, string] = ["", "Choose…"];

export function MechanismStep({ form, onChange, presets, levels, attributes }: Props) {
  const set = (change: Partial<MechanismForm>) => onChange({ ...form, ...change });
  const preset = presets.find(({ name }) => name === form.kind);
  const described = form.kind === "independent" || form.kind === "topdown";
  const kinds = [
    ...presets
      .map(({ name }) => [name, PRESETS[name], "The U.S. Census Bureau's settings"] as const)
      .reverse(),
    ["independent", "Independent noise", "Added to each count by itself"],
    ["topdown", "TopDown", "Noisy margins, made to add up"],
    ["json", "Something else", "Any mechanism, as JSON"],
  ] as const;

  function choose(kind: string): void {
    if (kind === "json")
      set({ kind, json: form.json || pretty(form.kind ? mechanismSpec(form) : { type: "matrix" }) });
    else set({ kind, nonnegative: kind === "topdown", integer: kind === "topdown" });
  }

  return (
    <>
      <fieldset class="choices">
        <legend class="unseen">Mechanism</legend>
        {kinds.map(([kind, title, about]) => (
          <label>
            <input
              type="radio"
              name="mechanism"
              required
              checked={form.kind === kind}
              onChange={() => choose(kind)}
            />
            <strong>{title}</strong>
            <span>{about}</span>
          </label>
        ))}
      </fieldset>
      {preset && (
        <p class="quiet">
          <Message text={preset.description} />
          {preset.name === "census-2020-pl94" &&
            " Check the year: the tables of 2010 have the same columns, and no such noise."}
        </p>
      )}
      {form.kind === "json" && (
        <JsonField label="The mechanism, as JSON" value={form.json} onChange={(json) => set({ json })} />
      )}
      {form.kind && (
        <div class="fields">
          {described && (
            <Select
              label="Noise"
              required
              value={form.noise}
              options={[CHOOSE, ...Object.entries(NOISES)]}
              onChange={(noise) => set({ noise })}
            />
          )}
          {(described || form.kind === "census-1940") && (
            <Input
              label={described && takesRho(form) ? "Budget, rho" : "Budget, epsilon"}
              numeric
              required
              value={form.budget}
              onChange={(budget) => set({ budget })}
            />
          )}
          {described && (
            <Select
              label="Neighbouring tables"
              required
              value={form.neighbors}
              options={[CHOOSE, ["bounded", "Bounded (replace)"], ["unbounded", "Unbounded (add, remove)"]]}
              onChange={(neighbors) => set({ neighbors })}
            />
          )}
          {form.kind === "independent" && (
            <Input
              label="Withheld below"
              numeric
              placeholder="Nothing withheld"
              value={form.threshold}
              onChange={(threshold) => set({ threshold })}
            />
          )}
          {form.kind === "topdown" && (
            <Select
              label="Exact totals down to"
              value={form.invariant}
              options={[
                ["", "None are exact"],
                ...["root", ...levels].map((level): [string, string] => [level, level]),
              ]}
              onChange={(invariant) => set({ invariant })}
            />
          )}
          {form.kind !== "independent" && levels.length > 0 && (
            <Select
              label="Highest complete level"
              value={form.topLevel}
              options={[
                ["", preset ? "Work it out" : "The whole release"],
                ...levels.map((level): [string, string] => [level, level]),
              ]}
              onChange={(topLevel) => set({ topLevel })}
            />
          )}
        </div>
      )}
      {form.kind === "topdown" && (
        <Measurements form={form} set={set} levels={levels} attributes={attributes} />
      )}
      {described && (
        <div class="row">
          <Check
            label="Counts were kept non-negative"
            value={form.nonnegative}
            onChange={(nonnegative) => set({ nonnegative })}
          />
          <Check label="Counts were rounded" value={form.integer} onChange={(integer) => set({ integer })} />
        </div>
      )}
    </>
  );
}

function Measurements({ form: { measurements }, set, attributes }: Fields) {
  return (
    <div class="entries">
      {measurements.map((measurement, i) => {
        const edit = (change: Partial<typeof measurement>) =>
          set({ measurements: measurements.with(i, { ...measurement, ...change }) });
        return (
          <div class="entry inline" role="group" aria-label={`Measurement ${i + 1}`}>
            <Chips
              label={`Measurement ${i + 1}: the margin by`}
              options={attributes}
              value={measurement.by}
              onChange={(by) => edit({ by })}
            />
            <Input
              label="Share of a level's budget"
              required
              value={measurement.share}
              onChange={(share) => edit({ share })}
            />
            {measurements.length > 1 && (
              <button
                type="button"
                class="plain"
                onClick={() => set({ measurements: measurements.toSpliced(i, 1) })}
              >
                Remove
              </button>
            )}
          </div>
        );
      })}
      <div class="row">
        <button
          type="button"
          class="button"
          onClick={() => set({ measurements: [...measurements, { by: [], share: "" }] })}
        >
          Add a measurement
        </button>
        <span class="quiet">Levels share the budget equally. For other shares, choose “Something else”.</span>
      </div>
    </div>
  );
}
