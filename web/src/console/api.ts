/** The server that served this page, and what the page knows of the connection to it. */

import { Client, type types } from "dpvar-client";

export const SERVER = new URL(".", location.href).href.replace(/\/$/, "");

/** Fires `refused` when a key is needed, and `lost` or `found` as the server stops or starts answering. */
export const connection = new EventTarget();

const KEY = "dpvar.key";

export const hasKey = (): boolean => sessionStorage.getItem(KEY) !== null;

export function setKey(key: string | null): void {
  if (key) sessionStorage.setItem(KEY, key);
  else sessionStorage.removeItem(KEY);
}

/** Leaves nothing of one person's work in the tab, in storage or in memory, for the next. */
export function signOut(): void {
  for (const name of Object.keys(sessionStorage))
    if (name.startsWith("dpvar.")) sessionStorage.removeItem(name);
  location.reload();
}

/** For what only reads. It outlasts any outage, and stops when its page is left. */
export const client = new Client({ url: SERVER, retryFor: Infinity, fetch: send });

/** For what a button changes. It soon gives up, so that nothing happens long after it was asked for. */
export const briefClient = new Client({ url: SERVER, retryFor: 10, fetch: send });

/** For what cannot be undone. It is sent once, so that it never happens after the user has thought better of it. */
export const onceClient = new Client({ url: SERVER, retryFor: 0, fetch: send });

async function send(url: RequestInfo | URL, init?: RequestInit): Promise<Response> {
  const gone = init?.body instanceof FormData && (await unreadable(init.body));
  if (gone) {
    // `fetch` would fail just as it does in an outage, and the client would try again. A refusal is final.
    const detail = `"${gone.name}" has been moved, changed or deleted since you chose it. Choose it again.`;
    return Response.json(
      { detail },
      { status: 400, headers: { "Content-Type": "application/problem+json" } },
    );
  }
  const headers = new Headers(init?.headers);
  const key = sessionStorage.getItem(KEY);
  if (key) headers.set("Authorization", `Bearer ${key}`);
  try {
    const reply = await fetch(url, { ...init, headers });
    connection.dispatchEvent(new Event(reply.status > 501 && reply.status < 505 ? "lost" : "found"));
    if (reply.status === 401 && key === sessionStorage.getItem(KEY))
      connection.dispatchEvent(new Event("refused"));
    return reply;
  } catch (error) {
    if (!init?.signal?.aborted) connection.dispatchEvent(new Event("lost"));
    throw error;
  }
}

/** Whose jobs the key reaches. */
export async function tenant(signal: AbortSignal): Promise<string | undefined> {
  const reply = await send(`${SERVER}/v1/jobs?limit=1`, { signal });
  return reply.ok ? ((await reply.json()) as types.JobList).tenant : undefined;
}

async function unreadable(form: FormData): Promise<File | undefined> {
  for (const file of form.values()) {
    if (typeof file === "string") continue;
    try {
      // The whole file's stream, since a slice of one whose size is no longer known is empty, and reads well.
      const reader = file.stream().getReader();
      await reader.read();
      await reader.cancel();
    } catch {
      return file;
    }
  }
}

export function withQuery(path: string, params: Record<string, string | string[] | undefined>): string {
  const pairs = Object.entries(params).flatMap(([name, values = []]) =>
    [values].flat().map((one) => [name, one]),
  );
  return `${path}?${new URLSearchParams(pairs)}`;
}

export function save(content: Blob, name: string): void {
  const link = Object.assign(document.createElement("a"), {
    href: URL.createObjectURL(content),
    download: name,
  });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
