import assert from "node:assert/strict";
import { test } from "node:test";
import { isCalled, tractCode } from "../src/console/form/names";
import { bins } from "../src/console/results/scales";
import { margin } from "../src/console/words";

test("a place is found by its own name, with or without its kind", () => {
  for (const name of ["Union County", "Union city, Ohio", "UNION"]) assert.ok(isCalled(name, "Union"), name);
  for (const name of ["West Union", "Union Grove", "Uniontown"]) assert.ok(!isCalled(name, "Union"), name);
  assert.ok(isCalled("Doña Ana County", "dona ana, New Mexico"));
  assert.ok(isCalled("Census Tract 1.02", "Tract 1.02"));
  assert.ok(!isCalled("Census Tract 102", "Tract 1.02"));
});

test("a tract's number gives its code", () => {
  const typed = ["1.02", "tract 1.02", "Census Tract 9801", "3", "17031", "Tract Town"];
  assert.deepEqual(typed.map(tractCode), ["000102", "000102", "980100", undefined, undefined, undefined]);
});

test("a margin leads from the figure shown to the ends shown, and never below zero", () => {
  assert.equal(margin({ value: 0.00062, lower: 0, upper: 0.004 }, true), "−0.06 / +0.34 pts");
  assert.equal(margin({ value: 0.0062, lower: 0, upper: 0.04 }, true), "−0.6 / +3.4 pts");
  assert.equal(margin({ value: 0.0124, lower: 0, upper: 0.0248 }, true), "−1.2 / +1.3 pts");
  assert.equal(margin({ value: 0, lower: 0, upper: 9 }, false), "−0 / +9");
  assert.equal(margin({ value: 3, lower: 4, upper: 2003 }, false), "+1 / +2,000");
  assert.equal(margin({ value: 1379, lower: 1371, upper: 1387 }, false), "± 8");
});

test("a share that never varied gets a narrow bar", () => {
  assert.deepEqual(bins([0, 0], 0.01), [{ from: -0.005, to: 0.005, count: 2 }]);
});
