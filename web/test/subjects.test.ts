import assert from "node:assert/strict";
import { test } from "node:test";
import { tablesFound } from "../src/console/census/subjects";

test("a table's repeats for each race are listed only where the search asks for them", () => {
  const tables = Object.entries({
    P12: "Sex by age",
    P12B: "Sex by age (Black or African American alone)",
    P12D: "Sex by age (Asian alone)",
    H4: "Tenure",
  }).map(([name, title]) => ({ name, title, universe: "everyone", lines: [] }));
  const found = (search: string) => tablesFound(tables, search).map(({ name }) => name);
  assert.deepEqual(["", "age", "age asian", "p12b"].map(found), [["P12", "H4"], ["P12"], ["P12D"], ["P12B"]]);
});
