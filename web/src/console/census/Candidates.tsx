/** Which of several places a name meant. */

import type { types } from "dpvar-client";
import { address } from "../address";
import { briefClient, onceClient } from "../api";
import { levelWord } from "../labels";
import { useAction } from "../loading";
import { Button } from "../parts";
import { Failure } from "../problems";
import type { Question } from "./subjects";

export function Candidates({ job, asked }: { job: types.Job; asked: Question }) {
  const action = useAction();
  const { candidates } = job.error!;

  async function choose({ geoid, state }: types.Candidate): Promise<void> {
    const place = asked.within ? { within: geoid } : { name: geoid, level: undefined };
    const next = await briefClient.askCensus({ ...asked, ...place, state: [state] });
    // It holds nothing but the question, which the next job has too.
    await onceClient.deleteJob(job.id).catch(() => {});
    location.replace(address(["jobs", next.id]));
  }

  return (
    <section class="card">
      <h2>Which place do you mean?</h2>
      <ul class="jobs">
        {candidates.map((one) => (
          <li>
            <div>
              <Button kind="plain" disabled={action.busy} onClick={() => action.run(() => choose(one))}>
                {one.name}, {one.state}
              </Button>
              <p class="quiet">
                {[
                  levelWord(one.level),
                  ...one.counties.filter((name) => name !== one.name).slice(0, 3),
                  one.geoid,
                ].join(" · ")}
              </p>
            </div>
          </li>
        ))}
      </ul>
      <Failure error={action.error} title="The place was not looked up" />
      <p class="quiet">
        If it is none of these, <a href="#/">go back</a> and add its county, as in “Union, Lake County, IL”.
      </p>
    </section>
  );
}
