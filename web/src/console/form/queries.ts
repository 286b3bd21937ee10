/** Queries as the form holds them, and as the API takes them. */

import type { types } from "dpvar-client";

export interface QueryForm {
  name: string;
  level: string;
  /** Ids or geoids, between commas. */
  within: string;
  by: string[];
  /** No categories means all of them. */
  where: [attribute: string, categories: string[]][];
  share: boolean;
}

const COMFORTABLE_ROWS = 5000;

export function blankQuery({ levels }: types.Inspection): QueryForm {
  const level = levels.findLast(({ nodes }) => nodes <= COMFORTABLE_ROWS)?.name ?? "root";
  return { name: "", level, within: "", by: [], where: [], share: false };
}

/** A name for each query that was given none. */
export function suggestedNames(forms: QueryForm[]): string[] {
  const taken = new Set(forms.map(({ name }) => name.trim()));
  return forms.map(({ name, level, by, where, share }) => {
    if (name.trim()) return name.trim();
    const kept = where.flatMap(([, categories]) => categories);
    // "total" on a filtered count would mislead.
    const what = [
      ...(kept.length > 3 ? ["selected"] : kept),
      ...(share ? ["share"] : []),
      ...(by.length ? ["by", ...by] : []),
    ];
    const stem = [level, ...(what.length ? what : ["total"])].join("_").slice(0, 190);
    let made = stem;
    for (let i = 2; taken.has(made); i++) made = `${stem}_${i}`;
    taken.add(made);
    return made;
  });
}

export function querySpecs(forms: QueryForm[]): types.Query[] {
  const names = suggestedNames(forms);
  return forms.map((form, i) => {
    const within = form.within
      .split(",")
      .map((id) => id.trim())
      .filter(Boolean);
    const where = form.where.filter(([, categories]) => categories.length);
    return {
      name: names[i]!,
      level: form.level,
      within: within.length ? within : undefined,
      by: form.by.length ? form.by : undefined,
      where: where.length ? Object.fromEntries(where) : undefined,
      share_of: form.share ? {} : undefined,
    };
  });
}
