import { diag, jit, linalg, stack, tril, triu } from "cotangent";
import { describe, expect, test } from "vitest";
import {
  expectClose,
  f64,
  flip,
  identity,
  largest,
  positiveDefinite,
  seeded,
  tabulate,
  withSpectrum,
} from "./support.js";

const draw = seeded(1);
const hilbert = (n) => tabulate(n, n, (i, j) => 1 / (i + j + 1));
/** Rounding errors may grow in proportion to the size. */
const bound = (a) => (4 + Math.max(...a.shape.slice(-2))) * 2 * Number.EPSILON;

function expectOrthonormal(q) {
  expectClose(flip(q).matmul(q), identity(q.shape[1]), bound(q));
}

function expectSolves(a, x, b) {
  expectClose(a.matmul(x), b, bound(a), largest(a.abs().matmul(x.abs())));
}

function expectSorted(values, direction) {
  const list = [...values.data()];
  expect(list).toEqual(list.toSorted((p, q) => direction * (p - q)));
}

const HARD = {
  "1 by 1": () => f64([[-3]]),
  "2 by 2": () => draw(2, 2),
  "one panel and a row": () => draw(33, 33),
  "several levels of blocks": () => draw(131, 131),
  tall: () => draw(150, 37),
  wide: () => draw(37, 70),
  "one column": () => draw(9, 1),
  "one row": () => draw(1, 9),
  zeros: () => draw(5, 5).mul(0),
  "the identity": () => identity(6),
  "all ones": () => tabulate(70, 70, () => 1),
  "rank 3": () => draw(40, 3).matmul(draw(3, 40)),
  Hilbert: () => hilbert(40),
  "a shift": () => tabulate(12, 12, (i, j) => +(j === i + 1)),
  "a bidiagonal with zeros": () => tabulate(9, 9, (i, j) => (j === i + 1 ? i + 1 : +(i === j && i % 3 > 0))),
  "a cycle": () => tabulate(8, 8, (i, j) => +(j === (i + 1) % 8)),
  Wilkinson: () => tabulate(21, 21, (i, j) => (i === j ? Math.abs(i - 10) : +(Math.abs(i - j) === 1))),
  Kahan: () => tabulate(50, 50, (i, j) => 0.8 ** i * (i === j ? 1 : j > i ? -0.6 : 0)),
  "graded down": () => draw(30, 30).mul(tabulate(30, 30, (i, j) => 1e-4 ** (i + j))),
  "graded up": () => draw(30, 30).mul(tabulate(30, 30, (i, j) => 1e-4 ** (58 - i - j))),
  "two clusters": () =>
    withSpectrum(
      Array.from({ length: 40 }, (_, i) => (i % 2 ? 1 : -1) + i * 1e-16),
      draw,
    ),
  huge: () => draw(7, 7).mul(1e300),
  tiny: () => draw(7, 7).mul(1e-300),
};

describe.each(Object.entries(HARD))("%s", (_, make) => {
  const a = make();

  test("qr", () => {
    const [q, r] = linalg.qr(a);
    expectOrthonormal(q);
    expect(largest(tril(r, -1))).toBe(0);
    expectClose(q.matmul(r), a, bound(a), largest(r));
  });

  test("svd", () => {
    const [u, s, vt] = linalg.svd(a);
    expectOrthonormal(u);
    expectOrthonormal(flip(vt));
    expectSorted(s, -1);
    expect(s.min().item()).toBeGreaterThanOrEqual(0);
    expectClose(u.mul(s).matmul(vt), a, bound(a), largest(s));
  });

  if (a.shape[0] === a.shape[1])
    test("eigh", () => {
      const [w, v] = linalg.eigh(a);
      expectOrthonormal(v);
      expectSorted(w, 1);
      expectClose(v.mul(w).matmul(flip(v)), a.add(flip(a)).div(2), bound(a), largest(w));
    });
});

describe.each([1, 2, 7, 32, 33, 65, 131])("systems of %i equations", (n) => {
  const [a, b] = [draw(n, n), draw(n, 3)];

  test("solve and inv", () => {
    expectSolves(a, linalg.solve(a, b), b);
    expectSolves(a, linalg.solve(a, b.slice(null, 0)), b.slice(null, 0));
    expectSolves(a, linalg.inv(a), identity(n));
  });

  test("solveTriangular reads one triangle, the upper by default", () => {
    const unread = a.mul(NaN);
    expectSolves(triu(a), linalg.solveTriangular(triu(a).add(tril(unread, -1)), b), b);
    expectSolves(tril(a), linalg.solveTriangular(tril(a).add(triu(unread, 1)), b, { lower: true }), b);
  });

  test("cholesky factors the symmetric part", () => {
    const p = positiveDefinite(a);
    const l = linalg.cholesky(p.add(a).sub(flip(a)));
    expect(largest(triu(l, 1))).toBe(0);
    expect(l.diagonal().min().item()).toBeGreaterThan(0);
    expectClose(l.matmul(flip(l)), p, bound(p));
  });

  test("the determinant of reversed rows of L U", () => {
    const pivots = a.diagonal().sign().mul(1.5);
    const [l, u] = [tril(a, -1).div(n).add(identity(n)), triu(a, 1).div(n).add(diag(pivots))];
    const expected = pivots.prod().mul((-1) ** (n >> 1));
    const matrix = l.matmul(u).flip(0);
    expectClose(linalg.det(matrix), expected);
    expectClose(stack(linalg.slogdet(matrix)), stack([expected.sign(), expected.abs().log()]));
  });
});

test.each([
  ["a tiny first pivot", f64([1e-20, 1, 1, 1], [2, 2])],
  ["rows that differ by one bit", f64([1, 1, 1, 1 + Number.EPSILON], [2, 2])],
  ["Hilbert's matrix", hilbert(12)],
  ["rows of very different scales", draw(6, 6).mul(tabulate(6, 1, (i) => 1e40 ** (i - 3)))],
  [
    "a condition number of 1e14",
    withSpectrum(
      Array.from({ length: 80 }, (_, i) => 1e-14 ** (i / 79)),
      draw,
    ),
  ],
])("solve leaves a small residual with %s", (_, a) => {
  const b = draw(a.shape[0]);
  expectSolves(a, linalg.solve(a, b), b);
});

test("qr is accurate in each column, whatever its scale", () => {
  const scales = f64([1e-200, 1, 1e200, 1e-100]);
  const a = draw(9, 4);
  const [q, r] = linalg.qr(a.mul(scales));
  expectClose(q.matmul(r).div(scales), a, bound(a));
});

test("qr has LAPACK's signs", () => {
  const [q, r] = linalg.qr(f64([3, 1, 4, 2], [2, 2]));
  expectClose(q, f64([-0.6, -0.8, -0.8, 0.6], [2, 2]));
  expectClose(r, f64([-5, -2.2, 0, 0.4], [2, 2]));
});

test("the second difference matrix has its known eigenvalues", () => {
  const n = 50;
  const a = tabulate(n, n, (i, j) => [2, -1][Math.abs(i - j)] ?? 0);
  const expected = f64(Array.from({ length: n }, (_, k) => 2 - 2 * Math.cos(((k + 1) * Math.PI) / (n + 1))));
  expectClose(linalg.eigh(a)[0], expected, 1e-14);
  expectClose(linalg.svd(a)[1], expected.flip(0), 1e-14);
});

test("a determinant survives partial products that leave the range of floats", () => {
  for (const big of [1e200, 1e-200])
    expectClose(linalg.det(diag(f64([big, big, big, -3, 1 / big, 1 / big, 1 / big]))), f64(-3));
  expectClose(linalg.slogdet(identity(200).mul(1e10))[1], f64(2000 * Math.LN10));
});

test.each(["cholesky", "inv", "slogdet", "qr", "eigh", "svd"])(
  "a compiled batch of blocked %s is its examples",
  (name) => {
    const batch = positiveDefinite(draw(3, 40, 40));
    const results = [jit(linalg[name])(batch)].flat();
    for (const item of [0, 2])
      for (const [i, expected] of [linalg[name](batch.slice(item))].flat().entries())
        expectClose(results[i].slice(item), expected, 1e-10);
  },
);
