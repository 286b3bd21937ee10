/** A result held as typed columns, and searched, sorted and paged there. */

import type { types } from "dpvar-client";
import WORDS from "../../../../core/dpvar/reports/labels.json";
import { wording } from "../../flags";
import { categoryLabel, type Table } from "../labels";
import { isAmerican, type Place, placeName, postalCode } from "./places";
import { termOf, type Word, wordsIn } from "./search";

export interface QuerySummary {
  name: string;
  level: string;
  /** The attributes that it is broken down by. */
  axes: string[];
  rows: number;
  places: number;
  /** The position of its first row. */
  start: number;
}

export interface View {
  query: string;
  search: string;
  threshold: number | null;
  /** Null keeps the server's order. */
  sort: Sort | null;
  offset: number;
  limit: number;
}

export interface Sort {
  column: string;
  descending: boolean;
}

export type Answer = NonNullable<types.ComparisonAnswer["answer"]>;

export interface Row extends types.Row {
  /** In the whole result. */
  position: number;
  /** The geography, as people call it. */
  place: string;
  /** Whether it is above the threshold, if one was set. */
  answer: Answer | null;
}

export interface Page {
  rows: Row[];
  offset: number;
  matches: number;
  /** Of all the query's rows, whatever the search. */
  answers: Record<Answer | "none", number>;
}

// Columns that are worked out here. No attribute can have their names, which hold a control character.
export const PLACE = "\0place";
export const ANSWER = "\0answer";

export const ANSWERS: Record<Answer, string> = WORDS.answers;

/** Texts that sort in this order, and not by the alphabet. */
const RANKED = new Map([
  ["reliability", ["low", "medium", "high"]],
  [ANSWER, ["no", "unclear", "yes"]],
]);

class Texts {
  readonly codes: Uint32Array;
  readonly labels: (string | null)[] = [null];
  readonly #known = new Map<string | null, number>([[null, 0]]);

  constructor(rows: number) {
    this.codes = new Uint32Array(rows);
  }

  set(row: number, label: string | null): void {
    let code = this.#known.get(label);
    if (code === undefined) this.#known.set(label, (code = this.labels.push(label) - 1));
    this.codes[row] = code;
  }

  at(row: number): string | null {
    return this.labels[this.codes[row]!]!;
  }
}

export class Columns {
  readonly #numbers = new Map<string, Float64Array>();
  readonly #texts = new Map<string, Texts>();
  readonly #axes: string[];
  #arranged?: { key: string; positions: Uint32Array };
  #tested?: { key: string; answers: Page["answers"] };

  /** The attributes are the columns between `geography` and `value`. */
  constructor(
    readonly rows: number,
    schema: { name: string; numeric: boolean }[],
    readonly table: Table,
  ) {
    const names = schema.map(({ name }) => name);
    this.#axes = names.slice(names.indexOf("geography") + 1, names.indexOf("value"));
    for (const { name, numeric } of schema) {
      if (numeric) this.#numbers.set(name, new Float64Array(rows));
      else this.#texts.set(name, new Texts(rows));
    }
    for (const name of [PLACE, ANSWER]) this.#texts.set(name, new Texts(rows));
  }

  fill(name: string, start: number, values: ArrayLike<unknown>): void {
    const [numbers, texts] = [this.#numbers.get(name), this.#texts.get(name)];
    for (let i = 0; i < values.length; i++) {
      const value = values[i] ?? null;
      if (numbers) numbers[start + i] = value === null ? NaN : Number(value);
      else texts!.set(start + i, Array.isArray(value) ? value.join(" ") : (value as string | null));
    }
  }

  /** Call this once every column is filled. */
  finish(): QuerySummary[] {
    this.#namePlaces();
    const found: QuerySummary[] = [];
    const [{ codes }, { codes: places }] = [this.#text("query"), this.#text("geography")];
    for (let row = 0; row < this.rows; row++) {
      if (row === 0 || codes[row] !== codes[row - 1]) {
        const { query: name, level, cell } = this.#row(row);
        const axes = this.#axes.filter((axis) => Object.hasOwn(cell, axis));
        found.push({ name, level, axes, rows: 0, places: 1, start: row });
      } else if (places[row] !== places[row - 1]) found.at(-1)!.places++;
      found.at(-1)!.rows++;
    }
    return found;
  }

  page(view: View): Page {
    const all = this.#arrange(view);
    // An address may name a page that is not there.
    const offset = view.offset < all.length ? view.offset : 0;
    const rows = Array.from(all.subarray(offset, offset + view.limit), (row) => this.#row(row));
    return { rows, offset, matches: all.length, answers: this.#tested!.answers };
  }

  /** Where a row comes in a view, or -1. */
  indexOf(view: View, position: number): number {
    return this.#arrange(view).indexOf(position);
  }

  /** A query's rows of one category: one for each geography. */
  layer(query: string, cell: Row["cell"], threshold: number | null): Row[] {
    this.#test(query, threshold);
    const wanted = Object.entries(cell).map(([name, category]) => ({ column: this.#text(name), category }));
    const positions = this.#matching(query, "").filter((row) =>
      wanted.every(({ column, category }) => column.at(row) === category),
    );
    return Array.from(positions, (row) => this.#row(row));
  }

  #namePlaces(): void {
    const fields = ["level", "geography", "geoid", "geography_name"] as const;
    // Results from 0.1.0 have neither geoids nor names.
    const columns = fields.map((name) => (this.#axes.includes(name) ? undefined : this.#texts.get(name)));
    const places = this.#text(PLACE);
    for (let row = 0; row < this.rows; row++) {
      if (row && columns.every((column) => column?.codes[row] === column?.codes[row - 1])) {
        places.codes[row] = places.codes[row - 1]!;
      } else {
        const place = Object.fromEntries(fields.map((name, i) => [name, columns[i]?.at(row) ?? null]));
        places.set(row, placeName(place as Place, this.table));
      }
    }
  }

  /** Answers for one query's rows, from their intervals, as the server's downloads have them. */
  #test(query: string, threshold: number | null): void {
    const key = JSON.stringify([query, threshold]);
    if (this.#tested?.key === key) return;
    const [column, answers] = [new Texts(this.rows), { yes: 0, unclear: 0, no: 0, none: 0 }];
    const [value, lower, upper] = ["value", "lower", "upper"].map((name) => this.#numbers.get(name)!);
    for (const row of threshold === null ? [] : this.#matching(query, "")) {
      // A row with no figure, such as a share of nobody, is not close to anything.
      const open = Number.isNaN(value![row]) ? null : "unclear";
      const answer = lower![row]! > threshold! ? "yes" : upper![row]! <= threshold! ? "no" : open;
      column.set(row, answer);
      answers[answer ?? "none"]++;
    }
    this.#texts.set(ANSWER, column);
    this.#tested = { key, answers };
  }

  #arrange({ query, search, sort, threshold }: View): Uint32Array {
    this.#test(query, threshold);
    const key = JSON.stringify([query, search, sort, threshold]);
    if (this.#arranged?.key !== key) {
      const positions = this.#matching(query, search);
      const sortable = sort && (this.#numbers.has(sort.column) || this.#texts.has(sort.column));
      this.#arranged = { key, positions: sortable ? this.#sorted(positions, sort) : positions };
    }
    return this.#arranged.positions;
  }

  /** The columns that are searched, each with all that is shown of one of its labels. */
  #searched(): [name: string, shown: (label: string) => string[]][] {
    const own = (label: string) => [label];
    return [
      [PLACE, own],
      ["geography", own],
      ["geoid", own],
      ["flags", (flags) => flags.split(" ").map((flag) => wording(flag).label)],
      ["reliability", own],
      [ANSWER, (answer) => [ANSWERS[answer as Answer]]],
      ...this.#axes.map((axis): [string, typeof own] => [
        axis,
        (label) => [categoryLabel(this.table, axis, label), ...(axis === "variable" ? [label] : [])],
      ]),
    ];
  }

  #matching(query: string, search: string): Uint32Array {
    const queries = this.#text("query");
    const wanted = queries.labels.indexOf(query);
    const words = wordsIn(search, isAmerican(this.table) && this.#texts.has("geoid"));
    const searched = (words.length ? this.#searched() : [])
      .filter(([name]) => this.#texts.has(name))
      .map(([name, shown]) => {
        const { codes, labels } = this.#text(name);
        return { codes, terms: labels.map((label) => (label ? shown(label).map(termOf) : [])) };
      });
    const test = (word: Word) => {
      if ("matches" in word)
        return searched.map(({ codes, terms }) => ({
          codes,
          hits: terms.map((own) => own.some(word.matches)),
        }));
      const { codes, labels } = this.#text("geoid");
      return [{ codes, hits: labels.map((label) => postalCode(label ?? "") === word.state) }];
    };
    const tests = words.map(test);
    const found = new Uint32Array(this.rows);
    let count = 0;
    for (let row = 0; row < this.rows; row++) {
      if (queries.codes[row] !== wanted) continue;
      if (tests.every((columns) => columns.some(({ codes, hits }) => hits[codes[row]!])))
        found[count++] = row;
    }
    return found.slice(0, count);
  }

  /** Ties keep the server's order, and nulls come last either way. */
  #sorted(positions: Uint32Array, { column, descending }: Sort): Uint32Array {
    const keys = this.#keys(column);
    const sign = descending ? -1 : 1;
    const known = positions
      .filter((row) => !Number.isNaN(keys[row]))
      .sort((a, b) => sign * (keys[a]! - keys[b]!) || a - b);
    const sorted = new Uint32Array(positions.length);
    sorted.set(known);
    sorted.set(
      positions.filter((row) => Number.isNaN(keys[row])),
      known.length,
    );
    return sorted;
  }

  #keys(column: string): Float64Array {
    const numbers = this.#numbers.get(column);
    if (numbers) return numbers;
    const { codes, labels } = this.#text(column);
    const ranked = RANKED.get(column);
    const compare = ranked
      ? (a: string, b: string) => ranked.indexOf(a) - ranked.indexOf(b)
      : new Intl.Collator("en", { numeric: true }).compare;
    const ranks = new Float64Array(labels.length).fill(NaN);
    const order = [...labels.keys()].slice(1).sort((a, b) => compare(labels[a]!, labels[b]!));
    order.forEach((code, rank) => (ranks[code] = rank));
    return Float64Array.from(codes, (code) => ranks[code]!);
  }

  #row(position: number): Row {
    const row: Record<string, unknown> = {};
    for (const [name, numbers] of this.#numbers)
      row[name] = Number.isNaN(numbers[position]) ? null : numbers[position];
    for (const [name, texts] of this.#texts) if (!this.#axes.includes(name)) row[name] = texts.at(position);
    const cell = this.#axes
      .map((name) => [name, this.#text(name).at(position)])
      .filter(([, label]) => label !== null);
    const flags = row.flags ? String(row.flags).split(" ") : [];
    const { [PLACE]: place, [ANSWER]: answer, ...fields } = row;
    return { ...fields, cell: Object.fromEntries(cell), flags, position, place, answer } as Row;
  }

  #text(name: string): Texts {
    return this.#texts.get(name)!;
  }
}

/** A Census GEOID is the id's codes run together, but a block's leaves out its block group. */
export function geoid(id: string): string {
  return id.replace(/\/(\d)\/(\1\d{3})$/, "$2").replaceAll("/", "");
}
