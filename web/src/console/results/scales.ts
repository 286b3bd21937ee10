/** Axes and bins. */

export interface Scale {
  /** A position along the axis, in percent. */
  at: (value: number) => number;
  ticks: number[];
}

function roundStep(rough: number): number {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough * (1 - 1e-9))!;
}

export function scale(low: number, high: number, mostTicks: number): Scale {
  const pad = (high - low) * 0.06 || 1;
  const [from, to] = [low - pad, high + pad];
  const step = roundStep((to - from) / mostTicks);
  const ticks = [];
  for (let i = Math.ceil(from / step); i * step <= to && ticks.length <= mostTicks; i++) {
    ticks.push(Number((i * step).toPrecision(15)));
  }
  return { at: (value) => (100 * (value - from)) / (to - from), ticks };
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
  const low = values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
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
