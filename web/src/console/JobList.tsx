/** Past and running jobs, and studies with their reports. */

import type { types } from "dpvar-client";
import { useEffect, useRef, useState } from "preact/hooks";
import { client } from "./api";
import { useLoaded } from "./loading";
import { Busy, Failure, Status } from "./parts";
import { ReportLink } from "./Study";
import { counted, when } from "./words";

const AT_A_TIME = 25;
const REFRESH_MILLISECONDS = 3000;

export function JobList() {
  const [wanted, setWanted] = useState(AT_A_TIME);
  const [refreshes, setRefreshes] = useState(0);
  const names = useRef(new Map<string, string | null>()).current;
  const { value: jobs, error } = useLoaded(
    async (signal) => {
      const found: types.Job[] = [];
      for await (const job of client.listJobs({ pageSize: Math.min(wanted + 1, 1000), signal })) {
        if (found.push(job) > wanted) break;
      }
      const unnamed = new Set(found.map((job) => job.release_id).filter((id) => !names.has(id)));
      await Promise.all(
        [...unnamed].map(async (id) => names.set(id, (await client.getRelease(id, { signal })).name)),
      );
      return found;
    },
    [wanted, refreshes],
  );
  useEffect(() => {
    if (!jobs?.some((job) => !job.finished_at)) return;
    const timer = setTimeout(() => setRefreshes(refreshes + 1), REFRESH_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [jobs]);

  return (
    <>
      <div class="intro">
        <h1>Jobs and studies</h1>
      </div>
      <section class="card">
        <Failure error={error} title="The jobs could not be listed" />
        {!jobs && !error && <Busy>Loading…</Busy>}
        {jobs?.length === 0 && (
          <p class="quiet">
            There are none yet. <a href="#/">Make an estimate</a> to start.
          </p>
        )}
        {!!jobs?.length && (
          <table class="rows jobs">
            <thead>
              <tr>
                <th>Release</th>
                <th class="wide">Kind</th>
                <th>Status</th>
                <th class="wide">Submitted</th>
                <th class="figure">Result</th>
              </tr>
            </thead>
            <tbody>
              {jobs.slice(0, wanted).map((job) => (
                <tr key={job.id}>
                  <td>
                    <a href={`#/jobs/${job.id}`}>{names.get(job.release_id) ?? job.id}</a>
                  </td>
                  <td class="wide">{job.kind}</td>
                  <td>
                    <Status job={job} />
                  </td>
                  <td class="wide">{when(job.created_at)}</td>
                  <td class="figure">
                    {job.status !== "succeeded" ? (
                      "–"
                    ) : job.kind === "study" ? (
                      <ReportLink job={job} />
                    ) : (
                      counted(job.result?.rows ?? 0, "row")
                    )}
                  </td>
                </tr>
              ))}
            </tbody>
          </table>
        )}
        {jobs && jobs.length > wanted && (
          <div class="row">
            <button type="button" class="button" onClick={() => setWanted(wanted + AT_A_TIME)}>
              Show more
            </button>
          </div>
        )}
      </section>
    </>
  );
}
