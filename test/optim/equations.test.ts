import {
  checkpoint,
  complex,
  customVjp,
  grad,
  hessian,
  jit,
  jvp,
  linalg,
  linspace,
  ones,
  random,
  scan,
  stack,
  tensor,
  vmap,
  zeros,
} from "cotangent";
import { fixedPoint, root } from "cotangent/optim";
import { describe, expect, test } from "vitest";
import { expectNear, f64 } from "./support.js";

const forward = (f) => (x) => jvp(f, [x], [1])[1];

// Each is the square root of a.
const SOLVERS = {
  fixedPoint: (a) => fixedPoint((x) => x.add(a.sub(x.square()).mul(0.1)), 1),
  root: (a) => root((x) => x.square().sub(a), 1),
  "root by a custom gradient": (a) =>
    root((x) => customVjp((y) => [y.square(), (g) => [g.mul(y).mul(2)]])(x).sub(a), 1),
  "fixedPoint of many unknowns": (a) =>
    fixedPoint((x) => x.add(a.sub(x.square()).mul(0.1)), ones([300], { dtype: "float64" })).mean(),
};

describe.each(Object.entries(SOLVERS))("%s", (_, sqrt) => {
  test("to third order, in both modes", () => {
    expectNear(sqrt(tensor(4)), 2, 1e-11);
    for (const outer of [grad, forward]) {
      expectNear(outer(sqrt)(4), 1 / 4, 1e-10);
      for (const inner of [grad, forward]) expectNear(outer(inner(sqrt))(4), -1 / 32, 1e-10);
    }
    expectNear(grad(forward(grad(sqrt)))(4), 3 / 256, 1e-10);
  });

  test("inside and outside jit and vmap", () => {
    const compiled = jit(grad(sqrt));
    expectNear([compiled(4), compiled(9), forward(jit(sqrt))(9)], [1 / 4, 1 / 6, 1 / 6], 1e-10);
    expectNear(grad(grad(jit(sqrt)))(4), -1 / 32, 1e-10);
    const batch = f64([1, 4, 9]);
    expectNear(vmap(sqrt)(batch), [1, 2, 3], 1e-10);
    for (const slopes of [vmap(grad(sqrt)), jit(grad((a) => vmap(sqrt)(a).sum()))])
      expectNear(slopes(batch), [1 / 2, 1 / 4, 1 / 6], 1e-10);
    expectNear(jit(vmap(forward(grad(sqrt))))(batch), [-1 / 4, -1 / 32, -1 / 108], 1e-10);
  });
});

test("functions that read values are solved and differentiated", () => {
  const size = (x) => (x.item() < 0 ? x.neg() : x);
  for (const sqrt of [
    (a) => root((x) => size(x).mul(x).sub(a), -1),
    (a) => fixedPoint((x) => size(x.add(a.div(x))).div(2), -1),
  ])
    expectNear(
      [sqrt(tensor(4)), grad(sqrt)(4), forward(sqrt)(4), grad(grad(sqrt))(4)],
      [2, 1 / 4, 1 / 4, -1 / 32],
      1e-10,
    );
  expect(() => jit((a) => root((x) => size(x).sub(a), 1))(2)).toThrow(/cannot read a value inside/);
});

test.each([3, 260])("a linear system of %i that is not symmetric has the derivatives of solve", (n) => {
  const a = random.uniform(random.key(0), [n, n], { dtype: "float64" }).div(n);
  const b = linspace(1, 2, n, { dtype: "float64" });
  const loss = (solver) => (a, b) => solver(a, b).mul(b).sin().sum();
  const identity = b.mul(0).add(1).diag();
  const expected = grad(
    loss((a, b) => linalg.solve(identity.sub(a), b)),
    { argnums: [0, 1] },
  )(a, b);
  for (const solver of [
    (a, b) => fixedPoint((x) => a.matmul(x).add(b), zeros([n])),
    (a, b) => root((x) => a.matmul(x).add(b).sub(x), zeros([n])),
  ])
    for (const [i, ours] of grad(loss(solver), { argnums: [0, 1] })(a, b).entries())
      expect(ours.sub(expected[i]).abs().max().item()).toBeLessThan(1e-8);
});

test("trees, with a Hessian in two captured values", () => {
  // u + v = s and u - v = p², so u v = (s² - p⁴) / 4.
  const product = (q) => {
    const { u, v, name } = root(({ u, v }) => [u.add(v).sub(q.slice(0)), u.sub(v).sub(q.slice(1).square())], {
      u: 0,
      v: 0,
      name: "pair",
    });
    expect(name).toBe("pair");
    return u.mul(v);
  };
  expectNear(hessian(product)(f64([3, 2])), [0.5, 0, 0, -12], 1e-12);
});

test("the start has no derivative, and a captured tensor that stays still adds no NaN", () => {
  expect(grad((x0) => root((x) => x.square().sub(4), x0))(1).item()).toBe(0);
  const [three, zero] = [f64(3), f64(0)];
  const cubeRoot = (a) => root((x) => x.pow(three).sub(a).add(zero.sqrt()), -1);
  expectNear([forward(cubeRoot)(-8), grad(cubeRoot)(-8)], [1 / 12, 1 / 12], 1e-12);
});

test("solvers nest, and run inside scan and checkpoint", () => {
  const nested = (a) => root((x) => SOLVERS.root(x).sub(a), 1);
  const twice = (a) => scan((x) => [SOLVERS.root(x), null], a, null, { length: 2 })[0];
  expectNear([grad(nested)(3), grad(twice)(16), grad(checkpoint(SOLVERS.fixedPoint))(4)], [6, 1 / 32, 1 / 4], 1e-10);
});

test("float32 and complex unknowns", () => {
  for (const sqrt of [SOLVERS.root, SOLVERS.fixedPoint]) {
    const a = tensor(2, { dtype: "float32" });
    expect([sqrt(a).dtype, grad(sqrt)(a).dtype]).toEqual(["float32", "float32"]);
    expectNear([sqrt(a), grad(sqrt)(a)], [Math.SQRT2, Math.SQRT1_2 / 2], 2e-6);
  }
  expectNear(
    root((z) => z.square().add(4), complex(f64(1), f64(1))),
    [0, 2],
    1e-14,
  );
  expectNear(
    fixedPoint((z) => z.mul(complex(f64(0), f64(0.5))).add(1), 0),
    [0.8, 0.4],
    1e-11,
  );
});

test("hard cases keep their digits", () => {
  const relative = (x, expected) => x.div(expected);
  expectNear(
    root((x) => x.atan(), 10),
    0,
    1e-20,
  );
  expectNear(
    root((x) => x.exp().sub(1), 3),
    0,
    1e-15,
  );
  expectNear(
    root((x) => x.log().add(3), 5),
    Math.exp(-3),
    1e-15,
  );
  expectNear(
    root((x) => x.sub(1).square(), 3),
    1,
    1e-7,
  );
  expectNear(
    relative(
      root((x) => x.square().sub(1e-24), 1),
      1e-12,
    ),
    1,
    1e-12,
  );
  expectNear(
    root((x) => x.square().sub(2).mul(1e-30), 1),
    Math.SQRT2,
    1e-15,
  );
  expectNear(stack(root(([x, y]) => [x.sub(1), x.mul(y).sub(2)], [0, 0])), [1, 2], 1e-14);
  expectNear(
    fixedPoint((x) => x.mul(0.9), 1),
    0,
    1e-20,
  );
  expectNear(
    fixedPoint((x) => x.mul(0.99).add(0.01), 0),
    1,
    2e-12,
  );
  expectNear(relative(fixedPoint(([big, x]) => [big, x.mul(0.9).add(1e-7)], [1e6, 0])[1], 1e-6), 1, 1e-10);
});

test("a failure is an error, also under jit and vmap", () => {
  for (const f of [
    (x) => x.square().add(1),
    (x) => x.exp(),
    (x) => x.abs().sqrt().add(1),
    (x) => x.neg().log(),
    (x) => x.reciprocal(),
  ])
    expect(() => root(f, 0.7)).toThrow(/^root: .*did not converge/);
  for (const f of [(x) => x.mul(2), (x) => x.neg(), (x) => x.add(1e-9), (x) => x.log()])
    expect(() => fixedPoint(f, 0.7)).toThrow(/^fixedPoint: .*did not converge/);
  expect(() => fixedPoint((x) => x.cos(), 1, { maxIterations: 5 })).toThrow(/maxIterations \(5\)/);
  expect(() => jit(grad(SOLVERS.root))(-1)).toThrow(/^root: /);
  expect(() => vmap(SOLVERS.root)(f64([1, -1]))).toThrow(/^root: /);
});

test("short steps alone are no convergence", () => {
  const float32 = (value) => tensor(value, { dtype: "float32" });
  const parabola = (floor) => (x) => x.sub(1000).square().add(floor);
  expect(() => root(parabola(0.01), float32(2000))).toThrow(/^root: .*did not converge/);
  expectNear(root(parabola(-0.01), float32(2000)), 1000.1, 2e-7);
  expect(() => fixedPoint((x) => x.mul(0.9999999).add(2e-7), float32(1))).toThrow(/^fixedPoint: .*did not converge/);
});

test("bad input is refused by name", () => {
  expect(() => root((x) => x.sum(), ones([2]))).toThrow(/1 real equations for 2 unknowns/);
  expect(() => root((x) => x, ones([5000]), { linearSolver: "dense" })).toThrow(/limit of 4096/);
  expect(() => fixedPoint((x) => ({ a: x.a.sum() }), { a: ones([2]) })).toThrow(/f\(x\)\.a is a float32\[\] tensor/);
  expect(() => fixedPoint((x) => x, Int32Array.of(1))).toThrow(/x0 is int32/);
  expect(() => fixedPoint((x) => x, ones([1], { dtype: "float16" }))).toThrow(/cast it to float32/);
  expect(() => fixedPoint(async (x) => x, 1)).toThrow(/async/);
  expect(() => root((x) => x)).toThrow(/x0 holds no numbers/);
  expect(() => root((x) => x, 1, { tol: 1 })).toThrow(/no option "tol"/);
});
