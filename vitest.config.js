import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { ENTRY_POINTS } from "./scripts/entry-points.js";

const alias = Object.entries(ENTRY_POINTS).map(([name, source]) => ({
  find: new RegExp(name === "index" ? "^cotangent$" : `^cotangent/${name}$`),
  replacement: fileURLToPath(new URL(source, import.meta.url)),
}));

export default defineConfig({
  resolve: { alias },
  test: {
    include: ["test/**/*.test.ts", "proptest/**/*.test.ts"],
    testTimeout: 120_000,
    // Loading the library once per process, not once per file, keeps the suite quick.
    isolate: false,
    maxWorkers: 2,
    execArgv: ["--expose-gc"],
  },
});
