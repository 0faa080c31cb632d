// Runs the properties on fresh seeds: npm run proptest -- [--minutes 15] [--seed 123] [--only text]
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { build } from "esbuild";
import { ENTRY_POINTS } from "../../scripts/entry-points.js";

const { values } = parseArgs({
  options: { minutes: { type: "string", default: "15" }, seed: { type: "string" }, only: { type: "string" } },
});
const minutes = Number(values.minutes);
const seed = Number(values.seed ?? Math.floor(Math.random() * 2 ** 30));
if (!(minutes > 0 && minutes < Infinity) || !Number.isInteger(seed)) {
  console.error("proptest: --minutes takes a number above 0, and --seed a whole number");
  process.exit(2);
}

// The suite reaches into the source, so it is bundled with that and not run against dist/.
const fromRoot = (path) => new URL(`../../${path}`, import.meta.url);
const bundle = fromRoot("node_modules/.cache/proptest-rounds.mjs");
await build({
  entryPoints: [fileURLToPath(fromRoot("proptest/suite/rounds.ts"))],
  outfile: fileURLToPath(bundle),
  alias: Object.fromEntries(
    Object.entries(ENTRY_POINTS).map(([name, source]) => [
      name === "index" ? "cotangent" : `cotangent/${name}`,
      fileURLToPath(fromRoot(source)),
    ]),
  ),
  bundle: true,
  format: "esm",
  platform: "node",
  packages: "external",
  logLevel: "warning",
});
const { runRounds } = await import(bundle);
process.exitCode = (await runRounds(minutes, seed, values.only ?? "")) ? 0 : 1;
