/** A finished job's rows: one query at a time, with the chosen row in detail beside it. */

import type { types } from "dpvar-client";
import { useEffect, useMemo, useState } from "preact/hooks";
import { client } from "../api";
import { useLoaded } from "../loading";
import { Busy, Failure, Select, Switch } from "../parts";
import { counted, number } from "../words";
import type { QuerySummary, View } from "./columns";
import { Detail } from "./Detail";
import type { Centre } from "./plot";
import { Reader } from "./reader";
import { RowTable } from "./RowTable";

interface Props {
  job: types.Job;
  spec: Partial<types.JobSpec>;
}

const MOST_ROWS = 5_000_000;
const PAGE = 15;

export function Results(props: Props) {
  const rows = props.job.result?.rows ?? 0;
  if (rows <= MOST_ROWS) return <Loading {...props} rows={rows} />;
  return (
    <p class="notice">
      This job has {counted(rows, "row")}, and the console shows up to {number(MOST_ROWS)}. Download them
      instead.
    </p>
  );
}

function Loading({ job, spec, rows }: Props & { rows: number }) {
  const [read, setRead] = useState(0);
  const reader = useMemo(() => new Reader(setRead), []);
  useEffect(() => () => reader.close(), []);
  const { value: queries, error } = useLoaded(
    async (signal) =>
      reader.ask("load", await client.downloadEstimates(job.id, { format: "parquet", signal }), signal),
    [],
  );
  if (queries?.length) return <Browser job={job} spec={spec} reader={reader} queries={queries} />;
  if (queries) return <p class="notice">This job has no rows.</p>;
  if (error) return <Failure error={error} title="The rows could not be loaded" />;
  return (
    <section class="card">
      <Busy>Loading {counted(rows, "row")}…</Busy>
      <progress max={rows} value={read} aria-label="Rows loaded" />
    </section>
  );
}

function Browser({ job, spec, reader, queries }: Props & { reader: Reader; queries: QuerySummary[] }) {
  const [view, setView] = useState<View>({
    query: queries[0]!.name,
    search: "",
    sort: null,
    offset: 0,
    limit: PAGE,
  });
  const [centre, setCentre] = useState<Centre>("value");
  const [chosen, setChosen] = useState<number>();
  // A page is drawn with the view that made it, so that no row appears under another query's headings.
  const {
    value: page,
    error,
    busy,
  } = useLoaded(async (signal) => ({ ...(await reader.ask("page", view, signal)), view }), [view]);
  if (!page)
    return error ? <Failure error={error} title="The rows could not be shown" /> : <Busy>Loading…</Busy>;

  const change = (changes: Partial<View>) => setView({ ...view, offset: 0, ...changes });
  const query = queries.find(({ name }) => name === page.view.query)!;
  const asked = spec.queries?.find(({ name }) => name === query.name);
  const index = Math.max(page.positions.indexOf(chosen ?? -1), 0);
  const row = page.rows[index];
  const { offset } = page.view;

  function choose(i: number): void {
    setChosen(page!.positions[i]);
    document.querySelector(".detail")?.scrollIntoView({ block: "nearest" });
  }

  return (
    <div class="results">
      <section class="card" aria-label="Estimates" aria-busy={busy}>
        <div class="toolbar">
          <Select
            label="Query"
            value={view.query}
            options={queries.map(({ name, rows }) => [name, `${name} (${counted(rows, "row")})`])}
            onChange={(name) => change({ query: name, sort: null })}
          />
          <label class="field">
            <span>Search</span>
            <input
              type="search"
              placeholder="Geography, category or flag"
              value={view.search}
              onInput={(event) => change({ search: event.currentTarget.value })}
            />
          </label>
          <div class="field">
            <span>Plot intervals</span>
            <Switch<Centre>
              label="Plot intervals"
              value={centre}
              options={[
                ["value", "Around the value"],
                ["none", "On one scale"],
              ]}
              onChange={setCentre}
            />
          </div>
        </div>
        {row ? (
          <RowTable
            query={query}
            rows={page.rows}
            share={Boolean(asked?.share_of)}
            centre={centre}
            sort={view.sort}
            onSort={(sort) => change({ sort })}
            chosen={index}
            onChoose={choose}
          />
        ) : (
          <p class="empty quiet">No row matches “{page.view.search}”.</p>
        )}
        <div class="spread">
          <p class="quiet" role="status">
            {row
              ? `${number(offset + 1)} to ${number(offset + page.rows.length)} of ${counted(page.matches, "row")}`
              : "0 rows"}
          </p>
          {page.matches > PAGE && (
            <div class="row">
              <button
                type="button"
                class="button"
                disabled={offset === 0}
                onClick={() => change({ offset: offset - PAGE })}
              >
                Previous
              </button>
              <button
                type="button"
                class="button"
                disabled={offset + PAGE >= page.matches}
                onClick={() => change({ offset: offset + PAGE })}
              >
                Next
              </button>
            </div>
          )}
        </div>
        <p class="footnote">{job.result?.footnote}</p>
      </section>
      {row && (
        <Detail
          key={page.positions[index]}
          job={job}
          row={row}
          query={asked}
          kept={job.kind === "import" || Boolean(spec.keep_replicates)}
          reader={reader}
        />
      )}
    </div>
  );
}
