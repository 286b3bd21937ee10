import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";

test("no file of the console imports itself through others, even for a type", () => {
  const files = readdirSync("src/console", { recursive: true, encoding: "utf8" }).filter((name) =>
    /\.tsx?$/.test(name),
  );
  const imports = new Map(
    files.map((name) => {
      const found = readFileSync(join("src/console", name), "utf8").matchAll(/from "(\.[^"]+)"/g);
      return [name.replace(/\.tsx?$/, ""), [...found].map(([, path]) => join(dirname(name), path!))];
    }),
  );
  assert.ok(imports.get("main")!.includes("JobPage"));
  // Files that import nothing that is left are taken away, until only cycles remain.
  for (let before = 0; before !== imports.size;) {
    before = imports.size;
    for (const [name, own] of imports) if (!own.some((path) => imports.has(path))) imports.delete(name);
  }
  assert.deepEqual([...imports.keys()], []);
});
