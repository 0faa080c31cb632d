/** An element that was thrown away has no part in a derivative. */

import * as ct from "cotangent";
import { grad, jacfwd, jacrev, jit, where } from "cotangent";
import { definePrimitive } from "cotangent/registry";
import { describe, expect, test } from "vitest";
import { expectClose, f64, noise } from "../support/values.js";
import { derivativesOf, WRAPPERS } from "../support/wrappers.js";

const guardedRoot = (x) => where(x.greater(0), x.sqrt(), 0);
const X = f64([
  [1, 2],
  [Number.NaN, Number.NaN],
]);
const Y = f64([1, Number.NaN, 3]);
const inverseDistances = (x) =>
  where(ct.eye(2).equal(1), 0, x.expandDims(0).sub(x.expandDims(1)).abs().reciprocal()).sum();

describe.each(Object.entries(WRAPPERS))("through %s", (_, wrap) => {
  test.each([
    ["the untaken branch at 0", guardedRoot, 0, 0, 0],
    ["the untaken branch below 0", guardedRoot, -1, 0, 0],
    ["missing data", (w) => where(Y.isNaN(), 0, Y.sub(w).square()).sum(), 0, -8, 4],
    [
      "a missing row",
      (w) => where([true, false], X.matmul(w), 0).sum(),
      [1, 1],
      [1, 2],
      [
        [0, 0],
        [0, 0],
      ],
    ],
    [
      "a slice",
      (x) => x.sqrt().slice(1),
      [0, 4],
      [0, 0.25],
      [
        [0, 0],
        [0, -1 / 32],
      ],
    ],
    [
      "maximum",
      (x) => x.sqrt().maximum(1).sum(),
      [0, 4],
      [0, 0.25],
      [
        [0, 0],
        [0, -1 / 32],
      ],
    ],
    [
      "max",
      (x) => x.log().max(),
      [0, 4],
      [0, 0.25],
      [
        [0, 0],
        [0, -1 / 16],
      ],
    ],
    [
      "a masked diagonal",
      inverseDistances,
      [0, 2],
      [0.5, -0.5],
      [
        [0.5, -0.5],
        [-0.5, 0.5],
      ],
    ],
    ["a root of relu", (x) => x.relu().sqrt(), -1, 0, 0],
    ["a logit that is ruled out", (x) => x.mul([-Infinity, 2]).logSumExp(), 1, 2, 0],
    ["a zero that arithmetic made", (x) => x.sqrt().sub(1).square(), 1, 0, 0.5],
  ])("%s", (_, f, at, first, second) => {
    for (const derivative of derivativesOf(wrap(f), 1)) expectClose(derivative(f64(at)), first);
    for (const derivative of derivativesOf(wrap(f), 2)) expectClose(derivative(f64(at)), second);
  });

  test("a discard on one side of the edge reaches the slope on the other", () => {
    for (const f of [
      (x) => where(x.greater(0), wrap(ct.sqrt)(x), 0),
      (x) => wrap((y) => where(x.greater(0), y, 0))(x.sqrt()),
    ])
      for (const order of [1, 2]) for (const derivative of derivativesOf(f, order)) expectClose(derivative(f64(0)), 0);
  });

  test("a Jacobian keeps an infinite slope to its own entry", () => {
    for (const jacobian of derivativesOf(wrap(ct.sqrt), 1))
      expect(jacobian(f64([0, 4])).toArray()).toEqual([
        [Infinity, 0],
        [0, 0.25],
      ]);
  });

  test.each([
    ["a NaN in the taken branch", (x) => where(x.less(0), x.sqrt(), 0), -1],
    ["a square of a root", (x) => x.sqrt().square(), 0],
    ["a product with zero", (x) => x.sqrt().mul(0), 0],
    ["max", (x) => ct.stack([x, Number.NaN]).max().add(x.sub(2).sqrt().max()), 1],
    ["maximum", (x) => x.sqrt().maximum(1), -1],
    ["relu", (x) => x.relu(), Number.NaN],
    ["max pooling", (x) => ct.stack([x, 1, 2, 3]).reshape([1, 2, 2, 1]).maxPool2d(2).sum(), Number.NaN],
  ])("a NaN that is kept stays: %s", (_, f, at) => {
    for (const derivative of derivativesOf(wrap(f), 1)) expect(derivative(f64(at)).item()).toBeNaN();
  });
});

test("crossEntropy has slopes by soft labels beside a class that is ruled out", () => {
  const f = (t) => ct.crossEntropy(f64([0, -Infinity, Math.log(3)]), t.softmax());
  const slope = Math.log(3) / 4;
  for (const derivative of derivativesOf(f, 1)) expectClose(derivative(f64([0, -Infinity, 0])), [slope, 0, -slope]);
});

/** `x` with `value` in the part that `isPoisoned` marks. */
const poisoned = (x, isPoisoned, value) => where(isPoisoned, value, x);
const lastOf = (count, rank) =>
  ct
    .arange(count)
    .equal(count - 1)
    .reshape([count, ...Array(rank - 1).fill(1)]);

/** The value, and first and second derivatives in every mode, are those with ordinary numbers in the poisoned places. */
function expectUnaffected(f, args, marks) {
  const directions = args.map(({ shape }, i) => noise(shape, 7 + i));
  const loss = (xs) =>
    f(...xs)
      .sin()
      .sum();
  const slope = (xs) => ct.jvp(loss, [xs], [directions])[1];
  const along = (xs) =>
    grad(loss)(xs)
      .map((g, i) => g.mul(directions[i]).sum())
      .reduce(ct.add);
  const all = (xs) => [
    f(...xs),
    slope(xs),
    grad(loss)(xs),
    ct.hvp(loss, xs, directions),
    grad(slope)(xs),
    grad(along)(xs),
  ];
  const expected = ct.tree.leaves(all(args));
  for (const value of [Number.NaN, Infinity, -Infinity])
    for (const run of [all, jit(all)]) {
      const found = run(args.map((x, i) => (marks[i] ? poisoned(x, marks[i], value) : x)));
      for (const [i, result] of ct.tree.leaves(found).entries()) expectClose(result, expected[i]);
    }
}

describe("NaN and infinity change nothing in", () => {
  const [q, k, v] = [1, 2, 3].map((seed) => noise([3, 2], seed));

  test("a masked key or value", () => {
    const mask = ct.tensor([true, true, false]);
    expectUnaffected((...args) => ct.attention(...args, { mask }), [q, k, v], [null, lastOf(3, 2), lastOf(3, 2)]);
  });

  test("a later key or value, with causal attention", () => {
    const f = (...args) => ct.attention(...args, { causal: true }).slice([0, 2]);
    expectUnaffected(f, [q, k, v], [null, lastOf(3, 2), lastOf(3, 2)]);
  });

  const spd = (a) => a.matmul(a.transpose([0, 2, 1])).add(ct.diag(f64([1, 3])));
  test.each([
    ["a network", [3, 4], [4, 4], (x, w) => x.matmul(w).relu().matmul(w).layerNorm(1, 0).gelu().logSoftmax()],
    ["a loss", [3, 4], [4, 4], (x, w) => x.matmul(w).crossEntropy([0, 1, 2])],
    [
      "statistics",
      [3, 4],
      [4],
      (x, w) => ct.stack([x.mul(w).std(1), x.add(w).norm(1), x.mul(w).prod(1), x.mean(1)], 1),
    ],
    ["running sums", [3, 4], [4], (x, w) => x.mul(w).cumprod(0).cumsum(0).sort(1)],
    [
      "a convolution",
      [3, 4, 4, 2],
      [2, 2, 2, 2],
      (x, w) => x.conv2d(w).tanh().conv2d(w, { padding: "same" }).maxPool2d(2).avgPool2d(1),
    ],
    ["a transform", [3, 4], [4], (x, w) => ct.fft.irfft(ct.fft.rfft(x.mul(w)).square())],
    [
      "a loop",
      [3, 4],
      [4, 4],
      (x, w) => ct.scan((h, row) => [h.matmul(w).add(row).tanh(), h.add(row)], x.slice(0), x)[1],
    ],
    [
      "solves",
      [3, 2, 2],
      [2, 2],
      (x, w) => ct.linalg.solve(ct.linalg.cholesky(spd(x.mul(w))), w).mul(ct.linalg.det(x).reshape([3, 1, 1])),
    ],
    [
      "spectra",
      [3, 2, 2],
      [2, 2],
      (x, w) =>
        ct.concat(
          [...ct.linalg.eigh(spd(x.add(w))), ...ct.linalg.svd(x), ...ct.linalg.qr(x)].map((y) =>
            y.square().reshape([3, -1]),
          ),
          1,
        ),
    ],
    [
      "matrix functions",
      [3, 2, 2],
      [2, 2],
      (x, w) => ct.linalg.symmetricFunction(x.add(w), ct.exp).add(ct.linalg.polar(x)[0]),
    ],
  ])("an example that is left out of %s", (_, xShape, wShape, f) => {
    expectUnaffected(
      (x, w) => f(x, w).slice([0, 2]),
      [noise(xShape, 4), noise(wShape, 5)],
      [lastOf(3, xShape.length), null],
    );
  });

  test("the pixels of an image that no kept result sees", () => {
    const f = (x, w) => x.conv2d(w).sin().conv2d(w).slice(null, [0, 2]);
    expectUnaffected(f, [noise([1, 5, 4, 2]), noise([2, 2, 2, 2], 2)], [lastOf(5, 3), null]);
  });

  test("a channel that is left out of a batch norm", () => {
    const f = (x, scale) => ct.fusedBatchNorm(x, scale, 0)[0].slice(null, [0, 2]);
    expectUnaffected(f, [noise([4, 3]), noise([3], 2)], [lastOf(3, 1), null]);
  });
});

describe("discards pass through a user's", () => {
  const slope = (t, y) => t.div(y.mul(2));
  const root = definePrimitive({
    name: "UsersRoot",
    shape: ([x]) => [x],
    compute: ([x]) => [x.map(Math.sqrt)],
    saves: { outputs: [0] },
    backward:
      ({ outputs: [y] }) =>
      ([cotangent]) => [slope(cotangent, y)],
    forward: ([tangent], { outputs: [y] }) => [slope(tangent, y)],
    batch: (inputs) => root.apply(inputs),
  });

  test.each([
    ["primitive", (x) => root.apply([x])[0]],
    ["customJvp", ct.customJvp(ct.sqrt, ([x], [t]) => [x.sqrt(), slope(t, x.sqrt())])],
    ["customVjp", ct.customVjp((x) => [x.sqrt(), (cotangent) => [slope(cotangent, x.sqrt())]])],
  ])("%s", (_, sqrt) => {
    const f = (x) => where(x.greater(0), sqrt(x), 0).sum();
    for (const derivative of derivativesOf(f, 1)) expectClose(derivative(f64([-1, 0, 4])), [0, 0, 0.25]);
    for (const derivative of derivativesOf(f, 2)) expectClose(derivative(f64([-1, 0, 4])).diagonal(), [0, 0, -1 / 32]);
  });

  test.each([
    ["clips", (g) => g.clip(-0.5, 0.5), 0.125],
    ["normalises", (g) => g.div(g.norm().add(1)), 0.125],
  ])("rule that %s", (_, change, expected) => {
    const limited = ct.customVjp((x) => [x, (cotangent) => [change(cotangent)]]);
    const f = (x) => where(x.greater(0), limited(x.sqrt()), 0).sum();
    for (const derivative of [grad(f), jit(grad(f))]) expectClose(derivative(f64([0, 4])), [0, expected]);
  });
});

test("a product keeps an infinite slope to the entries that it belongs to", () => {
  const a = f64([
    [1, Infinity],
    [2, 3],
  ]);
  for (const jacobian of [jacfwd, jacrev])
    expect(jacobian((x) => a.matmul(x))(f64([1, 1])).toArray()).toEqual(a.toArray());
});

test("eigenvalues have their gradient at a tie, although a loop carries the vectors", () => {
  const energy = (a) =>
    ct
      .scan(([, v]) => [ct.linalg.eigh(v), null], [a.slice(0), a], null, { length: 1 })[0][0]
      .square()
      .sum();
  expect(grad(energy)(ct.eye(2)).toArray()).toEqual([
    [2, 0],
    [0, 2],
  ]);
  expect(jacrev(ct.linalg.eigh)(ct.eye(2))[0].isFinite().all().item()).toBe(1);
});

test("a matrix that is left out has no part in the slope by a scale that all share", () => {
  const matrices = f64([
    [
      [2, 1],
      [1, 3],
    ],
    [
      [Number.NaN, 0],
      [0, 0],
    ],
  ]);
  const f = (from) => (scale) => ct.linalg.symmetricFunction(from.mul(scale), ct.exp).slice(0).sum();
  for (const derivative of [jit(grad(f(matrices))), grad(jit(f(matrices)))])
    expectClose(derivative(0.5), grad(f(matrices.slice([0, 1])))(0.5));
});

test("the triangle that solveTriangular does not read is discarded", () => {
  const f = (x) => ct.linalg.solveTriangular(x.sqrt(), [1, 1]).sum();
  for (const derivative of derivativesOf(f, 1))
    expectClose(
      derivative(
        f64([
          [1, 1],
          [-1, 1],
        ]),
      ).slice(1, 0),
      0,
    );
});
