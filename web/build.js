// Bundles src/ into the Python package, whose server then needs no Node.
// With --check it writes nothing, and fails if a file there is stale. With --test it runs test/.

import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, relative } from "node:path";
import { build } from "esbuild";

const outdir = "../service/dpvar_service/console";

function licence(name) {
  const read = (file) => readFileSync(`node_modules/${name}/${file}`, "utf8").replaceAll("\r", "").trim();
  const file = readdirSync(`node_modules/${name}`).find((entry) => /^licen[sc]e/i.test(entry));
  return `${name}\n\n${file ? read(file) : JSON.parse(read("package.json")).license}\n`;
}

async function bundle() {
  const { outputFiles, metafile } = await build({
    entryPoints: {
      console: "src/console/main.tsx",
      rows: "src/console/results/worker.ts",
      shapes: "src/console/map/worker.ts",
      "dpvar-estimate": "src/element/estimate.ts",
      index: "src/console/index.html",
      icon: "src/console/icon.svg",
    },
    loader: { ".html": "copy", ".svg": "copy", ".png": "empty" }, // Leaflet's markers are not used.
    banner: { js: "/*! dpvar, Apache-2.0. Built from web/ by `make clients`. */" },
    target: ["chrome116", "firefox125", "safari17"],
    bundle: true,
    minify: true,
    metafile: true,
    write: false,
    outdir,
  });
  const packages = Object.keys(metafile.inputs).flatMap(
    (path) => /^node_modules\/([^/]+)/.exec(path)?.[1] ?? [],
  );
  const licences = [...new Set(packages)].sort().map(licence).join("\n\n");
  return [...outputFiles, { path: `${outdir}/licenses.txt`, text: licences }];
}

if (process.argv.includes("--test")) {
  const options = { bundle: true, platform: "node", format: "esm", outdir: "build" };
  await build({ ...options, entryPoints: ["test/*.test.ts"] });
  const files = readdirSync("test").map((name) => `build/${name.replace(/\.ts$/, ".js")}`);
  process.exit(spawnSync(process.execPath, ["--test", ...files], { stdio: "inherit" }).status ?? 1);
}
for (const { path, text } of await bundle()) {
  if (!process.argv.includes("--check")) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  } else if (!existsSync(path) || readFileSync(path, "utf8") !== text) {
    console.error(`${relative("..", path)} is stale. Run: make clients`);
    process.exitCode = 1;
  }
}
