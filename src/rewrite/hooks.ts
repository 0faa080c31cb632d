/** Node's hooks for ES modules. They run on a thread of their own. */

import type { InitializeHook, LoadHook, ResolveHook } from "node:module";
import { fileURLToPath } from "node:url";
import { type Settings, type Translator, translatorFor } from "./node.js";
import { isTypeScript } from "./rewrite.js";

let translate: Translator;

export const initialize: InitializeHook<Settings> = (settings) => {
  translate = translatorFor(settings);
};

const pathOf = (url = ""): string => (url.startsWith("file:") ? fileURLToPath(url) : "");

/** TypeScript names a file by what it would compile to. */
export const resolve: ResolveHook = async (specifier, context, next) => {
  try {
    return await next(specifier, context);
  } catch (error) {
    if (!isTypeScript(pathOf(context.parentURL)) || !/^\..*\.[cm]?js$/.test(specifier)) throw error;
    return Promise.resolve(next(specifier.replace(/js$/, "ts"), context)).catch(() => Promise.reject(error));
  }
};

export const load: LoadHook = async (url, context, next) => {
  const path = pathOf(url);
  const stripsTypes = String(context.format).endsWith("typescript");
  const isCommon = path.endsWith(".cts") || String(context.format) === "commonjs-typescript";
  // Without a source, CommonJS goes to its own loader.
  if (isCommon) return { format: "commonjs", shortCircuit: true };
  const loaded = await next(url, isTypeScript(path) && !stripsTypes ? { ...context, format: "module" } : context);
  if (!path || !loaded.format?.startsWith("module")) return loaded;
  const text = typeof loaded.source === "string" ? loaded.source : new TextDecoder().decode(loaded.source);
  const source = translate(text, path, "module", stripsTypes);
  return source === null ? loaded : { ...loaded, format: "module", source };
};
