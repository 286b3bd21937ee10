/** One question's rows at a time: as a table, on a map, and with the chosen row in detail. */

import type { types } from "dpvar-client";
import { useEffect, useMemo, useState } from "preact/hooks";
import { isQuestion, type Question, subjectOf } from "../census/subjects";
import { Input, Select, Switch } from "../controls";
import { denominator, title } from "../describe";
import { isPlan } from "../districts/plan";
import { capital } from "../labels";
import { useLoaded } from "../loading";
import { MapCard } from "../map/MapCard";
import { Busy, Button } from "../parts";
import { Failure } from "../problems";
import { ReportLink } from "../Report";
import { counted, number, thresholdText } from "../words";
import type { Page, QuerySummary, View } from "./columns";
import { Detail } from "./Detail";
import type { Centre } from "./plot";
import type { Reader } from "./reader";
import { RowTable, sortIn, sortParam } from "./RowTable";
import { type Shown, thresholdOf, typedThresholds } from "./shown";

const PAGE = 15;
/** A report's address lists the rows that it holds, and proxies refuse one of over 8 kB. */
const MOST_LISTED = 800;

/** Whether the page has one column, so that what is beside the table comes after all of it. */
function useOneColumn(): boolean {
  const media = useMemo(() => matchMedia("(width < 70rem)"), []);
  const [matches, setMatches] = useState(media.matches);
  useEffect(() => {
    media.onchange = () => setMatches(media.matches);
    return () => (media.onchange = null);
  }, []);
  return matches;
}

export function Browser({ reader, queries, ...shown }: Shown & { reader: Reader; queries: QuerySummary[] }) {
  const { job, spec, table, kept, params, setParams } = shown;
  const [centre, setCentre] = useState<Centre>("value");
  const oneColumn = useOneColumn();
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
  const tested = thresholdOf(shown, chosen.name);
  const view: View = {
    query: chosen.name,
    threshold: tested.value,
    search: params.search ?? "",
    sort: sortIn(params.sort),
    offset: PAGE * Math.max(Math.trunc(Number(params.page)) - 1 || 0, 0),
    limit: PAGE,
  };
  // A page is drawn with the view that made it, so that no row appears under another query's headings.
  const loaded = useLoaded(
    async (signal) => {
      const page = await reader.ask("page", view, signal);
      const isListed = (view.search || view.sort) && page.matches <= MOST_LISTED;
      const all = isListed
        ? await reader.ask("page", { ...view, offset: 0, limit: MOST_LISTED }, signal)
        : null;
      return { ...page, view, positions: all?.rows.map(({ position }) => position) };
    },
    [JSON.stringify(view)],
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
  const picked = String(row?.position) === params.row;
  const detail = row && <Detail key={row.position} {...{ job, row, query, kept, reader, table }} />;
  const { threshold } = page.view;
  const place = isPlan(query) ? "district" : undefined;
  const [described, divisor] = [title(query, table, place), denominator(query, table, place)];
  const saysItself = query.name.startsWith(described);
  const isLookUp = isQuestion(job, spec);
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
          {isLookUp ? (
            <h2>{capital(subjectOf(spec as Question, table))}</h2>
          ) : (
            <Select
              label="Question"
              value={view.query}
              options={queries.map(({ name, rows }) => [name, `${name} (${counted(rows, "row")})`])}
              onChange={(query) => setParams({ query, sort: "", page: "", row: "" })}
            />
          )}
          <Input
            label={chosen.share_of ? "Is it above this percentage?" : "Is it above this number?"}
            type="number"
            placeholder={chosen.share_of ? "Such as 50" : "Such as 5000"}
            value={tested.typed}
            onChange={tested.type}
          />
          {job.release_id ? (
            <a class="button" href={`#/jobs/${job.id}/more`}>
              Ask more questions
            </a>
          ) : (
            <a class="button" href="#/">
              Look up another place
            </a>
          )}
        </div>
        <p hidden={isLookUp} class={saysItself && !divisor ? "meaning restated" : "meaning"}>
          <span class={saysItself ? "restated" : ""}>{described}. </span>
          {divisor && (
            <>
              <strong>Denominator:</strong> {divisor}.
            </>
          )}
        </p>
        {threshold !== null && <Tally answers={page.answers} above={thresholdText(threshold, share)} />}
        {tested.value !== null && !tested.isOwn && (
          <p class="quiet">
            This threshold is not part of the job. This page's address, its downloads and its report keep it.
          </p>
        )}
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
              {...{ summary, table, page, share, centre, threshold }}
              detail={oneColumn && picked && detail}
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
          {row && (page.positions || queries.length > 1) && (
            <div class="row">
              <ReportLink
                job={job}
                options={{
                  query: [summary.name],
                  rows: page.positions?.map((position) => position - summary.start).join("."),
                  above: typedThresholds(shown),
                }}
              >
                {page.positions
                  ? `A report of ${page.matches === 1 ? "this row" : `these ${number(page.matches)} rows`}`
                  : "A report of this whole question"}
              </ReportLink>
            </div>
          )}
          <p class="footnote">{job.result?.footnote}</p>
        </section>
        <div class="beside">
          {summary.places > 1 && (
            <MapCard {...{ ...shown, reader, summary, share, row, picked, threshold }} onChoose={reveal} />
          )}
          {!(oneColumn && picked) && detail}
        </div>
      </div>
    </>
  );
}

function Tally({ answers: { yes, unclear, no, none }, above }: { answers: Page["answers"]; above: string }) {
  return (
    <p role="status" class="tested">
      Above {above}: <strong>{number(yes)}</strong> surely, <strong>{number(unclear)}</strong> too close to
      tell, and <strong>{number(no)}</strong> not.
      {none > 0 && ` ${counted(none, "row has", "rows have")} no figure.`}
    </p>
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
