/**
 * Bundler plugins that let functions written with numbers take tensors. Each rewrites the functions and files that begin with
 * `"use cotangent"`, and the files that `include` matches.
 * @module cotangent/plugin
 */

import { checkOptions, checkSurplus } from "../core/checks.js";
import { show } from "../core/show.js";
import { bundlerPlugins } from "../rewrite/bundlers.js";

/**
 * Options of the plugins.
 * @group Ordinary TypeScript
 */
export interface PluginOptions {
  /** Files whose absolute path matches are rewritten whole. The path has forward slashes on every system. */
  readonly include?: RegExp;
}

/**
 * What esbuild takes as a plugin.
 * @group Ordinary TypeScript
 */
export interface EsbuildPlugin {
  /** `"cotangent"`. */
  name: string;
  /** Called by esbuild. */
  setup(build: unknown): void | Promise<void>;
}

/**
 * What Rollup and Vite take as a plugin.
 * @group Ordinary TypeScript
 */
export interface RollupPlugin {
  /** `"cotangent"`. */
  name: string;
}

/**
 * What webpack takes as a plugin.
 * @group Ordinary TypeScript
 */
export interface WebpackPlugin {
  /** Called by webpack. */
  apply(compiler: unknown): void;
}

function pluginFor(name: string, options: PluginOptions): ReturnType<typeof bundlerPlugins> {
  const { include } = checkOptions(name, options, ["include"]);
  if (include !== undefined && !(include instanceof RegExp))
    throw new TypeError(`${name}: include is ${show(include)}; give a RegExp, such as /node_modules\\/gl-matrix\\//`);
  return bundlerPlugins(include);
}

/**
 * The plugin for esbuild.
 * @group Ordinary TypeScript
 * @example
 * ```js fragment
 * import { esbuild as cotangent } from "cotangent/plugin";
 *
 * await build({ entryPoints: ["main.ts"], bundle: true, plugins: [cotangent()] });
 * ```
 */
export function esbuild(options: PluginOptions = {}): EsbuildPlugin {
  checkSurplus("esbuild", arguments, 1);
  return pluginFor("esbuild", options).esbuild() as never;
}

/**
 * The plugin for Vite and Vitest.
 * @group Ordinary TypeScript
 * @example
 * ```js fragment
 * import { vite as cotangent } from "cotangent/plugin";
 *
 * export default { plugins: [cotangent({ include: /gl-matrix/ })] };
 * ```
 */
export function vite(options: PluginOptions = {}): RollupPlugin {
  checkSurplus("vite", arguments, 1);
  return pluginFor("vite", options).vite() as never;
}

/**
 * The plugin for Rollup.
 * @group Ordinary TypeScript
 * @example
 * ```js fragment
 * import { rollup as cotangent } from "cotangent/plugin";
 *
 * export default { input: "main.js", plugins: [cotangent(), nodeResolve()] };
 * ```
 */
export function rollup(options: PluginOptions = {}): RollupPlugin {
  checkSurplus("rollup", arguments, 1);
  return pluginFor("rollup", options).rollup() as never;
}

/**
 * The plugin for webpack.
 * @group Ordinary TypeScript
 * @example
 * ```js fragment
 * import { webpack as cotangent } from "cotangent/plugin";
 *
 * export default { entry: "./main.js", plugins: [cotangent()] };
 * ```
 */
export function webpack(options: PluginOptions = {}): WebpackPlugin {
  checkSurplus("webpack", arguments, 1);
  return pluginFor("webpack", options).webpack() as never;
}
