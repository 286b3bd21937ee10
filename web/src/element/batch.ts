/** Gathers the queries of a page's elements into as few requests as will do. */

import { Client, InputError, UnreachableError, type types } from "dpvar-client";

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
const TIMEOUT_SECONDS = 30;
const batches = new Map<string, Map<string, Waiting>>();

export function ask(source: Source, question: Question): Promise<Answer> {
  const [to, what] = [JSON.stringify(source), JSON.stringify(question)];
  const batch = batches.get(to) ?? new Map<string, Waiting>();
  if (!batch.size) {
    batches.set(to, batch);
    setTimeout(async () => {
      batches.delete(to);
      const all = [...batch.values()];
      try {
        for (let i = 0; i < all.length; i += MOST_IN_A_REQUEST)
          await send(source, all.slice(i, i + MOST_IN_A_REQUEST));
      } catch (error) {
        // Those that have their answers keep them.
        for (const waiting of all) fail(waiting, error);
      }
    }, GATHER_MILLISECONDS);
  }
  const waiting = batch.get(what) ?? { question, listeners: [] };
  batch.set(what, waiting);
  return new Promise((resolve, reject) => waiting.listeners.push({ resolve, reject }));
}

/** One element's mistake must not blank the others. This throws only what would befall any request. */
async function send(source: Source, batch: Waiting[]): Promise<void> {
  if (!batch.length) return;
  try {
    const reply = await request(source, batch);
    const answers = batch.map((_, i) => ({
      rows: [] as types.Row[],
      footnote: reply.footnote,
      warnings: [
        ...new Set(
          reply.doubts.filter(({ queries }) => queries?.includes(String(i)) ?? true).map(({ text }) => text),
        ),
      ],
    }));
    for (const row of reply.estimates) answers[Number(row.query)]?.rows.push(row);
    batch.forEach(({ listeners }, i) => listeners.forEach(({ resolve }) => resolve(answers[i]!)));
  } catch (error) {
    if (!(error instanceof InputError) || error.problems[0]?.place === "confidence") throw error;
    if (batch.length === 1) return fail(batch[0]!, error);
    const others = batch.filter((waiting, i) => {
      const own = ownError(error, i);
      if (own) fail(waiting, own);
      return !own;
    });
    if (others.length < batch.length) return send(source, others);
    await send(source, batch.slice(0, batch.length >> 1));
    await send(source, batch.slice(batch.length >> 1));
  }
}

async function request(source: Source, batch: Waiting[]): Promise<types.EstimatesReply> {
  const client = new Client({ url: source.server, key: source.token, retryFor: RETRY_SECONDS });
  const queries = batch.map(({ question }, i) => ({ ...question, name: String(i) }));
  const controller = new AbortController();
  const late = new UnreachableError(`No reply from ${source.server} in ${TIMEOUT_SECONDS} seconds.`);
  const timer = setTimeout(() => controller.abort(late), TIMEOUT_SECONDS * 1000);
  try {
    return await client.queryJob(
      source.job,
      { queries, confidence: source.confidence },
      { signal: controller.signal },
    );
  } finally {
    clearTimeout(timer);
  }
}

/** The part of a refusal that is one query's fault. The cap on a request's work is the fault of none. */
function ownError(error: InputError, query: number): InputError | undefined {
  const own = error.problems.filter(({ place }) => place.startsWith(`queries[${query}]`));
  if (!own.length || error.type.endsWith("limit-exceeded")) return undefined;
  const detail = own.map(({ message }) => message).join(" ");
  return new InputError(detail, error.status, error.type, own, error.requestId);
}

function fail({ listeners }: Waiting, error: unknown): void {
  for (const { reject } of listeners) reject(error);
}
