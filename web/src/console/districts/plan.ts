/** A district plan's assignment file, or its shapes. */

import { ApiError, InputError, type types } from "dpvar-client";
import { parse } from "papaparse";
import { briefClient } from "../api";
import { readApart } from "../map/reader";
import { problemsOf } from "../problems";

export interface Plan {
  file: File;
  /** The headings of its columns, where they are not recognised. */
  geography: string;
  area: string;
  /** The projection of shapes that do not state theirs. */
  crs?: string;
  /** For a plan of shapes: the blocks' own, which say where they lie and which a boundary cuts. */
  blocks?: File;
}

/** Whether a query's areas are a plan's districts. Its name says so, since other areas need not add up to a whole. */
export const isPlan = ({ name, areas }: types.Query): boolean => Boolean(areas) && /district/i.test(name);

/** Ends the name of a query whose plan has districts beyond the release. A job keeps only the others. */
export const IN_PART = " (part of a plan)";

const COLUMNS = new Map([
  ["`geography`", "“Column of GEOIDs”"],
  ["`area`", "“Column of districts”"],
  ["`crs`", "“Projection”"],
]);

const DISTRICTS = /^(assignment|district(id|name|number|no)?|dist|cdfp|cd\d*(fp)?|sld[ul](st)?|ward)$/i;
const COUNTS = /^(count|[PH][A-Z]*\d{3,}[A-Z]?|(pop|housing)\d+)$/i;
/** A plan's shapes are smaller. Reading a state's blocks here would only delay their upload. */
const MOST_BYTES_OF_SHAPES = 30e6;

const hasHeading = (headings: string[], pattern: RegExp): boolean =>
  headings.some((heading) => pattern.test(heading.replace(/[\s_]/g, "")));

/** Whether a file is shapes with a column of districts, and none that is known for counts. */
export async function isDrawnPlan(file: File): Promise<boolean> {
  if (!/\.(zip|geojson|json)$/i.test(file.name) || file.size > MOST_BYTES_OF_SHAPES) return false;
  const shapes = await readApart([file]).catch(() => undefined);
  const headings = [...(shapes?.properties.keys() ?? [])];
  return hasHeading(headings, DISTRICTS) && !hasHeading(headings, COUNTS);
}

/** Whether a file has just two columns, of GEOIDs and of districts, and so no counts. */
export async function isAssignment(file: File): Promise<boolean> {
  const start = await file
    .slice(0, 4096)
    .text()
    .catch(() => "");
  const [headings = []] = parse<string[]>(start, { preview: 3, skipEmptyLines: true }).data;
  return (
    headings.length === 2 &&
    hasHeading(headings, /^(geography|geo(id|code)(tabblock)?|(tab)?block(id|code)?|id)\d*$/i) &&
    hasHeading(headings, DISTRICTS)
  );
}

export async function readPlan(
  releaseId: string,
  { file, geography, area, crs, blocks }: Plan,
  signal?: AbortSignal,
): Promise<types.AreasReply> {
  const spec = {
    geography: geography.trim() || undefined,
    area: area.trim() || undefined,
    crs: crs?.trim() || undefined,
  };
  try {
    const found = await briefClient.readAreas(releaseId, file, { spec, blocks, signal });
    if (found.areas.length) return found;
    const message =
      "none of its districts lies wholly within these counts. Use counts that cover them, with their empty blocks.";
    throw new InputError(message, 422, undefined, [{ place: "assignment", message }]);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const problems = problemsOf(error).map(({ place, message }) => ({
      place: "plan",
      message: [place.replace(/^assignment\b/, () => file.name), message]
        .filter(Boolean)
        .join(": ")
        .replace(/`\w+`/g, (name) => COLUMNS.get(name) ?? name),
    }));
    throw new ApiError(error.message, error.status, error.type, problems);
  }
}
