/** One page of rows. */

import { formatEstimate, type types } from "dpvar-client";
import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import { wording } from "../../flags";
import { type Option, Select } from "../controls";
import { attributeLabel, capital, categoryLabel, levelWord, type Table } from "../labels";
import { intervalText, LOCALE, margin, percent, thresholdText } from "../words";
import { ANSWER, ANSWERS, type Page, PLACE, type QuerySummary, type Row, type Sort } from "./columns";
import { useFit } from "./fit";
import { Axis, type Centre, Interval, plotScale } from "./plot";

interface Props {
  summary: QuerySummary;
  level: string;
  table: Table;
  page: Page;
  share: boolean;
  centre: Centre;
  threshold: number | null;
  sort: Sort | null;
  onSort: (sort: Sort | null) => void;
  chosen: Row;
  onChoose: (row: Row) => void;
  /** Goes beneath the chosen row. */
  detail?: ComponentChildren;
}

export const sortParam = (sort: Sort | null): string =>
  sort ? (sort.descending ? "-" : "+") + sort.column : "";

export const sortIn = (param = ""): Sort | null =>
  param ? { column: param.slice(1), descending: param.startsWith("-") } : null;

export function RowTable({
  summary,
  level,
  table,
  page,
  share,
  centre,
  threshold,
  sort,
  onSort,
  chosen,
  onChoose,
  detail,
}: Props) {
  const { rows } = page;
  const on = plotScale(rows, centre);
  const box = useRef<HTMLDivElement>(null);
  useFit(box, page);
  // The lines of one place's table go by their own names, and do not each repeat the place's.
  const ofLines = summary.places === 1 && String(summary.axes) === "variable";
  const axes = ofLines ? [] : summary.axes;
  const headings = new Map<string, string>([
    ofLines
      ? ["variable", attributeLabel("variable")]
      : [PLACE, level === "root" ? "Geography" : capital(levelWord(level))],
    ...axes.map((axis): Option => [axis, attributeLabel(axis)]),
    ["value", share ? "Share" : "Published"],
    ["moe", "Margin of error"],
    ["reliability", "Reliability"],
  ]);
  if (threshold !== null) headings.set(ANSWER, `Above ${thresholdText(threshold, share)}?`);

  function heading(column: string, kind = "") {
    const active = sort?.column === column;
    return (
      <th
        scope="col"
        class={kind}
        aria-sort={active ? (sort.descending ? "descending" : "ascending") : undefined}
      >
        <button type="button" onClick={() => onSort({ column, descending: active && !sort.descending })}>
          {headings.get(column)}
        </button>
      </th>
    );
  }

  return (
    <div class="scroll" ref={box}>
      <div class="narrow sorting">
        <Select
          label="Sort by"
          value={sort && headings.has(sort.column) ? sortParam(sort) : ""}
          options={[
            ["", "The table's own order"],
            ...[...headings].flatMap(([column, label]): Option[] => [
              [`+${column}`, `${label} ↑`],
              [`-${column}`, `${label} ↓`],
            ]),
          ]}
          onChange={(text) => onSort(sortIn(text))}
        />
      </div>
      <table class="rows estimates">
        <thead>
          <tr>
            {heading(ofLines ? "variable" : PLACE)}
            {axes.map((axis) => heading(axis, "wide"))}
            {heading("value", "figure")}
            {heading("moe", "figure")}
            <th scope="col" class="figure roomy">
              {percent(rows[0]!.confidence)} interval
            </th>
            <th scope="col" class="plot plotted">
              <span class="unseen">Interval plot</span>
              <Axis on={on} share={share} signed={centre === "value"} />
            </th>
            {heading("reliability", "wide")}
            {threshold !== null && heading(ANSWER, "wide")}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => {
            const { value } = formatEstimate(row, { locale: LOCALE, percent: share });
            const labels = axes.map((axis) => categoryLabel(table, axis, row.cell[axis]!));
            const ends = intervalText(row, share);
            const answer = threshold !== null && row.answer && (
              <span class={`answer ${row.answer}`}>{ANSWERS[row.answer]}</span>
            );
            return (
              <>
                <tr class={row === chosen ? "chosen" : ""} onClick={() => onChoose(row)}>
                  <th scope="row">
                    <button type="button" aria-pressed={row === chosen}>
                      <Id text={ofLines ? categoryLabel(table, "variable", row.cell.variable!) : row.place} />
                    </button>
                    <span class="narrow">{labels.join(" · ")}</span>
                    <div>
                      <span class="code">{ofLines ? row.cell.variable : codeOf(row)}</span>
                      <Flags row={row} />
                    </div>
                  </th>
                  {labels.map((label, i) => (
                    <td class="wide label">
                      {label}
                      {axes[i] === "variable" && label !== row.cell.variable && (
                        <div class="code">{row.cell.variable}</div>
                      )}
                    </td>
                  ))}
                  <td class="figure value">
                    {value ?? "–"}
                    <span class="narrow">{answer}</span>
                  </td>
                  <td class="figure">
                    <span class="margin">{margin(row, share)}</span>
                    {row.reliability && (
                      <span class={`narrow ${row.reliability}`}>{row.reliability} reliability</span>
                    )}
                  </td>
                  <td class="figure roomy ends">{ends}</td>
                  <td class="plot plotted">
                    <Interval row={row} on={on} centre={centre} />
                  </td>
                  <td class={`wide ${row.reliability}`}>{row.reliability ?? "–"}</td>
                  {threshold !== null && <td class="wide">{answer}</td>}
                </tr>
                {row === chosen && detail && (
                  <tr class="opened">
                    <td colSpan={headings.size + 2}>{detail}</td>
                  </tr>
                )}
              </>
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
