import * as ct from "cotangent";
import { checkpoint, cond, grad, jacfwd, jacrev, jit, jvp, scan, tensor, vmap } from "cotangent";
import { describe, expect, test } from "vitest";
import { expectClose, f32, f64 } from "../support/values.js";

const MODES = { forward: jacfwd, reverse: jacrev };

/** The derivative of the given order by every mix of modes, eager and compiled. */
function everyRoute(f, order) {
  let routes = [f];
  for (let i = 0; i < order; i++) routes = routes.flatMap((g) => Object.values(MODES).map((mode) => mode(g)));
  return routes.flatMap((g) => [g, jit(g)]);
}

const batchNormOf = (t) =>
  ct.fusedBatchNorm(ct.stack([t, 1, 3]).reshape([3, 1]), f64([1]), f64([0]), { epsilon: 0.25 })[0].slice(0, 0);
const A = f64([1, 2, 3, 4, 5, 6, 7, 8], [2, 2, 2]);

describe("derivatives that are easy to get wrong", () => {
  test.each([
    ["a reused value", (m) => m.mul(m).mul(m), 0.7, [1.47, 4.2]],
    ["training batch norm", batchNormOf, 0, [0.251885923, 0.186008066, 0.135928971]],
    [
      "batch norm by a given mean",
      (mean) => ct.fusedBatchNorm(f64([[3]]), 1, 0, { mean, variance: 3.75, epsilon: 0.25 })[0].sum(),
      1,
      [-0.5],
    ],
    [
      "cross-entropy",
      (x) => ct.crossEntropy(x, 0),
      [0.5, 0.5],
      [
        [-0.5, 0.5],
        [
          [0.25, -0.25],
          [-0.25, 0.25],
        ],
      ],
    ],
    ["a square at zero", (x) => ct.pow(x, 2), 0, [0, 2, 0]],
    ["a square at zero, by a tensor", (x) => ct.pow(x, f64(2)), 0, [0, 2, 0]],
    ["a zeroth power at zero", (x) => ct.pow(x, 0), 0, [0, 0]],
    ["a power of zero", (x) => ct.pow(0, x), 2, [0, 0]],
    [
      "a product with a zero",
      ct.prod,
      [0, 2, 3],
      [
        [6, 0, 0],
        [
          [0, 3, 2],
          [3, 0, 0],
          [2, 0, 0],
        ],
      ],
    ],
    ["a running product with a zero", (x) => x.cumprod().sum(), [0, 2, 3], [[9, 0, 0]]],
    ["softplus at zero", ct.softplus, 0, [0.5, 0.25]],
    ["saturated softplus", ct.softplus, 100, [1, 0]],
    ["saturated sigmoid", ct.sigmoid, -200, [0, 0]],
    ["logAddExp far right", (x) => ct.logAddExp(x, 0), 800, [1, 0]],
    ["logAddExp far left", (x) => ct.logAddExp(x, 0), -800, [0, 0]],
    ["logAddExp at a tie", (x) => ct.logAddExp(x, 0), 0, [0.5, 0.25]],
    ["logAddExp of masked terms", (x) => ct.logAddExp(x, -Infinity), -Infinity, [0, 0]],
    ["logSumExp of masked logits", ct.logSumExp, [-Infinity, -Infinity], [[0, 0]]],
    [
      "softmax of a masked logit",
      (x) =>
        x
          .softmax()
          .mul(f64([2, 3]))
          .sum(),
      [0, -Infinity],
      [[0, 0]],
    ],
    [
      "cross-entropy with a masked class",
      (x) => ct.crossEntropy(x, f64([0.5, 0.5, 0])),
      [0, 0, -Infinity],
      [[0, 0, 0]],
    ],
    ["the squared norm at the origin", (x) => x.norm().square(), [0, 0], [[0, 0]]],
    ["a cubic norm with a zero", (x) => x.norm(null, { ord: 3 }), [0, 2], [[0, 1]]],
    ["the deviation of equal values", ct.std, [2, 2], [[0, 0]]],
    ["a tie in max", ct.max, [1, 3, 3], [[0, 0.5, 0.5]]],
    ["a tie in maximum", (x) => ct.maximum(x, 1), 1, [0.5]],
    ["abs and relu at zero", (x) => x.abs().add(x.relu()), 0, [0]],
    ["repeated indices", (x) => x.take([0, 2, 0]).sum(), [1, 2, 3], [[2, 0, 1]]],
    [
      "a broadcast batch",
      (b) => A.matmul(b).sum(),
      [
        [1, 0],
        [0, 1],
      ],
      [
        [
          [16, 16],
          [20, 20],
        ],
      ],
    ],
    ["an empty axis", (b) => ct.zeros([2, 0], { dtype: "float64" }).add(b).sum(), [[1], [2]], [[[0], [0]]]],
    ["a value captured under vmap", (z) => vmap((y) => ct.logAddExp(z, y))(f64([0, 0])).sum(), 1, [1.4621172]],
    ["a constant branch", (x) => ct.where(x.greater(5), 0, x.mul(2)), 1, [2]],
    [
      "a matrix that is not square",
      (x) =>
        f64([
          [1, 2, 3],
          [4, 5, 6],
        ]).matmul(x),
      [1, 1, 1],
      [
        [
          [1, 2, 3],
          [4, 5, 6],
        ],
      ],
    ],
    ["xlogy at the origin", (y) => ct.xlogy(0, y), 0, [0]],
    ["elu far right", ct.elu, 800, [1, 0]],
    [
      "gelu and silu at minus infinity",
      (x) =>
        x
          .gelu()
          .add(x.silu())
          .add(x.gelu({ approximate: true })),
      -Infinity,
      [0, 0],
    ],
    [
      "gelu and silu far right",
      (x) =>
        x
          .gelu()
          .add(x.silu())
          .add(x.gelu({ approximate: true })),
      1e300,
      [3, 0],
    ],
    ["erf far out", ct.erf, 1e308, [0]],
    ["hypot that overflows", (x) => ct.hypot(x, 1.5e308), 1.5e308, [Math.SQRT1_2]],
  ])("%s", (_, f, at, derivatives) => {
    for (const [i, expected] of derivatives.entries())
      for (const g of everyRoute(f, i + 1)) expectClose(g(f64(at)), expected, 1e-7);
  });

  const e = Math.exp;
  test.each([
    ["sigmoid", ct.sigmoid, 20, 2.0611536e-9],
    ["tanh", ct.tanh, 15, 4 * e(-30)],
    ["expm1", ct.expm1, -30, e(-30)],
    ["elu", ct.elu, -30, e(-30)],
    ["logSigmoid", ct.logSigmoid, 30, e(-30)],
    ["softmax", (x) => ct.stack([x, 0]).softmax().slice(0), 20, 2.0611536e-9],
    ["logSoftmax", (x) => ct.stack([x, 0]).logSoftmax().slice(0), 20, 2.0611536e-9],
    ["crossEntropy", (x) => ct.crossEntropy(ct.stack([x, 0]), 0), 20, -2.0611536e-9],
    ["asinh", ct.asinh, 2 ** 100, 2 ** -100],
    ["acosh", ct.acosh, 2 ** 100, 2 ** -100],
    ["atan", ct.atan, 2 ** 60, 2 ** -120],
    ["atan2", (x) => ct.atan2(x, 2 ** 100), 2 ** 100, 2 ** -101],
    ["asin", ct.asin, 1 - 2 ** -20, 1 / Math.sqrt(2 ** -19 - 2 ** -40)],
    ["div", (x) => ct.div(2 ** 100, x), 2 ** 90, -(2 ** -80)],
    ["a huge norm", (x) => ct.stack([x, x]).norm(), 2 ** 100, Math.SQRT2],
    ["a tiny norm", (x) => ct.stack([x, x]).norm(), 2 ** -100, Math.SQRT2],
  ])("the slope of %s keeps its digits in float32", (_, f, at, slope) => {
    for (const g of everyRoute(f, 1)) expectClose(g(f32(at)), slope, 1e-5, 0);
  });

  test("nested perturbations are not confused", () => {
    for (const outer of Object.values(MODES)) {
      for (const inner of Object.values(MODES)) {
        const f = outer((x) => x.mul(inner((y) => x.add(y))(1)));
        expect([f(1).item(), jit(f)(1).item()]).toEqual([1, 1]);
      }
    }
  });

  test("an argument may also be captured, or passed twice", () => {
    const x = tensor(3);
    for (const g of everyRoute((y) => ct.mul(x, y), 1)) expect(g(x).item()).toBe(3);
    expect(grad((a, b) => a.mul(b.square()))(x, x).item()).toBe(9);
  });

  test("a value may be read on the way", () => {
    const f = (x) => {
      const y = x.add(1);
      return y.item() > 0 ? y.mul(y) : y;
    };
    expect([grad(f)(1).item(), jvp(f, [1], [1])[1].item()]).toEqual([4, 4]);
  });

  test("a whole number that is differentiated stays a float beside integers", () => {
    const counts = tensor([1, 2], { dtype: "int32" });
    for (const g of [
      grad((x) => x.mul(counts).sum()),
      jit(grad((x) => x.mul(counts).sum())),
      grad(jit((x) => x.mul(counts).sum())),
    ])
      expect(g(2).item()).toBe(3);
  });

  const chain = (steps) => (x) => {
    let y = x;
    for (let i = 0; i < steps; i += 2) y = y.mul(1 + 1 / steps).add(1e-9);
    return y;
  };

  test("a million chained operations differentiate", () => {
    expectClose(grad(chain(1e6))(1), (1 + 1e-6) ** 5e5);
  });

  test("a hundred thousand compile", () => {
    expectClose(jit(grad(chain(1e5)))(1), (1 + 1e-5) ** 5e4);
    expectClose(jit(chain(1e5))(1), chain(1e5)(tensor(1)));
  });
});

describe("one norm under two names is still squared by their product", () => {
  const product = ([a, b]) => a.mul(b);
  const curvatures = (f) => {
    const g = (x) => f(x.abs(), x.mul(3).abs());
    return [grad(grad(g))(0).item(), jvp((x) => jvp(g, [x], [1])[1], [0], [1])[1].item()];
  };
  const scanned = (step, init) => scan((carry) => [step(carry), null], init, null, { length: 2 })[0];

  test.each([
    ["given twice", (n) => jit(jit(product))([n, n])],
    ["given and captured", (n) => checkpoint((a) => a.mul(n))(n)],
    ["passed through", (n) => jit(jit((a) => a))(n).mul(n)],
    ["returned twice", (n) => product(jit((a) => Array(2).fill(a.neg()))(n))],
    ["given twice to a branch", (n) => jit((pair) => cond(pair[0].less(1), product, product, pair))([n, n])],
    ["a loop's constant twice", (n) => jit(([a, b]) => scanned((sum) => sum.add(a.mul(b)), 0).div(2))([n, n])],
  ])("%s", (_, f) => expect(curvatures(f)).toEqual([2, 2]));

  test.each([
    ["after a step", (n, m) => product(scanned(([a]) => [a, m], [n, n]))],
    [
      "in the branch that is taken",
      (n, m) =>
        jit((a, b) =>
          cond(
            a.less(1),
            () => b,
            () => a,
          ).mul(a),
        )(n, m),
    ],
  ])("but not two that differ %s", (_, f) => expect(curvatures(f)).toEqual(curvatures((n, m) => n.mul(m))));
});
