/** A job's report is a page of its own, which the server writes. */

import type { types } from "dpvar-client";
import { briefClient } from "./api";
import { FileLink } from "./parts";

export function ReportLink({ job, primary }: { job: types.Job; primary?: boolean }) {
  return (
    <FileLink
      path={`/v1/jobs/${job.id}/report?format=html`}
      name={`${job.id}-report.html`}
      fetch={() => briefClient.downloadReport(job.id)}
      primary={primary}
    >
      Download the report
    </FileLink>
  );
}

export function Study({ job }: { job: types.Job }) {
  return (
    <section class="card">
      <div class="spread">
        <div>
          <h2>Study</h2>
          <p class="quiet">
            The report sets each method's errors and intervals against the truth from simulation.
          </p>
        </div>
        <ReportLink job={job} primary />
      </div>
    </section>
  );
}
