import * as ct from "cotangent";
import { grad, hessian, jacfwd, jit, vmap } from "cotangent";
import { leastSquares, minimize } from "cotangent/optim";
import { describe, expect, test } from "vitest";
import { expectNear, f64 } from "./support.js";

const dtype = "float64";
const noise = (seed, shape) => ct.random.normal(ct.random.key(seed), shape, { dtype });
const sumOfSquares = (residuals) => (x) => [residuals(x)].flat().reduce((sum, r) => r.square().sum().add(sum), 0);
const t = ct.linspace(0, 4, 30, { dtype });
const decay =
  (y) =>
  ({ size, rate }) =>
    t.mul(rate).exp().mul(size).sub(y);
const data = (rate) => t.mul(rate).exp().mul(2).add(t.mul(37).sin().mul(0.02));

describe.each([
  ["minimize", (residuals, ...rest) => minimize(sumOfSquares(residuals), ...rest)],
  ["leastSquares", leastSquares],
  ["sparse leastSquares", (residuals, x0, options) => leastSquares(residuals, x0, { ...options, sparse: true })],
])("%s", (_, search) => {
  test("random problems in a box end where no feasible direction descends", () => {
    for (let seed = 0; seed < 12; seed++) {
      const a = noise(seed, [seed % 2 ? 30 : 12, 12]).add(seed % 3);
      const residuals = (x) => a.matmul(x.add(x.pow(3).mul(0.1))).sub(noise(seed + 50, [a.shape[0]]).mul(3));
      const { x, converged, reason } = search(residuals, noise(seed + 99, [12]), { lower: 0, upper: 0.5 });
      expect(converged, reason).toBe(true);
      expectNear(x.sub(grad(sumOfSquares(residuals))(x)).clip(0, 0.5), x, 1e-6);
    }
  });

  test("the function is never called outside the bounds, which are trees", () => {
    const seen = [];
    const residuals = ({ a, b }) => {
      seen.push(a.item(), ...b.toArray());
      return [a.add(1), b.sub([5, -5])];
    };
    const options = { lower: { a: 0, b: [0.1, -Infinity] }, upper: { a: null, b: 2 } };
    if (_ === "sparse leastSquares")
      return expect(() => search(residuals, { a: -3, b: f64([1, 1]) }, options)).toThrow(/cannot read/);
    const { x } = search(residuals, { a: -3, b: f64([1, 1]) }, options);
    expectNear([x.a, x.b], [0, 2, -5], 1e-9);
    expect(seen.every((value, i) => [value >= 0, value >= 0.1 && value <= 2, value <= 2][i % 3])).toBe(true);
  });

  test("derivatives respect the active set, and follow a bound", () => {
    const residuals =
      (p) =>
      ([a, b]) => [a.sub(p.slice(0)), b.sub(a.mul(p.slice(0))), b.mul(0.5)];
    const ours = (p) => ct.stack(search(residuals(p), [0, 0], { upper: [p.slice(1), Infinity] }).x);
    const theirs = (p) => ct.stack([p.slice(1), p.prod().mul(0.8)]);
    for (const derive of [(f) => f, jacfwd, (f) => jit(ct.jacrev(f)), (f) => hessian((p) => f(p).square().sum())])
      expectNear(derive(ours)(f64([3, 0.5])), derive(theirs)(f64([3, 0.5])), 1e-7);
  });

  test("under jit and vmap it takes the same steps", () => {
    const fitted = (rate, options) =>
      search(decay(data(rate)), { size: 1, rate: 0 }, { lower: { size: 0, rate: -1 }, ...options });
    const rates = f64([-0.5, -2, -0.1]);
    const plain = ct.unstack(rates).map((rate) => fitted(rate));
    const { x, value, converged, iterations } = jit(vmap((rate) => fitted(rate, { tensors: true })))(rates);
    expectNear([x.rate, value], [plain.map((each) => each.x.rate), plain.map((each) => each.value)], 1e-9);
    expect([converged.toArray(), iterations.dtype]).toEqual([[true, true, true], "int32"]);
    for (const part of [({ x }) => x.rate, ({ value }) => value]) {
      const f = (rate) => part(fitted(rate, { tensors: true }));
      const differences = vmap(f)(rates.add(1e-4))
        .sub(vmap(f)(rates.sub(1e-4)))
        .div(2e-4);
      expectNear(grad((all) => jit(vmap(f))(all).sum())(rates), differences, 1e-4);
    }
  });

  test("a failure spoils only its own derivative", () => {
    const fitted = (options) => (a) => search((x) => x.log().sub(a.log()), 1, { tensors: true, ...options });
    const batch = f64([2, -1]);
    expect(vmap(fitted())(batch).converged.toArray()).toEqual([true, false]);
    expect(() => jit(vmap(grad((a) => fitted()(a).x)))(batch)).toThrow(/did not converge \(nonFinite/);
    const [values, slopes] = vmap(ct.valueAndGrad((a) => fitted({ onFailure: "nan" })(a).x))(batch);
    expectNear([values.slice(0), slopes.slice(0)], [2, 1], 1e-7);
    expect([values.toArray()[1], slopes.toArray()[1]]).toEqual([Number.NaN, Number.NaN]);
  });

  test("bad bounds are refused by name", () => {
    const run = (options) => () => search((x) => x, f64([1, 2]), options);
    expect(run({ lower: 1, upper: [2, 0] })).toThrow(/lower bound of unknown 1 is 1 and its upper bound is 0/);
    expect(run({ upper: Number.NaN })).toThrow(/upper bound is NaN/);
    expect(run({ lower: [0, 0, 0] })).toThrow(/lower is float64\[3\]/);
  });
});

test.each([
  ["alone", ([a, b]) => [a.sub(1), b.div(1e10).sub(1)], [1, 1e10]],
  ["coupled", ([a, b]) => [a.sub(b.div(1e10)), b.div(1e10).sub(1)], [1, 1e10]],
  ["in a valley", ([a, b]) => [b.div(1e10).sub(a.square()).mul(10), a.sub(1)], [1, 1e10]],
  ["beside a still larger one", ([a, b]) => [a.div(1e16).add(1), b.div(1e10).sub(1)], [-1e16, 1e10]],
])("minimize finds an unknown that belongs at 1e10, %s", (_, residuals, expected) => {
  for (const start of [0, 1e-3]) {
    const { x, converged } = minimize(sumOfSquares(residuals), [start, start]);
    expect(converged).toBe(true);
    expectNear(x, expected, 1e-6);
  }
});

test("a slight slope with no floor is not converged", () => {
  expect(minimize(([a, b]) => a.sub(1).square().add(b.mul(1e-10)), [0, 0]).converged).toBe(false);
});

test("a sparse fit of 5,000 unknowns with a long row, and its derivative", () => {
  const y = ct.linspace(0, 9, 5000, { dtype }).sin();
  const fitted = (weight) =>
    leastSquares((x) => [x.add(x.pow(3)).sub(y), x.diff().mul(weight), x.mean()], ct.zerosLike(y));
  expect(fitted(30).converged).toBe(true);
  const f = (weight) => fitted(weight).x.square().sum();
  expectNear(
    grad(f)(300),
    f(f64(300.1))
      .sub(f(f64(299.9)))
      .div(0.2),
    1e-6,
  );
});

test("a sparse fit whose unknowns can all shift together", () => {
  const gaps = noise(0, [500]);
  const residuals = (x) => [x.diff().sub(gaps), x.diff().sin().mul(0.3)];
  const [sparse, small] = [
    leastSquares(residuals, ct.zeros([501], { dtype })),
    leastSquares((d) => residuals(d.pad([[1, 0]]).cumsum()), gaps, { sparse: false }),
  ];
  expect(sparse.converged).toBe(true);
  expectNear(sparse.value, small.value, 1e-10);
});

test("a sparse fit whose normal equations have no digits left", () => {
  const n = 20_000;
  const exact = ct
    .arange(1, n + 1, 1, { dtype })
    .div(n + 1)
    .mul(Math.PI)
    .sin();
  const left = (x) =>
    x
      .pad([[1, 1]])
      .diff(2)
      .mul((n + 1) ** 2)
      .add(x.exp());
  const right = left(exact);
  const { x, converged, iterations } = leastSquares((x) => left(x).sub(right), ct.zerosLike(exact));
  expect([converged, iterations < 20]).toEqual([true, true]);
  expectNear(x, exact, 1e-7);
});

test("a sparse fit on a cube, whose factors are thick, has no slope left", () => {
  const y = noise(0, [12, 12, 12]);
  for (const weight of [1, 100]) {
    const residuals = (x) => [x.add(x.pow(3)).sub(y), ...[0, 1, 2].map((axis) => x.diff(2, axis).mul(weight))];
    const { x, converged } = leastSquares(residuals, ct.zerosLike(y));
    expect(converged).toBe(true);
    expectNear(grad(sumOfSquares(residuals))(x), ct.zerosLike(y), 1e-6);
  }
});
