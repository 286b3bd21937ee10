/** For a table that is not the Census Bureau's own file: choosing a preset, or describing a mechanism. */

import { Check, Chips, Choices, Input, JsonField, type Option, Select } from "../controls";
import { attributeLabel, levelWord, type Table } from "../labels";
import { Button } from "../parts";
import { NOISES, PRESETS } from "../words";
import { ASK_AGAIN, asJson, isGaussian, type MechanismForm } from "./mechanism";

interface Props {
  form: MechanismForm;
  onChange: (form: MechanismForm) => void;
  table: Table;
}

type Fields = Pick<Props, "form" | "table"> & { set: (change: Partial<MechanismForm>) => void };

const KINDS = [
  ["census", "The Census Bureau's", "These are its counts, in a table of your own"],
  ["independent", "Independent noise", "Added to each count by itself"],
  ["topdown", "TopDown", "Noisy margins, made to add up"],
  ["json", "Something else", "Any mechanism, as JSON"],
] as const;

export function MechanismStep({ form, onChange, table }: Props) {
  const set = (change: Partial<MechanismForm>) => onChange({ ...form, ...change });
  const { kind } = form;
  const fields = { form, set, table };
  const levels = table.levels.map(({ name }): Option => [name, levelWord(name)]);

  function choose(chosen: string): void {
    if (chosen === "json")
      onChange(
        asJson(
          form,
          table.attributes.map(({ name }) => name),
        ),
      );
    else set({ kind: chosen === "census" ? "census-2020-pl94" : chosen });
  }

  return (
    <>
      <Choices
        label="Whose noise is in these counts?"
        field="mechanism"
        value={kind.replace(/^census-.*/, "census")}
        options={[...KINDS]}
        onChange={choose}
      />
      {kind === "json" && (
        <JsonField
          label="The mechanism, as JSON"
          field="mechanism.json"
          value={form.json}
          onChange={(json) => set({ json })}
        />
      )}
      {(kind === "independent" || kind === "topdown") && <Noise {...fields} />}
      {kind && (
        <div class="fields">
          {kind.startsWith("census") && (
            <Select
              label="Product"
              value={kind}
              options={Object.entries(PRESETS)}
              onChange={(kind) => set({ kind })}
            />
          )}
          {kind === "census-1940" && (
            <Amount {...fields} name="epsilon" label="Budget, epsilon" field="mechanism.budget" />
          )}
          {kind === "independent" && (
            <Input
              label="Withheld below"
              type="number"
              field="mechanism.threshold"
              placeholder="Nothing withheld"
              value={form.threshold}
              onChange={(threshold) => set({ threshold })}
            />
          )}
          {kind === "topdown" && (
            <Select
              label="Exact totals down to"
              field="mechanism.invariants"
              value={form.invariant}
              options={[["", "None are exact"], ["root", "the whole table"], ...levels]}
              onChange={(invariant) => set({ invariant })}
            />
          )}
          {["topdown", "json", "census-1940"].includes(kind) && levels.length > 0 && (
            <Select
              label="Highest complete level"
              field="top_level"
              hint="If this is part of a larger release: the largest areas that you have in full."
              value={form.topLevel}
              options={[
                ...(form.topLevel === ASK_AGAIN
                  ? [[ASK_AGAIN, "Choose again, for this file…"] as Option]
                  : []),
                ["", "It is the whole release"],
                ...levels,
              ]}
              onChange={(topLevel) => set({ topLevel })}
            />
          )}
        </div>
      )}
      {kind === "topdown" && <Measurements {...fields} />}
      {(kind === "independent" || kind === "topdown") && (
        <div class="row">
          <Check
            label="Counts were kept non-negative"
            value={form[kind].nonnegative}
            onChange={(nonnegative) => set({ [kind]: { ...form[kind], nonnegative } })}
          />
          <Check
            label="Counts were rounded"
            value={form[kind].integer}
            onChange={(integer) => set({ [kind]: { ...form[kind], integer } })}
          />
        </div>
      )}
    </>
  );
}

function Amount({
  form,
  set,
  name,
  label,
  field,
  hint,
}: Fields & {
  name: "epsilon" | "rho" | "l1" | "l2" | "b" | "sigma";
  label: string;
  field: string;
  hint?: string;
}) {
  return (
    <Input
      key={name}
      {...{ label, field, hint }}
      type="number"
      required
      value={form[name]}
      onChange={(text) => set({ [name]: text })}
    />
  );
}

function Noise(fields: Fields) {
  const { form, set } = fields;
  const gaussian = isGaussian(form);
  const reaches = [
    ["unbounded", "Adds or removes one record", "One count moves by 1. Also called unbounded neighbours."],
    [
      "bounded",
      "Changes one record",
      "One count falls by 1 and another rises by 1. Also called bounded neighbours.",
    ],
    ["several", "Has several records", "Such as visits or page views. You give the sensitivity."],
    ...(form.kind === "independent"
      ? [["scale", "I know the noise's size", "Give its scale, in place of a budget."] as const]
      : []),
  ] as const;
  return (
    <>
      <Choices
        label="Sensitivity: what can one person do to the table?"
        hint="The noise was sized to hide any one person, so the more that one person can move the counts, the more noise there is. Use what your privacy software was told: a wrong choice can halve or double every margin."
        field="mechanism.reach"
        value={form.reach}
        options={[...reaches]}
        onChange={(reach) => set({ reach })}
      />
      <div class="fields">
        <Select
          label="Noise"
          field="mechanism.noise"
          required
          value={form.noise}
          options={[["", "Choose…"], ...Object.entries(NOISES)]}
          onChange={(noise) => set({ noise })}
        />
        {form.reach === "scale" ? (
          <Amount
            {...fields}
            field="mechanism.budget"
            {...(gaussian ? { name: "sigma", label: "Scale, sigma" } : { name: "b", label: "Scale, b" })}
          />
        ) : gaussian ? (
          <Amount
            {...fields}
            field="mechanism.budget"
            name="rho"
            label="Budget, rho"
            hint="Gaussian noise is measured in rho (zCDP), which is not epsilon."
          />
        ) : (
          <Amount
            {...fields}
            field="mechanism.budget"
            name="epsilon"
            label="Budget, epsilon"
            hint="The privacy budget. The smaller it is, the more noise."
          />
        )}
        {form.reach === "several" &&
          (gaussian ? (
            <Amount
              {...fields}
              field="mechanism.sensitivity"
              name="l2"
              label="L2 sensitivity"
              hint="With up to 3 records a person, this is 3 if they can all fall in one count, and √3 = 1.732 if each falls in another."
            />
          ) : (
            <Amount
              {...fields}
              field="mechanism.sensitivity"
              name="l1"
              label="L1 sensitivity"
              hint="The most that one person adds to all the counts together: 3 for up to 3 records."
            />
          ))}
      </div>
    </>
  );
}

function Measurements({ form: { measurements }, set, table }: Fields) {
  const attributes = table.attributes.map(({ name }) => name);
  return (
    <div class="entries">
      {measurements.map((measurement, i) => {
        const edit = (change: Partial<typeof measurement>) =>
          set({ measurements: measurements.with(i, { ...measurement, ...change }) });
        return (
          <div class="entry inline" role="group" aria-label={`Measurement ${i + 1}`}>
            <Chips
              label={`Measurement ${i + 1}: the margin by`}
              field={`mechanism.measurements[${i}].by`}
              options={attributes.map((name) => [name, attributeLabel(name)])}
              value={measurement.by ?? attributes}
              onChange={(by) => edit({ by })}
            />
            <Input
              label="Share of a level's budget"
              field={`mechanism.measurements[${i}].share`}
              required
              value={measurement.share}
              onChange={(share) => edit({ share })}
            />
            {measurements.length > 1 && (
              <Button kind="plain" onClick={() => set({ measurements: measurements.toSpliced(i, 1) })}>
                Remove
              </Button>
            )}
          </div>
        );
      })}
      <div class="row">
        <Button onClick={() => set({ measurements: [...measurements, { by: [], share: "" }] })}>
          Add a measurement
        </Button>
        <span class="quiet">Levels share the budget equally. For other shares, choose “Something else”.</span>
      </div>
    </div>
  );
}
