/** Whether each row's true figure is above a number. The server answers that from the replicates. */

import type { types } from "dpvar-client";
import { useMemo } from "preact/hooks";
import { client } from "../api";
import { isNumber } from "../controls";
import { type Loaded, useLoaded, useSettled } from "../loading";
import { Busy } from "../parts";
import { Failure } from "../problems";
import { counted, number, percent } from "../words";
import type { Answer } from "./columns";
import type { Reader } from "./reader";
import type { Shown } from "./Results";

export interface Tested {
  query: string;
  threshold: number | null;
  answers: (Answer | null)[];
}

/** Where a query's threshold is kept in the address. That of a share is in percent. */
export const thresholdParam = (query: string): string => `above.${query}`;

export const thresholdText = (threshold: number, share: boolean): string =>
  share ? percent(threshold, 10) : number(threshold, 12);

export function useThreshold(
  { job, spec, kept, params }: Shown,
  query: types.Query,
  reader: Reader,
): Loaded<Tested> {
  const typed = (kept && params[thresholdParam(query.name)]) || "";
  const asked = useSettled(useMemo(() => ({ query, typed }), [query, typed]));
  return useLoaded(
    async (signal) => {
      const { query: left, typed } = asked;
      const threshold = isNumber(typed) ? Number(typed) / (left.share_of ? 100 : 1) : null;
      const tested: Tested = { query: left.name, threshold, answers: [] };
      await reader.ask("answer", { ...tested, threshold: null }, signal);
      if (threshold === null) return tested;
      const { comparisons } = await client.compare(
        job.id,
        {
          comparisons: [{ name: "threshold", each_row: true, left, right: threshold }],
        },
        { signal },
      );
      // A row with no figure, such as a share of nobody, is not close to anything.
      tested.answers = comparisons.map(({ answer, difference }) =>
        answer === "unclear" && difference === null ? null : answer,
      );
      await reader.ask("answer", tested, signal);
      return tested;
    },
    [asked],
  );
}

export function Tally({
  tested: { value, busy, error },
  query,
}: {
  tested: Loaded<Tested>;
  query: types.Query;
}) {
  if (error) return <Failure error={error} title="The threshold could not be tested" />;
  if (busy) return <Busy>Working…</Busy>;
  if (!value || value.threshold === null || value.query !== query.name) return null;
  const count = (answer: Answer) => number(value.answers.filter((own) => own === answer).length);
  const blank = value.answers.filter((own) => own === null).length;
  return (
    <p role="status" class="tested">
      Above {thresholdText(value.threshold, Boolean(query.share_of))}: <strong>{count("yes")}</strong> surely,{" "}
      <strong>{count("unclear")}</strong> too close to tell, and <strong>{count("no")}</strong> not.
      {blank > 0 && ` ${counted(blank, "row has", "rows have")} no figure.`}
    </p>
  );
}
