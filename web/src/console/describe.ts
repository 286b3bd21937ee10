/** Any query in plain words: whom it counts, out of whom, and where. */

import type { types } from "dpvar-client";
import {
  attributeLabel,
  capital,
  categoryLabel,
  countsHousing,
  everyone,
  groupLabel,
  levelWord,
  type Table,
} from "./labels";
import { counted, number, percent } from "./words";

export type Selection = Pick<types.Query, "where" | "where_not" | "groups" | "any_of">;
type Query = Omit<types.Query, "name">;

const MOST_LISTED = 4;

/** Empty for everyone. */
function conditions({ where, where_not, groups, any_of }: Selection, table: Table): string[] {
  const categories = (kept: Selection["where"] | null) =>
    Object.entries(kept ?? {}).map(([name, chosen]) => {
      const labels = chosen.map((category) => categoryLabel(table, name, category));
      if (labels.length > MOST_LISTED) return `${attributeLabel(name)}: ${labels.length} categories`;
      const needsItsName = labels.some(
        (label) => !/\p{L}{3}/u.test(label) || /^(yes|other|true|false)$/i.test(label),
      );
      return (needsItsName ? `${attributeLabel(name)} ` : "") + labels.join(" or ");
    });
  const left = categories(where_not);
  return [
    ...(any_of ? [any_of.map((one) => conditions(one, table).join(" and ") || "anyone").join(" or ")] : []),
    ...(groups ?? []).map(groupLabel),
    ...categories(where),
    ...(left.length ? [`all but ${left.join(" and ")}`] : []),
  ];
}

function people(selection: Selection, table: Table): string {
  const text = conditions(selection, table).join(", ");
  if (text === "18 and over") return "adults (18 and over)";
  return text || everyone(table);
}

/** What a share, ratio or difference is set against. */
function against(base: NonNullable<Query["share_of" | "minus"]>, by: string[], table: Table): string {
  if (typeof base === "number") return number(base, 12);
  if ("column" in base) return `your own figures in “${base.column}”`;
  const split = (base.by ?? by).map((name) => attributeLabel(name).toLowerCase());
  return people(base, table) + (split.length ? `, of the same ${split.join(" and ")}` : "");
}

/** Such as "mean income", for a query of one of the release's sums. */
function amountOf({ sum, mean }: Query): string | undefined {
  return mean ? `mean ${mean}` : typeof sum === "string" ? `total ${sum}` : undefined;
}

function placeWord(query: Query): string | undefined {
  if (query.areas) return "area";
  const level = query.areas_from ?? query.level;
  return level && level !== "root" ? levelWord(level) : undefined;
}

/** Such as "Hispanic or Latino, as a share of adults (18 and over), by tract". */
export function title(query: Query, table: Table, place = placeWord(query)): string {
  const [by, own] = [query.by ?? [], conditions(query, table).join(", ")];
  const all = countsHousing(table) ? "housing units" : table.preset ? "population" : "total";
  const who = own || (table.partial ? everyone(table) : all);
  const { share_of, ratio_to, minus, quantile, rate, sum } = query;
  let what = who;
  if (share_of) what = `${own ? `${own}, as a share` : "share"} of ${against(share_of, [], table)}`;
  if (ratio_to) what = `${who}, divided by ${against(ratio_to, by, table)}`;
  if (minus) what = `${who}, less ${against(minus, by, table)}`;
  if (Array.isArray(sum)) what = `a weighted sum of ${people(query, table)}`;
  if (amountOf(query)) {
    const other = (base: Query["share_of" | "minus"], verb: string, split = by) =>
      base ? `, ${verb} that of ${against(base, split, table)}` : "";
    what = `${amountOf(query)}${own ? ` of ${people(query, table)}` : ""}`;
    what += other(share_of, "as a share of", []) + other(ratio_to, "divided by") + other(minus, "less");
  }
  if (rate)
    what = `${rate.standard ? "standardised " : ""}“${rate.numerator.column || "events"}” per ${number(rate.per ?? 1)} ${own || !table.preset ? `of ${people(query, table)}` : countsHousing(table) ? all : "people"}`;
  if (quantile) {
    const rank =
      (quantile.probability ?? 0.5) === 0.5 ? "median" : `the ${percent(quantile.probability!)} point of`;
    what = `${rank} ${attributeLabel(quantile.attribute).toLowerCase()}${own || table.partial ? ` of ${people(query, table)}` : ""}`;
  }
  if (query.table) what = `table ${query.table}`;
  if (query.variables) what = counted(query.variables.length, "line") + " of the census";
  const splits = [
    ...(place ? [place] : []),
    ...by.map((name) => attributeLabel(name).replace(/^(?!Hisp)./, (c) => c.toLowerCase())),
  ];
  return capital(what) + (splits.length ? `${what === all ? "" : ","} by ${splits.join(" and ")}` : "");
}

/** What each row is divided by, if anything. */
export function denominator(query: Query, table: Table, place = placeWord(query)): string | undefined {
  const whom =
    (query.share_of && against(query.share_of, [], table)) ??
    (query.ratio_to && against(query.ratio_to, query.by ?? [], table)) ??
    (query.rate && people(query, table));
  if (!whom) return undefined;
  // A table may be of adults alone.
  const all = whom === "everyone" ? "everyone whom the table counts" : whom;
  return (
    (amountOf(query) ? `the ${amountOf(query)} of ${all}` : all) + (place ? `, in the same ${place}` : "")
  );
}
