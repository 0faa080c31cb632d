/** Taylor mode at high orders, at special points and under other transforms. The property suite tries every primitive to order 4. */

import * as ct from "cotangent";
import { derivatives, grad, hessian, jet, jit, jvp, laplacian, vmap } from "cotangent";
import { fixedPoint, root } from "cotangent/optim";
import { describe, expect, test } from "vitest";
import { cubeWith } from "../sparse/support.js";
import { expectClose, f32, f64, noise } from "../support/values.js";

const listOf = (f, x, order) => ct.stack(derivatives(f, x, order));
const upTo = (order, term) => Array.from({ length: order + 1 }, (_, k) => term(k));
const falling = (a, k) => (k === 0 ? 1 : a * falling(a - 1, k - 1));

function nested(f, x, order) {
  const next = (g) => (y) => jvp(g, [y], [1])[1];
  return ct.stack(
    upTo(order, (k) =>
      upTo(k, () => next)
        .slice(1)
        .reduce(
          (g, step) => step(g),
          f,
        )(f64(x)),
    ),
  );
}

test.each([
  ["exp", (x) => x.mul(2).exp(), 0, (k) => 2 ** k],
  ["sin", ct.sin, 1, (k) => Math.sin(1 + (k * Math.PI) / 2)],
  ["log", ct.log, 2, (k) => (k ? falling(-1, k - 1) / 2 ** k : Math.LN2)],
  ["a root", ct.sqrt, 4, (k) => falling(0.5, k) * 4 ** (0.5 - k)],
  ["a power", (x) => x.pow(-2.5), 3, (k) => falling(-2.5, k) * 3 ** (-2.5 - k)],
  ["a power of a tensor", (x) => x.pow(f64([2.5])).sum(), 3, (k) => falling(2.5, k) * 3 ** (2.5 - k)],
  ["a whole power at 0", (x) => x.pow(7), 0, (k) => (k === 7 ? 5040 : 0)],
  ["a quotient", (x) => ct.div(1, x.neg().add(1)), 0, (k) => falling(k, k)],
  ["atanh", ct.atanh, 0, (k) => (k % 2) * falling(k - 1, Math.max(k - 1, 0))],
  ["a loop", (x) => ct.scan((y) => [y.mul(x), null], 1, null, { length: 30 })[0], 1, (k) => falling(30, k)],
  [
    "a solve",
    (x) =>
      ct.linalg
        .solve(
          ct
            .eye(2, { dtype: "float64" })
            .mul(x)
            .add([
              [0, 1],
              [0, 0],
            ]),
          [0, -1],
        )
        .slice(0),
    1,
    (k) => falling(-2, k),
  ],
])("%s has its derivatives to order 24", (_, f, x, exact) => {
  expectClose(listOf(f, x, 24), upTo(24, exact), 1e-11);
});

test("float32 keeps derivatives whose Taylor coefficients it could not hold", () => {
  expectClose(listOf(ct.exp, f32(0), 60), Array(61).fill(1), 1e-5);
});

test.each([
  "exp",
  "sin",
  "tan",
  "tanh",
  "sigmoid",
  "softplus",
  "atan",
  "asin",
  "erf",
  "gelu",
  "silu",
  "log1p",
  "rsqrt",
  "cbrt",
  "asinh",
])("the work of %s grows with the square of the order", (name) => {
  const [low, high] = [16, 32].map((order) => {
    let count = 0;
    const counting = (call, run) => {
      count++;
      return run(call);
    };
    ct.intercept(counting, () => derivatives((x) => ct[name](x.sin()), 0.5, order));
    return count;
  });
  expect(high / low).toBeLessThan(4.5);
});

test.each([
  ["a discarded root", (x) => ct.where(x.greater(0), x.sqrt(), x.sin()), 0],
  ["a root of what is discarded", (x) => x.relu().sqrt().add(x.exp()), -1],
  [
    "a root of padding, across jit",
    (x) =>
      jit((y) =>
        y
          .exp()
          .reshape([1])
          .pad([[0, 1]]),
      )(x)
        .sqrt()
        .sum(),
    0,
  ],
  ["the square of a norm", (x) => ct.stack([x, x.sin()]).norm().square(), 0],
  ["the square of abs, across a loop", (x) => ct.scan((y) => [y.abs(), null], x, null, { length: 1 })[0].square(), 0],
  ["a logit of -Infinity", (x) => ct.stack([x, x.square(), -Infinity]).softmax().slice(0), 0.3],
  ["a value that is read", (x) => (x.item() > 0 ? x.sin() : x.cos()), 1],
  [
    "a loop that ends by its value",
    jit((x) =>
      ct.whileLoop(
        (y) => y.less(9),
        (y) => y.mul(x).add(1),
        x,
      ),
    ),
    1.5,
  ],
  ["a branch", jit((x) => ct.cond(x.greater(0), ct.log, () => 0, x)), 2],
  [
    "a primitive of the user's",
    (
      (cube) => (x) =>
        cube(x.sin())
    )(cubeWith("forward")),
    0.7,
  ],
  ["a rule that differs from its body", ct.customJvp(ct.round, ([x], [t]) => [x.round(), t.mul(x.cos())]), 0.7],
  [
    "a rule that uses its result",
    ct.customVjp((x) => ((y) => [y, (g) => [g.mul(y)]])(ct.tensor(Math.exp(x.item())))),
    0.7,
  ],
  [
    "a rule that uses its body's work",
    ct.customVjp((x) => ((slope) => [x.sin(), (g) => [g.mul(slope)]])(x.cos())),
    0.7,
  ],
  [
    "a rule with a loop",
    ct.customJvp(ct.sin, ([x], [t]) => [x.sin(), ct.scan((u) => [u.mul(x.cos()), null], t, null, { length: 2 })[0]]),
    0.7,
  ],
  ["a gradient", grad((x) => x.tanh().mul(x)), 0.7],
  ["a checkpoint", ct.checkpoint(ct.tanh), 0.7],
  ["complex numbers", (x) => ct.complex(x, x.square()).exp().abs(), 0.7],
  ["a root", (x) => root((y) => y.pow(3).add(y).sub(x), f64(1)), 0.7],
])("%s has the derivatives of nested jvp", (_, f, x) => expectClose(listOf(f, x, 4), nested(f, x, 4)));

test("a rule that calls its own function is unfolded as far as the order asks", () => {
  const own = ct.customJvp(ct.exp, ([x], [t]) => [own(x), own(x).mul(t)]);
  expectClose(listOf(own, 0, 6), Array(7).fill(1));
});

test("a fixed point has its derivatives", () => {
  expectClose(
    listOf((x) => fixedPoint((y) => y.mul(x).add(1), f64(0)), 0.5, 3),
    [2, 4, 16, 96],
    1e-6,
  );
});

test("a power is flat at 0 below its exponent", () => {
  expect(derivatives((x) => x.pow(2.5), 0, 3).map((y) => Number.isFinite(y.item()) && y.item())).toEqual([
    0,
    0,
    0,
    false,
  ]);
});

describe("jet", () => {
  test("takes trees and nulls, and gives a list for each leaf", () => {
    const f = ({ a }, b, fixed) => ({ product: a.mul(b).mul(fixed), count: b.argmax() });
    const [output, terms] = jet(f, [{ a: 1 }, f64([2]), 10], [[{ a: 1 }, null, null], [null, f64([2]), null], null]);
    expect([output.product.toArray(), terms.product.map((term) => term.item())]).toEqual([[20], [20, 20, 60]]);
    expect(terms.count.map((term) => term.item())).toEqual([0, 0, 0]);
    expect(jet(ct.exp, [0], [[]]).map((part) => part.length ?? part.item())).toEqual([1, 0]);
  });

  test("composes with grad, vmap, jit and itself", () => {
    const f = (x) => x.sin().mul(x).exp();
    const order = (k) => (x) => derivatives(f, x, k)[k];
    const points = f64([0.3, 1.2]);
    const expected = vmap(order(5))(points);
    for (const g of [grad(order(4)), (x) => jvp(order(4), [x], [1])[1], (x) => derivatives(order(2), x, 3)[3]])
      for (const wrap of [vmap, (h) => jit(vmap(h))]) expectClose(wrap(g)(points), expected);
    expectClose(jet(vmap(jit(f)), [points], [[points.onesLike(), null, null, null, null]])[1][4], expected);
  });

  test("keeps the dtype", () => {
    for (const dtype of ["float16", "float32", "complex64"])
      expect(derivatives(ct.sin, ct.ones([], { dtype }), 3).map((term) => term.dtype)).toEqual(Array(4).fill(dtype));
  });
});

describe("laplacian", () => {
  const weights = { first: noise([5, 7]), second: noise([7, 2], 2) };
  const network = (x, { first, second }) => x.matmul(first).tanh().layerNorm(1, 0).matmul(second).sin();
  const byHessian = (f) => (x, w) => hessian(f)(x, w).diagonal().sum(-1);
  const looped = (x, w) => ct.scan((y) => [y.sin().mul(network(x, w)), null], network(x, w), null, { length: 3 })[0];

  test.each([network, jit(network), looped])("is the trace of each element's Hessian: %#", (f) => {
    expectClose(laplacian(f)(noise([5]), weights), byHessian(f)(noise([5]), weights));
  });

  test("trains, compiled and over a batch", () => {
    const [found, expected] = [laplacian, byHessian].map((transform) =>
      jit(
        grad((w) =>
          vmap((x) => transform(network)(x, w))(noise([3, 5]))
            .square()
            .sum(),
        ),
      )(weights),
    );
    expectClose(found.first, expected.first);
  });

  test("nests, and sums over a tree", () => {
    const f = ({ a, b }) => a.square().sum().add(b.square()).square();
    expectClose(laplacian(laplacian(f))({ a: f64([1, 2]), b: 3 }), 120);
    expect(laplacian(ct.sum)(f64([])).item()).toBe(0);
  });
});

test.each([
  [() => jet(ct.add, [1, 2], [[1], [1, 1]]), /jet: the series are .*all of one length/],
  [() => jet(ct.sin, [1], [1]), /jet: the series are/],
  [() => jet(ct.sin, [f64([1, 2])], [[f64([1])]]), /jet: .*float64\[1\], but must be float64\[2\]/],
  [() => derivatives(ct.sin, f64([1, 2]), 2), /derivatives: x is float64\[2\]; give a floating-point scalar/],
  [() => derivatives(ct.sin, 1, 1e6), /derivatives: the order is 1000000, past the limit/],
  [() => derivatives(ct.sin, 1, -1), /derivatives: the order is -1/],
  [() => derivatives((x) => Math.sin(x.item()), 1, 2), /derivatives: .*carries no derivative/],
  [() => derivatives(cubeWith("backward"), 1, 2), /has no forward rule/],
  [() => laplacian(ct.sum)(ct.zeros([1e5])), /laplacian: .*limit/],
])("refuses %s", (call, message) => expect(call).toThrow(message));

test("a fractional power keeps the derivatives that do not underflow with it", () => {
  const terms = ct.derivatives((y) => y.pow(2.5), f64(1e-150), 2);
  expect(terms.at(-1).item() / 3.75e-75).toBeCloseTo(1, 12);
  expect(
    ct
      .grad(ct.laplacian((y) => y.pow(2.5)))(0)
      .item(),
  ).not.toBe(0);
});
