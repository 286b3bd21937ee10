/** Gathers the queries of a page's elements into few requests, which a browser or a CDN can cache. */

import { Client, InputError, UnreachableError, type types } from "dpvar-client";

export interface Source {
  server: string;
  /** A publication's name, or else a job's id. */
  name: string;
  isPublication: boolean;
  token?: string;
  confidence?: number;
}

export type Question = Omit<types.Query, "name">;

export interface Answer {
  rows: types.Row[];
  footnote: string;
  doubts: types.RaisedDoubt[];
  job: string;
}

interface Waiting {
  question: Question;
  answer?: Answer;
  listeners: { resolve: (answer: Answer) => void; reject: (error: unknown) => void }[];
}

/** CDNs and proxies take URLs of 8 kB. A query that is longer by itself goes in a POST. */
const LONGEST_QUERIES = 6000;
const GATHER_MILLISECONDS = 10;
const RETRY_SECONDS = 15;
const TIMEOUT_SECONDS = 30;
const batches = new Map<string, Map<string, Waiting>>();
/** By address: the job whose figures the page shows. */
const shown = new Map<string, string>();
const swaps = new EventTarget();

/** With its token, since two tenants may use one name. */
function addressOf({ server, name, token }: Source): string {
  return JSON.stringify([server, name, token]);
}

/** Calls `listener` once another job has answered there, and so outdated the figures that came before. */
export function onSwap(source: Source, listener: () => void, signal: AbortSignal): void {
  swaps.addEventListener(addressOf(source), listener, { signal });
}

export function ask(source: Source, question: Question): Promise<Answer> {
  const [to, what] = [JSON.stringify(source), JSON.stringify(question)];
  const batch = batches.get(to) ?? new Map<string, Waiting>();
  if (!batch.size) {
    batches.set(to, batch);
    setTimeout(async () => {
      batches.delete(to);
      const all = [...batch.values()];
      try {
        await sendAll(source, all);
      } catch (error) {
        return all.forEach((waiting) => fail(waiting, error));
      }
      for (const { answer, listeners } of all)
        if (answer) listeners.forEach(({ resolve }) => resolve(answer));
    }, GATHER_MILLISECONDS);
  }
  const waiting = batch.get(what) ?? { question, listeners: [] };
  batch.set(what, waiting);
  return new Promise((resolve, reject) => waiting.listeners.push({ resolve, reject }));
}

/**
 * A page must not show two releases side by side, as it would if a cache held a part from before a swap, or if
 * a figure were asked for after one. A POST passes every cache, and so tells which job answers now.
 */
async function sendAll(source: Source, all: Waiting[]): Promise<void> {
  try {
    for (const part of parts(all)) await send(source, part, "url");
  } catch (error) {
    for (const waiting of all) if (!waiting.answer) fail(waiting, error);
  }
  const address = addressOf(source);
  const jobs = () => new Set(all.flatMap(({ answer }) => answer?.job ?? []));
  let doubtful = shown.has(address) && !jobs().has(shown.get(address)!);
  for (; doubtful || jobs().size > 1; doubtful = false) {
    const answered = all.filter(({ answer }) => answer);
    for (const waiting of answered) waiting.answer = undefined;
    for (const part of parts(answered)) await send(source, part, "body");
  }
  const [job] = jobs();
  if (job === undefined || job === shown.get(address)) return;
  shown.set(address, job);
  swaps.dispatchEvent(new Event(address));
}

function parts(all: Waiting[]): Waiting[][] {
  const found: Waiting[][] = [];
  let length = Infinity;
  for (const waiting of all) {
    const own = lengthInUrl(waiting);
    if ((length += own) > LONGEST_QUERIES) {
      found.push([]);
      length = own;
    }
    found.at(-1)!.push(waiting);
  }
  return found;
}

function lengthInUrl({ question }: Waiting): number {
  return `&${new URLSearchParams({ query: JSON.stringify(question) })}`.length;
}

/** One element's mistake must not blank the others. This throws only what would befall any request. */
async function send(source: Source, batch: Waiting[], by: "url" | "body"): Promise<void> {
  if (!batch.length) return;
  try {
    const reply = await request(source, batch, by);
    const answers = batch.map((_, i) => ({
      rows: [] as types.Row[],
      footnote: reply.footnote,
      doubts: reply.doubts.filter(({ queries }) => queries?.includes(String(i)) ?? true),
      job: reply.job_id ?? source.name,
    }));
    for (const row of reply.estimates) answers[Number(row.query)]?.rows.push(row);
    batch.forEach((waiting, i) => (waiting.answer = answers[i]));
  } catch (error) {
    if (!(error instanceof InputError) || error.problems[0]?.place === "confidence") throw error;
    if (batch.length === 1) return fail(batch[0]!, error);
    const others = batch.filter((waiting, i) => {
      const own = ownError(error, i);
      if (own) fail(waiting, own);
      return !own;
    });
    if (others.length < batch.length) return send(source, others, by);
    await send(source, batch.slice(0, batch.length >> 1), by);
    await send(source, batch.slice(batch.length >> 1), by);
  }
}

async function request(
  { server, name, isPublication, token, confidence }: Source,
  batch: Waiting[],
  by: "url" | "body",
): Promise<types.EstimatesReply & { job_id?: string }> {
  const inUrl = by === "url" && lengthInUrl(batch[0]!) <= LONGEST_QUERIES;
  const client = new Client({ url: server, key: inUrl ? undefined : token, retryFor: RETRY_SECONDS });
  const controller = new AbortController();
  const late = new UnreachableError(`No reply from ${server} in ${TIMEOUT_SECONDS} seconds.`);
  const timer = setTimeout(() => controller.abort(late), TIMEOUT_SECONDS * 1000);
  try {
    const { signal } = controller;
    if (inUrl) {
      // The server names them by their order.
      const asked = {
        query: batch.map(({ question }) => ({ ...question, name: undefined })),
        confidence,
        token,
        signal,
      };
      return await (isPublication ? client.getPublicationRows(name, asked) : client.getRows(name, asked));
    }
    const body = { queries: batch.map(({ question }, i) => ({ ...question, name: String(i) })), confidence };
    return await client[isPublication ? "queryPublication" : "queryJob"](name, body, { signal });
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
