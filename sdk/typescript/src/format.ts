import type { Row } from "./schema.js";

export interface FormatOptions {
  /** Whose separators to use, such as "de". Default: the runtime's. */
  locale?: string;
  /** Show a share as a percentage. */
  percent?: boolean;
}

/** Each part is null where the row has none. */
export interface Formatted {
  /** "1,379 ± 8", or "3 (0 to 9)" where the ends are uneven, or "1,379" where there is no interval to show. */
  text: string;
  value: string | null;
  /** Null also where the ends are uneven. */
  margin: string | null;
  lower: string | null;
  upper: string | null;
}

type Figure = Pick<Row, "value" | "lower" | "upper">;

/**
 * A row as people read it. A margin keeps two significant digits, and whole numbers stay whole. The ends are
 * rounded outwards, so that the interval shown always holds the one that was computed.
 */
export function formatEstimate(row: Figure, { locale, percent = false }: FormatOptions = {}): Formatted {
  const unit = percent ? 100 : 1;
  const [value = null, lower = null, upper = null] = [row.value, row.lower, row.upper].map((x) =>
    x === null ? null : x * unit,
  );
  if (lower === null || upper === null || (lower === upper && lower === value)) {
    // With no margin to round to: whole numbers and short fractions in full, and others to four digits.
    const short =
      value !== null && Number(value.toPrecision(10)) === Number(value.toPrecision(14)) && !percent;
    const whole = String(Math.trunc(Math.abs(value ?? 0))).length;
    const nearlyAll = percent && value !== null && value > 99.99 && value < 100;
    const options = { maximumSignificantDigits: Math.min(Math.max(whole, short || nearlyAll ? 10 : 4), 21) };
    const alone = value === null ? null : write(value, options);
    return { text: alone ?? "–", value: alone, margin: null, lower: null, upper: null };
  }
  const half = (upper - lower) / 2 || Math.abs(upper) / 100 || 1;
  const whole = [value ?? 0, lower, upper].every(Number.isInteger);
  const needed = half >= 10 && Number.isInteger(row.value ?? 0) ? 0 : 1 - Math.floor(Math.log10(half));
  const digits = whole ? 0 : Math.min(Math.max(needed, 0), 12);
  const steps = (x: number) => settled(x * 10 ** digits);
  const shown = (count: number) =>
    write(count / 10 ** digits, { minimumFractionDigits: digits, maximumFractionDigits: digits });
  const [low, high] = [Math.floor(steps(lower)), Math.ceil(steps(upper))];
  const ends = { lower: shown(low), upper: shown(high) };
  const range = `(${ends.lower} to ${ends.upper})`;
  if (value === null) return { text: `– ${range}`, value: null, margin: null, ...ends };
  const centre = Math.round(steps(value));
  const reach = Math.max(centre - low, high - centre);
  const even = Math.abs(value - (lower + upper) / 2) <= half * 1e-6;
  const margin = even ? shown(reach) : null;
  const written = !percent && Number.isInteger(value) ? write(value, {}) : shown(centre);
  return { text: `${written} ${even ? `± ${margin}` : range}`, value: written, margin, ...ends };

  function write(x: number, options: Intl.NumberFormatOptions): string {
    const style = percent ? "percent" : "decimal";
    return new Intl.NumberFormat(locale, { ...options, style }).format(x / unit + 0);
  }
}

/** Without this, 0.07 * 100 would be rounded up to 8. */
function settled(x: number): number {
  return Math.abs(x - Math.round(x)) < 1e-7 ? Math.round(x) : x;
}
