/** Questions as the form holds them, and as the API takes them. */

import type { types } from "dpvar-client";
import { parsed } from "../controls";
import { type Selection, title } from "../describe";
import type { Group, Table } from "../labels";
import { refusal } from "../problems";
import type { Events } from "./events";

export interface People {
  /** A named group, `ANY` for those of `anyOf`, or empty for everyone. */
  group: string;
  anyOf: string[];
  /** `voting_age`, `under_18`, or empty for all ages. */
  age: string;
  /** No categories means all of them. */
  where: [attribute: string, categories: string[]][];
}

export interface Rate {
  /** Without these, `column` is one of the geography list's. */
  events?: Events;
  column: string;
  per: string;
  /** Whether a place with no number has no events. */
  blanks: boolean;
  /** Whether the events vary by chance, as a Poisson count does. */
  chance: boolean;
}

export interface Question {
  /** `count`, `share`, `rate`, or `median:NAME` for that of an attribute. */
  estimate: string;
  rate: Rate;
  who: People;
  /** `everyone`, `voting_age`, `under_18`, or `other` for `others`. Until it is chosen, it follows `who`. */
  base?: string;
  others: People;
  /** `level:NAME`, `column:NAME` or `PLAN`. */
  place: string;
  /** Names or GEOIDs, between semicolons. */
  within: string;
  by: string[];
  threshold: string;
  name: string;
  /** Stands in place of all the rest, but for the threshold. */
  json?: string;
}

export const ANY = "any of";
export const PLAN = "plan:districts";
export const AGES = ["voting_age", "under_18"];

const EVERYONE: People = { group: "", anyOf: [], age: "", where: [] };
const NO_RATE: Rate = { column: "", per: "100000", blanks: false, chance: false };
const COMFORTABLE_ROWS = 5000;
const MOST_CELLS = 1_000_000;

export function blankQuestion({ levels }: Table): Question {
  const level = levels.findLast(({ nodes }) => nodes <= COMFORTABLE_ROWS)?.name ?? "root";
  return {
    estimate: "count",
    rate: NO_RATE,
    who: EVERYONE,
    others: EVERYONE,
    place: `level:${level}`,
    within: "",
    by: [],
    threshold: "",
    name: "",
  };
}

/** A publisher wants a margin for every count in the table, or as far down its levels as is practical. */
export function everyCell(table: Table): Question {
  const cells = table.attributes.reduce((product, { categories }) => product * categories.length, 1);
  if (cells > MOST_CELLS) return blankQuestion(table);
  const level = table.levels.findLast(({ nodes }) => nodes * cells <= MOST_CELLS)?.name ?? "root";
  return { ...blankQuestion(table), place: `level:${level}`, by: table.attributes.map(({ name }) => name) };
}

/** The attributes whose categories are numbers or bands of them, such as 0-4 and 85+, and so have a median. */
export const ordered = ({ attributes }: Table): string[] =>
  attributes
    .filter(
      ({ categories }) =>
        categories.length > 1 && categories.every((label) => /^[\d.]+(-\d+|\+)?$/.test(label)),
    )
    .map(({ name }) => name);

/** Hispanic adults are a share of adults, unless the user says otherwise. Adults alone are a share of everyone. */
export function baseOf({ base, who, by }: Question, table: Table): string {
  if (base) return base;
  const ticked = who.where.filter(([, categories]) => categories.length);
  const ages = String(new Map(ticked).get("voting_age"));
  const age = who.age || { "18_plus": "voting_age", under_18: "under_18" }[ages];
  const isNarrower =
    who.group || [...ticked.map(([name]) => name), ...by].some((name) => name !== "voting_age");
  return age && isNarrower && table.groups.includes(age as Group) ? age : "everyone";
}

function selection({ group, anyOf, age, where }: People): Selection {
  const groups = [group === ANY ? "" : group, age].filter(Boolean) as Group[];
  const ticked = where.filter(([, categories]) => categories.length);
  return {
    groups: groups.length ? groups : undefined,
    any_of: group === ANY && anyOf.length ? anyOf.map((one) => ({ groups: [one as Group] })) : undefined,
    where: ticked.length ? Object.fromEntries(ticked) : undefined,
  };
}

export const placesIn = (within: string): string[] =>
  within
    .split(/;|(?<=\d)\s*,(?=\s*\d)/)
    .map((piece) => piece.trim())
    .filter(Boolean);

/** Without its name, and without a plan's districts, which are read from their file when the job is sent. */
export function queryOf(question: Question, table: Table): Omit<types.Query, "name"> {
  const [, kind, place] = /^(\w+):(.*)$/s.exec(question.place)!;
  const within = kind === "level" && place !== "root" ? placesIn(question.within) : [];
  const base = baseOf(question, table);
  const denominator =
    base === "other" ? selection(question.others) : base === "everyone" ? {} : { groups: [base as Group] };
  const { estimate, rate } = question;
  const numerator = { column: rate.column, default: rate.blanks ? 0 : undefined, rows: rate.events?.rows };
  return {
    level: kind === "level" ? place : undefined,
    areas_from: kind === "column" ? place : undefined,
    within: within.length ? within : undefined,
    ...selection(question.who),
    by: question.by.length ? question.by : undefined,
    share_of: estimate === "share" ? denominator : undefined,
    quantile: estimate.startsWith("median:") ? { attribute: estimate.slice("median:".length) } : undefined,
    rate:
      estimate === "rate"
        ? { numerator, per: Number(rate.per), events: rate.chance ? "poisson" : undefined }
        : undefined,
  };
}

/** A question in words, which is also its name unless it is given another. */
export function sentence(question: Question, table: Table): string {
  const query = queryOf(question, table);
  const text = question.place === PLAN ? title(query, table, "district") : title(query, table);
  return text + (query.within ? `, in ${query.within.join(" and ")}` : "");
}

export function querySpecs(questions: Question[], table: Table): types.Query[] {
  const taken = new Set(questions.map(({ name }) => name.trim()));
  const distinct = (text: string) => {
    const stem = [...text].length > 190 ? `${[...text].slice(0, 189).join("")}…` : text;
    let made = stem;
    for (let i = 2; taken.has(made); i++) made = `${stem} (${i})`;
    taken.add(made);
    return made;
  };
  return questions.map((question, i) => {
    if (question.json !== undefined)
      return { name: distinct(`Question ${i + 1}`), ...parsed<object>(`queries[${i}]`, question.json) };
    const sides = {
      any_of: question.who,
      share_of: question.estimate === "share" && question.base === "other" ? question.others : EVERYONE,
    };
    for (const [field, { group, anyOf }] of Object.entries(sides))
      if (group === ANY && !anyOf.length) throw refusal(`queries[${i}].${field}`, "Tick at least one group.");
    const query = queryOf(question, table);
    const who = JSON.stringify(selection(question.who));
    if (query.share_of && !query.by && ["{}", JSON.stringify(query.share_of)].includes(who))
      throw refusal(
        `queries[${i}].groups`,
        "A share needs a part of its whole. Choose a group or some categories, or something to split by.",
      );
    // The job's page knows a plan by its query's name.
    const own = question.name.trim();
    const name = own && question.place === PLAN && !/district/i.test(own) ? `${own}, by district` : own;
    return { name: name || distinct(sentence(question, table)), ...query };
  });
}
