/** One page of rows. */

import { formatEstimate, type types } from "dpvar-client";
import { wording } from "../../flags";
import { attributeLabel, capital, categoryLabel, levelWord, type Table } from "../labels";
import { LOCALE, margin, percent } from "../words";
import { ANSWER, ANSWERS, type Page, PLACE, type QuerySummary, type Row, type Sort } from "./columns";
import { Axis, type Centre, Interval, plotScale } from "./plot";
import { thresholdText } from "./threshold";

interface Props {
  summary: QuerySummary;
  level: string;
  table: Table;
  page: Page;
  share: boolean;
  centre: Centre;
  sort: Sort | null;
  onSort: (sort: Sort) => void;
  chosen: Row;
  onChoose: (row: Row) => void;
}

export function RowTable({
  summary,
  level,
  table,
  page,
  share,
  centre,
  sort,
  onSort,
  chosen,
  onChoose,
}: Props) {
  const { rows, threshold } = page;
  const on = plotScale(rows, centre);

  function heading(column: string, label: string, kind = "") {
    const active = sort?.column === column;
    return (
      <th
        scope="col"
        class={kind}
        aria-sort={active ? (sort.descending ? "descending" : "ascending") : undefined}
      >
        <button type="button" onClick={() => onSort({ column, descending: active && !sort.descending })}>
          {label}
        </button>
      </th>
    );
  }

  return (
    <div class="scroll">
      <table class={`rows estimates ${summary.axes.length || threshold !== null ? "crowded" : ""}`}>
        <thead>
          <tr>
            {heading(PLACE, level === "root" ? "Geography" : capital(levelWord(level)))}
            {summary.axes.map((axis) => heading(axis, attributeLabel(axis), "wide"))}
            {heading("value", share ? "Share" : "Published", "figure")}
            {heading("moe", "Margin of error", "figure")}
            <th scope="col" class="figure roomy">
              {percent(rows[0]!.confidence)} interval
            </th>
            <th scope="col" class="plot plotted">
              <span class="unseen">Interval plot</span>
              <Axis on={on} share={share} signed={centre === "value"} />
            </th>
            {heading("reliability", "Reliability", "wide")}
            {threshold !== null && heading(ANSWER, `Above ${thresholdText(threshold, share)}?`, "wide")}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => {
            const { value, lower, upper } = formatEstimate(row, { locale: LOCALE, percent: share });
            const labels = summary.axes.map((axis) => categoryLabel(table, axis, row.cell[axis]!));
            const ends = lower === null ? "–" : `${lower} to ${upper}`;
            const answer = threshold !== null && row.answer && (
              <span class={`answer ${row.answer}`}>{ANSWERS[row.answer]}</span>
            );
            return (
              <tr class={row === chosen ? "chosen" : ""} onClick={() => onChoose(row)}>
                <th scope="row">
                  <button type="button" aria-pressed={row === chosen}>
                    <Id text={row.place} />
                  </button>
                  <span class="narrow">{labels.join(" · ")}</span>
                  <div>
                    <span class="code">{codeOf(row)}</span>
                    <Flags row={row} />
                  </div>
                </th>
                {labels.map((label) => (
                  <td class="wide label">{label}</td>
                ))}
                <td class="figure value">
                  {value ?? "–"}
                  <span class="narrow">{answer}</span>
                </td>
                <td class="figure">
                  <span class="margin">{margin(row, share)}</span>
                  {row.reliability === "low" && <span class="narrow low">low reliability</span>}
                </td>
                <td class="figure roomy ends">{ends}</td>
                <td class="plot plotted">
                  <Interval row={row} on={on} centre={centre} />
                </td>
                <td class={`wide ${row.reliability}`}>{row.reliability ?? "–"}</td>
                {threshold !== null && <td class="wide">{answer}</td>}
              </tr>
            );
          })}
        </tbody>
      </table>
    </div>
  );
}

/** The GEOID or id of a row that has a name besides. */
export function codeOf({ level, geoid, geography, place }: Row): string {
  const code = geoid ?? geography;
  return level === "root" || code === place ? "" : code;
}

export function Flags({ row }: { row: types.Row }) {
  return (
    <>
      {row.flags.map(wording).map(({ label, meaning }) => (
        <span class="flag" title={meaning}>
          {label}
        </span>
      ))}
    </>
  );
}

/** An id that can break after any of its codes. */
export function Id({ text }: { text: string }) {
  return <>{text.split(/(?<=\/)/).flatMap((code) => [code, <wbr />])}</>;
}
