import * as ct from "cotangent";
import { grad, hessian, jit, linalg, tree, vmap } from "cotangent";
import { SparseMatrix, sparseJacobian, sparseSolve } from "cotangent/sparse";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { expectClose, f64, noise } from "../support/values.js";
import { stencil } from "./support.js";

function sparse(dense) {
  const [rows, columns] = ct.nonzero(dense).map((indices) => indices.data());
  return new SparseMatrix({ shape: dense.shape, rows, columns }, ct.maskedSelect(dense, dense.notEqual(0)));
}

const scaled = (a, factor) => tree.map((values) => values.mul(factor), a);
const matrixOf = (f, shape) => sparseJacobian(f)(ct.zeros(shape, { dtype: "float64" }));
const isAllNaN = (x) => x.data().every(Number.isNaN);

/** The residual is within rounding of the terms that make it, for the matrix and for its transpose. */
function expectSolves(a) {
  const b = noise([a.shape[0], 2], 5);
  const [x, pullback] = ct.vjp((side) => sparseSolve(a, side), [b]);
  for (const [matrix, solution] of [
    [a, x],
    [a.transpose(), pullback(b)[0]],
  ]) {
    const size = tree.map(ct.abs, matrix).matmul(solution.abs()).max().item();
    expect(matrix.matmul(solution).sub(b).abs().max().item()).toBeLessThan(1e-14 * size);
  }
}

test("random patterns that need pivoting are solved", () => {
  const solves = (n, density, weak, seed) => {
    const shuffled = ct.random.permutation(ct.random.key(seed), ct.eye(n)).mul(noise([n], seed + 1).sign());
    const others = noise([n, n], seed)
      .abs()
      .less(density)
      .where(noise([n, n], seed + 2), 0);
    expectSolves(sparse(shuffled.add(others).add(ct.eye(n).mul(weak))));
  };
  const cases = [
    fc.integer({ min: 1, max: 130 }),
    fc.constantFrom(0, 0.01, 0.04, 0.3, 1),
    fc.constantFrom(0, 1e-14),
    fc.nat(9999),
  ];
  fc.assert(fc.property(...cases, solves), { seed: 1, numRuns: 60 });
});

test.each([
  ["a stencil", stencil, [40, 30]],
  ["an indefinite one", (u) => stencil(u).sub(u.mul(3.9)), [40, 30]],
  ["one whose diagonal is zero", (u) => u.roll(1, 0).sub(u.roll(-1, 0).mul(0.3)).add(u.roll(1, 1).mul(0.5)), [24, 25]],
  ["an arrowhead", (u) => ct.concat([u.sum().reshape([1]).mul(3), u.slice([1, null]).sub(u.slice(0))]), [3000]],
  [
    "a saddle point",
    (u) =>
      ct.concat([
        stencil(u.slice([0, 20])).add(u.slice([20, 30]).repeat(2, 0)),
        u.slice([0, 20]).reshape([10, 2, 9]).sum(1),
      ]),
    [30, 9],
  ],
  [
    "a recurrence that grows",
    (u) =>
      u.sub(
        u
          .pad([[1, 0]])
          .slice([0, -1])
          .mul(20),
      ),
    [60],
  ],
  ["a long chain", (u) => u.pad([[1, 1]]).diff(2), [50_000]],
])("%s is solved", (_, f, shape) => expectSolves(matrixOf(f, shape)));

test("the scale of rows and columns does not matter", () => {
  const dense = matrixOf(stencil, [4, 4]).toDense();
  const [rows, columns, b] = [1, 2].map((seed) => ct.pow(10, noise([16], seed).mul(100))).concat([noise([16])]);
  expectClose(sparseSolve(sparse(dense.mul(rows.expandDims(1))), b.mul(rows)), linalg.solve(dense, b), 1e-13);
  expectClose(sparseSolve(sparse(dense.mul(columns)), b).mul(columns), linalg.solve(dense, b), 1e-13);
  expectClose(
    sparseSolve(sparse(dense.mul(ct.outer(rows, rows))), b.mul(rows)).mul(rows),
    linalg.solve(dense, b),
    1e-13,
  );
  const [some, others] = [rows, columns].map((scales) => scales.pow(0.08));
  expectClose(
    sparseSolve(sparse(dense.mul(ct.outer(some, others))), b.mul(some)).mul(others),
    linalg.solve(dense, b),
    1e-9,
  );
});

const insulated = (u) =>
  grad((v) =>
    v
      .diff(1, 0)
      .square()
      .sum()
      .add(
        v
          .diff(1, 1)
          .square()
          .mul(noise(v.diff(1, 1).shape).abs())
          .sum(),
      ),
  )(u);

test.each([
  ["an empty column", () => sparse(f64([1, 0, 1, 0], [2, 2]))],
  ["too few rows for some columns", () => sparse(f64([1, 1, 1, 0, 0, 1, 0, 0, 1], [3, 3]))],
  ["entries that are 0", () => scaled(sparse(ct.eye(2)), f64([1, 0]))],
  ["dependent rows", () => sparse(f64([1, 2, 2, 4], [2, 2]))],
  ["a pivot of rounding noise", () => sparse(f64([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9], [3, 3]))],
  ["a low rank", () => sparse(noise([40, 39]).matmul(noise([39, 40], 2)))],
  ["no boundary condition", () => matrixOf(insulated, [70, 70])],
  ["a NaN", () => scaled(sparse(ct.eye(2)), f64([1, NaN]))],
  ["an infinity", () => scaled(sparse(ct.eye(2)), f64([1, Infinity]))],
])("a matrix with %s gives NaN, even where a solution exists", (_, make) => {
  const a = make();
  const b = a.matmul(noise([a.shape[0]]));
  expect(
    [sparseSolve(a, b), jit(sparseSolve)(a, b), grad((m) => sparseSolve(m, b).sum())(a).values].map(isAllNaN),
  ).toEqual([true, true, true]);
});

describe("derivatives and batches", () => {
  const a = scaled(matrixOf(stencil, [2, 3]), noise([20]).add(2));
  const b = noise([6]);
  const [found, expected] = [sparseSolve, (m, side) => linalg.solve(m.toDense(), side)];

  test("are those of the dense solve, to the second order", () => {
    const both = (solve) => (v) =>
      solve(scaled(a, v.slice([0, 20])), v.slice([20, 26]))
        .sin()
        .sum();
    const point = noise([26]).add(2);
    for (const transform of [grad, hessian, (f) => jit(ct.jacrev(grad(f)))])
      expectClose(transform(both(found))(point), transform(both(expected))(point));
  });

  test("a singular matrix spoils no other of its batch", () => {
    const results = vmap((factor) => sparseSolve(scaled(a, factor), b))(f64([1, 0, 2]));
    expectClose(results.take([0, 2]), ct.outer([1, 0.5], expected(a, b)));
    expect(isAllNaN(results.slice(1))).toBe(true);
  });

  test("right sides may be stacked", () => {
    expectClose(found(a, noise([2, 6, 3])), expected(a, noise([2, 6, 3])));
    expectClose(vmap((side) => found(a, side))(noise([4, 6])), expected(a, noise([4, 6]).T).T);
  });
});

test("the result has the promoted dtype, and may be empty", () => {
  const a = new SparseMatrix({ shape: [1, 1], rows: [0], columns: [0] }, [4]);
  expect([sparseSolve(a, [2]).dtype, sparseSolve(a, f64([2])).dtype]).toEqual(["float32", "float64"]);
  expect(sparseSolve(sparse(ct.zeros([0, 0])), []).shape).toEqual([0]);
  expect(isAllNaN(sparseSolve(sparse(ct.zeros([2, 2])), [1, 1]))).toBe(true);
});

test.each([
  [() => sparseSolve(ct.eye(2), [1, 1]), /sparseSolve: expected a SparseMatrix/],
  [() => sparseSolve(sparse(ct.ones([2, 3])), [1, 1]), /sparseSolve: the matrix is \[2, 3\]; give a square one/],
  [() => sparseSolve(sparse(ct.eye(2)), [1, 1, 1]), /sparseSolve: the matrix is \[2, 2\] and b is/],
  [() => sparseSolve(sparse(ct.eye(1)), ct.complex([1], [1])), /sparseSolve: .*complex/],
])("refuses %s", (call, message) => expect(call).toThrow(message));
