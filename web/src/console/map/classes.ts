/** What a map's colours stand for. */

import { bisectLeft, bisectRight, least, ticks } from "d3-array";
import { capital } from "../labels";
import { ANSWERS, type Row } from "../results/columns";
import { number, percent } from "../words";

export type Measure = "value" | "margin" | "reliability" | "threshold";

export interface Classes {
  legend: { label: string; colour: string }[];
  /** A row's place in the legend, or -1 if it has no such figure. */
  of: (row: Row) => number;
}

// ColorBrewer's YlGnBu, Oranges and PuOr (Cynthia Brewer), which keep their order for colour-blind readers.
const BLUES = ["#ffffcc", "#a1dab4", "#41b6c4", "#2c7fb8", "#253494"];
const ORANGES = ["#feedde", "#fdbe85", "#fd8d3c", "#e6550d", "#a63603"];
const THREE = ["#998ec3", "#f7f7f7", "#f1a340"];

/** A figure with no grade may be far off too: it never varied, or part of it was withheld. */
export const isUnreliable = (row: Row): boolean => row.value !== null && (row.reliability ?? "low") === "low";

export function classes(rows: Row[], measure: Measure, share: boolean): Classes {
  const named = (keys: string[], label: (key: string) => string, key: (row: Row) => string | null) => ({
    legend: keys.map((own, i) => ({ label: capital(label(own)), colour: THREE[i]! })),
    of: (row: Row) => keys.indexOf(key(row)!),
  });
  if (measure === "reliability") return named(["high", "medium", "low"], String, (row) => row.reliability);
  if (measure === "threshold")
    return named(
      Object.keys(ANSWERS),
      (key) => ANSWERS[key as "yes"],
      (row) => row.answer,
    );

  // Margins that differ only by rounding error are the same.
  const figure = ({ value, moe }: Row) => (measure === "value" ? value : moe && Number(moe.toPrecision(10)));
  const figures = rows
    .map(figure)
    .filter((x) => x !== null)
    .sort((a, b) => a - b);
  const palette = measure === "value" ? BLUES : ORANGES;
  const areWhole = !share && figures.every(Number.isInteger);
  const breaks = quantileBreaks(figures, palette.length).map((x) => (areWhole ? Math.ceil(x) : x));
  const write = (x: number, digits = 12) =>
    share ? percent(x, digits).replace("%", measure === "value" ? "%" : " pts") : number(x, digits);
  const label = (i: number) => {
    if (!breaks.length) return write(figures[0]!, 4);
    const [from, to] = [breaks[i - 1] ?? figures[0]!, breaks[i]];
    if (areWhole && to !== undefined)
      return from === to - 1 ? write(from) : `${write(from)} to ${write(to - 1)}`;
    if (i === 0) return `Under ${write(breaks[0]!)}`;
    return i === breaks.length
      ? `${write(breaks[i - 1]!)} or more`
      : `${write(breaks[i - 1]!)} to under ${write(breaks[i]!)}`;
  };
  const legend = Array.from({ length: figures.length ? breaks.length + 1 : 0 }, (_, i) => ({
    label: label(i),
    colour: palette[Math.round((i * (palette.length - 1)) / (breaks.length || 1))]!,
  }));
  return {
    legend,
    of(row) {
      const x = figure(row);
      return x === null ? -1 : bisectRight(breaks, x);
    },
  };
}

/**
 * Round numbers that part the `sorted` figures into classes of about equal size, none of them empty. Equal
 * figures stay together, and the classes that remain share out what is left.
 */
export function quantileBreaks(sorted: number[], count: number): number[] {
  const distinct = [...new Set(sorted)];
  if (distinct.length <= count)
    return distinct.slice(1).map((x, i) => (Number.isInteger(x) ? x : roundest(distinct[i]!, x)));
  const breaks: number[] = [];
  for (let start = 0, left = count; left > 1 && start < sorted.length; left--) {
    const even = start + (sorted.length - start) / left;
    const tied = sorted[Math.floor(even)]!;
    const cuts = [bisectLeft(sorted, tied), bisectRight(sorted, tied)];
    const cut = least(
      cuts.filter((i) => i > start && i < sorted.length),
      (i) => Math.abs(i - even),
    );
    if (cut === undefined) break;
    // A rounder number may move a few figures up a class.
    const floor = sorted[Math.max(cut - 1 - Math.floor(sorted.length / 50), start)]!;
    breaks.push(roundest(floor, sorted[cut]!));
    start = bisectLeft(sorted, breaks.at(-1)!);
  }
  return breaks;
}

/** Above `low`, and at most `high`. */
function roundest(low: number, high: number): number {
  const found = [0.1, 0.5, 1, 2, 5].flatMap(
    (count) => ticks(low, high, count).findLast((x) => x > low) ?? [],
  );
  return found[0] ?? high;
}
