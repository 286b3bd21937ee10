/** Deleting a job, after asking. */

import type { types } from "dpvar-client";
import { useId, useRef, useState } from "preact/hooks";
import { briefClient } from "./api";
import { Check } from "./controls";
import { useAction } from "./loading";
import { Button } from "./parts";
import { Failure } from "./problems";

export function DeleteJob({
  job,
  about,
  onDeleted,
}: {
  job: types.Job;
  about: string;
  onDeleted: () => void;
}) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [withCounts, setWithCounts] = useState(false);
  const [action, heading] = [useAction(), useId()];

  async function remove(): Promise<void> {
    await briefClient.deleteJob(job.id);
    // The server keeps a release that has other jobs, and has already deleted one that came inline.
    if (withCounts) {
      await briefClient.deleteRelease(job.release_id).catch((error) => {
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
      <dialog ref={dialog} aria-labelledby={heading}>
        <div class="stack">
          <h2 id={heading}>Delete {about}?</h2>
          <p>Its results are deleted for good, and any web page that shows figures from it will lose them.</p>
          <Check
            label="Also delete the uploaded counts, unless another job uses them"
            value={withCounts}
            onChange={setWithCounts}
          />
          <Failure error={action.error} title="The job was not deleted" />
          <div class="row">
            <Button onClick={() => dialog.current!.close()}>Keep it</Button>
            <Button kind="button danger" disabled={action.busy} onClick={() => action.run(remove)}>
              Delete for good
            </Button>
          </div>
        </div>
      </dialog>
    </>
  );
}
