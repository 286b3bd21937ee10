/** A district plan's assignment file. */

import { ApiError, InputError, type types } from "dpvar-client";
import { briefClient } from "../api";
import { problemsOf } from "../problems";

export interface Plan {
  file: File;
  /** The headings of its columns, where they are not recognised. */
  geography: string;
  area: string;
}

/** Whether a query's areas are a plan's districts. Its name says so, since other areas need not add up to a whole. */
export const isPlan = ({ name, areas }: types.Query): boolean => Boolean(areas) && /district/i.test(name);

/** Ends the name of a query whose plan has districts beyond the release. A job keeps only the others. */
export const IN_PART = " (part of a plan)";

export async function readPlan(
  releaseId: string,
  { file, geography, area }: Plan,
  signal?: AbortSignal,
): Promise<types.AreasReply> {
  const spec = { geography: geography.trim() || undefined, area: area.trim() || undefined };
  try {
    return await briefClient.readAreas(releaseId, file, { spec, signal });
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const problems = problemsOf(error).map(({ place, message }) => ({
      place: "plan",
      message: [place.replace(/^assignment\b/, () => file.name), message]
        .filter(Boolean)
        .join(": ")
        .replace(/Name it as `\w+`/, "Name it under “Its columns”"),
    }));
    throw new ApiError(error.message, error.status, error.type, problems);
  }
}
