/** A table's levels, attributes, categories and named groups, in words that a planner knows, as reports have them. */

import type { types } from "dpvar-client";
import WORDS from "../../../core/dpvar/reports/labels.json";

export type Group = types.Release["groups"][number];

export type CensusTable = types.Census["tables"][number];

export interface Attribute {
  name: string;
  categories: string[];
}

/** What can be asked of a table, whether it has been stored or only read. */
export interface Table {
  levels: { name: string; nodes: number }[];
  attributes: Attribute[];
  groups: Group[];
  /** Those of the geography list. */
  columns: string[];
  preset: string | null;
  /** Whether it is known to count only some people, as a table of adults does. */
  partial: boolean;
  /** The census's own tables, where rows may be their lines. */
  census?: CensusTable[];
}

function isPartial(mechanism?: types.ReleaseSpec["mechanism"]): boolean {
  const preset = mechanism && "expands" in mechanism ? mechanism.expands : mechanism;
  return Boolean(preset && "universe" in preset && preset.universe);
}

export function inspectedTable(found: types.Inspection, preset: string | null): Table {
  const declared = (found.spec as Partial<types.ReleaseSpec>).attributes;
  // An object's keys lose their order where they look like numbers, as ages do.
  const attributes = found.attributes.map(({ name, totals }, i) => ({
    name,
    categories: declared?.[i]?.categories ?? Object.keys(totals),
  }));
  return {
    levels: found.levels,
    attributes,
    groups: found.groups,
    columns: found.geography_columns,
    preset,
    partial: isPartial((found.spec as Partial<types.ReleaseSpec>).mechanism),
  };
}

export function storedTable(release: types.Release): Table {
  return {
    levels: release.levels.map((name) => ({ name, nodes: release.nodes[name]! })),
    attributes: release.attributes.map(({ name, categories }) => ({ name, categories: categories ?? [] })),
    groups: release.groups,
    columns: release.geography_columns,
    preset: release.preset,
    partial: isPartial(release.mechanism),
  };
}

/** A job on the census by name has no release. */
export const CENSUS_BY_NAME: Table = {
  levels: ["state", "county"].map((name) => ({ name, nodes: 0 })),
  attributes: [{ name: "race", categories: ["two_or_more"] }],
  groups: [],
  columns: [],
  preset: "census-2020-pl94",
  partial: false,
};

export const countsHousing = ({ preset }: Pick<Table, "preset">): boolean =>
  Boolean(preset?.endsWith("-units"));

/** All that a table counts, as a denominator. */
export const everyone = (table: Table): string =>
  table.partial ? "all whom the file counts" : countsHousing(table) ? "all housing units" : "everyone";

export const capital = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

const words = (entries: Record<string, string>) => new Map(Object.entries(entries));

const LEVELS = words(WORDS.levels);
const ATTRIBUTES = words(WORDS.attributes);
const RACES = words(WORDS.races);
const CATEGORIES = words(WORDS.categories);
const GROUPS = words(WORDS.groups);
const GROUP_ENDINGS = words(WORDS.group_endings);

/** Only a name written for a program, in lower case with underscores, is reworded. */
function readable(name: string): string {
  if (!/^[a-z\d]+(_[a-z\d]+)+$|^[a-z]{2,}$/.test(name)) return name;
  const spaced = name.replace(/(?<=\d)_plus$/, " and over").replace(/(?<=\d)_(?=\d)/, " to ");
  return capital(spaced.replaceAll("_", " "));
}

export const levelWord = (level: string): string => LEVELS.get(level) ?? level.replaceAll("_", " ");

export function levelWords(level: string, count = 2): string {
  const one = levelWord(level);
  if (count === 1) return one;
  return /[^aeiou]y$/.test(one) ? `${one.slice(0, -1)}ies` : one + (/(s|sh|ch|x)$/.test(one) ? "es" : "s");
}

export const attributeLabel = (name: string): string => ATTRIBUTES.get(name) ?? readable(name);

export function categoryLabel(
  { attributes, census }: Pick<Table, "attributes" | "census">,
  name: string,
  category: string,
): string {
  if (name === "variable" && census) {
    const lines = census.find((table) => table.name === category.split("_")[0])?.lines;
    return lines?.find((line) => line.name === category)?.label ?? category;
  }
  if (name === "race_ethnicity" && category.startsWith("nh_"))
    return `${raceLabel(category.slice(3)) ?? readable(category.slice(3))}, not Hispanic`;
  // "White" means white alone only where people of several races have categories of their own.
  const races = name === "race" && attributes.find((attribute) => attribute.name === name)?.categories;
  const isCensus = races && races.some((race) => race === "two_or_more" || race.includes("+"));
  return (
    (isCensus ? raceLabel(category) : undefined) ??
    CATEGORIES.get(`${name} ${category}`) ??
    readable(category)
  );
}

function raceLabel(category: string): string | undefined {
  const races = category.split("+").map((race) => RACES.get(race));
  if (races.includes(undefined)) return CATEGORIES.get(`race ${category}`);
  return races.length === 1 ? `${races[0]} alone` : races.join(" + ");
}

export function groupLabel(group: string): string {
  const [, race = "", ending = ""] = /^([a-z]+)_(.+)$/.exec(group) ?? [];
  const ofRace = RACES.has(race) && GROUP_ENDINGS.has(ending);
  return GROUPS.get(group) ?? (ofRace ? `${RACES.get(race)} ${GROUP_ENDINGS.get(ending)}` : readable(group));
}
