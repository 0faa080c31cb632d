import { add, zeros } from "cotangent";
import { broadcastableShapes, shapes, tensors } from "cotangent/proptest";
import fc from "fast-check";
import { expect, test } from "vitest";

const sample = (arbitrary) => fc.sample(arbitrary, { seed: 1, numRuns: 200 });
const smallest = (arbitrary, fails, seed = 1) =>
  fc.check(
    fc.property(arbitrary, (value) => !fails(value)),
    { seed, numRuns: 500 },
  ).counterexample[0];

test("shapes cover ranks 0 to 3 and sizes 0 to 4, and keep to their bounds", () => {
  expect(new Set(sample(shapes()).map(({ length }) => length))).toEqual(new Set([0, 1, 2, 3]));
  expect(new Set(sample(shapes()).flat())).toEqual(new Set([0, 1, 2, 3, 4]));
  const bounded = sample(shapes({ minRank: 2, maxRank: 2, minSize: 5, maxSize: 6 }));
  expect(new Set(bounded.map(String))).toEqual(new Set(["5,5", "5,6", "6,5", "6,6"]));
});

test("broadcastable shapes broadcast, by rank and by size", () => {
  const lists = sample(broadcastableShapes(3));
  for (const list of lists) expect(() => list.map((shape) => zeros(shape)).reduce(add)).not.toThrow();
  expect(lists.some(([a, b]) => a.length !== b.length)).toBe(true);
  expect(lists.some(([a, b]) => a.at(-1) === 1 && b.at(-1) > 1)).toBe(true);
  expect(smallest(broadcastableShapes(), ([a, b]) => `${a}` !== `${b}`).flat().length).toBeLessThanOrEqual(2);
});

test.each(["bool", "int32", "uint32", "float16", "bfloat16", "float32", "float64", "complex64", "complex128"])(
  "%s tensors stay in range after rounding",
  (dtype) => {
    const [min, max] = dtype === "bool" ? [0, 1] : [0.1, 3.3];
    const drawn = sample(tensors({ dtype, min, max }));
    expect(new Set(drawn.map((x) => x.dtype))).toEqual(new Set([dtype]));
    const values = drawn.flatMap((x) => [...x.data()]);
    expect(values.filter((value) => !(value >= min && value <= max))).toEqual([]);
    expect(new Set(values).size).toBeGreaterThan(1);
  },
);

test("tensors have zeros and ties", () => {
  const rows = sample(tensors({ shape: [4] })).map((x) => [...x.data()]);
  expect(rows.some((row) => row.includes(0))).toBe(true);
  expect(rows.some((row) => row.some((x, i) => !Number.isInteger(x) && row.indexOf(x) < i))).toBe(true);
});

test.each([1, 2, 3])("tensors shrink to the one element at fault (seed %i)", (seed) => {
  const wide = { min: -1000, max: 1000 };
  expect(smallest(tensors(wide), (x) => x.data().some((value) => value < -41.5), seed).toArray()).toBe(-42);
  const fixed = smallest(tensors({ shape: [3], ...wide }), (x) => x.data()[1] > 2.5, seed);
  expect(fixed.toArray()).toEqual([0, 3, 0]);
  expect(smallest(tensors(), (x) => x.ndim > 1 && x.size > 1, seed).size).toBe(2);
});

test.each([
  [() => tensors({ min: 2, max: 1 }), /min is 2 and max is 1/],
  [() => tensors({ max: Infinity }), /give finite/],
  [() => tensors({ dtype: "int32", min: 0.2, max: 0.8 }), /no int32 value/],
  [() => tensors({ dtype: "float" }), /not a dtype/],
  [() => tensors({ shape: [-1] }), /not a shape/],
  [() => tensors({ shape: [1e6, 1e6] }), /more than/],
  [() => shapes({ minRank: 3, maxRank: 1 }), /maxRank is 1/],
  [() => broadcastableShapes(0), /count is 0/],
])("bad input %# is refused", (run, message) => expect(run).toThrow(message));
