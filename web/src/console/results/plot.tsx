/** The interval plot, drawn as a column of the table so that each interval is beside its numbers. */

import type { types } from "dpvar-client";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { number, percent } from "../words";
import { type Scale, scale, spacedTicks } from "./scales";

/** `value` puts every row's value at zero, so that the errors of large and small counts can be compared. */
export type Centre = "value" | "none";

function marks(row: types.Row, centre: Centre): (number | null)[] {
  const origin = centre === "value" ? row.value : 0;
  return [row.lower, row.value, row.upper].map((x) => (x === null || origin === null ? null : x - origin));
}

export function plotScale(rows: types.Row[], centre: Centre): Scale {
  const all = rows.flatMap((row) => marks(row, centre)).filter((x) => x !== null);
  const reach = Math.max(0, ...all.map(Math.abs));
  return centre === "value" || !all.length
    ? scale(-reach, reach, 5)
    : scale(Math.min(...all), Math.max(...all), 3);
}

export function Axis({ on, share, signed }: { on: Scale; share: boolean; signed?: boolean }) {
  const svg = useRef<SVGSVGElement>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(entry!.contentRect.width));
    observer.observe(svg.current!);
    return () => observer.disconnect();
  }, []);
  const label = (tick: number) =>
    (signed && tick > 0 ? "+" : "") + (share ? percent(tick, 8) : number(tick, 12)).replace("-", "−");
  return (
    <svg ref={svg} class="axis" aria-hidden="true">
      {spacedTicks(on, width, label).map((tick) => (
        <text x={`${on.at(tick)}%`} y="12">
          {label(tick)}
        </text>
      ))}
    </svg>
  );
}

export function Interval({ row, on, centre }: { row: types.Row; on: Scale; centre: Centre }) {
  const [lower, value, upper] = marks(row, centre).map((x) => (x === null ? undefined : `${on.at(x)}%`));
  return (
    <svg class="interval" aria-hidden="true">
      {on.ticks.map((tick) => (
        <line
          class={tick ? "grid" : "grid zero"}
          x1={`${on.at(tick)}%`}
          x2={`${on.at(tick)}%`}
          y1="0"
          y2="100%"
        />
      ))}
      {lower && upper && <line class="span" x1={lower} x2={upper} y1="50%" y2="50%" />}
      {value && <circle cx={value} cy="50%" r="4" />}
    </svg>
  );
}
