/** The server that served this page, and what the page knows of the connection to it. */

import { Client } from "dpvar-client";

export const SERVER = new URL(".", location.href).href.replace(/\/$/, "");

/** Fires `refused` when a key is needed, and `lost` or `found` as the server stops or starts answering. */
export const connection = new EventTarget();

const KEY = "dpvar.key";

export const hasKey = (): boolean => sessionStorage.getItem(KEY) !== null;

export function setKey(key: string | null): void {
  if (key) sessionStorage.setItem(KEY, key);
  else sessionStorage.removeItem(KEY);
}

export const client = new Client({
  url: SERVER,
  retryFor: 120,
  async fetch(url, init) {
    const headers = new Headers(init?.headers);
    if (hasKey()) headers.set("Authorization", `Bearer ${sessionStorage.getItem(KEY)}`);
    try {
      const reply = await fetch(url, { ...init, headers });
      connection.dispatchEvent(new Event(reply.status > 501 && reply.status < 505 ? "lost" : "found"));
      if (reply.status === 401) connection.dispatchEvent(new Event("refused"));
      return reply;
    } catch (error) {
      if (!init?.signal?.aborted) connection.dispatchEvent(new Event("lost"));
      throw error;
    }
  },
});

export function save(content: Blob, name: string): void {
  const link = Object.assign(document.createElement("a"), {
    href: URL.createObjectURL(content),
    download: name,
  });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
