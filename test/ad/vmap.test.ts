import * as ct from "cotangent";
import { grad, hessian, hvp, jacfwd, jacrev, profile, vmap } from "cotangent";
import { expect, test } from "vitest";
import { expectClose, f64, i32, noise } from "../support/values.js";

test("vmap maps any axis of any leaf, and nests", () => {
  const [a, b] = [noise([2, 3]), noise([4, 2], 2)];
  const dot = ({ u }, v) => u.mul(v).sum();
  const table = vmap(vmap(dot, { inAxes: [{ u: 1 }, null] }), { inAxes: [null, 0], outAxes: -1 })({ u: a }, b);
  expectClose(table, b.matmul(a).transpose());
});

test("vmap broadcasts what does not vary, or leaves it if asked", () => {
  const f = () => [f64(7), f64(7)];
  expect(vmap(f, { outAxes: [0, null] })(noise([2])).map((y) => y.toArray())).toEqual([[7, 7], 7]);
  expect(vmap(ct.sum)(ct.zeros([0, 3])).shape).toEqual([0]);
});

test("vmap runs as many primitives for any batch size", () => {
  const [table, w] = [noise([9, 3]), noise([3, 3])];
  const perExample = vmap((x, i) => grad((v) => table.take(i).matmul(v).mul(x).sort().cumprod().logSumExp())(w));
  const count = (n) =>
    profile(() => perExample(noise([n, 3]), ct.zeros([n], { dtype: "int32" }))).primitives.reduce(
      (sum, { calls }) => sum + calls,
      0,
    );
  expect(count(50)).toBe(count(2));
});

test("vmap over indices shares one table, and so does its gradient", () => {
  const lookUp = (table) =>
    vmap((i) => table.take(i, 1))(
      i32([
        [0, 2],
        [2, 2],
      ]),
    );
  expectClose(
    lookUp(
      f64([
        [1, 2, 3],
        [4, 5, 6],
      ]),
    ),
    [
      [
        [1, 3],
        [4, 6],
      ],
      [
        [3, 3],
        [6, 6],
      ],
    ],
  );
  expectClose(grad((table) => lookUp(table).sum())(noise([2, 3])), [
    [1, 0, 3],
    [1, 0, 3],
  ]);
});

test("Jacobians of trees are trees of trees, with output axes first", () => {
  const f = ({ v, s }) => ({ scaled: v.mul(s), total: v.sum() });
  for (const jacobian of [jacfwd, jacrev]) {
    const blocks = ct.tree.map((block) => block.toArray(), jacobian(f)({ v: f64([1, 2]), s: 3 }));
    expect(blocks).toEqual({
      scaled: {
        v: [
          [3, 0],
          [0, 3],
        ],
        s: [1, 2],
      },
      total: { v: [1, 1], s: 0 },
    });
  }
});

test("hvp is the Hessian times a vector", () => {
  const f = (x) => x.sin().prod();
  const [x, v] = [noise([3]), noise([3], 2)];
  expectClose(hvp(f, x, v), hessian(f)(x).matmul(v));
});

test("argnums and hasAux shape the result", () => {
  const [[value, aux], [db, da]] = ct.valueAndGrad((a, b) => [a.mul(b), "note"], { argnums: [1, 0], hasAux: true })(
    2,
    5,
  );
  expect([value.item(), aux, db.item(), da.item()]).toEqual([10, "note", 2, 5]);
});
