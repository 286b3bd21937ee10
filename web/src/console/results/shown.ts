/** A job that has rows, and what its page keeps in the address. */

import type { types } from "dpvar-client";
import type { Params } from "../address";
import { isNumber } from "../controls";
import type { Table } from "../labels";

export interface Shown {
  job: types.Job;
  spec: Partial<types.JobSpec>;
  table: Table;
  /** Whether it has its replicates still. */
  kept: boolean;
  params: Params;
  setParams: (changes: Params) => void;
}

const ABOVE = "above.";
/** Stands in the address for a job's own threshold that was cleared. */
const NONE = "none";

// Without the rounding, 50.8% would not be 0.508.
const scaled = (x: number, by: number) => Number((x * by).toPrecision(15));

/** A share's threshold is typed in percent. */
export const thresholdIn = (typed: string, share: boolean): number | null =>
  isNumber(typed) && Number.isFinite(Number(typed)) ? scaled(Number(typed), share ? 0.01 : 1) : null;

/** A query's threshold is the job's own, until another is typed over the results. */
export function thresholdOf({ spec, params, setParams }: Shown, query: string) {
  const share = Boolean(spec.queries?.find(({ name }) => name === query)?.share_of);
  // A question about a place has one query, and so one number.
  const above = spec.above as typeof spec.above | number | null;
  const own = typeof above === "number" ? above : (new Map(Object.entries(above ?? {})).get(query) ?? null);
  const given = params[ABOVE + query] || (own === null ? "" : String(scaled(own, share ? 100 : 1)));
  const typed = given === NONE ? "" : given;
  const value = thresholdIn(typed, share);
  const type = (text: string) => setParams({ [ABOVE + query]: text || (own === null ? "" : NONE) });
  return { typed, type, value, isOwn: value === (own === null ? null : scaled(own, 1)) };
}

/** The thresholds that were typed over the results, as a download takes them. */
export function typedThresholds(shown: Shown): string[] | undefined {
  const keys = Object.keys(shown.params).filter((key) => key.startsWith(ABOVE) && shown.params[key]);
  const queries = keys.map((key) => key.slice(ABOVE.length));
  return queries.length
    ? queries.map((query) => `${query}:${thresholdOf(shown, query).value ?? ""}`)
    : undefined;
}
