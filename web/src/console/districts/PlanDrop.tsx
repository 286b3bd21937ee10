/** Choosing a plan's file, and its columns. */

import { Input } from "../controls";
import { Drop, Picker } from "../Drop";
import { Button } from "../parts";
import type { Plan } from "./plan";

interface Props {
  title: string;
  about: string;
  choose: string;
  field?: string;
  plan?: Plan;
  onChange: (plan?: Plan) => void;
}

export const WHAT_TO_DROP =
  "Drop its block assignment file, or its shapes as GeoJSON or a zipped shapefile, to get each district's population, deviation and majorities.";

export function PlanDrop({ plan, onChange, title, about, choose, field }: Props) {
  return (
    <div class="stack tight">
      <Drop
        {...{ field, choose }}
        title={plan?.file.name ?? title}
        about={plan ? "Drop another plan to replace it." : about}
        onFiles={([file]) => onChange({ geography: "", area: "", ...plan, crs: "", file: file! })}
      >
        {plan && (
          <Button aria-label={`Remove ${plan.file.name}`} onClick={() => onChange()}>
            Remove
          </Button>
        )}
      </Drop>
      {plan && (
        <details class="more">
          <summary>Its columns, projection and blocks</summary>
          <div class="fields">
            <Input
              label="Column of GEOIDs"
              placeholder="Work it out"
              value={plan.geography}
              onChange={(geography) => onChange({ ...plan, geography })}
            />
            <Input
              label="Column of districts"
              placeholder="Work it out"
              value={plan.area}
              onChange={(area) => onChange({ ...plan, area })}
            />
            <Input
              label="Projection"
              placeholder="For shapes, such as EPSG:3734"
              value={plan.crs ?? ""}
              onChange={(crs) => onChange({ ...plan, crs })}
            />
          </div>
          <div class="row">
            {plan.blocks ? (
              <Button onClick={() => onChange({ ...plan, blocks: undefined })}>
                Remove {plan.blocks.name}
              </Button>
            ) : (
              <Picker label="Add the blocks' shapes" onPick={([blocks]) => onChange({ ...plan, blocks })} />
            )}
            <p class="quiet">
              For a plan of shapes, a TIGER/Line zip of blocks shows who lives in those that it cuts.
            </p>
          </div>
        </details>
      )}
    </div>
  );
}
