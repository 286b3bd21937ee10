/** What this tab uploaded. The server keeps a release, but not the names of its files or the spec as it was sent. */

import type { Uploaded } from "./snippets";

export function rememberUpload(releaseId: string, uploaded: Uploaded): void {
  try {
    sessionStorage.setItem(`dpvar.upload.${releaseId}`, JSON.stringify(uploaded));
  } catch {
    // Storage is full. The code that is shown then starts from the stored release.
  }
}

export function recallUpload(releaseId: string): Uploaded | null {
  return JSON.parse(sessionStorage.getItem(`dpvar.upload.${releaseId}`) ?? "null") as Uploaded | null;
}
