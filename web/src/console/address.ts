/** What a page keeps after the `?` of its address, so that a reload or a copied link shows the same. */

import { useEffect, useState } from "preact/hooks";

export type Params = Record<string, string | undefined>;

// Browsers refuse to rewrite an address many times a second.
const SETTLE_MILLISECONDS = 100;

export function route(): { path: string[]; params: Params } {
  const [path = "", query = ""] = location.hash.split("?");
  return { path: path.split("/").slice(1), params: Object.fromEntries(new URLSearchParams(query)) };
}

export function address(path: string[], params: Params = {}): string {
  const query = String(
    new URLSearchParams(Object.entries(params).filter(([, value]) => value) as string[][]),
  );
  return `#/${path.join("/")}${query && `?${query}`}`;
}

export function useParams(): [Params, (changes: Params) => void] {
  const [params, setParams] = useState(route().params);
  useEffect(() => {
    const { path } = route();
    const write = () =>
      String(route().path) === String(path) && history.replaceState(null, "", address(path, params));
    const timer = setTimeout(write, SETTLE_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [params]);
  return [params, (changes) => setParams((before) => ({ ...before, ...changes }))];
}
