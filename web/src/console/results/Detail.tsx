/** One row in full, with its replicates as a histogram. */

import { formatEstimate, type types } from "dpvar-client";
import { wording } from "../../flags";
import { client } from "../api";
import { useLoaded } from "../loading";
import { Busy, Facts, Failure } from "../parts";
import { counted, errorSize, LOCALE, number, percent } from "../words";
import { narrowed } from "./narrow";
import { Axis } from "./plot";
import type { Reader } from "./reader";
import { Id } from "./RowTable";
import { bins, scale } from "./scales";

interface Props {
  job: types.Job;
  row: types.Row;
  query?: types.Query;
  kept: boolean;
  reader: Reader;
}

export function Detail({ job, row, query, kept, reader }: Props) {
  const share = Boolean(query?.share_of);
  const replicates = useLoaded(async (signal) => {
    if (!kept) return null;
    const { query: one, cell } = narrowed(row, query);
    const content = await client.exportRowReplicates(
      job.id,
      { queries: [one] },
      { format: "parquet", signal },
    );
    const [, ...values] = await reader.ask("replicates", { content, geography: row.geography, cell }, signal);
    return values.filter((value) => value !== null);
  }, []);
  return (
    <section class="card detail" aria-label="The chosen row">
      <div>
        <h2>
          <Id text={row.geography} />
          {Object.values(row.cell).map((label) => ` · ${label}`)}
        </h2>
        <p class="headline">{formatEstimate(row, { locale: LOCALE, percent: share }).text}</p>
        {row.interval && (
          <p class="quiet">
            {percent(row.confidence)} interval, by the {row.interval.replace("_", " ")} method
          </p>
        )}
      </div>
      {!kept && <p class="quiet">This job kept no replicates, so there is no histogram of them.</p>}
      {kept && replicates.busy && (
        <div class="histogram">
          <Busy>Loading the replicates…</Busy>
        </div>
      )}
      <Failure error={replicates.error} title="The replicates could not be loaded" />
      {!!replicates.value?.length && <Histogram values={replicates.value} row={row} share={share} />}
      <Facts
        facts={[
          ["Standard error", errorSize(row.std_error, share)],
          ["Bias", errorSize(row.bias, share)],
          ["RMSE", errorSize(row.rmse, share)],
          ["Reliability", row.reliability ?? "–"],
        ]}
      />
      {row.flags.map(wording).map(({ label, meaning }) => (
        <p class="quiet">
          <span class="flag">{label}</span> {meaning}
        </p>
      ))}
    </section>
  );
}

function Histogram({ values, row, share }: { values: number[]; row: types.Row; share: boolean }) {
  const bars = bins(values);
  const marks = [bars[0]!.from, bars.at(-1)!.to, row.lower, row.value, row.upper].filter((x) => x !== null);
  const on = scale(Math.min(...marks), Math.max(...marks), 5);
  const tallest = Math.max(...bars.map(({ count }) => count));
  const across = (from: number, to: number) => ({
    x: `${on.at(from)}%`,
    width: `${on.at(to) - on.at(from)}%`,
  });
  const [least, most] = [Math.min, Math.max]
    .map((pick) => values.reduce((a, b) => pick(a, b)))
    .map((x) => (share ? percent(x) : number(x, 6)));
  return (
    <figure class="histogram">
      <svg
        role="img"
        aria-label={`Histogram of ${counted(values.length, "replicate")}, from ${least} to ${most}`}
      >
        {row.lower !== null && row.upper !== null && (
          <rect class="band" {...across(row.lower, row.upper)} height="100%" />
        )}
        {bars.map(({ from, to, count }) => (
          <rect
            class="bar"
            {...across(from, to)}
            y={`${100 - (92 * count) / tallest}%`}
            height={`${(92 * count) / tallest}%`}
          >
            <title>{counted(count, "replicate")}</title>
          </rect>
        ))}
        {row.value !== null && (
          <line x1={`${on.at(row.value)}%`} x2={`${on.at(row.value)}%`} y1="0" y2="100%" />
        )}
      </svg>
      <Axis on={on} share={share} />
      <figcaption>
        <span class="key bar">{counted(values.length, "replicate")}</span>
        <span class="key line">published</span>
        <span class="key band">interval</span>
      </figcaption>
    </figure>
  );
}
