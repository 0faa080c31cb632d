// Bundles the playground against dist/.
import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { gunzipSync } from "node:zlib";
import { build } from "esbuild";
import { ENTRY_POINTS } from "../scripts/entry-points.js";
import { installBeside } from "../scripts/install-beside.js";

const at = (path) => fileURLToPath(new URL(path, import.meta.url));

/** The static files of the playground, by name. */
export async function playgroundFiles() {
  installBeside(import.meta.url);
  const { outputFiles } = await build({
    entryPoints: ["main.js", "evaluator.js", "diagram.js", "style.css"].map((name) => at(`page/${name}`)),
    // This folder has a package.json of its own, so the library cannot be reached by its name.
    alias: Object.fromEntries(
      Object.keys(ENTRY_POINTS).map((name) => [
        name === "index" ? "cotangent" : `cotangent/${name}`,
        at(`../dist/${name}.js`),
      ]),
    ),
    outdir: at("page"),
    write: false,
    bundle: true,
    splitting: true,
    minify: true,
    format: "esm",
    logLevel: "warning",
  });
  return new Map([
    ...outputFiles.map(({ path, contents }) => [basename(path), contents]),
    ["index.html", readFileSync(at("page/index.html"))],
    ["digits.csv", gunzipSync(readFileSync(at("../examples/data/digits.csv.gz")))],
  ]);
}
