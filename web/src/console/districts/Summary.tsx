/** A districting summary as tables. */

import { formatEstimate, type types } from "dpvar-client";
import { useState } from "preact/hooks";
import { Switch } from "../controls";
import { groupLabel } from "../labels";
import { Facts, Scroll } from "../parts";
import { Flags } from "../results/RowTable";
import { counted, LOCALE, margin, number, percent } from "../words";

const COUNTS = ["population", "voting_age_population", "ideal_population"];

export function Summary({ summary, compared }: { summary: types.DistrictsReply; compared: boolean }) {
  const [chosen, setChosen] = useState("plan");
  const plan = compared ? chosen : "plan";
  const rows = summary.estimates.filter(({ cell }) => cell.plan === plan);
  const index = new Map(rows.map((row) => [JSON.stringify([row.query, row.geography, row.cell.group]), row]));
  const find = (query: string, district: string, group?: string) =>
    index.get(JSON.stringify([query, district, group]));
  const everyone = rows.some(({ query }) => query === "population");
  const districts = rows.filter(({ query }) => query === (everyone ? "population" : "voting_age_population"));
  const shareQuery = summary.estimates.some(({ query }) => query === "voting_age_share")
    ? "voting_age_share"
    : "population_share";
  const whom = shareQuery === "voting_age_share" ? "adults (18 and over)" : "everyone";
  const groups = [...new Set(summary.majorities.map(({ group }) => group))];
  const majorities = new Map(
    summary.majorities.filter((own) => own.plan === plan).map((own) => [own.group, own]),
  );
  const whole = (query: string) => {
    const row = find(query, "all");
    return row ? formatEstimate(row, { locale: LOCALE, percent: !COUNTS.includes(query) }).text : "–";
  };
  const confidence = percent(summary.estimates[0]!.confidence);
  return (
    <>
      {compared && (
        <Switch
          label="Which plan"
          value={plan}
          options={[
            ["plan", "First plan"],
            ["other_plan", "Second plan"],
            ["difference", "First less second"],
          ]}
          onChange={setChosen}
        />
      )}
      <Facts
        facts={[
          ["Districts", number(districts.length)],
          ["Ideal population", whole("ideal_population")],
          ["Overall deviation, largest less smallest", whole("overall_deviation")],
        ]}
      />
      {majorities.size > 0 && (
        <table class="rows majorities">
          <caption>
            Districts in which a group is over half of {whom}, with {confidence} confidence
          </caption>
          <thead>
            <tr>
              <th scope="col">Group</th>
              {["Surely", "Possibly", "Not"].map((heading) => (
                <th scope="col" class="figure">
                  {heading}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {[...majorities.values()].map(({ group, surely, possibly, not_majority }) => (
              <tr>
                <th scope="row">{groupLabel(group)}</th>
                {[surely, possibly, not_majority].map((names) => (
                  <td class="figure">{names.length}</td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      )}
      <p>
        <strong>Each district, with {confidence} margins of error.</strong>
        {groups.length > 0 && ` Each group is a share of ${whom} in the district.`}
      </p>
      <Scroll label={counted(districts.length, "district")}>
        <table class="rows districts">
          <thead>
            <tr>
              <th scope="col">District</th>
              {[
                everyone ? "Population" : "Adults",
                "Deviation from the ideal",
                ...groups.map(groupLabel),
              ].map((heading) => (
                <th scope="col" class="figure">
                  {heading}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {districts.map((population) => {
              const name = population.geography;
              return (
                <tr>
                  <th scope="row">
                    {population.geography_name ?? name} <Flags row={population} />
                  </th>
                  <Figure row={population} />
                  <Figure row={find("deviation", name)} />
                  {groups.map((group) => {
                    const { surely = [], possibly = [] } = majorities.get(group) ?? {};
                    return (
                      <Figure
                        row={find(shareQuery, name, group)}
                        verdict={
                          surely.includes(name) ? "yes" : possibly.includes(name) ? "unclear" : undefined
                        }
                      />
                    );
                  })}
                </tr>
              );
            })}
          </tbody>
        </table>
      </Scroll>
    </>
  );
}

function Figure({ row, verdict }: { row?: types.Row; verdict?: "yes" | "unclear" }) {
  if (!row) return <td class="figure">–</td>;
  const share = !COUNTS.includes(row.query);
  return (
    <td class="figure">
      <span class="value">{formatEstimate(row, { locale: LOCALE, percent: share }).value ?? "–"}</span>
      <span class="code">{margin(row, share)}</span>
      {verdict && <span class={`answer ${verdict}`}>{verdict === "yes" ? "majority" : "possibly"}</span>}
    </td>
  );
}
