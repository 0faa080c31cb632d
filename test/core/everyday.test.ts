/** What the oracle cannot hold: shapes that depend on values, facts about dtypes, special values and bad input. */

import * as ct from "cotangent";
import { grad, jit, tensor, vmap } from "cotangent";
import { definePrimitive, primitives } from "cotangent/registry";
import { describe, expect, test } from "vitest";
import { expectClose, f32, f64, i32 } from "../support/values.js";

const arrays = (list) => list.map((x) => x.toArray());

describe("shapes that depend on values", () => {
  const x = f32([3, 0, NaN, -0, 3, 1], [2, 3]);

  test("nonzero counts NaN, and not -0", () => {
    expect(arrays(ct.nonzero(x))).toEqual([
      [0, 0, 1, 1],
      [0, 2, 1, 2],
    ]);
    expect(arrays(ct.nonzero(ct.zeros([2, 0])))).toEqual([[], []]);
  });

  test("unique gives what NumPy does", () => {
    const options = { returnIndex: true, returnInverse: true, returnCounts: true };
    expect(arrays(ct.unique(x, options))).toEqual([
      [0, 1, 3, NaN],
      [1, 5, 0, 2],
      [
        [2, 0, 3],
        [0, 2, 1],
      ],
      [2, 1, 2, 1],
    ]);
    expect(ct.unique([NaN, NaN]).toArray()).toEqual([NaN]);
    expect(ct.unique(i32([2, -1, 2])).toArray()).toEqual([-1, 2]);
    expect(ct.unique([true, false, true]).dtype).toBe("bool");
    expect(arrays(ct.unique([], options))).toEqual([[], [], [], []]);
  });

  test("maskedSelect passes gradients to what it keeps, and no NaN from the rest", () => {
    const loss = (y) => ct.maskedSelect(y.sqrt(), y.greater(0)).sum();
    expect(grad(loss)(f32([4, 0, -1])).toArray()).toEqual([0.25, 0, 0]);
    expect(jit((y) => ct.maskedSelect(y, [true, false]))(f32([5, 6])).toArray()).toEqual([5]);
  });

  test.each(["nonzero", "unique", "maskedSelect", "repeat"])("%s is refused by name under jit and vmap", (name) => {
    const second = { maskedSelect: (y) => [y.greater(0)], repeat: (y) => [y] }[name] ?? (() => []);
    const f = (y) => ct[name](y, ...second(y));
    for (const transform of [jit, vmap]) expect(() => transform(f)(i32([1, 2, 3, 4], [2, 2]))).toThrow(`${name}: `);
  });
});

test("facts about dtypes", () => {
  expect(ct.finfo("float64")).toMatchObject({
    eps: Number.EPSILON,
    max: Number.MAX_VALUE,
    smallestSubnormal: Number.MIN_VALUE,
  });
  expect(ct.finfo(ct.zeros([1], { dtype: "complex64" }))).toMatchObject({
    dtype: "float32",
    bits: 32,
    tiny: 2 ** -126,
  });
  expect(ct.finfo("bfloat16").eps).toBe(2 ** -7);
  expect([ct.iinfo("int32").min, ct.iinfo("uint32").max]).toEqual([-(2 ** 31), 2 ** 32 - 1]);
  expect([
    ct.resultType("float16", 2.5),
    ct.resultType("int32", f32(1)),
    ct.resultType("float64", "complex64"),
  ]).toEqual(["float16", "float32", "complex128"]);
  expect([ct.canCast("float32", "float64"), ct.canCast("float64", "float32")]).toEqual([true, false]);
  const kinds = ["signed integer", "integral", "real floating", "numeric", "bool", ["bool", "uint32"]];
  expect(kinds.map((kind) => ct.isDType("uint32", kind))).toEqual([false, true, false, true, false, true]);
});

test("bits, as in NumPy", () => {
  expect(ct.shiftLeft(i32([1, 1, -1]), i32([31, 32, 1])).toArray()).toEqual([-(2 ** 31), 0, -2]);
  expect(ct.shiftRight(i32([-8, -8, 8]), i32([1, 40, 40])).toArray()).toEqual([-4, -1, 0]);
  expect(ct.shiftRight(Uint32Array.of(2 ** 31), 31).toArray()).toEqual([1]);
  expect(arrays([ct.bitwiseAnd, ct.bitwiseOr, ct.bitwiseXor].map((f) => f(i32([12, -1]), 10)))).toEqual([
    [8, 10],
    [14, -1],
    [6, -11],
  ]);
  expect(ct.shiftRight(Uint32Array.of(4e9), ct.arange(2)).toArray()).toEqual([4e9, 2e9]);
  expect(ct.bitwiseNot([true, false]).toArray()).toEqual(ct.logicalNot([true, false]).toArray());
});

test("parts of floats, at zeros and infinities", () => {
  expect(ct.copysign([1, Infinity, 0], [-0, -1, -1]).toArray()).toEqual([-1, -Infinity, -0]);
  expect(ct.trunc([-0.5, 1.9, -Infinity]).toArray()).toEqual([-0, 1, -Infinity]);
  expect(ct.floorDivide(f64([1, -7, 1, -1]), f64([0.1, 2, 0, Infinity])).toArray()).toEqual([9, -4, Infinity, -1]);
  expect(ct.floorDivide(i32([-7, 7, 2 ** 31 - 1]), i32([2, -2, 3])).toArray()).toEqual([-4, -4, 715_827_882]);
  expect(ct.nextafter(f32([1, 0, Infinity]), f32([2, -1, 0])).toArray()).toEqual([
    1 + 2 ** -23,
    -(2 ** -149),
    ct.finfo("float32").max,
  ]);
  expect(ct.cbrt(f64([-27, 0, Infinity, 1e-300])).toArray()).toEqual([-3, 0, Infinity, 1e-100]);
  expect(ct.exp2(f32([10, -149, 128])).toArray()).toEqual([1024, 2 ** -149, Infinity]);
});

test("missing values get no gradient, and spoil no other", () => {
  const data = f64([1, NaN, 3]);
  for (const [f, slope] of [
    [ct.nanSum, 4],
    [ct.nanMean, 2],
    [(x) => ct.nanToNum(x).sum(), 4],
  ])
    expect(grad((w) => f(data.mul(w)))(2).item()).toBe(slope);
  expect([ct.nanMean([NaN]).item(), ct.median(data).item()]).toEqual([NaN, NaN]);
  expect(ct.cummax([1, NaN, 3]).toArray()).toEqual([1, NaN, NaN]);
});

test("logCumSumExp starts from -Infinity with finite gradients", () => {
  const x = f64([-Infinity, -Infinity, 1000, 1000]);
  expect(ct.logCumSumExp(x).toArray()).toEqual([-Infinity, -Infinity, 1000, 1000 + Math.LN2]);
  expectClose(grad((y) => ct.logCumSumExp(y).slice(-1))(x), [0, 0, 0.5, 0.5]);
});

test("interp is exact at its points, flat outside them, and takes a step", () => {
  const f = (x) => ct.interp(x, [0, 1, 1, 2], [0, 0.1, 5, 7]);
  const x = f64([-Infinity, 0, 0.5, 1, 2, 3]);
  expect(f(x).toArray()).toEqual([0, 0, 0.05, 5, 7, 7]);
  expect(grad((y) => f(y).sum())(x).toArray()).toEqual([0, 0.1, 0.1, 2, 2, 0]);
  expect(f(NaN).item()).toBe(NaN);
});

test("timestamps keep their digits in a look-up", () => {
  const times = i32([1_700_000_000, 1_700_000_010, 1_700_000_060]);
  expect(ct.searchsorted(times, [1_700_000_015, 1_700_000_009.5]).toArray()).toEqual([2, 1]);
  expect(ct.interp(i32([1_700_000_035]), times, [0, 0, 1]).toArray()).toEqual([0.5]);
});

test("copysign is smooth where its result is", () => {
  expect(grad((x) => ct.copysign(x, x).sum())(f64([-1, -0, 0, 1])).toArray()).toEqual([1, 1, 1, 1]);
});

test("diff of order 0 is its input, and of a high order is empty", () => {
  expect(ct.diff([1, 4], 0, 0, { prepend: 0 }).toArray()).toEqual([1, 4]);
  expect(ct.diff([1, 4], 1e9).shape).toEqual([0]);
});

test("a tensor stays non-iterable, and its transposes are getters", () => {
  const x = ct.zeros([2, 3, 4]);
  expect([x.T.shape, x.mT.shape, x.slice("...", 0).shape, x.slice(0, "...", [0, 1]).shape]).toEqual([
    [4, 3, 2],
    [2, 4, 3],
    [2, 3],
    [3, 1],
  ]);
  expect(x[Symbol.iterator]).toBeUndefined();
});

test("a user's primitive may have the name of one that the library gained", () => {
  const before = primitives().length;
  const own = definePrimitive({
    name: "Sinc",
    shape: ([x]) => [x],
    compute: ([x]) => [x.map((value) => 2 * value)],
    backward:
      () =>
      ([g]) => [g.mul(2)],
  });
  const both = (x) => own.apply([x])[0].add(ct.sinc(x));
  expect([both(f64(0.5)).item(), jit(both)(f64(0.5)).item()]).toEqual(Array(2).fill(1 + 2 / Math.PI));
  expect(primitives().length).toBeGreaterThanOrEqual(before);
  expect(() => definePrimitive({ name: "Sinc", shape: ([x]) => [x], compute: () => [] })).toThrow(/is taken/);
});

test.each([
  [() => ct.ones([3]).mT, /float32\[3\] is not a matrix/],
  [() => ct.ones([2, 2]).moveAxis([0, 1], 0), /moveAxis: .*give one position for each axis/],
  [() => ct.ones([2, 2]).slice("...", "..."), /slice: /],
  [() => ct.repeat([1, 2], [1, 2, 3]), /repeat: 3 counts do not fit/],
  [() => ct.repeat([1, 2], -1), /repeat: a count is -1/],
  [() => ct.repeat([1, 2], [1e9, 1e9]), /repeat: .*limit/],
  [() => ct.repeat([1, 2], 1e9), /repeat: .*limit/],
  [() => ct.kron(ct.ones([1e5]), ct.ones([1e5])), /kron: .*limit/],
  [() => ct.meshgrid(ct.ones([1e5]), ct.ones([1e5])), /meshgrid: .*limit/],
  [() => ct.pad([1], [[1, 1]], { mode: "edge" }), /pad: .*options come after it/],
  [() => ct.pad([1], [[1, 1]], 0, { mode: "mirror" }), /pad: mode is "mirror"/],
  [() => ct.dot([1, 2], [1, 2, 3]), /dot: cannot sum axes/],
  [() => ct.tensordot([1], [1], 1e9), /tensordot: cannot sum over 1000000000 axes/],
  [() => ct.diff(undefined), /diff: expected a tensor/],
  [() => ct.diff(ct.ones([2, 2]), 1, 1, { append: [[1]] }), /diff: cannot join/],
  [() => ct.cross([1], [1]), /cross: the vectors have 1 elements/],
  [() => ct.interp(1, [0, 1], [0]), /interp: .*give one value for each/],
  [() => ct.quantile([1, 2], 50), /quantile: q is out of range/],
  [() => ct.median([]), /median: .*empty/],
  [() => ct.cov([1, 2], [1, 2, 3]), /cov: /],
  [() => ct.maskedSelect([1, 2], [1, 0]), /maskedSelect: .*give bools/],
  [() => ct.bitwiseAnd(tensor([1.5]), 1), /bitwiseAnd: /],
  [() => ct.finfo("int32"), /finfo: .*use iinfo/],
  [() => ct.fft.fft2([1, 2]), /fft.fft2: /],
])("refuses %s", (call, message) => expect(call).toThrow(message));
