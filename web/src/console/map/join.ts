/** Which row each shape stands for. */

import { geoid, type Row } from "../results/columns";
import type { Shapes } from "./shapes";

export interface Join {
  property: string;
  /** For each shape. */
  rows: (Row | undefined)[];
  joined: number;
}

const GEOID_NAME = /^(aff)?geo_?(id|code)|fips|^blockid/i;
const withoutPrefix = (text: string) => text.replace(/^[0-9A-Z]{7}US/, "");

/** Joins on `chosen`, or else on the property that finds the most rows. */
export function join({ properties }: Pick<Shapes, "properties">, rows: Row[], chosen?: string): Join {
  const hasGeoids = rows.some((row) => row.geoid);
  const index = new Map<string, Row | undefined>();
  for (const row of rows) {
    const keys = row.geoid
      ? [row.geoid]
      : [row.geography, geoid(row.geography), row.geography.split("/").at(-1)!, row.place];
    // A name that two rows share joins neither.
    for (const key of new Set(keys.map(withoutPrefix))) index.set(key, index.has(key) ? undefined : row);
  }
  const find = (text: string) => {
    const key = withoutPrefix(text);
    // A GEOID that was saved as a number has lost its state's zero. Districts are numbered as 1 or as 001.
    return index.get(key) ?? index.get(hasGeoids ? `0${key}` : key.replace(/^0+(?=\d)/, ""));
  };
  const names = [...properties.keys()];
  // Any other property could match by chance, as a serial number matches a district's, and draw a wrong map.
  const likely = names.filter((name) =>
    hasGeoids ? GEOID_NAME.test(name) : !/^(o?f?id|objectid)(_\d+)?$/i.test(name),
  );
  const tried = chosen && properties.has(chosen) ? [chosen] : likely;
  const joins = tried.map((property) => {
    const found = properties.get(property)!.map(find);
    return { property, rows: found, joined: found.filter(Boolean).length };
  });
  const distinct = (one: Join) => new Set(one.rows.filter(Boolean)).size;
  const none = { property: "", rows: [], joined: 0 };
  return joins.reduce((best, next) => (distinct(next) > distinct(best) ? next : best), joins[0] ?? none);
}
