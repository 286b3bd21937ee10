/** Correcting how a file is read. The controls and the JSON are two views of the same options. */

import type { types } from "dpvar-client";
import { useEffect, useState } from "preact/hooks";
import { Chips, Input, JsonField, type Option, parsed, Select } from "../controls";
import { useAction } from "../loading";
import { Button } from "../parts";
import { Failure } from "../problems";
import { pretty } from "../snippets";
import { columnOf, type Draft, type Read, withColumns } from "./reading";

interface Props {
  options: Draft;
  onChange: (options: Draft) => void;
  last?: Read;
  failed: boolean;
  busy: boolean;
}

const LAYOUTS: Option[] = [
  ["", "Work it out"],
  ["long", "One count"],
  ["wide", "A place, with a column for each category"],
  ["persons", "One person"],
];
const PRODUCTS: Option[] = [
  ["", "Work it out"],
  ["pl", "PL: the redistricting file"],
  ["dhc", "DHC: age, sex and housing"],
];
const DECIMALS: Option[] = [
  ["", "Work it out"],
  [".", "A point: 1.5"],
  [",", "A comma: 1,5"],
];

/** Between commas. A message may have written it as JSON. */
function listIn(text: string): string[] | undefined {
  const items = text.split(",").map((item) => item.replace(/^[\s["]+|[\s\]"]+$/g, ""));
  return items.some(Boolean) ? items : undefined;
}

export function ReadingOptions(props: Props) {
  const { options, onChange, last, failed } = props;
  const { reading = {} } = options;
  const set = (change: Partial<types.Reading>) =>
    onChange({ ...options, reading: { ...reading, ...change } });
  const { count: _, ...others } = reading.columns ?? {};
  const setCount = (count: string) =>
    set({
      columns: count ? { ...others, count } : others,
      layout: count && reading.layout !== "long" ? undefined : reading.layout,
    });
  return (
    <>
      {last && !last.found.census && <Columns {...props} last={last} onCount={setCount} />}
      <details class="more" open={failed}>
        <summary>Change how the file is read</summary>
        <div class="fields">
          {(!last || last.found.census) && (
            <Typed
              label="Count column"
              placeholder="Its heading"
              value={reading.columns?.count}
              onChange={setCount}
            />
          )}
          {(reading.product || (last?.found.census ?? true)) && (
            <Select
              label="Census product"
              options={PRODUCTS}
              value={reading.product ?? ""}
              onChange={(product) => set({ product: (product || undefined) as "pl" })}
            />
          )}
          {(reading.tables || (last?.found.census ?? true)) && (
            <Typed
              label="Census tables"
              placeholder="All, or such as P12, H4"
              value={reading.tables?.join(", ")}
              onChange={(names) => set({ tables: listIn(names.toUpperCase()) })}
            />
          )}
          <Select
            label="Each row is"
            options={LAYOUTS}
            value={reading.layout ?? ""}
            onChange={(layout) => set({ layout: (layout || undefined) as "long" })}
          />
          <Select
            label="Decimal mark"
            options={DECIMALS}
            value={reading.decimal ?? ""}
            onChange={(mark) => set({ decimal: (mark || undefined) as "." })}
          />
          <Select
            label="Two rows for one count"
            options={[
              ["", "Refuse"],
              ["add", "Add"],
            ]}
            value={options.duplicates === "add" ? "add" : ""}
            onChange={(rule) => onChange({ ...options, duplicates: rule ? "add" : undefined })}
          />
          <Typed
            label="Geography levels"
            placeholder="state, county, tract"
            value={options.levels?.join(", ")}
            onChange={(text) => onChange({ ...options, levels: listIn(text) })}
          />
          <Typed
            label="Column headings"
            placeholder="If the file has none: a, b, c"
            value={reading.header?.join(", ")}
            onChange={(text) => set({ header: listIn(text) })}
          />
          <Typed
            label="Worksheet"
            placeholder="Work it out"
            value={reading.sheet}
            onChange={(sheet) => set({ sheet: sheet || undefined })}
          />
          <Typed
            label="Text encoding"
            placeholder="Such as shift_jis"
            value={reading.encoding}
            onChange={(encoding) => set({ encoding: encoding || undefined })}
          />
        </div>
        <AsJson {...props} />
      </details>
    </>
  );
}

function Columns({
  options,
  onChange,
  last,
  failed,
  busy,
  onCount,
}: Props & { last: Read; onCount: (column: string) => void }) {
  const all = last.found.files[0]?.columns ?? [];
  // What was asked for shows at once, and stays if the server refuses it.
  const asked = (
    failed || busy ? { ...last.draft, ...JSON.parse(JSON.stringify(options)) } : last.draft
  ) as Draft;
  const shown = {
    ...asked,
    reading: { columns: { ...last.draft.reading?.columns, ...options.reading?.columns } },
  };
  const columns = (names: string[]) => names.map((name) => columnOf(name, shown, all));
  const [levels, attributes] = [
    columns(shown.levels ?? []),
    columns((shown.attributes ?? []).map(({ name }) => name)),
  ];
  const count = columnOf("count", shown, all);
  const free = all.filter((column) => column !== count).map((column): Option => [column, column]);
  const noCount =
    last.draft.reading?.layout === "wide" ? "Each category has its own" : "None: each row is a person";
  return (
    <>
      <div class="fields">
        <Select
          label="Count column"
          value={count ?? ""}
          options={[
            ...(count ? [] : [["", noCount] as Option]),
            ...all.map((column): Option => [column, column]),
          ]}
          onChange={onCount}
        />
      </div>
      {/* Levels may be split from a GEOID, and an attribute may run across the columns. Neither has one of its own. */}
      {levels.every((column) => column !== undefined) && (
        <Chips
          label="Geography columns"
          hint={
            levels.length > 1
              ? `From the largest to the smallest, in the order ticked: ${levels.join(", ")}.`
              : "Tick the largest first."
          }
          inOrderTicked
          options={free}
          value={levels}
          onChange={(chosen) => onChange(withColumns(options, "levels", chosen, last))}
        />
      )}
      {attributes.every((column) => column !== undefined) && (
        <Chips
          label="Category columns"
          options={free}
          value={attributes}
          onChange={(chosen) => onChange(withColumns(options, "attributes", chosen, last))}
        />
      )}
    </>
  );
}

/** Takes effect when it is left, since each change reads the file again. */
function Typed({
  value,
  onChange,
  ...rest
}: {
  label: string;
  placeholder: string;
  value?: string | null;
  onChange: (text: string) => void;
}) {
  const [text, setText] = useState(value ?? "");
  useEffect(() => setText(value ?? ""), [value]);
  return (
    <div onChange={() => onChange(text.trim())}>
      <Input {...rest} value={text} onChange={setText} />
    </div>
  );
}

function AsJson({ options, onChange, last, failed }: Props) {
  // Categories are left to the file unless the user gave them, so that a corrected label is no conflict.
  const { levels, attributes, reading: { guesses: _, ...reading } = {} } = (!failed && last?.draft) || {};
  const guessed = { levels, attributes: attributes?.map(({ name }) => ({ name })) };
  const current = pretty({
    ...guessed,
    ...JSON.parse(JSON.stringify(options)),
    reading: failed ? (options.reading ?? {}) : reading,
  });
  const [text, setText] = useState(current);
  useEffect(() => setText(current), [current]);
  const action = useAction();
  return (
    <div class="stack">
      <JsonField label="All of this, as JSON" value={text} onChange={setText} />
      <Failure error={action.error} title="The file was not read again" />
      <div class="row">
        <Button onClick={() => action.run(async () => onChange(parsed("spec", text)))}>Read again</Button>
      </div>
    </div>
  );
}
