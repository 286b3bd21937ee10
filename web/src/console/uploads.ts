/** What this tab uploaded. The server keeps a release, but not the names of its files or the spec as it was sent. */

import type { Plan } from "./districts/plan";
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

const MOST_PLAN_BYTES = 1_000_000;

type KeptPlan = Omit<Plan, "file" | "blocks"> & { name: string; bytes?: string };

/** A plan that was dropped on a job's page. Of one that does not fit, only the name is kept. */
export async function rememberPlan(slot: string, plan?: Plan): Promise<void> {
  if (!plan) return remember(`dropped.${slot}`, null);
  const { file, blocks, ...columns } = plan;
  const kept: KeptPlan = { ...columns, name: file.name };
  remember(`dropped.${slot}`, kept);
  const content = !blocks && file.size <= MOST_PLAN_BYTES && (await file.arrayBuffer().catch(() => null));
  // It may have been removed or replaced while it was read.
  if (!content || JSON.stringify(recall(`dropped.${slot}`)) !== JSON.stringify(kept)) return;
  const bytes = Array.from(new Uint8Array(content), (byte) => String.fromCharCode(byte)).join("");
  remember(`dropped.${slot}`, { ...kept, bytes });
}

/** The plan, or the name of the file that must be dropped again. */
export function recallPlan(slot: string): { plan?: Plan; lost?: string } {
  const kept = recall(`dropped.${slot}`) as KeptPlan | null;
  if (!kept) return {};
  const { name, bytes, ...columns } = kept;
  if (bytes === undefined) return { lost: name };
  return {
    plan: { ...columns, file: new File([Uint8Array.from(bytes, (byte) => byte.charCodeAt(0))], name) },
  };
}
