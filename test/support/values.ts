import { tensor } from "cotangent";
import { expect } from "vitest";

export const f64 = (data, shape = undefined) => tensor(data, { dtype: "float64", shape });
export const f32 = (data, shape = undefined) => tensor(data, { dtype: "float32", shape });
export const i32 = (data, shape = undefined) => tensor(data, { dtype: "int32", shape });

/** Seeded values from -1 to 1. */
export function noise(shape, seed = 1, dtype = "float64") {
  let state = seed * 7919 + 13;
  const next = () => {
    state = (Math.imul(state, 1664525) + 1013904223) | 0;
    return state / 2 ** 31;
  };
  return tensor(Float64Array.from({ length: shape.reduce((a, b) => a * b, 1) }, next), { shape, dtype });
}

/** Each element is within `tolerance` of its own expected size, or of `floor` if that is more. */
export function expectClose(actual, expected, tolerance = 1e-9, floor = 1) {
  const wanted = typeof expected?.data === "function" ? expected : f64(expected);
  expect(actual.shape).toEqual(wanted.shape);
  const [got, want] = [actual.data(), wanted.data()];
  const bad = want.findIndex(
    (value, i) => !(got[i] === value || Math.abs(got[i] - value) <= tolerance * Math.max(Math.abs(value), floor)),
  );
  expect(bad, `element ${bad} is ${got[bad]}, not ${want[bad]}`).toBe(-1);
}

/** Weak references hold until the current job ends, so collection needs a turn of the event loop. */
export async function collectGarbage() {
  // Several rounds, because a background compilation holds what it looks at until it is done.
  for (let round = 0; round < 4; round++) {
    await new Promise((resolve) => setTimeout(resolve, 50));
    globalThis.gc();
  }
}
