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
    // The playground needs a browser, and native code needs compilers, so they are tested only where those are set up.
    exclude: [
      ...(process.env.COTANGENT_REQUIRE_GPU ? [] : ["test/playground/**"]),
      ...(process.env.COTANGENT_REQUIRE_COMPILERS ? [] : ["test/native/**"]),
    ],
    // With a compiler named here, all work on the CPU runs as native code.
    setupFiles: process.env.COTANGENT_FORCE_NATIVE ? ["test/support/force-native.ts"] : [],
    testTimeout: 120_000,
    // Loading the library once per process, not once per file, keeps the suite quick.
    isolate: false,
    maxWorkers: 2,
    execArgv: ["--expose-gc"],
  },
});
