import * as ct from "cotangent";
import { detectAnomalies, grad, intercept, jit, profile, vmap } from "cotangent";
import { leastSquares } from "cotangent/optim";
import { describe, expect, test } from "vitest";
import { f64, noise } from "../support/values.js";

test("intercept can stand in for a primitive, backward too", () => {
  const doubleCosines = (call, next) => (call.name === "Cos" ? [next(call)[0].mul(2)] : next(call));
  expect(intercept(doubleCosines, () => grad(ct.sin)(0)).item()).toBe(2);
  expect(() =>
    intercept(
      () => [],
      () => ct.sin(1),
    ),
  ).toThrow(/^intercept: the handler returned \[\] for Sin/);
});

test("profile counts calls and bytes", () => {
  const { result, primitives } = profile(() => noise([10]).sin().sin().size);
  expect(result).toBe(10);
  expect(primitives).toMatchObject([{ name: "Sin", calls: 2, bytes: 160 }]);
});

const guardedRoot = (x) => ct.where(x.greater(0), x.sqrt(), 0).sum();
const squaredRoot = (x) => x.sqrt().square().sum();

test.each([
  ["plain", (f) => f],
  ["jit", jit],
  ["vmap", vmap],
])("detectAnomalies blames a backward NaN on the forward call, under %s", (_, wrap) => {
  const run = () => detectAnomalies(() => wrap(grad(squaredRoot))(f64([0, 1])));
  expect(run).toThrow(/NaN in the backward pass of sqrt \(Sqrt\), called at .*inspect\.test\.ts:\d+/);
  expect(detectAnomalies(() => wrap(grad(guardedRoot))(f64([0, 1]))).toArray()).toEqual([0, 0.5]);
});

test("detectAnomalies finds a forward NaN inside a compiled loop", () => {
  const countdown = jit((x) => ct.scan((c) => [c.sub(1), c.log()], x, null, { length: 3 }));
  expect(() => detectAnomalies(() => countdown(1.5))).toThrow(
    /NaN in the result of log \(Log\), called at .*inspect\.test\.ts/,
  );
  expect(detectAnomalies(() => countdown(5))[0].item()).toBe(2);
});

describe("detectAnomalies with kinks", () => {
  const run = (derivative, at) => () => detectAnomalies(() => derivative(f64(at)), { kinks: true });
  const pooled = (x) => x.reshape([1, 1, 2, 1]).maxPool2d([1, 2]);

  test.each([
    ["abs", ct.abs, [0, 1]],
    ["relu", ct.relu, [0, 1]],
    ["leakyRelu", (x) => x.leakyRelu(), [0, 1]],
    ["maximum", (x) => x.maximum(1), [0, 1]],
    ["clip", (x) => x.clip(-1, 1), [0, 1]],
    ["min", ct.min, [1, 1]],
    ["norm", ct.norm, [0, 0]],
    ["std", (x) => x.std(), [1, 1]],
    ["hypot", (x) => x.hypot(0), [0, 1]],
    ["sort", ct.sort, [1, 1]],
    ["topK", (x) => x.topK(1)[0], [1, 1]],
    ["maxPool2d", pooled, [1, 1]],
  ])("names %s and its line, there and nowhere else", (name, f, at) => {
    const message = new RegExp(`kink or tie of (?=.*${name}).*called at .*inspect\\.test\\.ts:\\d+`);
    for (const transform of [ct.jacfwd, ct.jacrev, (g) => jit(ct.jacrev(g))]) {
      expect(
        run(
          transform((x) => f(x)),
          at,
        ),
      ).toThrow(message);
      expect(run(transform(f), [0.25, 0.5])().toArray()).toEqual(transform(f)(f64([0.25, 0.5])).toArray());
    }
    expect(run(f, at)).not.toThrow();
    expect(() => detectAnomalies(() => ct.jacrev(f)(f64(at)))).not.toThrow();
  });

  test("passes over a kink that is discarded, or that nothing moves", () => {
    for (const f of [
      (x) => x.abs().slice(1),
      (x) => x.slice(0).abs().square(),
      (x) => x.mul(f64(0).abs()).sum(),
      (x) => x.pow(5).sum(),
    ])
      expect(run(grad(f), [0, 1])).not.toThrow();
  });
});

describe("detectAnomalies with precision", () => {
  const run = (f) => () => detectAnomalies(f, { precision: true });
  const x = f64([1, 2]);

  test("names the float32 result and the float64 work, with their lines", () => {
    const leak = (y) => y.mul(ct.arange(1).add(1).sin());
    for (const f of [leak, jit(leak), vmap(leak), ct.jacrev(leak)])
      expect(run(() => f(x))).toThrow(
        /float32 result of sin \(Sin\), called at .*inspect\.test\.ts.* float64 work in mul \(Mul\), called at .*inspect\.test\.ts/,
      );
    expect(run(() => x.add(ct.tensor([0.1, 0.2])))).toThrow(/float32 data flows into float64 work in add/);
    expect(run(() => grad((y) => y.cast("float32").sin().sum())(x))).toThrow(/float32 result of sin/);
  });

  test("passes work in one precision, and round numbers", () => {
    const network = (y) =>
      y
        .mul([0.1, 0.2])
        .layerNorm(1, 0)
        .add(ct.ones([2]))
        .variance()
        .add(y.prod());
    for (const y of [x, x.cast("float32")]) expect(run(() => ct.hessian(network)(y))).not.toThrow();
    expect(() => detectAnomalies(() => 1, { precise: true })).toThrow(/no option "precise"/);
  });
});

test("detectAnomalies raises no alarm for the library's own NaN or widening", () => {
  const exponential = (a) => ct.linalg.symmetricFunction(a, ct.exp);
  const runs = [
    () => ct.hessian((x) => x.norm().square())(ct.zeros([2])),
    () =>
      ct.hessian(exponential)(
        ct.tensor([
          [2.1, 0],
          [0, 2.1],
        ]),
      ),
    () => leastSquares((x) => x.sub(0.3), ct.tensor([0.1, 0.2])),
    () => f64([1, 2]).matmul(ct.diag([1, 2]).tril()),
  ];
  for (const run of runs) expect(() => detectAnomalies(run, { precision: true })).not.toThrow();
  expect(() => detectAnomalies(() => ct.hessian((x) => x.norm().cos())(ct.zeros([2])))).toThrow(
    /NaN in the forward-mode derivative of norm/,
  );
});
