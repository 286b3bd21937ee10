/** The census's tables by subject, and a question about a place in words. */

import type { types } from "dpvar-client";
import { type CensusTable, levelWords, type Table } from "../labels";
import { termOf } from "../results/search";

export type Question = Partial<types.CensusQuestion>;

/** Stands for no table, which gives the total population. */
export const TOTAL = "total";

/** Each is offered if the server has its table. */
export const COMMON = [
  [TOTAL, "Population", "Everyone who lived there"],
  ["P2", "Race and Hispanic origin", "Hispanic people, and the others by race"],
  ["P4", "Adults, by race and origin", "The voting-age population"],
  ["P12", "Age and sex", "In bands of about five years"],
  ["H1", "Homes", "Occupied and vacant"],
  ["H4", "Owners and renters", "Occupied homes, by tenure"],
  ["P16", "Households", "Families, couples and people who live alone"],
  ["P5", "Group quarters", "Prisons, dormitories, nursing homes"],
] as const;

/**
 * Those with every word in their number or title, and then those with it in their lines. A table's repeats for
 * each race, such as P12B, are left out where it is found itself.
 */
export function tablesFound(tables: CensusTable[], search: string): CensusTable[] {
  const words = search.split(/\s+/).map(termOf);
  const holds = (text: string) => words.every((word) => termOf(text).includes(word));
  const titled = ({ name, title }: CensusTable) => `${name} ${title}`;
  const inLines = (table: CensusTable) => table.lines.some(({ label }) => holds(`${titled(table)} ${label}`));
  const first = tables.filter((table) => holds(titled(table)));
  const found = [...first, ...tables.filter((table) => !first.includes(table) && inLines(table))];
  const names = new Set(found.map(({ name }) => name));
  return found.filter(({ name }) => /\d$/.test(name) || !names.has(name.replace(/\D+$/, "")));
}

/** A job of the kind `census` may also be of a whole state, with queries of its own. */
export const isQuestion = (job: types.Job, spec: object): boolean =>
  job.kind === "census" && !("release" in spec);

export function subjectOf({ table, variables }: Question, { census }: Pick<Table, "census">): string {
  const names = new Set(table ? [table] : variables?.map((variable) => variable.split("_")[0]!));
  const described = [...names].map((name) => {
    const title = census?.find((own) => own.name === name.toUpperCase())?.title;
    return title ? `${title}, table ${name}` : `Table ${name}`;
  });
  return described.join("; ") || "Total population";
}

/** As it was asked. `found` is the name of the place that answered. */
export function placeOf({ name, within, level, state }: Question, found?: string): string {
  if (name) return found ?? name;
  const where = within ?? [state ?? []].flat().join(", ");
  return level ? `The ${levelWords(level)} of ${where}` : where;
}
