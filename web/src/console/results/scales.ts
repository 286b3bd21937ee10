/** Axes and bins. */

import { extent } from "d3-array";
import { scaleLinear } from "d3-scale";

export interface Scale {
  /** A position along the axis, in percent. */
  at: (value: number) => number;
  ticks: number[];
}

export function scale(low: number, high: number, aboutTicks: number): Scale {
  const pad = (high - low) * 0.06 || 1;
  const at = scaleLinear([low - pad, high + pad], [0, 100]);
  return { at, ticks: at.ticks(aboutTicks) };
}

// Of a digit in the widest of the usual fonts, and how far a label may reach past the end of its axis.
const CHARACTER_PIXELS = 7.5;
const OVERHANG_PIXELS = 14;

/** As many ticks as can be labelled on an axis of `width` pixels: every one, or every second, and so on. */
export function spacedTicks(on: Scale, width: number, label: (tick: number) => string): number[] {
  const half = (tick: number) => (label(tick).length * CHARACTER_PIXELS) / 2;
  const x = (tick: number) => (on.at(tick) * width) / 100;
  const inside = on.ticks.filter(
    (tick) => Math.min(x(tick), width - x(tick)) + OVERHANG_PIXELS >= half(tick),
  );
  const anchor = Math.max(inside.indexOf(0), 0);
  for (let every = 1; ; every++) {
    const kept = inside.filter((_, i) => (i - anchor) % every === 0);
    const clear = (tick: number, i: number) =>
      !i || x(tick) - x(kept[i - 1]!) >= half(tick) + half(kept[i - 1]!) + 6;
    if (kept.every(clear)) return kept;
  }
}

export interface Bin {
  from: number;
  to: number;
  count: number;
}

/**
 * Whole values get bins that each hold equally many whole numbers, or the bars would alternate in height.
 * Shares are not whole, even at 0 and 1: they come with `lone`, the width of a bar that stands alone.
 */
export function bins(values: number[], lone?: number): Bin[] {
  const [low, high] = extent(values) as [number, number];
  const rough = (high - low) / Math.min(Math.max(2 * Math.sqrt(values.length), 8), 40);
  const whole = !lone && values.every(Number.isInteger);
  const width = whole ? Math.max(Math.ceil(rough), 1) : rough || lone || Math.abs(low) / 100;
  const start = whole ? low - 0.5 : low - width / 2;
  const index = (value: number) => Math.floor((value - start) / width);
  const made = Array.from({ length: index(high) + 1 }, (_, i) => ({
    from: start + i * width,
    to: start + (i + 1) * width,
    count: 0,
  }));
  for (const value of values) made[index(value)]!.count++;
  return made;
}
