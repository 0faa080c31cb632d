/** For `node --import cotangent/register`: rewrites files as Node loads them. `COTANGENT_INCLUDE` is the plugins' `include`. */

import Module, { register } from "node:module";
import { peers, TOOLS } from "../rewrite/host.js";
import { ENTRY, RUNTIME_KEY, type Settings, translatorFor } from "../rewrite/node.js";

function patternOf(text: string | undefined): RegExp | undefined {
  try {
    return text ? new RegExp(text) : undefined;
  } catch (cause) {
    throw new SyntaxError(
      `${ENTRY}: COTANGENT_INCLUDE must be a regular expression, such as gl-matrix|d3-geo (${(cause as Error).message})`,
    );
  }
}

peers(ENTRY, ...TOOLS);
const settings: Settings = {
  include: patternOf(process.env.COTANGENT_INCLUDE),
  library: new URL("index.js", import.meta.url).href,
};
Reflect.set(globalThis, Symbol.for(RUNTIME_KEY), (await import(settings.library)).rewritten);
process.setSourceMapsEnabled(true);
register("./hooks.js", import.meta.url, { data: settings });

// The hooks do not see what `require` loads.
const loader = Module.prototype as unknown as { _compile(text: string, path: string, format?: string): unknown };
const [{ _compile: compile }, translate] = [loader, translatorFor(settings)];
loader._compile = function (text, path, format) {
  const kind = format?.startsWith("module") ? "module" : "commonjs";
  const source = translate(text, path, kind, Boolean(format?.endsWith("typescript")));
  return compile.call(this, source ?? text, path, source === null ? format : format && kind);
};
