import { eye, linalg, tensor } from "cotangent";
import { expect } from "vitest";

export const f64 = (data, shape = undefined) => tensor(data, { dtype: "float64", shape });
export const identity = (n) => eye(n, { dtype: "float64" });
export const flip = (x) => x.transpose([...x.shape.keys()].map((i) => (i < x.ndim - 2 ? i : 2 * x.ndim - 3 - i)));
export const largest = (x) => x.data().reduce((most, value) => Math.max(most, Math.abs(value)), 0);

/** Gives a function that draws float64 tensors, uniform between -1 and 1. */
export function seeded(seed) {
  let state = seed * 7919 + 104729;
  const next = () => {
    state = (state * 48271) % 2147483647;
    return (2 * state) / 2147483647 - 1;
  };
  return (...shape) => f64(Float64Array.from({ length: shape.reduce((a, b) => a * b, 1) }, next), shape);
}

export const tabulate = (rows, columns, entry) =>
  f64(Array.from({ length: rows }, (_, i) => Array.from({ length: columns }, (_, j) => entry(i, j))));

export const positiveDefinite = (x) => x.matmul(flip(x)).add(identity(x.shape.at(-2)));

/** A symmetric matrix with these eigenvalues, in a random basis. */
export function withSpectrum(values, draw) {
  const [q] = linalg.qr(draw(values.length, values.length));
  return q.mul(f64(values)).matmul(flip(q));
}

/** Within `tolerance` times `scale`, whose default is the largest expected value or 1. NaN fails. */
export function expectClose(actual, expected, tolerance = 1e-12, scale = Math.max(1, largest(expected))) {
  expect(actual.shape).toEqual(expected.shape);
  expect(largest(actual.sub(expected))).toBeLessThanOrEqual(tolerance * scale);
}

export function expectAllNaN(...results) {
  for (const result of results) expect([...new Set(result.data())]).toEqual([NaN]);
}
