import * as ct from "cotangent";
import { grad, hessian, jacfwd, jacrev, jit, jvp, vmap } from "cotangent";
import { odeint } from "cotangent/ode";
import { describe, expect, test } from "vitest";
import { expectNear, f64 } from "../optim/support.js";
import { PROBLEMS } from "./problems.js";
import reference from "./reference.json" with { type: "json" };

const forward = (f) => (x) => jvp(f, [x], [ct.onesLike(x)])[1];

test.each(Object.entries(PROBLEMS))(
  "%s agrees with SciPy, and its gradient with finite differences",
  (name, problem) => {
    const { slope, parameters, start, times, method } = problem;
    const solve = (scales, rtol) =>
      odeint(slope(scales.mul(parameters)), f64(start), times, { method, rtol, atol: rtol / 1e4, maxSteps: 1e6 });
    const ones = f64(parameters.map(() => 1));
    expectNear(solve(ones, 1e-9), reference[name], 2e-6);
    const loss = (scales, rtol) => solve(scales, rtol).sin().sum();
    const shifts = ct.unstack(ct.diag(ones).mul(name === "arenstorf" ? 1e-7 : 1e-5));
    const differences = shifts.map((h) =>
      loss(ones.add(h), 1e-12)
        .sub(loss(ones.sub(h), 1e-12))
        .div(h.sum().mul(2)),
    );
    expectNear(grad(loss)(ones, 1e-9), differences, 2e-5);
  },
);

describe.each(["dopri5", "stiff"])("%s", (method) => {
  // y' = cos t - k y
  const driven = (k, y0, times) =>
    odeint((t, y) => t.cos().sub(y.mul(k)), y0, times, { method, rtol: 1e-10, atol: 1e-12 });
  const exactly = (k, y0, times) => {
    const steady = (t) => k.mul(t.cos()).add(t.sin()).div(k.square().add(1));
    return steady(times).add(y0.sub(steady(times.slice(0))).mul(times.slice(0).sub(times).mul(k).exp()));
  };
  const packed = (solve) => (p) => solve(p.slice(0), p.slice(1), p.slice([2, null]));

  test("by the start, the times and what is captured, in both modes and both directions", () => {
    const jacobians = [jacfwd, jacrev].map((jacobian) => jit(jacobian(packed(driven))));
    for (const times of [
      [0.3, 1, 1.7, 4],
      [2, 1.5, 1.5, -1],
      [1, 1, 1, 1],
    ]) {
      const p = f64([0.7, 2, ...times]);
      expectNear(packed(driven)(p), packed(exactly)(p), 1e-8);
      for (const jacobian of jacobians) expectNear(jacobian(p), jacfwd(packed(exactly))(p), 1e-6);
    }
  });

  test("at second order", () => {
    const [ours, theirs] = [driven, exactly].map(
      (solve) => (p) =>
        solve(p.slice(0), p.slice(1), f64([0, 1, 2]))
          .square()
          .sum(),
    );
    const p = f64([0.7, 2]);
    expectNear(hessian(ours)(p), hessian(theirs)(p), 1e-7);
    expectNear(grad((q) => grad(ours)(q).sum())(p), forward(grad(theirs))(p), 1e-7);
  });

  test("a state at rest has right derivatives", () => {
    const decay = (y0) => odeint((_, y) => y.mul(-3), y0, [0, 4], { method }).slice(1);
    const shaken = (a) => odeint((t) => t.mul(20).sin().mul(a), 0, [0, 4], { method }).slice(1);
    for (const mode of [grad, forward])
      expectNear([mode(decay)(f64(0)), mode(shaken)(f64(0))], [Math.exp(-12), (1 - Math.cos(80)) / 20], 1e-6);
  });

  test("a step that leaves the domain is rejected, and leaves no NaN", () => {
    const drain = (k) => odeint((_, y) => y.sqrt().mul(k).neg(), 1, [0, 1.99], { method, rtol: 1e-4 }).slice(1);
    expectNear([drain(f64(1)), grad(drain)(1), forward(drain)(f64(1))], [0.005 ** 2, -0.00995, -0.00995], 1e-3);
  });

  test("one example may fail alone", () => {
    const blowUp = (a, y0) =>
      odeint((_, y) => y.square().mul(a), y0, [0, 1], { method, onFailure: "nan", maxSteps: 2000 }).slice(1);
    const [values, slopes] = jit(vmap(ct.valueAndGrad((y0) => blowUp(1, y0))))(f64([0.5, 2, -1]));
    for (const [x, expected] of [
      [values, [1, -0.5]],
      [slopes, [4, 0.25]],
    ]) {
      expect(x.isNaN().toArray()).toEqual([false, true, false]);
      expectNear(x.take([0, 2]), expected, 1e-6);
    }
    expectNear(grad((a) => ct.nanSum(vmap((y0) => blowUp(a, y0))(f64([0.5, 2]))))(1), 1, 1e-6);
  });
});

test("the curve between long stiff steps is within the tolerance", () => {
  const times = ct.linspace(0, 10, 500, { dtype: "float64" });
  const ys = odeint((t, y) => t.cos().sub(y).mul(1e9).sub(t.sin()), 1, times, {
    method: "stiff",
    rtol: 1e-6,
    atol: 1e-6,
  });
  expectNear(ys, times.cos(), 3e-6);
});

test("a large stiff system is solved with a sparse Jacobian", () => {
  const n = 5000;
  const mode = ct
    .arange(1, n + 1, 1, { dtype: "float64" })
    .mul(Math.PI / (n + 1))
    .sin();
  const rate = (2 * (n + 1) * Math.sin(Math.PI / (2 * n + 2))) ** 2;
  const heat = (d) =>
    odeint(
      (_, u) =>
        u
          .pad([[1, 1]])
          .diff(2)
          .mul(d.mul((n + 1) ** 2)),
      mode,
      [0, 0.1],
      { method: "stiff", rtol: 1e-5 },
    )
      .slice(1)
      .mean()
      .div(mode.mean());
  expectNear(ct.valueAndGrad(heat)(1), [Math.exp(-0.1 * rate), -0.1 * rate * Math.exp(-0.1 * rate)], 1e-4);
});

test("trees, dtypes and tolerances by leaf", () => {
  const start = { x: ct.tensor([[1, 2]]), v: ct.zeros([1, 2]), label: "spring" };
  const { x, label } = odeint((_, { x, v }) => ({ v: x.neg(), x: v, label: null }), start, [0, 1, 2], {
    atol: { x: 1e-6, v: [1e-6, 1e-7], label: null },
  });
  expect([x.shape, x.dtype, label]).toEqual([[3, 1, 2], "float32", "spring"]);
  expectNear(
    x,
    [0, 1, 2].map((t) => [Math.cos(t), 2 * Math.cos(t)]),
    1e-4,
  );
  expectNear(
    odeint((_, z) => z.mul(ct.complex(f64(0), f64(1))), 1, [0, 1]),
    [1, 0, Math.cos(1), Math.sin(1)],
    1e-7,
  );
  expectNear(
    odeint(() => 1, f64(0), [1.7e9, 1.7e9 + 0.25]),
    [0, 0.25],
    1e-12,
  );
  expect(odeint((_, y) => y, f64([1, 2]), [3]).toArray()).toEqual([[1, 2]]);
});

test("a slope with a custom rule, and a changed capture", () => {
  const doubled = ct.customVjp((x) => [x, (g) => [g.mul(2)]]);
  expectNear(grad((a) => odeint(() => doubled(a), 0, [0, 3]).slice(1))(1), 6, 1e-9);
  for (const a of [
    [1, 2],
    [3, 4],
  ])
    expectNear(odeint(() => f64(a), f64([0, 0]), [0, 1]).slice(1), a, 1e-12);
});

test("a failure says where and why", () => {
  const stiff = (k) => odeint((t, y) => t.cos().sub(y).mul(k), 0, [0, 10], { maxSteps: 500 }).sum();
  for (const f of [stiff, jit(grad(stiff))])
    expect(() => f(f64(1e6))).toThrow(/^odeint: .*t = 0\.001.*500 steps.*maxSteps.*looks stiff/);
  expect(() => odeint((_, y) => y.square(), 1, [0, 2])).toThrow(/t = (1|0\.9999).*step size fell.*Stability is not/);
  expect(() => odeint((_, y) => y.log(), -1, [0, 2])).toThrow(/t = 0 in 0 steps.*not finite/);
});

test("bad input is refused by name", () => {
  const same = (_, y) => y;
  for (const times of [
    [0, 2, 1],
    [0, Number.NaN],
    [0, Infinity],
  ])
    expect(() => odeint(same, 1, times)).toThrow(/^odeint: the times must/);
  expect(() => odeint(same, [1, 1], [0, 1], { atol: [1, -1] })).toThrow(/^odeint: atol holds/);
  expect(() => odeint(same, 1, 5)).toThrow(/^odeint: times is/);
  expect(() => odeint(same, 1, [0, 1], { method: "rk4" })).toThrow(/"dopri5", "stiff"/);
  expect(() => odeint((_, y) => y.sum(), f64([1, 2]), [0, 1])).toThrow(/^odeint: f\(t, y\) is/);
  expect(() => odeint((t, y) => y.mul(t.item()), 1, [0, 1])).toThrow(/cannot read a value inside odeint/);
});

test("derivatives at rest are right beside a huge state or an infinite slope, and at second order", () => {
  const swing = (x, force, z, rise) =>
    odeint((_, y) => ({ x: y.v, v: y.x.neg().add(force), z: rise(y.z) }), { x, v: 0, z }, [0, 20]).x.slice(-1);
  expectNear(grad((x) => swing(x, 0, 1e9, () => 0))(0), Math.cos(20), 1e-6);
  expectNear(grad((x) => swing(x, 0, 0, (z) => z.sqrt().neg()))(0), Math.cos(20), 1e-6);
  expectNear(hessian(([a, b]) => swing(0, a.mul(b), 0, () => 0))([0, 0])[0][1], 1 - Math.cos(20), 1e-6);
});

test("maxStepSize keeps a pulse in sight", () => {
  const area = odeint((t) => t.sub(50).square().neg().exp(), 0, [0, 100], { maxStepSize: 1 }).slice(1);
  expectNear(area, Math.sqrt(Math.PI), 1e-7);
});
