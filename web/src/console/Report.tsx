/** A job's report is a page of its own, which the server writes. */

import type { types } from "dpvar-client";
import { briefClient, withQuery } from "./api";
import { FileLink, type Parent } from "./parts";

interface Props extends Parent {
  job: types.Job;
  primary?: boolean;
  options?: { query?: string[]; rows?: string; above?: string[] };
}

export function ReportLink({ job, primary, options, children = "Download the report" }: Props) {
  return (
    <FileLink
      path={withQuery(`/v1/jobs/${job.id}/report`, { format: "html", ...options })}
      name={`${job.id}-report.html`}
      fetch={() => briefClient.downloadReport(job.id, options)}
      primary={primary}
    >
      {children}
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
