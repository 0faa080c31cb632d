/** What the plugin and the loader share on Node. */

import { createRequire } from "node:module";
import { join, relative, sep } from "node:path";
import { type File, mayNeedRewriting, rewrite, type Tools } from "./rewrite.js";

const require = createRequire(import.meta.url);

export const SCRIPT = /\.[cm]?[jt]sx?$/;

/** Loads optional peers. @param entry The entry point that needs them. */
export function peers(entry: string, ...names: string[]): unknown[] {
  const missing = names.filter((name) => {
    try {
      return !require.resolve(name);
    } catch {
      return true;
    }
  });
  if (missing.length > 0) {
    const { peerDependencies } = require("cotangent/package.json");
    const wanted = missing.map((name) => `"${name}@${peerDependencies[name]}"`).join(" ");
    throw new Error(`${entry}: this needs ${missing.join(" and ")}; run npm install --save-dev ${wanted}`);
  }
  return names.map((name) => require(name));
}

export const TOOLS = ["@babel/parser", "@jridgewell/gen-mapping"];

const withSlashes = (path: string): string => path.replaceAll(sep, "/");

/** The runtime, and what it imports, must not call itself. It may be installed by a link. */
const isLibrary = (path: string): boolean =>
  /\/node_modules\/(cotangent|immer|fflate)\//.test(path) ||
  path.startsWith(withSlashes(join(require.resolve("cotangent/package.json"), "../dist/")));

export type Rewriter = (
  text: string,
  path: string,
  options?: Pick<File, "format" | "runtime">,
) => ReturnType<typeof rewrite>;

export function rewriterFor(entry: string, include: RegExp | undefined): Rewriter {
  let tools: Tools | undefined;
  return (text, given, options) => {
    const path = withSlashes(given);
    if (!SCRIPT.test(path) || /\.d\.[cm]?ts$/.test(path)) return null;
    // Unlike `test`, `search` does not move a global expression on.
    const isIncluded = include !== undefined && path.search(include) >= 0;
    if (!mayNeedRewriting(text, isIncluded) || isLibrary(path)) return null;
    if (!tools) {
      const [parser, mapping] = peers(entry, ...TOOLS);
      tools = { parser, mapping } as Tools;
    }
    return rewrite(text, { path, name: withSlashes(relative(process.cwd(), given)), isIncluded, ...options }, tools);
  };
}
