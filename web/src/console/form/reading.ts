/** The files that were chosen, how they are to be read, and what the server makes of them. */

import { InputError, type types } from "dpvar-client";
import { client } from "../api";

export type Draft = Partial<types.ReleaseSpec>;

export interface Upload {
  counts: File[];
  geographies?: File;
  /** What the user has said of the release. The server guesses the rest. */
  options: Draft;
  /** The files look like the Census Bureau's, but the user says that they are not its 2020 counts. */
  notCensus?: boolean;
  sample?: boolean;
  /** What was there when these were dropped. They may be more of its tables, or stand in its place. */
  earlier?: Read;
  /** What became of the earlier files, and how to have it the other way. */
  change?: { added: boolean; names: string[]; otherwise: File[] };
}

export interface Read {
  upload: Upload;
  found: types.Inspection;
  draft: Draft;
  /** The preset of a Census file that was recognised, which needs no word on its mechanism. */
  preset: string | null;
  /** Why a Census file has none. */
  refusal?: InputError;
}

/** The files that were dropped on `last`. The form asks again what a census file holds in full. */
export function dropped(upload: Upload, counts: File[], last?: Read): Upload {
  const { top_level, name: _, ...others } = upload.options;
  const options = last?.preset || !top_level ? others : { ...others, top_level };
  return { ...upload, counts, options, notCensus: false, earlier: last, change: undefined };
}

/** Dropped files come back as another `upload`, once it is known how they go with the earlier ones. */
export async function read(upload: Upload, signal: AbortSignal): Promise<Read> {
  const { earlier, ...own } = upload;
  if (!earlier) return readAsTold(upload, signal);
  const attempt = (changes: Partial<Upload>) =>
    readAsTold({ ...own, ...changes }, signal).catch((error) => {
      if (!(error instanceof InputError)) throw error;
    });
  const headings = ({ found }: Read) => found.files[0]?.columns ?? [];
  const before = earlier.upload.counts.filter(
    ({ name }) => !upload.counts.some((file) => file.name === name),
  );
  const [all, names] = [[...before, ...upload.counts], before.map(({ name }) => name)];
  const isOther = earlier.found.census && before.length > 0;

  // Other tables of the same places join those that are there, where a second copy of one would be refused.
  const both =
    isOther && (await attempt({ counts: all, change: { added: true, names, otherwise: upload.counts } }));
  const places = ({ found }: Read) => String(found.levels.map(({ name, nodes }) => [name, nodes]));
  const lines = ({ found }: Read, from: number, to?: number) =>
    found.files.slice(from, to).flatMap(({ columns }) => columns.filter((name) => CENSUS_LINE.test(name)));
  if (both && places(both) === places(earlier)) {
    const [known, added] = [lines(both, 0, before.length), lines(both, before.length, all.length)];
    const areOthers = added.length
      ? !added.some((line) => known.includes(line))
      : both.found.total === earlier.found.total;
    if (areOthers) return both;
  }

  const change = isOther ? { added: false, names, otherwise: all } : undefined;
  const kept = await attempt({ change });
  if (kept && String(headings(kept)) === String(headings(earlier))) return kept;
  // How to read one file says nothing of a file with other headings, unless that cannot be read without it.
  const { mechanism } = upload.options;
  const fresh = await attempt({ change, options: mechanism ? { mechanism } : {} });
  const isNew = fresh && String(headings(fresh)) !== String(headings(earlier));
  return (isNew ? fresh : kept) ?? readAsTold({ ...own, change }, signal);
}

/** Such as P2_005N or P0020005. */
const CENSUS_LINE = /^[PH][A-Z]*\d+[A-Z]*_?\d{3}/i;

async function readAsTold(upload: Upload, signal: AbortSignal): Promise<Read> {
  const { options, notCensus } = upload;
  const inspect = async (year?: number) => {
    const found = await client.inspectUpload(upload, { spec: options, year, signal });
    return { upload, found, draft: found.spec as Draft, preset: null };
  };
  let refusal: InputError | undefined;
  if (!notCensus && !options.mechanism) {
    try {
      const as2020 = await inspect(2020);
      const { mechanism } = as2020.draft;
      if (mechanism?.type === "preset") return { ...as2020, preset: mechanism.name };
      if (as2020.found.census) return as2020;
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      refusal = error;
    }
  }
  const plain = await inspect();
  return { ...plain, refusal: plain.found.census ? refusal : undefined };
}

// The form asks for these in its own words.
const ASKED = new Set(["no_mechanism", "guessed_axes", "incomplete_geography"]);

export const notesOn = ({ doubts = [] }: types.Inspection): string[] =>
  doubts.filter(({ code }) => !ASKED.has(code)).map(({ text }) => text);

const keyOf = (column: string) =>
  column
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]+/gu, "_")
    .replace(/^_|_$/g, "");

/** The file's column for a level, an attribute or `count`, if it has one. */
export function columnOf(name: string, draft: Draft, columns: string[]): string | undefined {
  const key = keyOf(new Map(Object.entries(draft.reading?.columns ?? {})).get(name) ?? name);
  return columns.find((column) => keyOf(column) === key);
}

/** The options with these columns as the levels, or as the attributes. */
export function withColumns(
  options: Draft,
  role: "levels" | "attributes",
  chosen: string[],
  { draft, found }: Read,
): Draft {
  const all = found.files[0]?.columns ?? [];
  const present = [...(draft.levels ?? []), ...(draft.attributes ?? []).map(({ name }) => name)];
  const isReserved = /^(area|cell|count|geography|geoid|interval|level|query|root|value)$/;
  const nameOf = (column: string) =>
    present.find((name) => columnOf(name, draft, all) === column) ??
    keyOf(column) + (isReserved.test(keyOf(column)) ? "_code" : "");
  const names = chosen.map(nameOf);
  const next: Draft = {
    ...options,
    levels: role === "levels" ? names : options.levels?.filter((name) => !names.includes(name)),
    attributes:
      role === "attributes"
        ? names.map((name) => options.attributes?.find((own) => own.name === name) ?? { name })
        : options.attributes?.filter(({ name }) => !names.includes(name)),
  };
  // A column is a level or an attribute, and the server must not guess it for the other.
  if (role === "attributes") next.levels ??= draft.levels?.filter((name) => !names.includes(name));
  const kept = ["count", "geoid", ...(next.levels ?? []), ...(next.attributes ?? []).map(({ name }) => name)];
  const renamed = [
    ...Object.entries({ ...draft.reading?.columns, ...options.reading?.columns }),
    ...chosen
      .map((column) => [nameOf(column), column] as const)
      .filter(([name, column]) => name !== keyOf(column)),
  ];
  return {
    ...next,
    reading: {
      ...options.reading,
      columns: Object.fromEntries(renamed.filter(([name]) => kept.includes(name))),
    },
  };
}
