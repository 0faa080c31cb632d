// Usage: node build.js <bundler>. Writes <bundler>/main.mjs, with a source map.
import { resolve } from "node:path";
import { promisify } from "node:util";
import { esbuild, rollup, vite, webpack } from "cotangent/plugin";

const bundler = process.argv[2];
const plugin = { esbuild, rollup, vite, webpack }[bundler]({ include: /node_modules\/gl-matrix\// });
const load = async (name) => (await import(name)).default;

const BUILDS = {
  async esbuild() {
    const { build } = await import("esbuild");
    const output = { format: "esm", outfile: "esbuild/main.mjs", sourcemap: true };
    await build({ entryPoints: ["main.ts"], bundle: true, minify: true, plugins: [plugin], ...output });
  },
  async vite() {
    const { build } = await import("vite");
    const lib = { entry: "main.ts", formats: ["es"], fileName: () => "main.mjs" };
    await build({ plugins: [plugin], logLevel: "error", build: { lib, outDir: "vite", sourcemap: true } });
  },
  async rollup() {
    const { rollup } = await import("rollup");
    const others = ["typescript", "node-resolve", "commonjs"].map(async (name) =>
      (await load(`@rollup/plugin-${name}`))(),
    );
    const built = await rollup({ input: "main.ts", plugins: [plugin, ...others] });
    await built.write({ file: "rollup/main.mjs", sourcemap: true });
    await built.close();
  },
  async webpack() {
    const stats = await promisify(await load("webpack"))({
      mode: "production",
      devtool: "source-map",
      entry: "./main.ts",
      module: { rules: [{ test: /\.ts$/, loader: "ts-loader" }] },
      output: { path: resolve("webpack"), filename: "main.mjs" },
      performance: false,
      plugins: [plugin],
    });
    if (stats.hasErrors() || stats.hasWarnings()) throw new Error(stats.toString());
  },
};

await BUILDS[bundler]();
