import assert from "node:assert/strict";
import { test } from "node:test";
import { Columns, type View } from "../src/console/results/columns";
import { termOf, wordsIn } from "../src/console/results/search";
import { bins, scale, spacedTicks } from "../src/console/results/scales";

const DATA = {
  query: ["totals", "cells", "cells", "cells", "cells"],
  level: ["root", "town", "town", "town", "town"],
  geography: ["root", "t10", "t10", "t9", "t9"],
  origin: [null, "hispanic", "not_hispanic", "hispanic", "not_hispanic"],
  value: [99, 5, null, 70, 5],
  moe: [0, 5, null, 1, 4],
  lower: [99, 0, 0, 69, 1],
  upper: [99, 9, 20, 71, 7],
  flags: [["invariant"], ["small_count"], ["suppressed"], [], ["never_varied", "small_count"]],
};
const columns = new Columns(
  5,
  Object.entries(DATA).map(([name, [first]]) => ({ name, numeric: typeof first === "number" })),
  {
    levels: [{ name: "town", nodes: 2 }],
    attributes: [],
    groups: [],
    columns: [],
    preset: null,
    partial: false,
  },
);
for (const [name, values] of Object.entries(DATA)) columns.fill(name, 0, values);
const queries = columns.finish();
const page = (view: Partial<View>) =>
  columns.page({ query: "cells", search: "", threshold: null, sort: null, offset: 0, limit: 9, ...view });
const found = (view: Partial<View>) => page(view).rows.map(({ position }) => position);

test("queries and rows come back as they went in", () => {
  assert.deepEqual(queries, [
    { name: "totals", level: "root", axes: [], rows: 1, places: 1, start: 0 },
    { name: "cells", level: "town", axes: ["origin"], rows: 4, places: 2, start: 1 },
  ]);
  const labels = { query: "cells", level: "town", geography: "t10", cell: { origin: "not_hispanic" } };
  const added = { position: 2, place: "t10", answer: null };
  assert.deepEqual(page({ offset: 1, limit: 1 }), {
    rows: [{ ...labels, value: null, moe: null, lower: 0, upper: 20, flags: ["suppressed"], ...added }],
    offset: 1,
    answers: { yes: 0, unclear: 0, no: 0, none: 0 },
    matches: 4,
  });
});

test("sorting is stable, puts nulls last and reads numbers in names", () => {
  const order = (column: string, descending = false) => found({ sort: { column, descending } });
  assert.deepEqual(order("value"), [1, 4, 3, 2]);
  assert.deepEqual(order("value", true), [3, 1, 4, 2]);
  assert.deepEqual(order("geography"), [3, 4, 1, 2]);
  assert.deepEqual(order("moe"), [3, 4, 1, 2]);
});

test("a search needs every word, and a quoted one in full", () => {
  assert.deepEqual(found({ search: "T9 small" }), [4]);
  assert.deepEqual(found({ search: '"hispanic"' }), [1, 3]);
  assert.deepEqual(found({ search: "invariant" }), []);
  assert.deepEqual(found({ search: "withheld" }), [2]);
});

test("a threshold is answered from each interval, and “above” does not find “not above”", () => {
  assert.deepEqual(page({ threshold: 7 }).answers, { yes: 1, unclear: 1, no: 1, none: 1 });
  assert.deepEqual(found({ threshold: 7, search: "above" }), [3]);
  assert.deepEqual(found({ threshold: 7, search: "not above" }), [4]);
  assert.deepEqual(found({ threshold: 7, search: "too close" }), [1]);
  assert.deepEqual(found({ search: "hispanic" }), [1, 3]);
});

test("a word is found where a word begins, however it is punctuated", () => {
  const finds = (search: string, text: string) =>
    wordsIn(search, false).every((word) => "matches" in word && word.matches(termOf(text)));
  for (const search of ["O’Brien", "o'brien", "obrien county"])
    assert.ok(finds(search, "O'Brien County"), search);
  assert.ok(finds("st louis", "St. Louis city") && finds("dona ana", "Doña Ana") && finds("0-17", "0-17"));
  assert.ok(finds("1400000US17031010100", "17031010100") && finds("tract 1.02", "Census Tract 1.02"));
  assert.ok(!finds("il", "Hamilton") && !finds("1.02", "Census Tract 101.02") && !finds("02", "Tract 1.02"));
  assert.deepEqual(wordsIn("MI", true), [{ state: "MI" }]);
  assert.deepEqual(wordsIn("lake, mi", true)[1], { state: "MI" });
});

test("evenly spread whole numbers make even bars", () => {
  const counts = bins([...Array(1000).keys()].map((i) => i % 100)).map(({ count }) => count);
  assert.deepEqual(new Set(counts.slice(0, -1)), new Set([30]));
  assert.deepEqual(bins([7, 7]), [{ from: 6.5, to: 7.5, count: 2 }]);
  assert.deepEqual(
    bins([0.25, 0.25]).map(({ count }) => count),
    [2],
  );
});

test("ticks are round and on the axis", () => {
  assert.deepEqual(scale(0.1, 0.4, 4).ticks, [0.1, 0.2, 0.3, 0.4]);
  assert.equal(scale(5, 5, 4).at(5), 50);
});

test("a narrow axis drops labels and keeps zero", () => {
  const on = scale(-3000, 3000, 7);
  assert.equal(spacedTicks(on, 600, String).length, 7);
  assert.deepEqual(spacedTicks(on, 150, String), [-2000, 0, 2000]);
});
