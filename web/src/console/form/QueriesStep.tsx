/** Building queries from what is in the file. */

import type { types } from "dpvar-client";
import { Chips, Input, Select } from "../parts";
import { number } from "../words";
import { blankQuery, type QueryForm, suggestedNames } from "./queries";

interface Props {
  forms: QueryForm[];
  onChange: (forms: QueryForm[]) => void;
  inspection: types.Inspection;
}

export function QueriesStep({ forms, onChange, inspection }: Props) {
  const names = suggestedNames(forms);
  const levels: [string, string][] = inspection.levels.map(({ name, nodes }) => [
    name,
    `${name} (${number(nodes)})`,
  ]);
  const attributes = inspection.attributes.map(({ name }) => name);
  return (
    <div class="entries">
      {forms.map((form, i) => {
        const set = (change: Partial<QueryForm>) => onChange(forms.with(i, { ...form, ...change }));
        return (
          <div class="entry" role="group" aria-label={`Query ${i + 1}`}>
            <div class="fields">
              <Select
                label="For each"
                value={form.level}
                options={[["root", "the whole release"], ...levels]}
                onChange={(level) => set({ level })}
              />
              <Select
                label="Estimate"
                value={form.share ? "share" : "count"}
                options={[
                  ["count", "A count"],
                  ["share", "A share of everyone there"],
                ]}
                onChange={(kind) => set({ share: kind === "share" })}
              />
              <Input
                label="Only within"
                placeholder="Ids or GEOIDs, or all"
                value={form.within}
                onChange={(within) => set({ within })}
              />
              <Input
                label="Name"
                placeholder={names[i]}
                value={form.name}
                onChange={(name) => set({ name })}
              />
            </div>
            {attributes.length > 0 && (
              <Chips
                label="Broken down by"
                options={attributes}
                value={form.by}
                onChange={(by) => set({ by })}
              />
            )}
            {attributes.length > 0 && (
              <Filters where={form.where} inspection={inspection} onChange={(where) => set({ where })} />
            )}
            {forms.length > 1 && (
              <button type="button" class="plain" onClick={() => onChange(forms.toSpliced(i, 1))}>
                Remove this query
              </button>
            )}
          </div>
        );
      })}
      <div class="row">
        <button type="button" class="button" onClick={() => onChange([...forms, blankQuery(inspection)])}>
          Add a query
        </button>
      </div>
    </div>
  );
}

function Filters({
  where,
  onChange,
  inspection,
}: {
  where: QueryForm["where"];
  onChange: (where: QueryForm["where"]) => void;
  inspection: types.Inspection;
}) {
  const chosen = new Map(where);
  const summary = where
    .filter(([, categories]) => categories.length)
    .map(([name, categories]) => `${name} is ${categories.join(" or ")}`);
  return (
    <details class="more">
      <summary>
        {summary.length ? `Counting only where ${summary.join(", and ")}` : "Count only some categories"}
      </summary>
      {inspection.attributes.map(({ name, totals }) => (
        <Chips
          label={name}
          options={Object.keys(totals)}
          value={chosen.get(name) ?? []}
          onChange={(categories) => onChange([...new Map(chosen).set(name, categories)])}
        />
      ))}
    </details>
  );
}
