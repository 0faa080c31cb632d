import { Tensor, tensor } from "cotangent";
import { expect } from "vitest";

export const f64 = (values) => tensor(values, { dtype: "float64" });

const numbersOf = (value) =>
  value instanceof Tensor ? [...value.data()] : Array.isArray(value) ? value.flatMap(numbersOf) : [value];

/** Compares the numbers in tensors and nested arrays, in order. */
export function expectNear(actual, expected, tolerance) {
  const [ours, theirs] = [numbersOf(actual), numbersOf(expected)];
  expect(ours).toHaveLength(theirs.length);
  for (const [i, value] of theirs.entries())
    expect(Math.abs(ours[i] - value), `${ours[i]} for ${value}`).toBeLessThanOrEqual(tolerance * (1 + Math.abs(value)));
}
