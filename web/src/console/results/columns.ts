/** A result held as typed columns, and searched, sorted and paged there. */

import type { types } from "dpvar-client";

export interface QuerySummary {
  name: string;
  level: string;
  /** The attributes that it is broken down by. */
  axes: string[];
  rows: number;
}

export interface View {
  query: string;
  search: string;
  /** A column, or `width` for that of the interval. Null keeps the server's order. */
  sort: Sort | null;
  offset: number;
  limit: number;
}

export interface Sort {
  column: string;
  descending: boolean;
}

export interface Page {
  rows: types.Row[];
  /** Each row's position in the whole result. */
  positions: number[];
  matches: number;
}

/** Apart from any column's name, since those have no control characters. */
export const WIDTH = "\0width";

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

  /** The attributes are the columns between `geography` and `value`. */
  constructor(
    readonly rows: number,
    schema: { name: string; numeric: boolean }[],
  ) {
    const names = schema.map(({ name }) => name);
    this.#axes = names.slice(names.indexOf("geography") + 1, names.indexOf("value"));
    for (const { name, numeric } of schema) {
      if (numeric) this.#numbers.set(name, new Float64Array(rows));
      else this.#texts.set(name, new Texts(rows));
    }
  }

  fill(name: string, start: number, values: ArrayLike<unknown>): void {
    const [numbers, texts] = [this.#numbers.get(name), this.#texts.get(name)];
    for (let i = 0; i < values.length; i++) {
      const value = values[i] ?? null;
      if (numbers) numbers[start + i] = value === null ? NaN : Number(value);
      else texts!.set(start + i, Array.isArray(value) ? value.join(" ") : (value as string | null));
    }
  }

  queries(): QuerySummary[] {
    const found: QuerySummary[] = [];
    const { codes } = this.#text("query");
    for (let row = 0; row < this.rows; row++) {
      if (row === 0 || codes[row] !== codes[row - 1]) {
        const { query: name, level, cell } = this.#row(row);
        found.push({ name, level, axes: this.#axes.filter((axis) => Object.hasOwn(cell, axis)), rows: 0 });
      }
      found.at(-1)!.rows++;
    }
    return found;
  }

  page({ offset, limit, ...view }: View): Page {
    const key = JSON.stringify([view.query, view.search, view.sort]);
    if (this.#arranged?.key !== key) {
      const positions = this.#matching(view.query, view.search);
      this.#arranged = { key, positions: view.sort ? this.#sorted(positions, view.sort) : positions };
    }
    const all = this.#arranged.positions;
    const positions = [...all.subarray(offset, offset + limit)];
    return { rows: positions.map((row) => this.#row(row)), positions, matches: all.length };
  }

  /** Every word must be in the row's geography, categories or flags. One in quotes must be the whole of one. */
  #matching(query: string, search: string): Uint32Array {
    const queries = this.#text("query");
    const wanted = queries.labels.indexOf(query);
    const tests = [...search.toLowerCase().matchAll(/"([^"]+)"|[^\s"]+/g)].map(([word, exact]) =>
      ["geography", ...this.#axes, "flags"].map((name) => {
        const { codes, labels } = this.#text(name);
        const fits = (label: string) => (exact ? label === exact : label.includes(word));
        const hit = (label: string) =>
          fits(label) || (name === "geography" && label.includes("/") && fits(geoid(label)));
        return {
          codes,
          hits: Uint8Array.from(labels, (label) => Number(label !== null && hit(label.toLowerCase()))),
        };
      }),
    );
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
    if (column === WIDTH) {
      const lower = this.#keys("lower");
      return this.#keys("upper").map((upper, row) => upper - lower[row]!);
    }
    const numbers = this.#numbers.get(column);
    if (numbers) return numbers;
    const { codes, labels } = this.#text(column);
    const { compare } = new Intl.Collator("en", { numeric: true });
    const ranks = new Float64Array(labels.length).fill(NaN);
    const order = [...labels.keys()].slice(1).sort((a, b) => compare(labels[a]!, labels[b]!));
    order.forEach((code, rank) => (ranks[code] = rank));
    return Float64Array.from(codes, (code) => ranks[code]!);
  }

  #row(position: number): types.Row {
    const row: Record<string, unknown> = {};
    for (const [name, numbers] of this.#numbers)
      row[name] = Number.isNaN(numbers[position]) ? null : numbers[position];
    for (const [name, texts] of this.#texts) if (!this.#axes.includes(name)) row[name] = texts.at(position);
    const cell = this.#axes
      .map((name) => [name, this.#text(name).at(position)])
      .filter(([, label]) => label !== null);
    const flags = row.flags ? String(row.flags).split(" ") : [];
    return { ...row, cell: Object.fromEntries(cell), flags } as types.Row;
  }

  #text(name: string): Texts {
    return this.#texts.get(name)!;
  }
}

/** A Census GEOID is the id's codes run together, but a block's leaves out its block group. */
function geoid(id: string): string {
  return id.replace(/\/(\d)\/(\1\d{3})$/, "$2").replaceAll("/", "");
}
