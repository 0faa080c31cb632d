import * as ct from "cotangent";
import { explain, grad, jit } from "cotangent";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { expectClose, noise } from "../support/values.js";

const laplacian = (u) => {
  const p = u.pad([
    [1, 1],
    [1, 1],
  ]);
  return p
    .slice([0, -2], [1, -1])
    .add(p.slice([2, null], [1, -1]))
    .add(p.slice([1, -1], [0, -2]))
    .add(p.slice([1, -1], [2, null]))
    .sub(u.mul(4));
};

describe("is one kernel", () => {
  test.each(
    Object.entries({
      "a shift": (x) =>
        x
          .slice([0, -1])
          .pad(
            [
              [1, 0],
              [0, 0],
            ],
            1,
          )
          .mul(x),
      "the gradient of a roll": grad((x) => x.roll(1, 1).mul(x).sum()),
      "a padded stencil": laplacian,
      "a periodic stencil": (u) => u.roll(1, 0).add(u.roll(-1, 0)).add(u.roll(1, 1)).add(u.roll(-1, 1)).sub(u.mul(4)),
      "a stencil of a square": (u) => u.square().roll(1, 1).sub(u.square().roll(-1, 1)),
      "a stencil and its sum": (u) => laplacian(u).square().sum(),
      "a join": (x) => ct.concat([x.slice(null, [2, null]).neg(), x.slice(null, [0, 2])], 1).mul(x),
      "edges that repeat": (u) =>
        ct
          .concat([u.slice([0, 1]), u, u.slice([-1, null])])
          .slice([0, -2])
          .add(u),
    }),
  )("%s", (_, f) => {
    for (const shape of [
      [4, 5],
      [37, 70],
    ]) {
      const x = noise(shape);
      expect(explain(f, x).kernels.length).toBe(1);
      expectClose(jit(f)(x), f(x), 1e-13);
    }
  });
});

test("a stencil over pixels with channels runs along whole rows", () => {
  const f = (u) =>
    u
      .roll(1, 0)
      .add(u.roll(-1, 1))
      .mul(
        u
          .slice(null, [1, null])
          .pad([
            [1, 0],
            [0, 1],
            [0, 0],
          ])
          .slice([0, -1]),
      );
  const x = noise([9, 30, 3]);
  expect(explain(f, x).kernels.map(({ shape }) => shape)).toEqual([[9, 90]]);
  const at = (i, j, c) => x.data()[(((i + 9) % 9) * 30 + (j % 30)) * 3 + c];
  const expected = x
    .toArray()
    .map((row, i) =>
      row.map((pixel, j) =>
        pixel.map((_, c) => (i > 0 && j < 29 ? (at(i - 1, j, c) + at(i, j + 1, c)) * at(i - 1, j + 1, c) : 0)),
      ),
    );
  expectClose(jit(f)(x), expected);
});

test("a cheap broadcast is never stored", () => {
  const cost = (centres, points) => points.expandDims(1).sub(centres).square().sum(2).min(1).sum();
  const args = [noise([20, 16]), noise([300, 16], 2)];
  const { kernels } = explain(grad(cost), ...args);
  const large = kernels.filter(({ shape }) => shape.reduce((a, b) => a * b, 1) === 300 * 20 * 16);
  expect(large.map(({ kind, writes }) => [kind, writes.length])).toEqual([
    ["reduce", 1],
    ["reduce", 1],
  ]);
  expectClose(jit(grad(cost))(...args), grad(cost)(...args));
});

/** Each layout operation on a tensor, and on nested arrays. */
const MOVES = [
  (k) => [(x) => x.roll(k, 0), (rows) => rows.map((_, i) => rows.at((i - k) % rows.length))],
  (k) => [(x) => x.roll(-k, 1), (rows) => rows.map((row) => row.map((_, j) => row[(j + k) % row.length]))],
  (k) => [
    (x) =>
      x.pad(
        [
          [0, 0],
          [k, 1],
        ],
        k % 2,
      ),
    (rows) => rows.map((row) => [...Array(k).fill(k % 2), ...row, k % 2]),
  ],
  (k) => [
    (x) => x.slice(null, [null, null, k + 1]),
    (rows) => rows.map((row) => row.filter((_, j) => j % (k + 1) === 0)),
  ],
  () => [(x) => x.flip(1), (rows) => rows.map((row) => row.toReversed())],
  () => [(x) => x.transpose(), (rows) => rows[0].map((_, j) => rows.map((row) => row[j]))],
  () => [(x) => ct.concat([x, x.slice([0, 1])]), (rows) => [...rows, rows[0]]],
  () => [(x) => x.slice([-1, null]).broadcastTo(x.shape), (rows) => rows.map(() => rows.at(-1))],
  () => [(x) => x.reshape([1, -1]), (rows) => [rows.flat()]],
  () => [
    (x) => ct.maximum(x, x.flip(0)),
    (rows) => rows.map((row, i) => row.map((v, j) => Math.max(v, rows.at(-1 - i)[j]))),
  ],
];

test("any chain of shifts moves the right elements, eagerly, compiled and in a loop", () => {
  const chains = fc.array(fc.tuple(fc.nat(MOVES.length - 1), fc.nat(5)), { minLength: 1, maxLength: 5 });
  const sides = fc.constantFrom(1, 2, 3, 5, 8, 19);
  const dtypes = fc.constantFrom("float32", "float64", "int32", "float16");
  const holds = (chain, rows, columns, dtype) => {
    const x = ct
      .arange(2, rows * columns + 2)
      .reshape([rows, columns])
      .cast(dtype);
    const moves = chain.map(([move, k]) => MOVES[move](k));
    const f = (start) => moves.reduce((value, [move]) => move(value), start);
    const expected = moves.reduce((value, [, move]) => move(value), x.toArray());
    const inLoop = (start) => ct.scan((_, each) => [null, f(each)], null, ct.stack([start, start]))[1].slice(1);
    for (const g of [f, jit(f), jit((start) => f(start).add(1).sub(1)), inLoop])
      expect(g(x).toArray()).toEqual(expected);
  };
  fc.assert(fc.property(chains, sides, sides, dtypes, holds), { seed: 1, numRuns: 150 });
});

describe("a product with few rows", () => {
  const cases = [1, 2, 3, 4].flatMap((rows) => [
    [rows, 67, 131],
    [rows, 2100, 18],
    [rows, 33, 4099],
  ]);
  test.each(cases)("%i by %i by %i, in every layout and dtype", (rows, depth, columns) => {
    for (const [dtype, tolerance] of [
      ["float64", 1e-13],
      ["float32", 1e-5],
      ["float16", 2e-3],
      ["bfloat16", 1e-2],
    ]) {
      const [x, w] = [noise([2, rows, depth], 1, dtype), noise([2, depth, columns], 2, dtype)];
      const turned = ct.tensor(w.transpose([0, 2, 1]).data(), { shape: [2, columns, depth], dtype });
      const expected = x.cast("float64").expandDims(3).mul(w.cast("float64").expandDims(1)).sum(2);
      const flip = (m) => m.transpose([0, 2, 1]);
      for (const [f, matrix] of [
        [ct.matmul, w],
        [(a, b) => a.matmul(flip(b)), turned],
        [(a, b) => flip(b.matmul(flip(a))), turned],
      ]) {
        expect(explain(f, x, matrix).kernels.map(({ kind }) => kind)).toContain("stream");
        for (const g of [f, jit(f)]) expectClose(g(x, matrix), expected, tolerance, Math.sqrt(depth));
      }
    }
  });

  test("takes no NaN from beyond a row", () => {
    const w = ct.concat([ct.ones([70, 61]), ct.full([70, 3], Number.NaN)], 1);
    for (const dtype of ["float32", "float16"]) {
      const f = jit((x, m) => x.matmul(m.slice(null, [0, 61]).transpose()));
      expect(f(ct.ones([61], { dtype }), w.cast(dtype)).toArray()).toEqual(Array(70).fill(61));
    }
  });
});

test("topK selects what sort would, with ties, NaN and rising input", () => {
  const rows = [
    noise([1000]).mul(20).round(),
    ct.arange(1000).cast("float64"),
    ct.where(noise([1000], 2).greater(0.99), Number.NaN, noise([1000])),
  ];
  const rank = (value) => (Number.isNaN(value) ? Infinity : value);
  for (const k of [1, 7, 64, 500, 1000]) {
    const expected = rows.map((x) =>
      [...x.data().keys()].sort((i, j) => rank(x.data()[j]) - rank(x.data()[i]) || i - j).slice(0, k),
    );
    expect(ct.stack(rows).topK(k)[1].toArray()).toEqual(expected);
  }
});

test("einsum contracts a long chain by neighbours", () => {
  const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  const factors = Array.from({ length: 50 }, (_, i) => noise([3, 3], i).mul(0.1).add(ct.eye(3)));
  expectClose(
    ct.einsum(`${factors.map((_, i) => letters.slice(i, i + 2))}->aY`, ...factors),
    factors.reduce(ct.matmul),
  );
});
