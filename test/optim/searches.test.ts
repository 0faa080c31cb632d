import {
  arange,
  complex,
  customVjp,
  grad,
  jit,
  jvp,
  linalg,
  linspace,
  ones,
  random,
  stack,
  tensor,
  vmap,
  where,
  zeros,
} from "cotangent";
import { leastSquares, minimize } from "cotangent/optim";
import { describe, expect, test } from "vitest";
import { lineSearch } from "../../src/optim/line-search.js";
import { expectNear, f64 } from "./support.js";

const rosenbrock = (x) => {
  const [a, b] = [x.slice([0, -1]), x.slice([1, null])];
  return [b.sub(a.square()).mul(10), a.sub(1)];
};
const sumOfSquares = (residuals) => (x) => [residuals(x)].flat().reduce((sum, r) => r.abs().square().sum().add(sum), 0);
const t = linspace(0, 4, 30, { dtype: "float64" });
const wiggle = t.mul(37).sin().mul(0.05);

// Problems of Moré, Garbow and Hillstrom, among others: residuals, start, minimiser and tolerance.
const PROBLEMS = {
  Rosenbrock: [rosenbrock, f64([-1.2, 1]), [1, 1], 1e-7],
  "Rosenbrock in 30 dimensions": [rosenbrock, zeros([30], { dtype: "float64" }), Array(30).fill(1), 1e-7],
  "Rosenbrock in float32": [rosenbrock, tensor([-1.2, 1]), [1, 1], 1e-4],
  "Rosenbrock times 1e-12": [(x) => rosenbrock(x).map((r) => r.mul(1e-12)), f64([-1.2, 1]), [1, 1], 1e-5],
  "Rosenbrock times 1e12": [(x) => rosenbrock(x).map((r) => r.mul(1e12)), f64([-1.2, 1]), [1, 1], 1e-7],
  "Rosenbrock on a high floor": [(x) => [...rosenbrock(x), tensor(1e4)], f64([-1.2, 1]), [1, 1], 1e-7],
  "Rosenbrock in mixed units": [(x) => rosenbrock(x.mul(f64([1e6, 1e-6]))), f64([-1.2e-6, 1e6]), [1e-6, 1e6], 1e-7],
  "Brown's badly scaled": [([a, b]) => [a.sub(1e6), b.sub(2e-6), a.mul(b).sub(2)], [1, 1], [1e6, 2e-6], 1e-12],
  "Powell's singular": [
    ([a, b, c, d]) => [
      a.add(b.mul(10)),
      c.sub(d).mul(5 ** 0.5),
      b.sub(c.mul(2)).square(),
      a
        .sub(d)
        .square()
        .mul(10 ** 0.5),
    ],
    [3, -1, 0, 1],
    [0, 0, 0, 0],
    2e-3,
  ],
  "Jennrich and Sampson's, singular with a large residual": [
    ([a, b]) => {
      const i = arange(1, 11, 1, { dtype: "float64" });
      return i.mul(2).add(2).sub(i.mul(a).exp()).sub(i.mul(b).exp());
    },
    [0.3, 0.4],
    [0.2578252, 0.2578252],
    1e-6,
  ],
  "a minimum where the Jacobian vanishes": [(x) => x.square().add(1), 3, 0, 1e-7],
  "a domain that the first step leaves": [(x) => x.log().add(5), 0.5, Math.exp(-5), 1e-9],
  "a start just off zero": [(x) => x.exp().sub(100), 1e-20, Math.log(100), 1e-9],
  "a complex unknown": [(z) => z.square().add(4), complex(f64(1), f64(1)), [0, 2], 1e-8],
  "a function that reads values": [(x) => (x.item() > 0 ? x.square() : x).sub(4), -3, 2, 1e-8],
};

describe.each([
  ["minimize", (residuals, ...rest) => minimize(sumOfSquares(residuals), ...rest)],
  ["leastSquares", leastSquares],
])("%s", (name, search) => {
  test.each(Object.entries(PROBLEMS))("%s", (_, [residuals, start, expected, tolerance]) => {
    const { x, value, converged, reason } = search(residuals, start);
    expect(converged, reason).toBe(true);
    expectNear(x, expected, tolerance);
    expectNear(value, sumOfSquares(residuals)(x), 1e-12);
    expect(search(residuals, x).converged).toBe(true);
  });

  test("a noisy fit of a tree keeps its structure and dtypes, in either precision", () => {
    const results = ["float64", "float32"].map((dtype) => {
      const [time, y] = [t, t.mul(-1.3).exp().mul(500).add(wiggle.mul(100))].map((x) => x.cast(dtype));
      const start = { size: ones([1], { dtype }), rates: new Map([["k", 0]]), unused: 7, label: "decay" };
      const { x, converged, reason } = search((p) => time.mul(p.rates.get("k")).exp().mul(p.size).sub(y), start);
      expect([converged, x.size.dtype, x.size.shape, x.unused.item(), x.label], reason).toEqual([
        true,
        dtype,
        [1],
        7,
        "decay",
      ]);
      return [x.size, x.rates.get("k")];
    });
    expectNear(results[1], results[0], 1e-5);
    expectNear(results[0], [500, -1.3], 0.02);
  });

  test("the solution is differentiable by what is captured", () => {
    const slope = (power) => search((k) => t.mul(k).sub(t.add(1).pow(power)), 0).x;
    const exact = (power) => t.mul(t.add(1).pow(power)).sum().div(t.square().sum());
    for (const derive of [grad, (f) => (x) => jvp(grad(f), [x], [1])[1]])
      expectNear(derive(slope)(1.5), derive(exact)(1.5), 1e-8);
    expect(() => grad((a) => search((x) => x.exp().sub(a), 9, { maxIterations: 1 }).x)(2)).toThrow(/did not converge/);
  });

  test("a failure is never converged, and says why", () => {
    const outcome = (...args) => {
      const { converged, reason } = search(...args);
      return converged ? "converged" : reason;
    };
    const wrongSlope = customVjp((x) => [x, (g) => [g.neg()]]);
    expect(search(rosenbrock, f64([-1.2, 1]), { maxIterations: 3 })).toMatchObject({
      converged: false,
      reason: "maxIterations",
      iterations: 3,
    });
    for (const residual of [(x) => tensor(x.item() - 3), (x) => x.square().sub(1)])
      expect(outcome(residual, 0)).toBe(name === "minimize" ? "stalled" : "plateau");
    expect(outcome((x) => x.log(), -1)).toBe("nonFinite");
    expect(outcome((x) => x.sqrt().add(1), 0)).toBe("nonFinite");
    expect(outcome((x) => wrongSlope(x).sub(5), 1)).toBe("stalled");
    expect(outcome((x) => where(x.less(2), x.sub(5), Number.NaN), 1)).toBe("stalled");
  });

  test("a function is compiled once, unless that is turned off", () => {
    const callsWith = (options) => {
      let calls = 0;
      const { iterations } = search((x) => ++calls && rosenbrock(x), f64([-1.2, 1]), options);
      return [calls, iterations];
    };
    expect(callsWith({})[0]).toBeLessThanOrEqual(2);
    expect(callsWith({ jit: false }).reduce((calls, iterations) => calls - iterations)).toBeGreaterThan(0);
  });

  test("bad input is refused by name", () => {
    expect(() => search((x) => x, Int32Array.of(1))).toThrow(`${name}: x0 is int32`);
    expect(() => search((x) => x, 1, { maxIter: 1 })).toThrow(/no option "maxIter"/);
    expect(() => search((x) => x.matmul(ones([3])), ones([2]))).toThrow(/matmul/);
    expect(() => jit((x0) => search((x) => x, x0).value)(1)).toThrow(`${name}: cannot read a value inside jit`);
    expect(() => vmap((a) => search((x) => x.sub(a), 0))(ones([2]))).toThrow(/vmap.*tensors: true/);
  });
});

describe("minimize", () => {
  test("a function with no floor is not converged", () => {
    for (const f of [
      (x) => x,
      (x) => x.square().neg(),
      (x) => x.exp().neg(),
      (x) => x.log().neg(),
      (x) => x.log(),
      (x) => x.pow(3).add(x),
    ])
      expect(minimize(f, 1).converged, `${f}`).toBe(false);
    expect(minimize((x) => x, 1).reason).toBe("unbounded");
  });

  test("a kink that is no minimum is not converged", () => {
    const { x, converged } = minimize(([a, b]) => b.sub(a.square()).abs().mul(100).add(a.sub(1).abs()), [-1.2, 1]);
    expect(converged).toBe(Math.abs(x[0].item() - 1) < 1e-6);
  });

  test("a minimum at a kink is not converged, since the implicit derivative would be wrong there", () => {
    const shrunk = (a) => minimize((x) => x.sub(a).square().add(x.sub(1).abs()), 0);
    expect(shrunk(1.01).reason).toBe("stalled");
    expect(() => grad((a) => shrunk(a).x)(1.01)).toThrow(/did not converge/);
  });

  test("an ill-conditioned quadratic", () => {
    const weights = linspace(0, 10, 50, { dtype: "float64" }).exp();
    const { x, converged } = minimize((x) => x.sub(3).square().mul(weights).sum().add(100), weights.mul(0));
    expect(converged).toBe(true);
    expectNear(x, Array(50).fill(3), 1e-6);
  });

  test("the line search meets the strong Wolfe conditions from any first step", () => {
    const at = (t) => ({ t, value: -t / (t * t + 2), slope: (t * t - 2) / (t * t + 2) ** 2 });
    for (const first of [1e-6, 0.1, 10, 1e6]) {
      const [{ t, value, slope }, ending] = lineSearch(at, at(0), first, 0);
      expect([ending, value <= -0.5e-4 * t, Math.abs(slope) <= 0.45]).toEqual(["wolfe", true, true]);
    }
  });

  test("the value must be a real scalar tensor", () => {
    expect(() => minimize((x) => x, ones([2]))).toThrow(/minimize: f returned a float32\[2\] tensor/);
    expect(() => minimize((x) => x.item(), 1)).toThrow(/minimize: f returned 1/);
  });
});

describe("leastSquares", () => {
  test("a linear problem agrees with the normal equations", () => {
    const a = random.normal(random.key(0), [30, 5], { dtype: "float64" });
    const { x } = leastSquares((x) => a.matmul(x).sub(t), zeros([5], { dtype: "float64" }));
    expectNear(x, linalg.solve(a.transpose().matmul(a), t.matmul(a)), 1e-12);
  });

  test("fewer residuals than unknowns, and unknowns that only act together", () => {
    expectNear(leastSquares((x) => x.norm().sub(1), f64([1, 2, 3])).x.norm(), 1, 1e-10);
    const { x, converged } = leastSquares(([a, b]) => t.mul(a.add(b)).sub(t.mul(3)).add(wiggle), [0, 0]);
    expect(converged).toBe(true);
    expectNear(stack(x).sum(), t.mul(3).sub(wiggle).mul(t).sum().div(t.square().sum()), 1e-12);
  });

  test.each([
    ["float32", [1e10, -1]],
    ["float32", [1e7, -3]],
    ["float64", [1, 12]],
  ])("a %s start at %j, whose scales are far from those of the fit", (dtype, start) => {
    const decay = (p) => t.cast(dtype).mul(p.slice(1)).exp().mul(p.slice(0));
    const y = decay(tensor([3, -0.75], { dtype }));
    const { x, converged } = leastSquares((p) => decay(p).sub(y), tensor(start, { dtype }));
    expect(converged).toBe(true);
    expectNear(x, [3, -0.75], 1e-5);
  });

  test("a model that has gone flat is not converged", () => {
    const peak = (centre) => t.sub(centre).square().neg().exp();
    expect(leastSquares((centre) => peak(centre).sub(peak(2)), 100).reason).toBe("plateau");
    expect(leastSquares((rate) => t.add(1).mul(rate).tanh().sub(2), 0.1).reason).toBe("plateau");
  });
});
