/** Rewriting for Node's own loaders, which must be given JavaScript. */

import type * as esbuild from "esbuild";
import { peers, rewriterFor } from "./host.js";
import { isTypeScript } from "./rewrite.js";

export const ENTRY = "cotangent/register";

/** CommonJS cannot import the library on every Node, so the loader leaves the runtime under this global symbol. */
export const RUNTIME_KEY = "cotangent.rewritten";

export type Format = "module" | "commonjs";

export interface Settings {
  readonly include: RegExp | undefined;
  /** The URL of the main entry, which a rewritten package may not be able to find. */
  readonly library: string;
}

/** Gives the text to run, or null if Node can run it as it is. */
export type Translator = (text: string, path: string, format: Format, stripsTypes: boolean) => string | null;

export function translatorFor({ include, library }: Settings): Translator {
  const rewrite = rewriterFor(ENTRY, include);
  const runtime = { specifier: library, expression: `globalThis[Symbol.for("${RUNTIME_KEY}")]` };
  return (text, path, format, stripsTypes) => {
    const result = rewrite(text, path, { format, runtime });
    const code =
      result &&
      `${result.code}\n//# sourceMappingURL=data:application/json;base64,${Buffer.from(result.map).toString("base64")}`;
    if (!isTypeScript(path) || (stripsTypes && !code)) return code;
    const [{ transformSync }] = peers(ENTRY, "esbuild") as [typeof esbuild];
    return transformSync(code ?? text, {
      loader: path.endsWith("x") ? "tsx" : "ts",
      format: format === "module" ? "esm" : "cjs",
      platform: "node",
      target: `node${process.versions.node}`,
      sourcefile: path,
      sourcemap: "inline",
    }).code;
  };
}
