/** From questions about a stored release to a job, and on to its page. */

import type { types } from "dpvar-client";
import { address } from "../address";
import { briefClient } from "../api";
import { IN_PART, type Plan, readPlan } from "../districts/plan";
import { levelWord, type Table } from "../labels";
import { refusal } from "../problems";
import { thresholdIn } from "../results/shown";
import { rememberPlanNotes } from "../uploads";
import { numberIn } from "./mechanism";
import { isCalled, tractCode } from "./names";
import { PLAN, type Question, querySpecs } from "./questions";

export interface Runs {
  replicates: string;
  confidence: string;
  seed: string;
  keep: boolean;
  method: string;
  interval: string;
  /** What an earlier job had that the form has no field for. */
  inherited: Pick<types.JobSpec, "grading" | "solver">;
}

export interface Asking {
  questions: Question[];
  plan?: Plan;
  runs: Runs;
}

const MOST_SEARCHED = 1000;

export const DEFAULT_RUNS: Runs = {
  replicates: "100",
  confidence: "0.9",
  seed: "",
  keep: true,
  method: "bootstrap",
  interval: "auto",
  inherited: {},
};

export async function submit(
  { questions, plan, runs }: Asking,
  table: Table,
  stored: () => Promise<string>,
): Promise<void> {
  const queries = querySpecs(questions, table);
  const releaseId = await stored();
  const above = new Map<string, number>();
  let districts: types.AreasReply | undefined;
  for (const [i, question] of questions.entries()) {
    const query = queries[i]!;
    const isForm = question.json === undefined;
    if (isForm && question.place === PLAN) {
      if (!plan)
        throw refusal(`queries[${i}].areas`, "Drop the plan's file, or choose another kind of area.");
      query.areas = (districts ??= await readPlan(releaseId, plan)).areas;
      if (districts.left_out) query.name += IN_PART;
    }
    if (isForm)
      query.within &&= await Promise.all(
        query.within.map((text) => idOf(text, releaseId, query.level!, table, `queries[${i}].within`)),
      );
    const threshold = thresholdIn(question.threshold, Boolean(query.share_of));
    if (threshold !== null) above.set(query.name, threshold);
  }
  const reruns = runs.method === "bootstrap";
  const job = await briefClient.createJob({
    release_id: releaseId,
    queries,
    ...(above.size && { above: Object.fromEntries(above) }),
    ...runs.inherited,
    ...(reruns
      ? { replicates: numberIn(runs.replicates), keep_replicates: runs.keep || Boolean(districts) }
      : { method: runs.method as "closed_form" }),
    ...(runs.interval !== "auto" && { interval: runs.interval as "census" }),
    confidence: Number(runs.confidence),
    seed: numberIn(runs.seed),
  });
  if (districts) rememberPlanNotes(job.id, districts.warnings);
  location.hash = address(["jobs", job.id]);
}

/** The one geography of that name, at the highest level that has any. A code is left for the server to judge. */
async function idOf(
  text: string,
  releaseId: string,
  level: string,
  table: Table,
  place: string,
): Promise<string> {
  const levels = table.levels.map(({ name }) => name);
  // A tract is sought by its code, since a table need not have names.
  const tract = levels.includes("tract") ? tractCode(text) : undefined;
  if (!tract && (!/\p{L}/u.test(text) || /\/|^\d{7}US/.test(text))) return text;
  const sought = tract ?? text;
  const listed = (some: types.Geography[]) =>
    some
      .slice(0, 5)
      .map(({ name, id, geoid, parent_name }) =>
        `${[name, parent_name].filter(Boolean).join(", ")} (${geoid ?? id})`.trim(),
      )
      .join("; ");
  let near: types.Geography[] = [];
  for (const above of levels.slice(0, levels.indexOf(level) + 1)) {
    if (tract && above !== "tract") continue;
    const found: types.Geography[] = [];
    for await (const one of briefClient.listGeographies(releaseId, {
      level: above,
      search: sought.replaceAll(",", " "),
    })) {
      if (found.push(one) >= MOST_SEARCHED) break;
    }
    const isExact = ({ name, id }: types.Geography) =>
      [name, id.split("/").at(-1)].some((own) => own?.toLowerCase() === sought.toLowerCase());
    const best = found.some(isExact)
      ? found.filter(isExact)
      : found.filter(({ name }) => name && isCalled(name, text));
    if (best.length === 1 && (found.length < MOST_SEARCHED || isExact(best[0]!))) return best[0]!.id;
    if (!near.length) near = found;
    if (best.length) {
      throw refusal(
        place,
        `"${text}" could be more than one ${levelWord(above)}: ${listed(best)}. Give the code of the one that you mean.`,
      );
    }
  }
  const hint = near.length ? ` Did you mean ${listed(near)}?` : "";
  throw refusal(
    place,
    `No place in this table is called "${text}".${hint} Check the spelling, or give its GEOID.`,
  );
}
