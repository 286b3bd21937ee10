import assert from "node:assert/strict";
import { test } from "node:test";
import { quantileBreaks } from "../src/console/map/classes";
import { ARROWS, neighbour, type Point } from "../src/console/map/neighbours";

const sizes = (sorted: number[]) => {
  const limits = [-Infinity, ...quantileBreaks(sorted, 5), Infinity];
  return limits.slice(1).map((high, i) => sorted.filter((x) => x >= limits[i]! && x < high).length);
};
const repeated = (...runs: [value: number, times: number][]) =>
  runs.flatMap(([value, times]) => Array<number>(times).fill(value));

test("classes are of about equal size, with round limits", () => {
  const figures = Array.from({ length: 1000 }, (_, i) => 1.0037 * i);
  assert.deepEqual(quantileBreaks(figures, 5), [200, 400, 600, 800]);
});

test("figures that tie leave the other classes to those that do not", () => {
  assert.deepEqual(sizes(repeated([2, 2], [6, 1100], [7, 150], [8, 60], [12, 20])), [2, 1100, 150, 60, 20]);
  assert.deepEqual(sizes(repeated([0, 900], [1, 25], [2, 25], [3, 25], [4, 25])), [900, 25, 25, 25, 25]);
  assert.deepEqual(sizes(repeated([0, 2], [3, 38], [4, 699], [5, 593])), [2, 38, 699, 593]);
  assert.deepEqual(sizes(repeated([5, 10])), [10]);
  assert.deepEqual(sizes([]), [0]);
});

test("an arrow key goes to the next area that way, and stops at the edge", () => {
  const grid = [0, 1, 2].flatMap((x) => [0, 1, 2].map((y): [string, Point] => [`${x}${y}`, [x, y]]));
  const from = (point: Point) => [...ARROWS.values()].map((way) => neighbour(grid, point, way));
  assert.deepEqual(from([1, 1]), ["21", "01", "12", "10"]);
  assert.deepEqual(from([0, 0]), ["10", undefined, "01", undefined]);
});
