/** Loading a finished job's rows. */

import { useEffect, useMemo, useState } from "preact/hooks";
import { client } from "../api";
import { useLoaded } from "../loading";
import { Busy } from "../parts";
import { Failure } from "../problems";
import { counted, number } from "../words";
import { Browser } from "./Browser";
import { Reader } from "./reader";
import type { Shown } from "./shown";

const MOST_ROWS = 5_000_000;

export function Results(shown: Shown) {
  const rows = shown.job.result?.rows ?? 0;
  if (rows <= MOST_ROWS) return <Loading {...shown} rows={rows} />;
  return (
    <p class="notice">
      This job has {counted(rows, "row")}, and the console shows up to {number(MOST_ROWS)}. Download them
      instead.
    </p>
  );
}

function Loading({ rows, ...shown }: Shown & { rows: number }) {
  const [read, setRead] = useState(0);
  const reader = useMemo(() => new Reader(setRead), []);
  useEffect(() => () => reader.close(), []);
  const { value: queries, error } = useLoaded(async (signal) => {
    const content = await client.downloadEstimates(shown.job.id, { format: "parquet", signal });
    return reader.ask("load", { content, table: shown.table }, signal);
  }, []);
  if (queries?.length) return <Browser {...shown} reader={reader} queries={queries} />;
  if (queries) return <p class="notice">This job has no rows.</p>;
  if (error) return <Failure error={error} title="The rows could not be loaded" />;
  return (
    <section class="card">
      <Busy>Loading {counted(rows, "row")}…</Busy>
      <progress max={rows} value={read} aria-label="Rows loaded" />
    </section>
  );
}
