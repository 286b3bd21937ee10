/** Gathers the queries of a page's elements into as few requests as will do. */

import { Client, InputError, type types } from "dpvar-client";

export interface Source {
  server: string;
  job: string;
  token?: string;
  confidence?: number;
}

export type Question = Omit<types.Query, "name">;

export interface Answer {
  rows: types.Row[];
  footnote: string;
  warnings: string[];
}

interface Waiting {
  question: Question;
  listeners: { resolve: (answer: Answer) => void; reject: (error: unknown) => void }[];
}

const MOST_IN_A_REQUEST = 250;
const GATHER_MILLISECONDS = 10;
const RETRY_SECONDS = 15;
const batches = new Map<string, Map<string, Waiting>>();

export function ask(source: Source, question: Question): Promise<Answer> {
  const [to, what] = [JSON.stringify(source), JSON.stringify(question)];
  const batch = batches.get(to) ?? new Map<string, Waiting>();
  if (!batch.size) {
    batches.set(to, batch);
    setTimeout(async () => {
      batches.delete(to);
      const all = [...batch.values()];
      while (all.length) await send(source, all.splice(0, MOST_IN_A_REQUEST));
    }, GATHER_MILLISECONDS);
  }
  const waiting = batch.get(what) ?? { question, listeners: [] };
  batch.set(what, waiting);
  return new Promise((resolve, reject) => waiting.listeners.push({ resolve, reject }));
}

async function send(source: Source, batch: Waiting[]): Promise<void> {
  try {
    const client = new Client({ url: source.server, key: source.token, retryFor: RETRY_SECONDS });
    const queries = batch.map(({ question }, i) => ({ ...question, name: String(i) }));
    const reply = await client.queryJob(source.job, { queries, confidence: source.confidence });
    const answers = batch.map(() => ({
      rows: [] as types.Row[],
      footnote: reply.footnote,
      warnings: reply.warnings,
    }));
    for (const row of reply.estimates) answers[Number(row.query)]?.rows.push(row);
    batch.forEach(({ listeners }, i) => listeners.forEach(({ resolve }) => resolve(answers[i]!)));
  } catch (error) {
    // One element's mistake, or the cap on a request's work, must not blank the rest of the page.
    if (error instanceof InputError && batch.length > 1 && error.problems[0]?.place !== "confidence") {
      await send(source, batch.slice(0, batch.length >> 1));
      await send(source, batch.slice(batch.length >> 1));
    } else {
      for (const { listeners } of batch) listeners.forEach(({ reject }) => reject(error));
    }
  }
}
