import * as parser from "@babel/parser";
import * as mapping from "@jridgewell/gen-mapping";
import * as ct from "cotangent";
import { transformSync } from "esbuild";
import { rewrite } from "../../src/rewrite/rewrite.js";

export const rewritten = (text, file = {}) =>
  rewrite(text, { path: "case.js", name: "case.js", isIncluded: true, ...file }, { parser, mapping });

const run = (code) => {
  const module = { exports: null };
  new Function("module", "require", "ct", code)(module, () => ct, ct);
  return module.exports;
};

/** The value of an expression, which may use `ct`. */
export const original = (expression) => run(`module.exports = ${expression}`);

export const compiled = (expression) => run(rewritten(`module.exports = ${expression}`).code);

export const compiledTypeScript = (text) =>
  run(transformSync(rewritten(text, { path: "case.ts", name: "case.ts" }).code, { loader: "ts", format: "cjs" }).code);

/** Runs with a transform active, where functions take their tracing form. */
export function whileTracing(f) {
  let result;
  ct.grad((x) => {
    result = f();
    return x;
  })(0);
  return result;
}

/** Central differences, by each of a list of numbers. */
export const differences = (f, at, step = 1e-6) =>
  at.map((x, i) => (f(at.with(i, x + step)) - f(at.with(i, x - step))) / (2 * step));
