/** What the server can fetch of the census. */

import type { types } from "dpvar-client";
import { client } from "../api";

let known: Promise<types.Census> | undefined;

/** It is asked for once, since it lists every line of every table. */
export function catalog(): Promise<types.Census> {
  return (known ??= client.getCensus().catch((error) => {
    known = undefined;
    throw error;
  }));
}
