/** Requests that get through restarts, rate limits and dropped connections. */

import { ApiError, refusal, UnreachableError } from "./errors.js";
import type { paths } from "./schema.js";

export interface ClientOptions {
  /** The server's address. Default: http://127.0.0.1:8000. */
  url?: string | URL;
  /** An API key, or a job's token. */
  key?: string;
  /** For how many seconds to retry a request that fails for a passing reason. Default: 60. */
  retryFor?: number;
  /** Stands in for the global `fetch`. */
  fetch?: typeof fetch;
}

/** A file's content. In Node, `await openAsBlob(path)` streams one from disk. */
export type Table = Blob | Uint8Array;

export interface Abortable {
  signal?: AbortSignal;
}

type Value = boolean | string | number | null | undefined;
type Method = "get" | "post" | "put" | "delete";

/** "get /v1/jobs/{job_id}" and so on, for every operation in the document and no other. */
type Route = {
  [P in keyof paths]: { [M in Method]: paths[P][M] extends undefined ? never : `${M} ${P}` }[Method];
}[keyof paths];
type Operation<R> = R extends `${infer M extends Method} ${infer P extends keyof paths}`
  ? paths[P][M]
  : never;
type Json<T> = T extends { content: { "application/json": infer Body } } ? Body : never;
type Reply<R> =
  Operation<R> extends { responses: infer All } ? Json<All[keyof All & (200 | 201 | 202)]> : never;

export interface Call extends Abortable {
  /** Fill the route's `{...}`, in order. */
  ids?: string[];
  params?: Record<string, Value | readonly Value[]>;
  headers?: Record<string, string>;
  /** JSON; with `tables`, the part `spec`. */
  body?: object;
  tables?: Record<string, Table | Table[] | undefined>;
  /** `unsent`: only while the server surely has not acted. */
  retry?: "unsent" | "never";
  /** A 404 after an attempt whose reply was lost then means that the attempt worked. */
  deletes?: boolean;
}

const DECLINED = [429, 503];
const LOST_BY_A_PROXY = [502, 504];

export class Session {
  readonly #base: string;
  readonly #headers: Record<string, string>;
  readonly #retryFor: number;
  readonly #fetch: typeof fetch;

  constructor({ url = "http://127.0.0.1:8000", key, retryFor = 60, fetch: own }: ClientOptions) {
    if (!/^https?:\/\//i.test(String(url))) {
      throw new TypeError(`url: this must start with http:// or https://, but got "${url}".`);
    }
    this.#base = String(url).replace(/\/+$/, "");
    this.#headers = key ? { Authorization: `Bearer ${key.trim()}` } : {};
    this.#retryFor = retryFor;
    this.#fetch = own ?? ((...request) => fetch(...request));
  }

  async send(route: Route, call: Call = {}): Promise<{ reply: Response; content: Blob }> {
    const [method = "", template = ""] = route.split(" ");
    const url = this.#address(template, call);
    const body = encoded(call);
    const type = typeof body === "string" ? { "Content-Type": "application/json" } : undefined;
    const headers = new Headers({ ...this.#headers, ...type, ...call.headers });
    const init = { method: method.toUpperCase(), headers, body, signal: call.signal };
    let deadline: number | undefined;
    let mayHaveActed = false;
    for (let backoff = 0.25; ; backoff = Math.min(2 * backoff, 5)) {
      const outcome = await this.#attempt(url, init);
      let [failure, asked] = [outcome as Error, 0];
      if (outcome instanceof Error) {
        mayHaveActed ||= !wasRefused(outcome);
      } else {
        const { reply, content } = outcome;
        if (reply.ok || (call.deletes && reply.status === 404 && mayHaveActed)) return outcome;
        [failure, asked] = [await refusal(reply, content), retryAfter(reply)];
        if (LOST_BY_A_PROXY.includes(reply.status)) mayHaveActed = true;
        else if (!DECLINED.includes(reply.status)) throw failure;
      }
      const now = performance.now() / 1000;
      const left = (deadline ??= now + this.#retryFor) - now;
      if (left <= asked || call.retry === "never" || (call.retry === "unsent" && mayHaveActed)) throw failure;
      await sleep(Math.max(asked, Math.min(backoff * (0.5 + Math.random() / 2), left)), call.signal);
    }
  }

  async json<R extends Route>(route: R, call?: Call): Promise<Reply<R>> {
    return decoded(await this.send(route, call));
  }

  async file(route: Route, call?: Call): Promise<Blob> {
    return (await this.send(route, call)).content;
  }

  /** A POST that takes effect once, however often it is sent. */
  create<R extends Route>(route: R, { idempotencyKey, ...call }: Call & { idempotencyKey?: string }) {
    return this.json(route, { ...call, headers: { "Idempotency-Key": idempotencyKey ?? freshKey() } });
  }

  async *pages<R extends Route>(route: R, call: Call): AsyncGenerator<Reply<R>> {
    for (let cursor: string | null = null; ;) {
      const page: Reply<R> = await this.json(route, { ...call, params: { ...call.params, cursor } });
      yield page;
      const { next } = page as { next: string | null };
      if (next === null) return;
      // Only the cursor is taken, since behind a proxy `next` can name a host that must not get the key.
      cursor = new URL(next).searchParams.get("cursor");
    }
  }

  /** The content is read here, so that a reply that breaks off is retried too. */
  async #attempt(
    url: URL,
    init: RequestInit,
  ): Promise<{ reply: Response; content: Blob } | UnreachableError> {
    try {
      const reply = await this.#fetch(url, init);
      return { reply, content: await reply.blob() };
    } catch (cause) {
      init.signal?.throwIfAborted();
      const hint =
        typeof location === "undefined" || location.origin === url.origin
          ? ""
          : `, with ${location.origin} in DPVAR_CORS_ORIGINS`;
      return new UnreachableError(`No reply from ${this.#base}. Is dpvar running there${hint}?`, { cause });
    }
  }

  #address(template: string, { ids = [], params = {} }: Call): URL {
    let filled = 0;
    const url = new URL(this.#base + template.replace(/\{\w+\}/g, () => pathStep(ids[filled++])));
    for (const [name, given] of Object.entries(params)) {
      if (Array.isArray(given) && !given.length) {
        throw new TypeError(`${name}: an empty list would filter nothing out. Name some, or leave it out.`);
      }
      for (const value of [given].flat()) if (value != null) url.searchParams.append(name, String(value));
    }
    return url;
  }
}

export async function decoded<T>({ reply, content }: { reply: Response; content: Blob }): Promise<T> {
  if (!reply.headers.get("content-type")?.includes("json")) {
    const remedy = "Check that this is the address of a dpvar server.";
    throw new ApiError(`${reply.url} did not answer with JSON. ${remedy}`, reply.status);
  }
  return JSON.parse(await content.text()) as T;
}

/** `Retry-After` in seconds, from either of its forms; 0 if there is none. */
export function retryAfter(reply: Response): number {
  const value = reply.headers.get("retry-after") ?? "";
  return /^\d+$/.test(value) ? Number(value) : Math.max((Date.parse(value) - Date.now()) / 1000, 0) || 0;
}

export function sleep(seconds: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = () => {
      clearTimeout(timer);
      reject(signal?.reason);
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve();
    }, seconds * 1000);
    signal?.addEventListener("abort", abort, { once: true });
  });
}

function encoded({ body, tables = {} }: Call): string | FormData | undefined {
  const json = body && asJson(body);
  const files = Object.entries(tables).flatMap(([name, given]) =>
    given === undefined ? [] : [given].flat().map((table) => [name, table] as const),
  );
  if (!files.length) return json;
  const form = new FormData();
  if (json) form.append("spec", new Blob([json], { type: "application/json" }), "spec.json");
  for (const [name, table] of files) {
    if (table instanceof Blob) form.append(name, table, (table as File).name || name);
    else if (table instanceof Uint8Array) form.append(name, new Blob([table as BlobPart]), name);
    else
      throw new TypeError(
        `${name}: this must be a Blob or bytes. For a path, use \`await openAsBlob(path)\`.`,
      );
  }
  return form;
}

export function asJson(value: object): string {
  return JSON.stringify(value, refuseNonFinite);
}

/** JSON would make it null, which the server takes for a field left out. */
function refuseNonFinite(field: string, value: unknown): unknown {
  if (typeof value === "number" && !Number.isFinite(value)) {
    throw new TypeError(`${field}: this must be a finite number, but got ${value}.`);
  }
  return value;
}

function pathStep(id: unknown): string {
  // Each of these would name another route.
  if (typeof id !== "string" || /^\.{0,2}$|\//.test(id)) {
    throw new TypeError(`This is not an id: ${JSON.stringify(id)?.slice(0, 60)}. Pass a record's \`id\`.`);
  }
  return encodeURIComponent(id);
}

/** Node says why a connection failed. Browsers do not. */
function wasRefused(error: Error): boolean {
  return (
    ((error.cause as Error | undefined)?.cause as { code?: string } | undefined)?.code === "ECONNREFUSED"
  );
}

/** Not `crypto.randomUUID`, which pages served over plain HTTP lack. */
function freshKey(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}
