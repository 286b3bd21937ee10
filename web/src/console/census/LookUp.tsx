/** From a place's name and a subject to a job, with no file. */

import type { types } from "dpvar-client";
import { useMemo, useState } from "preact/hooks";
import { address } from "../address";
import { briefClient } from "../api";
import { Check, Choices, Confidence, Faults, Input, type Option, Select } from "../controls";
import { type CensusTable, levelWord } from "../labels";
import { useAction } from "../loading";
import { Busy } from "../parts";
import { Failure, problemsOf } from "../problems";
import { thresholdIn } from "../results/shown";
import { counted } from "../words";
import { COMMON, tablesFound, TOTAL } from "./subjects";

const OTHER = "other";
const FIRST_LEVELS = ["county", "place", "county_subdivision", "tract", "block_group", "block"];
const LEVEL_WORDS = new Map([
  ["place", "city, town or village"],
  ["county_subdivision", "township or other county subdivision"],
]);

export const FETCHING_OFF =
  "This server's operator has turned off fetching from the Census Bureau, so it cannot look up a place, or check a file against the Bureau's.";

export function LookUp({ census }: { census: types.Census }) {
  const [form, setForm] = useState({
    place: "",
    subject: TOTAL,
    other: "",
    level: "",
    confidence: "0.9",
    above: "",
  });
  const [inDetail, setInDetail] = useState(false);
  const [sent, setSent] = useState(form);
  const set = (change: Partial<typeof form>) => setForm({ ...form, ...change });
  const action = useAction();
  const table = census.tables.find(
    ({ name }) => name === (form.subject === OTHER ? form.other : form.subject),
  );
  const short = table?.lines.filter(({ is_detail }) => !is_detail) ?? [];
  const more = (table?.lines.length ?? 0) - short.length;

  function submit(event: Event): void {
    event.preventDefault();
    setSent(form);
    action.run(async () => {
      const job = await briefClient.askCensus({
        ...(form.level ? { within: form.place.trim(), level: form.level } : { name: form.place.trim() }),
        ...(more && !inDetail ? { variables: short.map(({ name }) => name) } : { table: table?.name }),
        confidence: Number(form.confidence),
        above: thresholdIn(form.above, false) ?? undefined,
      });
      location.hash = address(["jobs", job.id]);
    });
  }

  const error = sent === form ? action.error : undefined;
  const ofPlace = error ? problemsOf(error).filter(({ place }) => /^(name|within)$/.test(place)) : [];
  const levels = [...new Set([...FIRST_LEVELS, ...census.levels])].filter(
    (level) => level !== "state" && census.levels.includes(level),
  );
  return (
    <form class="stack" onSubmit={submit}>
      <Faults.Provider value={ofPlace.map(({ message }) => ({ field: "place", label: "Place", message }))}>
        <div class="place">
          <Input
            label="Place"
            field="place"
            required
            placeholder="Oak Park, IL"
            hint="A town, county, school district or other area, with its state. Or a GEOID."
            value={form.place}
            onChange={(place) => set({ place })}
          />
        </div>
      </Faults.Provider>
      <Choices
        label="Subject"
        value={form.subject}
        options={[
          ...COMMON.filter(([name]) => name === TOTAL || census.tables.some((own) => own.name === name)),
          [OTHER, "Another subject", `Search ${counted(census.tables.length, "table")}`],
        ]}
        onChange={(subject) => set({ subject })}
      />
      {form.subject === OTHER && (
        <OtherTable tables={census.tables} value={form.other} onChange={(other) => set({ other })} />
      )}
      {more > 0 && (
        <Check label={`Show the table's ${more} finer lines too`} value={inDetail} onChange={setInDetail} />
      )}
      <div class="fields roomier">
        <Select
          label="Figures for"
          value={form.level}
          options={[
            ["", "The place as a whole"],
            ...levels.map((level): Option => [
              level,
              `Each ${LEVEL_WORDS.get(level) ?? levelWord(level)} in it`,
            ]),
          ]}
          onChange={(level) => set({ level })}
        />
        <Confidence value={form.confidence} onChange={(confidence) => set({ confidence })} />
        <Input
          label="Test if it is above"
          type="number"
          placeholder="Optional: a threshold"
          value={form.above}
          onChange={(above) => set({ above })}
        />
      </div>
      <span class="unseen" role="status">
        {ofPlace.map(({ message }) => message)}
      </span>
      {!ofPlace.length && <Failure error={error} title="The place was not looked up" />}
      <div class="row">
        <button class="button primary large" disabled={action.busy}>
          Get its figures
        </button>
        {action.busy && <Busy>Sending…</Busy>}
      </div>
    </form>
  );
}

function OtherTable(props: { tables: CensusTable[]; value: string; onChange: (name: string) => void }) {
  const { tables, value, onChange } = props;
  const [search, setSearch] = useState("");
  const found = useMemo(() => tablesFound(tables, search), [search]);
  // The table that was chosen stays chosen, whatever is searched for next.
  const listed = [...tables.filter((table) => table.name === value && !found.includes(table)), ...found];
  return (
    <div class="entry">
      <div class="fields roomier">
        <Input
          label="Search the tables"
          type="search"
          placeholder="Such as vacant, or H1"
          hint="Add a race or origin, as in “age Asian”, for a table of that group."
          value={search}
          onChange={setSearch}
        />
        <Select
          label="Table"
          required
          hint={<span role="status">{counted(found.length, "table matches", "tables match")}.</span>}
          value={value}
          options={[["", "Choose…"], ...listed.map(({ name, title }): Option => [name, `${name}: ${title}`])]}
          onChange={onChange}
        />
      </div>
    </div>
  );
}
