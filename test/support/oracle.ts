import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import * as ct from "cotangent";
import * as nn from "cotangent/nn";
import * as special from "cotangent/special";
import { expect } from "vitest";

export function loadCases(family) {
  const text = gunzipSync(readFileSync(new URL(`../fixtures/oracle/${family}.jsonl.gz`, import.meta.url))).toString();
  return text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
}

const SCOPES = { ...ct, nn, special };

/** The largest error allowed in float32, as a share of a result's largest element, or of 1. In float64 it is 1e-9. */
export const FAMILIES = {
  shapes: 1e-6,
  arrays: 1e-6,
  contractions: 2e-6,
  elementwise: 5e-6,
  reductions: 5e-6,
  numbers: 5e-6,
  complex: 5e-6,
  fourier: 5e-6,
  networks: 1e-5,
  layers: 1e-5,
  special: 2e-5,
  matrices: 2e-5,
  // The vectors' derivatives divide by gaps in the spectrum.
  linalg: 5e-5,
  // Second derivatives through up to a dozen steps, with sines of products.
  programs: 5e-4,
};

const NARROWED = { float64: "float32", complex128: "complex64" };

/** `place` is `{ narrow, device }`. */
export function toTensor({ data, shape, dtype }, { narrow = false, device = undefined } = {}) {
  return ct.tensor(data, { shape, dtype: (narrow && NARROWED[dtype]) || dtype, device });
}

/** The case's program, as a function from its inputs to the list of its outputs. */
export function programOf({ steps }, place) {
  return (...inputs) => {
    const results = [];
    const resolve = (arg) => {
      if (Array.isArray(arg)) return arg.map(resolve);
      if (typeof arg !== "object" || arg === null) return arg;
      if ("input" in arg) return inputs[arg.input];
      if ("step" in arg) return "at" in arg ? results[arg.step][arg.at] : results[arg.step];
      if ("dtype" in arg) return toTensor(arg, place);
      return Object.fromEntries(Object.entries(arg).map(([name, value]) => [name, resolve(value)]));
    };
    for (const { op, args } of steps)
      results.push(op.split(".").reduce((scope, name) => scope[name], SCOPES)(...resolve(args)));
    return [results.at(-1)].flat();
  };
}

export async function expectAgreement(what, actual, expected, { narrow = false, tolerance = 1e-9 } = {}) {
  expect(actual.length, what).toBe(expected.length);
  for (const [i, { data, shape, dtype }] of expected.entries()) {
    expect(actual[i].shape, what).toEqual(shape);
    expect(actual[i].dtype, what).toBe((narrow && NARROWED[dtype]) || dtype);
    const values = await actual[i].read();
    const error = data.reduce((worst, value, at) => Math.max(worst, Math.abs(value - values[at])), 0);
    expect(error, `${what}[${i}]`).toBeLessThanOrEqual(tolerance * Math.max(1, ...data.map(Math.abs)));
  }
}

/** The value, both first derivatives, and the second by both routes. */
export function derivativesOf(f) {
  return (inputs, tangents, cotangents) => {
    const pullback = (...xs) => ct.vjp(f, xs)[1](cotangents);
    const [outputs, jvp] = ct.jvp(f, inputs, tangents);
    const [vjp, hvp] = ct.jvp(pullback, inputs, tangents);
    return { outputs, jvp, vjp, hvp, reverseHvp: ct.vjp(pullback, inputs)[1](tangents) };
  };
}

/** Checks a case, with all its derivatives computed under `transform`. */
export async function checkCase(testCase, place, transform = (f) => f, wrapProgram = (f) => f) {
  const args = [testCase.inputs, testCase.tangents, testCase.cotangents].map((list) =>
    list.map((item) => toTensor(item, place)),
  );
  const results = transform(derivativesOf(wrapProgram(programOf(testCase, place))))(...args);
  const tolerance = place.narrow ? FAMILIES[testCase.id.split("/")[0]] : 1e-9;
  for (const [what, actual] of Object.entries(results))
    await expectAgreement(what, actual, testCase[what === "reverseHvp" ? "hvp" : what], { ...place, tolerance });
}

/** Runs `f` as the middle example of a batch of three different ones. */
export function inBatch(f) {
  const batchOf = (x) => ct.stack([x.mul(1 - 1 / 64), x, x.mul(1 + 1 / 64)]);
  return (...args) => ct.tree.map((y) => y.slice(1), ct.vmap(f)(...ct.tree.map(batchOf, args)));
}
