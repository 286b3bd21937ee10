/** A plan's summary, from the job's replicates: for the districts that it was run on, or for any that are dropped. */

import type { types } from "dpvar-client";
import { useState } from "preact/hooks";
import { briefClient, client } from "../api";
import { Input, isNumber } from "../controls";
import { useLoaded, useSettled } from "../loading";
import { Busy, FileLink } from "../parts";
import { Failure, Warnings } from "../problems";
import type { Shown } from "../results/shown";
import { recallPlan, recallPlanNotes, rememberPlan } from "../uploads";
import { IN_PART, isPlan, type Plan, readPlan } from "./plan";
import { PlanDrop, WHAT_TO_DROP } from "./PlanDrop";
import { Summary } from "./Summary";

export const planQuery = ({ queries }: Shown["spec"]) => queries?.find(isPlan);

/** A dropped plan, which outlasts a reload. */
function usePlan(slot: string) {
  const [{ plan, lost }, setKept] = useState(() => recallPlan(slot));
  function set(plan?: Plan): void {
    setKept({ plan });
    void rememberPlan(slot, plan);
  }
  return [plan, set, lost] as const;
}

export function Districts({ job, spec, params, setParams }: Shown) {
  const [plan, setPlan, lost] = usePlan(`${job.id}.first`);
  const [other, setOther, otherLost] = usePlan(`${job.id}.second`);
  const own = planQuery(spec);
  const files = [useSettled(plan), useSettled(other)];
  const ideal = useSettled(params.ideal ?? "");
  const { value, error, busy } = useLoaded(
    async (signal) => {
      const [first, second] = await Promise.all(
        files.map((file) => file && readPlan(job.release_id!, file, signal)),
      );
      const areas = (first ?? own)?.areas;
      if (!areas) return undefined;
      const request: types.DistrictsRequest = {
        plan: { areas, left_out: first?.left_out ?? Number(own?.name.endsWith(IN_PART)) },
        ideal_population: isNumber(ideal) ? Number(ideal) : undefined,
        other_plan: second && { areas: second.areas, left_out: second.left_out },
      };
      const summary = await client.summarizeDistricts(job.id, request, { signal });
      const notes = [
        ...(first?.warnings ?? recallPlanNotes(job.id)),
        ...(second?.warnings ?? []),
        ...summary.warnings,
      ];
      return { request, summary, notes: [...new Set(notes)].filter((note) => !job.warnings.includes(note)) };
    },
    [...files, ideal],
  );
  const working = Boolean(busy && (plan || own)) || plan !== files[0] || other !== files[1];
  const shown = !working && value;
  return (
    <section class="card" aria-label="District plan" aria-busy={working}>
      <div class="spread">
        <h2>District plan{plan && `: ${plan.file.name}`}</h2>
        {shown && (
          <div class="row">
            {(["html", "xlsx"] as const).map((format) => (
              <FileLink
                name={`${job.id}-districts.${format}`}
                fetch={() => briefClient.downloadDistricts(job.id, shown.request, { format })}
              >
                {format === "html" ? "Download the plan's report" : "The plan in Excel"}
              </FileLink>
            ))}
          </div>
        )}
      </div>
      {[lost, otherLost].map(
        (name) => name && <p class="notice warning">This tab could not keep “{name}”. Drop it again.</p>,
      )}
      {working && <Busy>Summarising the plan…</Busy>}
      <Failure error={error} title="The plan could not be summarised" />
      {shown && <Warnings warnings={shown.notes} about="on the plan" />}
      {shown && <Summary summary={shown.summary} compared={Boolean(other)} />}
      {(plan || own) && (
        <div class="fields roomier">
          <Input
            label="Ideal population, if not the average"
            type="number"
            placeholder="For a part of a larger plan"
            value={params.ideal ?? ""}
            onChange={(ideal) => setParams({ ideal })}
          />
        </div>
      )}
      <div class="pair">
        <PlanDrop
          title={own ? "Try another plan on these counts" : "Checking a district plan?"}
          about={own ? "Drop its assignment file, or its shapes." : WHAT_TO_DROP}
          choose="Summarise a plan"
          plan={plan}
          onChange={setPlan}
        />
        {(plan || own) && (
          <PlanDrop
            title="Compare with a second plan"
            about="Districts are matched by name."
            choose="Choose a second plan"
            plan={other}
            onChange={setOther}
          />
        )}
      </div>
    </section>
  );
}
