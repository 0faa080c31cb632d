/** Patterns that must be exact. The property suite holds that none is ever too small. */

import * as ct from "cotangent";
import { fixedPoint } from "cotangent/optim";
import { hessianSparsity, jacobianSparsity } from "cotangent/sparse";
import { expect, test } from "vitest";
import { f64, i32, noise } from "../support/values.js";
import { cubeWith, drawn, stencil } from "./support.js";

const DIAGONAL = "x.. .x. ..x";
const zeros = f64([0, 0, 0]);
const band = f64([1, 2, 0, 0, 3, 0, 0, 4, 5], [3, 3]);
const shift = (x) => x.roll(1);
const steps = (length, step) => (x) => ct.scan((y) => [step(y), null], x, null, { length })[0];
const isPositive = (x) => x.sum().greater(0);

test.each([
  ["a slope that is 0 at this input", (x) => x.square(), DIAGONAL],
  ["a piecewise constant", (x) => x.floor().add(ct.stopGradient(x)).add(x.argmax()), "... ... ..."],
  ["constant indices", (x) => x.take([2, 2, 0]), "..x ..x x.."],
  ["computed indices", (x) => x.take(ct.arange(3).add(1).mod(3)), ".x. ..x x.."],
  ["indices that depend on values", (x) => x.reshape([1, 3]).sort(), "xxx xxx xxx"],
  ["a scatter that adds", (x) => ct.segmentSum(x, [1, 1, 0], 3), "..x xx. ..."],
  ["a scatter that overwrites", (x) => ct.scatter(x, [0, 0], x.slice([1, 3])), "..x .x. ..x"],
  ["zeros in a matrix", (x) => band.matmul(x), "xx. .x. .xx"],
  ["zeros in a matrix on the right", (x) => x.matmul(band), "x.. xxx ..x"],
  ["a matrix that is computed", (x) => ct.eye(3).roll(1, 0).mul(2).exp().sub(1).matmul(x), "..x x.. .x."],
  ["a matrix that is made of the input", (x) => x.diag().matmul(shift(x)), "x.x xx. .xx"],
  ["einsum", (x) => ct.einsum("ij,j,i->i", band, x, [1, 1, 0]), "xx. .x. ..."],
  ["a constant factor of 0", (x) => x.mul([1, 0, 2]), "x.. ... ..x"],
  ["a constant choice", (x) => ct.where([true, false, true], x, shift(x)), "x.. x.. ..x"],
  ["both sides of where", (x) => ct.where(x.greater(0), x, shift(x)), "x.x xx. .xx"],
  ["both sides of cond", (x) => ct.cond(isPositive(x), (y) => y, shift, x), "x.x xx. .xx"],
  ["a running product", (x) => x.cumprod(), "x.. xx. xxx"],
  [
    "zeros in a kernel",
    (x) => x.reshape([1, 3, 1]).conv1d(f64([1, 0, 0], [3, 1, 1]), { padding: "same" }),
    "... x.. .x.",
  ],
  ["pooling", (x) => x.reshape([1, 1, 3, 1]).maxPool2d([1, 2], { stride: 1 }), "xx. .xx"],
  ["causal attention", (x) => ct.attention(...Array(3).fill(x.reshape([3, 1])), { causal: true }), "x.. xx. xxx"],
  ["jit, vmap and checkpoint", ct.jit(ct.checkpoint(ct.vmap(ct.sin))), DIAGONAL],
  ["a scan of two steps", steps(2, shift), ".x. ..x x.."],
  ["a scan of many", steps(3000, shift), DIAGONAL],
  ["a scan that settles", steps(1e9, ct.sin), DIAGONAL],
  ["a scan's results", (x) => ct.scan((sum, y) => [sum.add(y), sum], 0, x, { reverse: true })[1], ".xx ..x ..."],
  ["a counter as an index", (x) => ct.scan((i) => [i.add(1), x.take(i.mul(2))], 0, null, { length: 2 })[1], "x.. ..x"],
  ["indices that a scan slices", (x) => ct.scan((_, i) => [0, x.take(i)], 0, i32([2, 0]))[1], "..x x.."],
  [
    "a counted whileLoop",
    (x) =>
      ct.whileLoop(
        ([i]) => i.less(2),
        ([i, y]) => [i.add(1), shift(y)],
        [0, x],
      )[1],
    ".x. ..x x..",
  ],
  ["any other whileLoop", (x) => ct.whileLoop(isPositive, (y) => y.slice([0, 2]).pad([[1, 0]]), x), "x.. xx. xxx"],
  [
    "a rule, not its body",
    ct.customJvp(
      (x) => x.round(),
      ([x], [t]) => [x.round(), shift(t)],
    ),
    "..x x.. .x.",
  ],
  ["a backward rule", ct.customVjp((x) => [x.sum().add(x), (g) => [g]]), DIAGONAL],
  ["a primitive of the user's", cubeWith("forward"), DIAGONAL],
  ["one with only a backward rule", (x) => cubeWith("backward")(x).diff(), "xx. .xx"],
  ["no result", (x) => x.slice([0, 0]), ""],
])("the Jacobian through %s", (_, f, expected) => expect(drawn(jacobianSparsity(f, zeros))).toBe(expected));

test.each([
  ["a linear function", (x) => band.matmul(x).sum(), "... ... ..."],
  ["a piecewise linear one", (x) => x.abs().add(x.relu()).maximum(shift(x)).max(), "... ... ..."],
  ["a product", (x) => x.slice(0).mul(x.slice(2)), "..x ... x.."],
  ["a quotient", (x) => x.slice(0).div(x.slice(1)), ".x. xx. ..."],
  ["a result that is not used", (x) => x.exp().slice(1), "... .x. ..."],
  ["squares of differences", (x) => x.diff().square().sum(), "xx. xxx .xx"],
  ["a quadratic form", (x) => x.dot(band.matmul(x)), "xx. xxx .xx"],
  ["a scan", (x) => ct.scan(([sum, last], y) => [[sum.add(last.mul(y)), y], null], [0, 0], x)[0][0], ".x. x.x .x."],
  [
    "checkpoints",
    (x) => ct.scan((y) => [shift(y).sin(), null], x, null, { length: 7, checkpoints: 2 })[0].sum(),
    DIAGONAL,
  ],
  ["a whileLoop", (x) => ct.whileLoop(isPositive, (y) => y.sin().sub(1), x).sum(), DIAGONAL],
])("the Hessian of %s", (_, f, expected) => expect(drawn(hessianSparsity(f, zeros))).toBe(expected));

test("trees are flattened in the order of their leaves", () => {
  const f = ({ b, a }) => [a.mul(b.slice(1)), { count: b.argmax(), b }];
  expect(drawn(jacobianSparsity(f, { b: f64([1, 2]), a: 3 }))).toBe(".xx ... x.. .x.");
});

test.each([
  ["softmax", (x) => x.softmax()],
  ["layerNorm", (x) => x.layerNorm(1, 0)],
  ["fft", (x) => ct.fft.fft(x).real()],
  ["solve", ct.vmap((row) => ct.linalg.solve(row.diag().add(1), row))],
])("%s keeps the rows of a batch apart", (_, f) => {
  expect(drawn(jacobianSparsity(f, noise([2, 2])))).toBe("xx.. xx.. ..xx ..xx");
});

test("an implicit derivative has a pattern", () => {
  const { rows, columns } = jacobianSparsity((x) => fixedPoint((y) => y.cos().mul(x), zeros), zeros);
  expect([0, 1, 2].every((i) => rows.some((row, k) => row === i && columns[k] === i))).toBe(true);
});

test("a stencil's is exact", () => {
  const { shape, rows, columns } = jacobianSparsity(stencil, ct.zeros([30, 40]));
  expect([shape, rows.length]).toEqual([[1200, 1200], 5 * 1200 - 2 * 70]);
  expect(new Set(rows.map((row, k) => row - columns[k]))).toEqual(new Set([0, -1, 1, -40, 40]));
});

test("zeros count only where they cannot change", () => {
  const sizeWith = (a) => jacobianSparsity((x) => x.mul(a), zeros).rows.length;
  const sizes = [];
  const note = (a) => a.sum().mul(sizes.push(sizeWith(a)));
  for (const transform of [(f) => f, ct.grad, ct.jit, (f) => (a) => ct.jvp(f, [a], [a])]) transform(note)(zeros);
  expect([...sizes, sizeWith(ct.borrow(new Float64Array(3)))]).toEqual([0, 3, 3, 3, 3]);
});

test.each([
  [
    () => jacobianSparsity((x) => (x.sum().item() > 0 ? x : shift(x)), zeros),
    /cannot read a value inside jacobianSparsity/,
  ],
  [() => jacobianSparsity(ct.fft.fft, zeros), /jacobianSparsity: complex128\[3\] has no real basis/],
  [() => jacobianSparsity(ct.sin, i32([1])), /jacobianSparsity: cannot differentiate by/],
  [() => hessianSparsity(ct.sin, zeros), /hessianSparsity: the function must return a real scalar/],
  [() => jacobianSparsity(cubeWith(), zeros), /has no backward rule/],
  [() => jacobianSparsity((x) => x.sub(x.mean()), ct.zeros([1e4])), /jacobianSparsity: .*limit.*not sparse/],
])("refuses %s", (call, message) => expect(call).toThrow(message));
