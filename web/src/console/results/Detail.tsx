/** One row in full, with its replicates as a histogram. */

import { formatEstimate, type types } from "dpvar-client";
import { wording } from "../../flags";
import { client } from "../api";
import { isPlan } from "../districts/plan";
import { categoryLabel, type Table } from "../labels";
import { useLoaded } from "../loading";
import { Busy, Facts } from "../parts";
import { Failure } from "../problems";
import { errorSize, LOCALE, percent } from "../words";
import type { Row } from "./columns";
import { methodOf } from "./Glossary";
import { Histogram } from "./Histogram";
import { narrowed } from "./narrow";
import type { Reader } from "./reader";
import { Id } from "./RowTable";

interface Props {
  job: types.Job;
  row: Row;
  query: types.Query;
  table: Table;
  kept: boolean;
  reader: Reader;
}

export function Detail({ job, row, query, table, kept, reader }: Props) {
  const share = Boolean(query.share_of);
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
  const { text, lower, upper } = formatEstimate(row, { locale: LOCALE, percent: share });
  const truth =
    query.rate?.events === "poisson"
      ? "the rate that underlies these events"
      : `the true ${share ? "share" : "figure"}, before privacy noise,`;
  // Replicates that never varied, and a rate of no events, say nothing of the error's size.
  const isUnmeasured = row.flags.includes("never_varied") || (row.rmse === 0 && row.lower !== row.upper);
  const measured = (error: number | null) => (!error && isUnmeasured ? "not known" : errorSize(error, share));
  return (
    <section class="card detail" aria-label="The chosen row">
      <div>
        <h2>
          {isPlan(query) && /^\d+$/.test(row.place) && "District "}
          <Id text={row.place} />
          {Object.entries(row.cell).map(([name, category]) => ` · ${categoryLabel(table, name, category)}`)}
        </h2>
        <p class="headline">{text}</p>
        {lower !== null && (
          <p class="quiet">
            With {percent(row.confidence)} confidence, {truth} is from {lower} to {upper}.
          </p>
        )}
      </div>
      {row.flags.map(wording).map(({ label, meaning }) => (
        <p class="quiet">
          <span class="flag">{label}</span> {meaning}
        </p>
      ))}
      {!kept && job.kind === "estimate" && (
        <p class="quiet">This job kept no replicates, so there is no histogram of them.</p>
      )}
      {kept && replicates.busy && (
        <div class="histogram">
          <Busy>Loading the replicates…</Busy>
        </div>
      )}
      <Failure error={replicates.error} title="The replicates could not be loaded" />
      {!!replicates.value?.length && <Histogram values={replicates.value} row={row} share={share} />}
      <Facts
        facts={[
          ["Typical error (RMSE)", measured(row.rmse)],
          ["Reliability", row.reliability ?? "not graded"],
          ["Standard error", measured(row.std_error)],
          ["Bias", measured(row.bias)],
        ]}
      />
      {row.interval && lower !== null && <p class="quiet method">{methodOf(row.interval)}</p>}
    </section>
  );
}
