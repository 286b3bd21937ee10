/** The rows of one question, and of the chosen row's categories, on the user's own boundaries. */

import { formatEstimate } from "dpvar-client";
import { useMemo, useState } from "preact/hooks";
import { Select, Switch } from "../controls";
import { isAssignment } from "../districts/plan";
import { Drop, Picker } from "../Drop";
import { categoryLabel } from "../labels";
import { useAction, useLoaded } from "../loading";
import { Busy, Button } from "../parts";
import { Failure } from "../problems";
import type { QuerySummary, Row } from "../results/columns";
import type { Reader } from "../results/reader";
import type { Shown } from "../results/shown";
import { counted, LOCALE, number } from "../words";
import { Choropleth, NO_FIGURE } from "./Choropleth";
import { type Classes, classes, isUnreliable, type Measure } from "./classes";
import { type Join, join } from "./join";
import { readApart } from "./reader";
import type { Shapes } from "./shapes";

interface Props extends Shown {
  reader: Reader;
  summary: QuerySummary;
  share: boolean;
  row?: Row;
  /** Whether the user chose `row`. Otherwise it is only the first on its page. */
  picked: boolean;
  threshold: number | null;
  onChoose: (position: number) => void;
}

const MEASURES: [Measure, string][] = [
  ["value", "Value"],
  ["margin", "Margin"],
  ["reliability", "Reliability"],
  ["threshold", "Threshold"],
];

/** The next job is likely to be of the same places. */
let lastShapes: Shapes | undefined;

export function MapCard(props: Props) {
  const [shapes, setShapes] = useState(lastShapes);
  const action = useAction();
  const keep = (next?: Shapes) => setShapes((lastShapes = next));
  const open = (files: File[]) =>
    action.run(async () => {
      if (await isAssignment(files[0]!))
        throw new Error("This is a district plan, and has no shapes. Drop it under “District plan”.");
      keep(await readApart(files));
    });
  return (
    <section class={shapes ? "card map drawn" : "card map"} aria-label="Map">
      {shapes ? (
        <Drawn {...props} key={shapes} shapes={shapes} />
      ) : (
        <Drop
          title="Map these figures"
          about="Drop a zipped TIGER shapefile or GeoJSON. It stays in your browser."
          choose="Choose boundaries"
          multiple
          onFiles={open}
        />
      )}
      {action.busy && <Busy>Reading the boundaries…</Busy>}
      <Failure error={action.error} title="The boundaries could not be read" />
      {shapes && (
        <div class="row">
          <Picker label="Change boundaries" multiple onPick={open} />
          <Button onClick={() => keep()}>Remove the map</Button>
        </div>
      )}
    </section>
  );
}

function Drawn({
  shapes,
  reader,
  summary,
  share,
  row,
  picked,
  threshold,
  table,
  params,
  setParams,
  onChoose,
}: Props & { shapes: Shapes }) {
  const [property, setProperty] = useState<string>();
  const [hovered, setHovered] = useState<Row>();
  // Only choosing a row changes the category: searching, sorting and paging leave the map as it was.
  const last = useMemo(() => ({ cell: undefined as Row["cell"] | undefined }), [summary]);
  const cell = (last.cell =
    (picked ? row?.cell : last.cell) ?? row?.cell ?? (summary.axes.length ? undefined : {}));
  const layer = useLoaded(
    async (signal) =>
      cell && {
        cell,
        share,
        threshold,
        rows: await reader.ask("layer", { query: summary.name, cell, threshold }, signal),
      },
    [summary, JSON.stringify(cell), threshold],
  );
  const drawn = layer.value;
  const offered = MEASURES.filter(([measure]) => measure !== "threshold" || drawn?.threshold !== null);
  const [measure, measureName] = offered.find(([own]) => own === params.map) ?? offered[0]!;
  const joined = useMemo(() => drawn && join(shapes, drawn.rows, property), [drawn, property]);
  const mapped = useMemo(() => [...new Set(joined?.rows)].filter((own) => own !== undefined), [joined]);
  const colours = useMemo(() => classes(mapped, measure, Boolean(drawn?.share)), [mapped, measure]);
  if (!drawn || !joined) return <Failure error={layer.error} title="The map could not be drawn" />;

  const categories = Object.entries(drawn.cell).map(([name, category]) =>
    categoryLabel(table, name, category),
  );
  const here = row && drawn.rows.find(({ geography }) => geography === row.geography);
  const pointed = hovered ?? here;
  return (
    <>
      {joined.joined > 0 && (
        <>
          <Switch<Measure>
            label="The map shows"
            value={measure}
            options={offered}
            onChange={(map) => setParams({ map })}
          />
          {categories.length > 0 && (
            <p class="quiet">
              <strong>{categories.join(" · ")}</strong>. Choose a row of another category to map that one.
            </p>
          )}
          <Choropleth
            shapes={shapes}
            rows={joined.rows}
            classes={colours}
            chosen={here?.position}
            onChoose={({ position }) => onChoose(position)}
            onHover={setHovered}
            label={`${measureName} of ${counted(mapped.length, "area")}. Arrow keys choose the next area, and with Shift they move the map.`}
          />
          <p class="pointed" aria-live={hovered ? "off" : "polite"}>
            {pointed && (
              <>
                {pointed.place}:{" "}
                <strong>{formatEstimate(pointed, { locale: LOCALE, percent: share }).text}</strong>
              </>
            )}
          </p>
          <Legend rows={mapped} colours={colours} measure={measure} />
        </>
      )}
      <Joined
        shapes={shapes}
        join={joined}
        rows={drawn.rows}
        mapped={mapped.length}
        onProperty={setProperty}
      />
    </>
  );
}

function Legend({ rows, colours, measure }: { rows: Row[]; colours: Classes; measure: Measure }) {
  const places = rows.map(colours.of);
  const count = (i: number) => places.filter((place) => place === i).length;
  const entries = [
    ...colours.legend.map((entry, i) => ({ ...entry, count: count(i) })),
    ...(count(-1)
      ? [
          {
            label: measure === "reliability" ? "Not graded" : "No figure",
            colour: NO_FIGURE,
            count: count(-1),
          },
        ]
      : []),
  ];
  return (
    <div>
      {measure === "margin" && <p class="quiet">The margin of error, on its longer side</p>}
      <ul class="legend" aria-label="Legend">
        {entries.map(({ label, colour, count }) => (
          <li>
            <span class="swatch" style={{ backgroundColor: colour }} />
            {label} <span class="quiet">({number(count)})</span>
          </li>
        ))}
        <li>
          <span class="swatch hatched" />
          Hatched: unreliable <span class="quiet">({number(rows.filter(isUnreliable).length)})</span>
        </li>
      </ul>
    </div>
  );
}

function Joined(props: {
  shapes: Shapes;
  join: Join;
  rows: Row[];
  mapped: number;
  onProperty: (name: string) => void;
}) {
  const { shapes, join, rows, mapped } = props;
  const left = shapes.outlines.length - join.joined;
  const example = shapes.properties.get(join.property)?.find((_, i) => !join.rows[i]);
  return (
    <div class={left ? "notice warning" : "quiet"}>
      <p role="status" class="joined">
        {number(join.joined)} of {counted(shapes.outlines.length, "shape")} in {shapes.name} joined
        {join.property && ` on ${join.property}`}.{" "}
        {left > 0 && `${number(left)} did not${example ? `, such as ${example}` : ""}. `}
        {join.joined > 0 &&
          mapped < rows.length &&
          `${counted(rows.length - mapped, "row has", "rows have")} no shape.`}
        {!join.joined &&
          `The rows have codes like ${rows[0]?.geoid ?? rows[0]?.geography}. Are the boundaries of the same kind of area, place and year?`}
      </p>
      <details class="more" open={!join.property}>
        <summary>Join on another column</summary>
        <Select
          label="The boundaries' column of GEOIDs or names"
          value={join.property}
          options={[
            ["", "Choose…"],
            ...[...shapes.properties.keys()].map((name): [string, string] => [name, name]),
          ]}
          onChange={props.onProperty}
        />
      </details>
    </div>
  );
}
