// Bundles the entry points into dist/. Each imports the whole main entry, which therefore becomes one shared chunk:
// there is one core and one registry, and few files to load.
import { rmSync } from "node:fs";
import { build } from "esbuild";
import { ENTRY_POINTS } from "./entry-points.js";

if (!process.argv.includes("--keep")) rmSync("dist", { recursive: true, force: true });
await build({
  entryPoints: ENTRY_POINTS,
  outdir: "dist",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "neutral",
  target: "es2023",
  packages: "external",
  // Parsing is most of the time to import. Names are kept, for readable stack traces.
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 160,
  logLevel: "warning",
});
