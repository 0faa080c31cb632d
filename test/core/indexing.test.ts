import * as ct from "cotangent";
import { associativeScan, dynamicSlice, dynamicUpdateSlice, grad, jit, scatter, vmap } from "cotangent";
import { describe, expect, test } from "vitest";
import { expectClose, f32, f64, i32, noise } from "../support/values.js";
import { derivativesOf } from "../support/wrappers.js";

const COMBINE = { set: (_, b) => b, add: (a, b) => a + b, mul: (a, b) => a * b, min: Math.min, max: Math.max };

describe("scatter", () => {
  test.each(Object.keys(COMBINE))("%s, into few places and many, of every dtype", (reduce) => {
    const [indices, updates] = [
      [3, 0, 3, -1, 3],
      [2, 5, 1, 4, 3],
    ];
    for (const size of [5, 200])
      for (const dtype of ["float64", "float16", "int32", "uint32"]) {
        const expected = Array.from({ length: size }, (_, i) => (i % 4) + 1);
        const x = ct.tensor(expected, { dtype });
        for (const [i, index] of indices.entries())
          expected[(index + size) % size] = COMBINE[reduce](expected.at(index), updates[i]);
        const f = (target, at) =>
          scatter(target.expandDims(0), at, ct.tensor(updates, { dtype }), 1, { reduce }).slice(0);
        for (const g of [f, jit(f)]) expect(g(x, i32(indices)).toArray()).toEqual(expected);
        expect(vmap((at) => f(x, at))(i32([indices, indices])).toArray()).toEqual([expected, expected]);
        expect(() => f(x, i32([0, size, 0, 0, 0]))).toThrow(/^scatter: index \d+ is out of range/);
        expect(scatter(x, i32([]), 1, 0, { reduce }).toArray()).toEqual(x.toArray());
      }
  });

  test.each([
    ["set", [0, 0, 1, 1], [0, 0]],
    ["mul", [0, 6, 0, 3], [0, 5]],
    ["max", [1 / 2, 0, 0, 1], [1 / 2, 0]],
    ["min", [0, 1, 0, 0], [0, 1]],
  ])("%s gives the gradient to the updates that count", (reduce, ofUpdates, ofTarget) => {
    for (const size of [2, 100]) {
      const x = f64([3, 3]).pad([[0, size - 2]]);
      const updates = f64(reduce === "mul" ? [2, 0, 1, 5] : [3, 0, 1, 5]);
      const total = (target, values) => scatter(target, [0, -size, 0, 1], values, 0, { reduce }).sum();
      for (const slope of derivativesOf((values) => total(x, values), 1)) expectClose(slope(updates), ofUpdates);
      for (const slope of derivativesOf((target) => total(target, updates), 1))
        expectClose(slope(x).slice([0, 2]), ofTarget);
    }
  });

  test("what is overwritten or loses has no part in a derivative", () => {
    const f = (x) => scatter(x.sqrt(), [0, 0], x.slice([0, 2]).sqrt(), 0).sum();
    for (const slope of derivativesOf(f, 1)) expectClose(slope(f64([0, 4, 1])), [0, 0.5, 0.5]);
    for (const slope of derivativesOf((x) => ct.segmentMax(x.log(), [0, 0], 1).sum(), 1))
      expectClose(slope(f64([0, 4])), [0, 0.25]);
  });

  test("sets bools and complex numbers, and refuses what has no meaning", () => {
    expect(scatter(ct.tensor([true, false]), [1], true).toArray()).toEqual([true, true]);
    const z = ct.complex([1, 2], [3, 4]);
    expect([...scatter(z, [0, 0], z, 0, { reduce: "mul" }).data()]).toEqual([-40, -20, 2, 4]);
    expect(() => scatter(z, [0], 1, 0, { reduce: "max" })).toThrow(/^scatter: .*complex/);
    expect(() => scatter([1], [0], 1, 0, { reduce: "mean" })).toThrow(/^scatter: reduce is "mean"; give "set"/);
    expect(() => scatter([1, 2], [0], [1, 2])).toThrow(/^scatter: the updates are/);
    expect(() => scatter([1, 2], [0], 1, { reduce: "add" })).toThrow(/^scatter: /);
  });
});

describe("segments", () => {
  test("reduce rows by id, and empty ones give the identity", () => {
    const [data, ids] = [
      [
        [1, 8],
        [2, 7],
        [3, 6],
      ],
      [2, 0, 2],
    ];
    expect(ct.segmentSum(data, ids, 3).toArray()).toEqual([
      [2, 7],
      [0, 0],
      [4, 14],
    ]);
    expect(ct.segmentMax(data, ids, 3).toArray()).toEqual([
      [2, 7],
      [-Infinity, -Infinity],
      [3, 8],
    ]);
    expect(jit((x, at) => ct.segmentMin(x, at, 3))(i32(data), i32(ids)).toArray()).toEqual([
      [2, 7],
      [2 ** 31 - 1, 2 ** 31 - 1],
      [1, 6],
    ]);
    expect(ct.segmentMax([1, Number.NaN, 2], [0, 0, 1], 2).toArray()).toEqual([Number.NaN, 2]);
    expect(ct.segmentSum(ct.zeros([0, 2]), i32([]), 1).toArray()).toEqual([[0, 0]]);
  });

  test("refuse ids that do not fit", () => {
    for (const id of [2, -3]) expect(() => ct.segmentSum([1, 2], [0, id], 2)).toThrow(/^segmentSum: .*out of range/);
    expect(() => ct.segmentMax([1, 2], [0], 2)).toThrow(/^segmentMax: the ids are/);
    expect(() => ct.segmentMin([1], [0], 1.5)).toThrow(/^segmentMin: count/);
  });
});

describe("dynamic windows", () => {
  const x = noise([4, 5, 3]);

  test.each([
    [
      [1, 0, 0],
      [2, 5, 3],
    ],
    [
      [0, 2, 0],
      [4, 1, 3],
    ],
    [
      [2, 0, 1],
      [2, 5, 2],
    ],
    [
      [-1, -3, 1],
      [1, 2, 1],
    ],
    [
      [4, 0, 0],
      [0, 5, 3],
    ],
  ])("at %j of the shape %j are slices", (starts, sizes) => {
    const ranges = starts
      .map((start, axis) => (start < 0 ? start + x.shape[axis] : start))
      .map((start, axis) => [start, start + sizes[axis]]);
    const widths = ranges.map(([start, end], axis) => [start, x.shape[axis] - end]);
    const update = noise(sizes, 2);
    const updated = (target, values) => ct.where(ct.ones(sizes).pad(widths), values.pad(widths), target);
    for (const given of [
      starts,
      starts.map((start) => i32(start)),
      starts.map((start, axis) => (axis === 1 ? start : i32(start))),
      i32(starts),
    ])
      for (const wrap of [(f) => f, jit]) {
        expectClose(wrap((source, at) => dynamicSlice(source, at, sizes))(x, given), x.slice(...ranges));
        expectClose(wrap(dynamicUpdateSlice)(x, update, given), updated(x, update));
        const slopes = (f) => grad((a, b) => f(a, b).sin().sum(), { argnums: [0, 1] })(x, update);
        for (const [i, slope] of slopes(wrap((a, b) => dynamicUpdateSlice(a, b, given))).entries())
          expectClose(slope, slopes(updated)[i]);
      }
  });

  test("have a start for each example", () => {
    expect(vmap((at) => dynamicSlice(f32([1, 2, 3, 4]), [at], [2]))(i32([2, 0])).toArray()).toEqual([
      [3, 4],
      [1, 2],
    ]);
    expect(vmap((at) => dynamicUpdateSlice(ct.zeros([3]), [7], [at]))(i32([2, 0])).toArray()).toEqual([
      [0, 0, 7],
      [7, 0, 0],
    ]);
  });

  test("are never clamped", () => {
    const f = (source, at) => dynamicSlice(source, [0, at, 0], [4, 2, 3]).sum();
    for (const g of [
      f,
      jit(f),
      jit(grad(f)),
      (source, at) => jit(dynamicUpdateSlice)(source, noise([4, 2, 3]), [0, at, 0]),
    ])
      for (const at of [4, -1, -6, i32(4), i32(2 ** 31 - 1)])
        expect(() => g(x, at)).toThrow(/^dynamic(Update)?Slice: the start.* is out of range/);
    expect(() => f(x, 0.5)).toThrow(/^dynamicSlice: a start/);
    expect(() => f(x, f32(1))).toThrow(/^dynamicSlice: the indices are float32/);
    expect(() => dynamicSlice(x, [0], [1, 1, 1])).toThrow(/^dynamicSlice: the starts are/);
    expect(() => dynamicSlice(x, [0, 0, 0], [5, 1, 1])).toThrow(/^dynamicSlice: a window of .* is larger/);
    expect(() => dynamicUpdateSlice(x, [1], [0, 0, 0])).toThrow(/^dynamicUpdateSlice: the update is/);
  });
});

describe("associativeScan", () => {
  const compose = (first, second) => ({ a: first.a.mul(second.a), b: first.b.mul(second.a).add(second.b) });

  test.each([0, 1, 2, 3, 8, 13])("equals a scan of length %i, for an operation that does not commute", (length) => {
    const xs = { a: noise([length, 2]), b: noise([length, 2], 2) };
    const turn = (tree) => ct.tree.map((x) => x.transpose(), tree);
    for (const reverse of [false, true]) {
      const serial = (steps) =>
        ct.scan((h, { a, b }) => Array(2).fill(h.mul(a).add(b)), f64([0, 0]), steps, { reverse })[1];
      const parallel = (steps) => associativeScan(compose, turn(steps), { axis: -1, reverse }).b.transpose();
      expectClose(parallel(xs), serial(xs));
      const slope = (f) => jit(grad((steps) => f(steps).sin().sum()))(xs).a;
      expectClose(slope(parallel), slope(serial));
    }
  });

  test("refuses what does not fit", () => {
    expect(() => associativeScan(ct.add, [1, 2])).toThrow(/^associativeScan: xs\[0\] is a scalar/);
    expect(() => associativeScan(compose, { a: noise([2]), b: noise([3]) })).toThrow(/^associativeScan: xs.b is/);
    expect(() => associativeScan((a) => a.sum(), noise([4]))).toThrow(/^associativeScan: f gave float64\[\]/);
  });
});
