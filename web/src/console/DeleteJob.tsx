/** Deleting a job, after asking. */

import type { types } from "dpvar-client";
import { useId, useRef, useState } from "preact/hooks";
import { onceClient } from "./api";
import { Check } from "./controls";
import { useAction } from "./loading";
import { Button } from "./parts";
import { Failure } from "./problems";

export function DeleteJob({
  job,
  about,
  details,
  onDeleted,
}: {
  job: types.Job;
  about: string;
  /** What tells it from the jobs beside it. */
  details?: string;
  onDeleted: () => void;
}) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [withCounts, setWithCounts] = useState(false);
  const [action, heading] = [useAction(), useId()];

  async function remove(): Promise<void> {
    await onceClient.deleteJob(job.id, { keep_release: true }).catch((error) => {
      if (error.status !== 404) throw error;
    });
    // The server keeps a release that has other jobs.
    if (withCounts && job.release_id) {
      await onceClient.deleteRelease(job.release_id).catch((error) => {
        if (error.status !== 409 && error.status !== 404) throw error;
      });
    }
    dialog.current?.close();
    onDeleted();
  }

  return (
    <>
      <Button aria-label={`Delete ${about}`} onClick={() => dialog.current!.showModal()}>
        Delete
      </Button>
      <dialog
        ref={dialog}
        aria-labelledby={heading}
        onCancel={(event) => action.busy && event.preventDefault()}
      >
        <div class="stack">
          <h2 id={heading}>Delete {about}?</h2>
          {details && <p class="quiet">{details}</p>}
          <p>Its results are deleted for good, and any web page that shows figures from it will lose them.</p>
          {job.release_id && (
            <Check
              label="Also delete the uploaded counts, unless another job uses them"
              value={withCounts}
              onChange={setWithCounts}
            />
          )}
          <Failure error={action.error} title="The job was not deleted" />
          <div class="row">
            <Button disabled={action.busy} onClick={() => dialog.current!.close()}>
              Keep it
            </Button>
            <Button kind="button danger" disabled={action.busy} onClick={() => action.run(remove)}>
              Delete for good
            </Button>
          </div>
        </div>
      </dialog>
    </>
  );
}
