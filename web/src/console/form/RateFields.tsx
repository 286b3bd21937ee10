/** What a rate counts, and per how many. */

import { Check, type Option, Select } from "../controls";
import { Drop } from "../Drop";
import type { Table } from "../labels";
import { useAction } from "../loading";
import { Button } from "../parts";
import { Failure } from "../problems";
import { counted, number } from "../words";
import { readEvents } from "./events";
import type { Rate } from "./questions";

interface Props {
  rate: Rate;
  onChange: (rate: Rate) => void;
  table: Table;
  field: string;
}

export function RateFields({ rate, onChange, table, field }: Props) {
  const set = (change: Partial<Rate>) => onChange({ ...rate, ...change });
  const action = useAction();
  const { events } = rate;
  const columns = events?.columns ?? table.columns;
  return (
    <div class="entry inner" role="group" aria-label="The rate's events">
      <Drop
        field={field}
        title={events?.name ?? "Your events, such as cases or deaths"}
        about={
          events
            ? `${counted(events.rows.length, "row")}. Drop another file to replace it.`
            : "Drop a CSV file with a column “geoid” and a column of events. Or choose a column of the geography list."
        }
        choose="Choose the events"
        onFiles={([file]) => action.run(async () => set({ events: await readEvents(file!) }))}
      >
        {events && (
          <Button aria-label={`Remove ${events.name}`} onClick={() => set({ events: undefined })}>
            Remove
          </Button>
        )}
      </Drop>
      <Failure error={action.error} title="The events could not be read" />
      <div class="fields">
        <Select
          label="Column of events"
          field={`${field}.column`}
          required
          value={rate.column}
          options={[["", "Choose…"], ...columns.map((column): Option => [column, column])]}
          onChange={(column) => set({ column })}
        />
        <Select
          label="Per"
          value={rate.per}
          options={[100, 1000, 10_000, 100_000].map((per): Option => [String(per), number(per)])}
          onChange={(per) => set({ per })}
        />
        <Select
          label="A missing or blank number"
          value={rate.blanks ? "0" : ""}
          options={[
            ["", "Is a mistake"],
            ["0", "Is 0: there were none"],
          ]}
          onChange={(zero) => set({ blanks: Boolean(zero) })}
        />
      </div>
      <Check
        label="Allow for chance in the events too, which is often far larger than the privacy noise"
        value={rate.chance}
        onChange={(chance) => set({ chance })}
      />
    </div>
  );
}
