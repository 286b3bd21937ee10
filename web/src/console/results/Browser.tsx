/** One question's rows at a time: as a table, on a map, and with the chosen row in detail. */

import type { types } from "dpvar-client";
import { useMemo, useState } from "preact/hooks";
import { Input, Select, Switch } from "../controls";
import { denominator, title } from "../describe";
import { isPlan } from "../districts/plan";
import { useLoaded } from "../loading";
import { MapCard } from "../map/MapCard";
import { Busy, Button } from "../parts";
import { Failure } from "../problems";
import { counted, number } from "../words";
import type { Page, QuerySummary, Sort, View } from "./columns";
import { Detail } from "./Detail";
import type { Centre } from "./plot";
import type { Reader } from "./reader";
import type { Shown } from "./Results";
import { RowTable } from "./RowTable";
import { Tally, thresholdParam, useThreshold } from "./threshold";

const PAGE = 15;

const sortParam = ({ column, descending }: Sort) => (descending ? "-" : "+") + column;

export function Browser({ reader, queries, ...shown }: Shown & { reader: Reader; queries: QuerySummary[] }) {
  const { job, spec, table, kept, params, setParams } = shown;
  const [centre, setCentre] = useState<Centre>("value");
  // A job that named no queries has only plain counts.
  const asked = useMemo(() => {
    const named = new Map(spec.queries?.map((query) => [query.name, query]));
    return new Map(
      queries.map(({ name, level, axes }) => [
        name,
        named.get(name) ?? ({ name, level, by: axes } as types.Query),
      ]),
    );
  }, []);
  const chosen = asked.get(params.query ?? "") ?? asked.get(queries[0]!.name)!;
  const view: View = {
    query: chosen.name,
    search: params.search ?? "",
    sort: params.sort ? { column: params.sort.slice(1), descending: params.sort.startsWith("-") } : null,
    offset: PAGE * Math.max(Math.trunc(Number(params.page)) - 1 || 0, 0),
    limit: PAGE,
  };
  const tested = useThreshold(shown, chosen, reader);
  // A page is drawn with the view that made it, so that no row appears under another query's headings.
  const loaded = useLoaded(
    async (signal) => ({ ...(await reader.ask("page", view, signal)), view }),
    [JSON.stringify(view), tested.value],
  );
  const page = loaded.value;
  if (!page)
    return loaded.error ? (
      <Failure error={loaded.error} title="The rows could not be shown" />
    ) : (
      <Busy>Loading…</Busy>
    );

  const summary = queries.find(({ name }) => name === page.view.query)!;
  const query = asked.get(summary.name)!;
  const share = Boolean(query.share_of);
  const row = page.rows.find(({ position }) => String(position) === params.row) ?? page.rows[0];
  const place = isPlan(query) ? "district" : undefined;
  const [described, divisor] = [title(query, table, place), denominator(query, table, place)];
  const saysItself = query.name.startsWith(described);
  const pageParam = (index: number) => (index < PAGE ? "" : String(Math.floor(index / PAGE) + 1));

  /** Turns to the page of a row that was chosen on the map, and drops a search that hides it. */
  async function reveal(position: number): Promise<void> {
    for (const search of [view.search, ""]) {
      const index = await reader.ask("indexOf", { view: { ...view, search }, position });
      if (index >= 0) return setParams({ search, page: pageParam(index), row: String(position) });
    }
  }

  return (
    <>
      <section class="card" aria-label="The question">
        <div class="toolbar">
          <Select
            label="Question"
            value={view.query}
            options={queries.map(({ name, rows }) => [name, `${name} (${counted(rows, "row")})`])}
            onChange={(query) => setParams({ query, sort: "", page: "", row: "" })}
          />
          {kept && (
            <Input
              label={chosen.share_of ? "Is it above this percentage?" : "Is it above this number?"}
              type="number"
              placeholder={chosen.share_of ? "Such as 50" : "Such as 5000"}
              value={params[thresholdParam(chosen.name)] ?? ""}
              onChange={(typed) => setParams({ [thresholdParam(chosen.name)]: typed })}
            />
          )}
          <a class="button" href={`#/jobs/${job.id}/more`}>
            Ask more questions
          </a>
        </div>
        <p class={saysItself && !divisor ? "meaning restated" : "meaning"}>
          <span class={saysItself ? "restated" : ""}>{described}. </span>
          {divisor && (
            <>
              <strong>Denominator:</strong> {divisor}.
            </>
          )}
        </p>
        {params[thresholdParam(query.name)] && <Tally tested={tested} query={query} />}
      </section>
      <div class="results">
        <section class="card table" aria-label="Estimates" aria-busy={loaded.busy}>
          <div class="toolbar">
            <Input
              label="Search"
              type="search"
              placeholder="Name, GEOID, category or flag"
              value={view.search}
              onChange={(search) => setParams({ search, page: "" })}
            />
            <div class="field plotted">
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
              {...{ summary, table, page, share, centre }}
              level={place ?? query.areas_from ?? summary.level}
              sort={view.sort}
              onSort={(sort) => setParams({ sort: sortParam(sort), page: "" })}
              chosen={row}
              onChoose={({ position }) => setParams({ row: String(position) })}
            />
          ) : (
            <p class="empty quiet">No row matches “{page.view.search}”.</p>
          )}
          <Pager page={page} onTurn={(offset) => setParams({ page: pageParam(offset) })} />
          <p class="footnote">{job.result?.footnote}</p>
        </section>
        <div class="beside">
          {summary.level !== "root" && (
            <MapCard
              {...{ ...shown, reader, summary, share, row }}
              picked={String(row?.position) === params.row}
              threshold={page.threshold}
              onChoose={reveal}
            />
          )}
          {row && <Detail key={row.position} {...{ job, row, query, kept, reader, table }} />}
        </div>
      </div>
    </>
  );
}

function Pager({
  page: { rows, offset, matches },
  onTurn,
}: {
  page: Page;
  onTurn: (offset: number) => void;
}) {
  return (
    <div class="spread">
      <p class="quiet" role="status">
        {matches
          ? `${number(offset + 1)} to ${number(offset + rows.length)} of ${counted(matches, "row")}`
          : "0 rows"}
      </p>
      {matches > PAGE && (
        <div class="row">
          <Button disabled={offset === 0} onClick={() => onTurn(offset - PAGE)}>
            Previous
          </Button>
          <Button disabled={offset + PAGE >= matches} onClick={() => onTurn(offset + PAGE)}>
            Next
          </Button>
        </div>
      )}
    </div>
  );
}
