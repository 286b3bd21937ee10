/** Numbers and names as the console writes them. */

import { formatEstimate, type types } from "dpvar-client";

export const LOCALE = "en";

export function number(value: number | null, significant = 3): string {
  if (value === null) return "–";
  const whole = String(Math.trunc(Math.abs(value))).length;
  return (value + 0).toLocaleString(LOCALE, {
    maximumSignificantDigits: Math.min(Math.max(significant, whole), 21),
  });
}

export const percent = (share: number, significant = 4): string => `${number(share * 100, significant)}%`;

/** An error has two significant digits, or is whole if it is larger than that. */
export function errorSize(value: number | null, share: boolean): string {
  if (!value) return number(value);
  const size = share ? value * 100 : value;
  const text =
    Math.abs(size) >= 10
      ? number(size, 2)
      : size.toLocaleString(LOCALE, { minimumSignificantDigits: 2, maximumSignificantDigits: 2 });
  return text.replace("-", "−") + (share ? " pts" : "");
}

/** "± 8", or "−3 / +6" where the interval is uneven. A share's is in percentage points. */
export function margin(
  { value, lower, upper }: Pick<types.Row, "value" | "lower" | "upper">,
  share: boolean,
): string {
  if (value === null || lower === null || upper === null) return "–";
  if (lower === value && upper === value) return "± 0";
  // The sides are between the figures as they are shown, so that none reaches past an end, such as zero.
  const shown = formatEstimate({ value, lower, upper }, { locale: LOCALE, percent: share });
  const read = (text: string | null) => Number(text?.replace(/[,%]/g, ""));
  const centre = read(shown.value);
  const digits = /\.(\d+)/.exec(shown.lower!)?.[1]!.length ?? 0;
  const side = (end: string | null, ifNone: string) => {
    const gap = read(end) - centre;
    const size = Math.abs(gap).toLocaleString(LOCALE, {
      minimumFractionDigits: digits,
      maximumFractionDigits: digits,
    });
    return (gap < 0 ? "−" : gap > 0 ? "+" : ifNone) + size;
  };
  const even = shown.margin !== null && (lower < 0 || read(shown.margin) <= centre);
  const text = even ? `± ${shown.margin}` : `${side(shown.lower, "−")} / ${side(shown.upper, "+")}`;
  return share ? `${text.replaceAll("%", "")} pts` : text;
}

/** A quantile's interval may have no upper end. */
export function intervalText(row: Pick<types.Row, "value" | "lower" | "upper">, share: boolean): string {
  const options = { locale: LOCALE, percent: share };
  if (row.lower !== null && row.upper === null)
    return `${formatEstimate({ ...row, value: row.lower }, options).value} or more`;
  const { lower, upper } = formatEstimate(row, options);
  return lower === null ? "–" : `${lower} to ${upper}`;
}

export const thresholdText = (threshold: number, share: boolean): string =>
  share ? percent(threshold, 10) : number(threshold, 12);

export const counted = (count: number, one: string, many = `${one}s`): string =>
  `${number(count)} ${count === 1 ? one : many}`;

export const when = (time: string): string =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

export function duration(seconds: number): string {
  if (seconds < 90) return counted(Math.ceil(seconds), "second");
  return seconds < 5400 ? counted(Math.round(seconds / 60), "minute") : `${number(seconds / 3600, 2)} hours`;
}

export const NOISES = {
  geometric: "Geometric",
  laplace: "Laplace",
  discrete_gaussian: "Discrete Gaussian",
  gaussian: "Gaussian",
} satisfies Record<types.TopDownSpec["noise"], string>;

export const PRESETS: Record<types.Preset["name"], string> = {
  "census-2020-pl94": "2020 Census redistricting data",
  "census-2020-pl94-units": "2020 Census redistricting data: housing",
  "census-2020-dhc": "2020 Census age and sex tables (DHC)",
  "census-2020-dhc-units": "2020 Census household tables (DHC)",
  "census-1940": "1940 Census experiments",
};

const MECHANISMS = {
  independent: "Independent noise",
  matrix: "Matrix mechanism",
  topdown: "TopDown",
  preset: "Preset",
};

/** A study's `budgets` stand in place of the release's own. */
export function mechanismOf(
  { mechanism, preset, privacy }: types.Release,
  budgets?: number[] | null,
): string {
  const name = PRESETS[preset as types.Preset["name"]] ?? MECHANISMS[mechanism.type];
  if (!privacy || (preset?.startsWith("census-2020") && !budgets)) return name;
  const [symbol, own] = privacy.rho === null ? ["ε", privacy.epsilon] : ["ρ", privacy.rho];
  return `${name}, ${symbol} = ${(budgets ?? [own]).map((budget) => number(budget, 4)).join(", ")}`;
}
