/** What this tab uploaded. The server keeps a release, but not the names of its files or the spec as it was sent. */

import type { Uploaded } from "./snippets";

function remember(key: string, value: unknown): void {
  try {
    sessionStorage.setItem(`dpvar.${key}`, JSON.stringify(value));
  } catch {
    // Storage is full. The job's page does without.
  }
}

const recall = (key: string): unknown => JSON.parse(sessionStorage.getItem(`dpvar.${key}`) ?? "null");

export const rememberUpload = (releaseId: string, uploaded: Uploaded) =>
  remember(`upload.${releaseId}`, uploaded);
export const recallUpload = (releaseId: string) => recall(`upload.${releaseId}`) as Uploaded | null;

/** The warnings from reading an assignment file. The job gets only its districts. */
export const rememberPlanNotes = (jobId: string, notes: string[]) => remember(`plan.${jobId}`, notes);
export const recallPlanNotes = (jobId: string) => (recall(`plan.${jobId}`) ?? []) as string[];
