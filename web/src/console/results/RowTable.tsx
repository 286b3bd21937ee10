/** One page of rows. */

import { formatEstimate, type types } from "dpvar-client";
import { wording } from "../../flags";
import { errorSize, LOCALE, percent } from "../words";
import { type QuerySummary, type Sort, WIDTH } from "./columns";
import { Axis, type Centre, Interval, plotScale } from "./plot";

interface Props {
  query: QuerySummary;
  rows: types.Row[];
  share: boolean;
  centre: Centre;
  sort: Sort | null;
  onSort: (sort: Sort) => void;
  chosen: number;
  onChoose: (index: number) => void;
}

export function RowTable({ query, rows, share, centre, sort, onSort, chosen, onChoose }: Props) {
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
      <table class="rows estimates">
        <thead>
          <tr>
            {heading("geography", query.level === "root" ? "geography" : query.level, "name")}
            {query.axes.map((axis) => heading(axis, axis, "name wide"))}
            {heading("value", "Published", "figure")}
            {heading(WIDTH, `${percent(rows[0]!.confidence)} interval`, "figure")}
            <th scope="col" class="plot wide">
              <span class="unseen">Interval plot</span>
              <Axis on={on} share={share} signed={centre === "value"} />
            </th>
            {heading("std_error", "Std. error", "figure wide")}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, i) => {
            const { value, lower, upper } = formatEstimate(row, { locale: LOCALE, percent: share });
            return (
              <tr class={i === chosen ? "chosen" : ""} onClick={() => onChoose(i)}>
                <th scope="row">
                  <button type="button" aria-pressed={i === chosen}>
                    <Id text={row.geography} />
                  </button>
                  <span class="cell">{query.axes.map((axis) => row.cell[axis]).join(" · ")}</span>
                  {row.flags.map(wording).map(({ label, meaning }) => (
                    <span class="flag" title={meaning}>
                      {label}
                    </span>
                  ))}
                </th>
                {query.axes.map((axis) => (
                  <td class="wide">
                    <span class="label">{row.cell[axis]}</span>
                  </td>
                ))}
                <td class="figure strong">{value ?? "–"}</td>
                <td class="figure ends">
                  {lower === null ? "–" : `${lower} to ${upper}`}
                  <Interval row={row} on={on} centre={centre} />
                </td>
                <td class="plot wide">
                  <Interval row={row} on={on} centre={centre} />
                </td>
                <td class="figure wide">{errorSize(row.std_error, share)}</td>
              </tr>
            );
          })}
        </tbody>
      </table>
    </div>
  );
}

/** An id that can break after any of its codes. */
export function Id({ text }: { text: string }) {
  return <>{text.split(/(?<=\/)/).flatMap((code) => [code, <wbr />])}</>;
}
