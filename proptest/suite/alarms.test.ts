/** A function that meets NaN or a kink only in work of its own that it throws away must not set off `detectAnomalies`. */

import * as ct from "cotangent";
import * as nn from "cotangent/nn";
import * as special from "cotangent/special";
import fc from "fast-check";
import { expect, test } from "vitest";
import { COMPOSITES } from "./composites.js";

const { linalg, random } = ct;
const key = random.key(2);
const f64 = (values) => ct.tensor(values, { dtype: "float64" });

/** Inputs at the ends of a domain, where values and first derivatives are still numbers. */
const EDGES = {
  gamma: [(a) => [random.gamma(key, a), random.beta(key, a, 2), random.dirichlet(key, a)], [0.01, 1, 50]],
  poisson: [(mean) => mean.mul(random.poisson(key, mean)), [0, 3, 500]],
  truncatedNormal: [
    (x) => [random.truncatedNormal(key, x, Infinity), random.truncatedNormal(key, -Infinity, x)],
    [0, 9],
  ],
  choice: [(x) => random.choice(key, x, [2], { p: [1, 0, 1], replace: false }), [1, 2, 3]],
  gammainc: [(x) => [special.gammainc(2, x), special.gammaincc(30, x)], [0, 0.5, 40, 1e4]],
  betainc: [(x) => [special.betainc(2, 3, x), special.betainc(300, 20, x)], [0, 0.01, 0.9, 1]],
  betaln: [(a) => special.betaln(a, a.flip()), [1e-3, 5, 5, 1e9]],
  bessel: [(x) => [special.i0(x), special.i1(x), special.i1e(x)], [0, 1, -300]],
  interp: [(x) => ct.interp(x, [0, 1, 1, 2], [0, 1, 5, 6]), [-1, 0.5, 3]],
  quantile: [(x) => ct.quantile(x, [0, 0.4, 1]), [2, 1, 3]],
  logCumSumExp: [(x) => ct.logCumSumExp(x).slice(-1), [-Infinity, -Infinity, 0]],
  klDivergence: [(x) => nn.klDivergence(x, [0, 1, 0]), [-Infinity, -1, -2]],
  binaryCrossEntropy: [(x) => nn.binaryCrossEntropy(x, [0, 1]), [-Infinity, 0]],
  pinv: [(x) => linalg.pinv(x.outer(x)), [1, 2]],
  expm: [(x) => linalg.expm(x.diag()), [0, 0]],
};

function expectQuiet(f, inputs) {
  const isFloat = (x) => /float|complex/.test(x.dtype);
  const moved = inputs.filter(isFloat);
  const g = (...xs) => ct.tree.leaves(f(...inputs.map((x) => xs[moved.indexOf(x)] ?? x))).filter(isFloat);
  const tangents = moved.map((x) => x.onesLike());
  const both = () => {
    const [results, pullback] = ct.vjp(g, moved);
    return [pullback(results.map((y) => y.onesLike())), ct.jvp(g, moved, tangents)];
  };
  expect(() => ct.detectAnomalies(both)).not.toThrow();
}

test.each(Object.keys(COMPOSITES).filter((name) => name !== "missing values"))("%s is quiet", (name) => {
  const [f, inputs] = COMPOSITES[name];
  expectQuiet(f, fc.sample(inputs, { seed: 1, numRuns: 1 })[0]);
});

test.each(Object.keys(EDGES))("%s is quiet at the ends of its domain", (name) => {
  const [f, values] = EDGES[name];
  expectQuiet(f, [f64(values)]);
});
