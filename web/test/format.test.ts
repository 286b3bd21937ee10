import assert from "node:assert/strict";
import { test } from "node:test";
import { formatEstimate } from "dpvar-client";

type Maybe = number | null;

const CASES: [value: Maybe, lower: Maybe, upper: Maybe, text: string, percent?: boolean][] = [
  [1379, 1371, 1387, "1,379 ± 8"],
  [3, 0, 9, "3 (0 to 9)"],
  [1379, 1371, 1388, "1,379 (1,371 to 1,388)"],
  [1379, 1379, 1379, "1,379"],
  [1234567, null, null, "1,234,567"],
  [null, 0, 12, "– (0 to 12)"],
  [null, null, null, "–"],
  [40, 34.32, 45.68, "40 ± 5.7"],
  [400, 376.9, 423.1, "400 ± 24"],
  [0, -0.04, 0.04, "0 ± 0.040"],
  [-0.01, -3.01, 2.99, "0.0 ± 3.1"],
  [0.5, 0.43, 0.57, "50.0% ± 7.0%", true],
  [1, 0.354, 1, "100% (35% to 100%)", true],
  [0.29383, 0.29383, 0.29383, "29.38%", true],
  [12345.678, 12345.678, 12345.678, "12,345.678"],
  [0.99999, 0.99999, 0.99999, "99.999%", true],
];

test("rows read as a statistics office would print them", () => {
  for (const [value, lower, upper, text, percent] of CASES) {
    assert.equal(formatEstimate({ value, lower, upper }, { locale: "en", percent }).text, text);
  }
});

test("the interval shown holds the one computed, and is hardly wider", () => {
  const read = (text: string | null) => Number(text!.replaceAll(",", ""));
  for (let i = 1; i < 3000; i++) {
    const value = Math.sin(i) * 10 ** (i % 7);
    const half = (1.1 + Math.cos(3 * i)) * 10 ** ((i % 5) - 2);
    const [lower, upper] = [value - half, value + half * (i % 2 ? 1 : 1.5)];
    const shown = formatEstimate({ value, lower, upper }, { locale: "en" });
    const [centre, margin] = [read(shown.value), shown.margin === null ? null : read(shown.margin)];
    const [low, high] =
      margin === null ? [read(shown.lower), read(shown.upper)] : [centre - margin, centre + margin];
    assert.equal(margin !== null, i % 2 === 1);
    assert.ok(low <= lower + half * 1e-6 && high >= upper - half * 1e-6, shown.text);
    assert.ok(high - low <= 1.16 * (upper - lower), shown.text);
  }
});
