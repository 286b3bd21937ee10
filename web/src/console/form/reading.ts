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
  /** The headings of the file that these have replaced, for which the columns in `options` were chosen. */
  replaced?: string[];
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

/** The result's `upload` is another one if the columns that were chosen for an earlier file had to go. */
export async function read(upload: Upload, signal: AbortSignal): Promise<Read> {
  const { levels, attributes, reading: { columns, ...reading } = {}, ...others } = upload.options;
  const kept = readAsTold(upload, signal);
  if (!upload.replaced || !(levels || attributes || columns)) return kept;
  const headings = (attempt: Promise<Read>) =>
    attempt.then(
      ({ found }) => String(found.files[0]?.columns ?? []),
      () => undefined,
    );
  const [before, now] = [String(upload.replaced), await headings(kept)];
  if (now === before) return kept;
  const fresh = readAsTold({ ...upload, replaced: undefined, options: { ...others, reading } }, signal);
  const found = await headings(fresh);
  return found === undefined || found === before ? kept : fresh;
}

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
