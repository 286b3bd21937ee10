/** What a map's colours stand for. */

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

  const figure = ({ value, moe }: Row) => (measure === "value" ? value : moe);
  const figures = rows
    .map(figure)
    .filter((x) => x !== null)
    .sort((a, b) => a - b);
  const palette = measure === "value" ? BLUES : ORANGES;
  const breaks = quantileBreaks(figures, palette.length);
  const write = (x: number, digits = 12) =>
    share ? percent(x, digits).replace("%", measure === "value" ? "%" : " pts") : number(x, digits);
  const label = (i: number) => {
    if (!breaks.length) return write(figures[0]!, 4);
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
      return x === null ? -1 : breaks.filter((limit) => x >= limit).length;
    },
  };
}

/** Round numbers that part the `sorted` figures into classes of about equal size, none of them empty. */
export function quantileBreaks(sorted: number[], count: number): number[] {
  const [low, high] = [sorted[0], sorted.at(-1)];
  if (low === undefined || high === undefined || low === high) return [];
  const at = (share: number) => sorted[Math.floor(share * sorted.length)]!;
  const cuts = Array.from({ length: count - 1 }, (_, i) => at((i + 1) / count));
  // Where most figures are the least one, as zeros are, the others still need a class.
  const distinct = [
    ...new Set([sorted.find((x) => x > low)!, ...cuts].slice(cuts[0] === low ? 0 : 1)),
  ].filter((x) => x > low);
  const breaks: number[] = [];
  for (const cut of distinct) {
    // Down to as few digits as leave a figure in the class below, and move few figures out of it.
    const first = sorted.findIndex((x) => x >= cut);
    const floor =
      sorted[
        Math.max(
          first - 1 - Math.floor(sorted.length / 50),
          sorted.findIndex((x) => x >= (breaks.at(-1) ?? low)),
        )
      ]!;
    let digits = 1;
    while (digits < 15 && roundedDown(cut, digits) <= floor) digits++;
    breaks.push(digits < 15 ? roundedDown(cut, digits) : cut);
  }
  return breaks;
}

function roundedDown(x: number, digits: number): number {
  const unit = 10 ** (Math.floor(Math.log10(Math.abs(x) || 1)) - digits + 1);
  return Math.min(Number((Math.floor(x / unit + 1e-9) * unit).toPrecision(15)), x);
}
