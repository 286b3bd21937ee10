/** What a job is of, whatever its kind. */

import type { types } from "dpvar-client";
import { client } from "./api";
import { catalog } from "./census/catalog";
import { isQuestion, placeOf, type Question, subjectOf } from "./census/subjects";
import { CENSUS_BY_NAME, storedTable, type Table } from "./labels";
import { placeName } from "./results/places";
import { mechanismOf, thresholdText } from "./words";

export interface About {
  spec: Partial<types.JobSpec>;
  /** A job on the census by name has none. */
  release?: types.Release;
  table: Table;
  name: string;
  source: string;
  /** What it asked. */
  asked: string;
}

const QUESTIONS_NAMED = 8;

export async function aboutJob(
  job: types.Job,
  signal: AbortSignal,
  getRelease = (id: string) => client.getRelease(id, { signal }),
): Promise<About> {
  const [given, release] = await Promise.all([
    client.getJobSpec(job.id, { signal }),
    job.release_id ? getRelease(job.release_id) : undefined,
  ]);
  const spec = given as About["spec"];
  const hasLines = job.kind === "census" || spec.queries?.some(({ table, variables }) => table || variables);
  const table = {
    ...(release ? storedTable(release) : CENSUS_BY_NAME),
    census: hasLines ? (await catalog()).tables : undefined,
  };
  const source = release ? mechanismOf(release, (given as Partial<types.StudySpec>).budgets) : "2020 Census";
  const known = { spec, release, table, source };
  if (job.kind === "annotation")
    return { ...known, name: String(given.file_name), asked: "Checked against the Bureau's, with margins" };
  if (isQuestion(job, given)) {
    const question = given as Question;
    const found =
      question.name && job.status === "succeeded" ? await firstPlace(job, table, signal) : undefined;
    const above = question.above ?? undefined;
    const tested = above === undefined ? "" : `, above ${thresholdText(above, false)}?`;
    return { ...known, name: placeOf(question, found), asked: subjectOf(question, table) + tested };
  }
  const state = (given as Partial<types.CensusJobSpec>).release?.census_2020;
  const asked = job.kind === "study" ? "A study of the methods' accuracy" : questionsOf(spec);
  return { ...known, name: release?.name ?? state ?? "Unnamed counts", asked };
}

/** The name that was typed may be only a part of that of the place that answered. */
async function firstPlace(job: types.Job, table: Table, signal: AbortSignal): Promise<string | undefined> {
  for await (const row of client.getEstimates(job.id, { pageSize: 1, signal })) return placeName(row, table);
}

function questionsOf({ queries, above = {} }: About["spec"]): string {
  if (!queries) return "Totals and breakdowns at each level";
  const named = queries.slice(0, QUESTIONS_NAMED).map(({ name, share_of }) => {
    const threshold = new Map(Object.entries(above)).get(name);
    return threshold === undefined ? name : `${name}, above ${thresholdText(threshold, Boolean(share_of))}?`;
  });
  const more = queries.length > QUESTIONS_NAMED ? [`and ${queries.length - QUESTIONS_NAMED} more`] : [];
  return [...named, ...more].join("; ");
}
