/** One row's replicates. Its interval is about the truth and not about them, so it has a lane of its own. */

import { extent } from "d3-array";
import type { types } from "dpvar-client";
import { counted, number, percent } from "../words";
import { Axis } from "./plot";
import { bins, scale } from "./scales";

export function Histogram({ values, row, share }: { values: number[]; row: types.Row; share: boolean }) {
  const isWhole = !share && [row.lower ?? 0, row.upper ?? 0].every(Number.isInteger);
  const neverVaried = values.every((value) => value === values[0]);
  const bars = bins(
    values,
    share || (neverVaried && !isWhole) ? ((row.upper ?? 0) - (row.lower ?? 0) || 0.01) / 40 : undefined,
  );
  const marks = [bars[0]!.from, bars.at(-1)!.to, row.lower, row.value, row.upper].filter((x) => x !== null);
  const on = scale(Math.min(...marks), Math.max(...marks), 5);
  const at = (value: number) => `${on.at(value)}%`;
  const tallest = Math.max(...bars.map(({ count }) => count));
  const [least, most] = extent(values).map((x) => (share ? percent(x!) : number(x!, 6)));
  const published = row.value !== null && (
    <line class="published" x1={at(row.value)} x2={at(row.value)} y1="0" y2="100%" />
  );
  return (
    <figure class="histogram">
      <svg
        class="bars"
        role="img"
        aria-label={`Histogram of ${counted(values.length, "replicate")}, from ${least} to ${most}`}
      >
        {bars.map(({ from, to, count }) => (
          <rect
            class="bar"
            x={at(from)}
            width={`${on.at(to) - on.at(from)}%`}
            y={`${100 - (92 * count) / tallest}%`}
            height={`${(92 * count) / tallest}%`}
          >
            <title>{counted(count, "replicate")}</title>
          </rect>
        ))}
        {published}
      </svg>
      {row.lower !== null && row.upper !== null && (
        <svg class="lane" aria-hidden="true">
          <line class="truth" x1={at(row.lower)} x2={at(row.upper)} y1="50%" y2="50%" />
          {published}
        </svg>
      )}
      <Axis on={on} share={share} />
      <figcaption>
        <span class="key bar">{counted(values.length, "replicate")}</span>
        <span class="key line">published</span>
        <span class="key truth">interval for the true figure</span>
        <p>
          The bars show how repeating the noise moves the published figure. The truth may lie the other way,
          so the interval need not cover them.
        </p>
      </figcaption>
    </figure>
  );
}
