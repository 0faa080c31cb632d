import * as ct from "cotangent";
import { grad, hessian, jacfwd, jacrev, jit, linalg, vmap } from "cotangent";
import { cg, customLinearSolve, customRoot, fixedPoint, gmres, root } from "cotangent/optim";
import { describe, expect, test } from "vitest";
import { expectNear, f64 } from "./support.js";

const dtype = "float64";
const noise = (seed, shape) => ct.random.normal(ct.random.key(seed), shape, { dtype });
const [m, b] = [noise(0, [5, 5]), noise(1, [5])];
const general = (p) => m.mul(p.slice(0)).add(ct.eye(5, { dtype }).mul(6));
const definite = (p) => general(p).matmul(general(p).transpose());
const times = (a) => (x) => a.matmul(x);
const inJavaScript = (a) => (_, right) => linalg.solve(f64(a.toArray()), f64(right.toArray()));

describe.each([
  ["cg", definite, (a, right) => cg(times(a), right)],
  [
    "cg with a guess and a preconditioner",
    definite,
    (a, right) => cg(times(a), right, { x0: right, preconditioner: (r) => r.div(a.diagonal()) }),
  ],
  ["gmres", general, (a, right) => gmres(times(a), right)],
  [
    "gmres with restarts and a preconditioner",
    general,
    (a, right) => gmres(times(a), right, { restart: 2, preconditioner: (r) => linalg.solveTriangular(a, r) }),
  ],
  [
    "customLinearSolve",
    general,
    (a, right) =>
      customLinearSolve(times(a), right, (_, r) => linalg.solve(a, r), {
        transposeSolve: (_, r) => linalg.solve(a.transpose(), r),
      }),
  ],
  [
    "customLinearSolve by the product alone",
    general,
    (a, right) => customLinearSolve(times(a), right, (f, r) => linalg.solve(jacfwd(f)(r), r)),
  ],
  ["root by GMRES", general, (a, right) => root((x) => a.matmul(x).sub(right), right, { linearSolver: "gmres" })],
  [
    "root by a sparse solve",
    general,
    (a, right) => root((x) => a.matmul(x).sub(right), right, { linearSolver: "sparse" }),
  ],
])("%s", (_, matrixOf, solver) => {
  const [ours, theirs] = [solver, linalg.solve].map(
    (solve) => (p) =>
      solve(matrixOf(p), b.mul(p.slice(1)))
        .sin()
        .sum(),
  );
  const [p, batch] = [
    f64([0.7, 3]),
    f64([
      [0.7, 3],
      [-1, 0],
    ]),
  ];

  test("has the derivatives of a dense solve", () => {
    for (const derive of [(f) => f, jacfwd, hessian, (f) => jacrev(jacrev(jit(f)))])
      expectNear(derive(ours)(p), derive(theirs)(p), 1e-8);
  });

  test("inside and outside vmap", () => {
    for (const derive of [(f) => jit(vmap(grad(f))), (f) => grad((q) => vmap(f)(q).sum())])
      expectNear(derive(ours)(batch), derive(theirs)(batch), 1e-8);
  });
});

test("trees, complex numbers, float32 and extreme scales", () => {
  const { u, v } = gmres(({ u, v }) => ({ u: u.add(v.sum()), v: v.mul(2) }), { u: 5, v: f64([2, 4]) });
  expectNear([u, v], [2, 1, 2], 1e-12);
  const [a, z] = [ct.complex(general(f64([1])), m.transpose()), ct.complex(b, b.flip())];
  expectNear(gmres(times(a), z), linalg.solve(a, z), 1e-9);
  for (const solver of [cg, gmres]) {
    const x = solver(
      (y) =>
        y
          .pad([[1, 1]])
          .diff(2)
          .neg(),
      ct.ones([99]).mul(0.3),
    );
    expect(x.dtype).toBe("float32");
    expectNear(x.max(), 375, 1e-3);
    for (const scale of [1e-200, 1e200]) expectNear(solver((y) => y.mul(2), b.mul(scale)).div(scale), b.div(2), 1e-12);
  }
});

test("a solver may read values", () => {
  const f = (solve) => (p) => solve(definite(p), b).sum();
  const ours = f((a, right) => customLinearSolve(times(a), right, inJavaScript(a), { symmetric: true }));
  const second = (g) => grad((p) => grad(g)(p).sum())(f64([0.7]));
  expectNear(second(ours), second(f(linalg.solve)), 1e-10);
  const cubeRoot = (a) =>
    customRoot(
      (x) => x.pow(3).sub(a),
      1,
      () => Math.cbrt(a.item()),
    );
  expectNear([grad(cubeRoot)(8), grad(grad(cubeRoot))(8)], [1 / 12, -1 / 144], 1e-12);
});

test("a wrong solver is an error, and so is a wrong transpose", () => {
  const a = general(f64([1]));
  expect(() => customLinearSolve(times(a), b, (_, r) => r)).toThrow(/^customLinearSolve: .*residual/);
  expect(() =>
    customRoot(
      (x) => x.square().sub(2),
      1,
      () => 1.5,
    ),
  ).toThrow(/^customRoot: .*residual is 0.25/);
  for (const options of [{}, { symmetric: true }])
    expect(() => grad((r) => customLinearSolve(times(a), r, (_, s) => linalg.solve(a, s), options).sum())(b)).toThrow(
      /transposeSolve/,
    );
});

test.each([cg, gmres])("the failure of a solve, or of its derivative's, is reported", (solver) => {
  const diagonal = (options) => (right) =>
    solver((x) => x.mul([1, 2, 3]), right, { maxIterations: 1, ...options }).sum();
  const [easy, hard] = [f64([1, 0, 0]), f64([1, 1, 1])];
  expect(diagonal()(easy).item()).toBe(1);
  for (const run of [() => diagonal()(hard), () => jit(grad(diagonal()))(hard), () => grad(diagonal())(easy)])
    expect(run).toThrow(/did not converge: the residual is 0\.\d+ of the right side after 1 iterations/);
  const lenient = diagonal({ onFailure: "nan" });
  expect(vmap(lenient)(ct.stack([easy, hard])).toArray()).toEqual([1, Number.NaN]);
  expect(grad(lenient)(easy).isNaN().all().item()).toBe(1);
  expect(() => solver((x) => x.mul([1, 0, 1]), hard)).toThrow(/did not converge/);
});

test.each([
  ["root", (a, options) => root((x) => x.square().sub(a), 1, options)],
  ["root by GMRES", (a, options) => root((x) => x.square().sub(a), 1, { ...options, linearSolver: "gmres" })],
  ["fixedPoint", (a, options) => fixedPoint((x) => x.add(a.sub(x.square()).mul(0.1)), 1, options)],
  [
    "customRoot",
    (a, options) =>
      customRoot(
        (x) => x.square().sub(a),
        1,
        () => a.abs().sqrt(),
        options,
      ),
  ],
])("%s can fail for one example alone", (_, solver) => {
  const [sqrt, batch] = [(a) => solver(a, { onFailure: "nan" }), f64([4, -1])];
  for (const [derive, expected] of [
    [(f) => f, 2],
    [grad, 1 / 4],
    [jacfwd, 1 / 4],
    [hessian, -1 / 32],
  ]) {
    const [good, bad] = jit(vmap(derive(sqrt)))(batch).toArray();
    expectNear(good, expected, 1e-9);
    expect(bad).toBeNaN();
  }
  expectNear(grad((scale) => ct.nanSum(vmap(sqrt)(batch.mul(scale))))(1), 1, 1e-9);
  expect(() => vmap((a) => solver(a))(batch)).toThrow(/did not converge.*residual/);
});

describe("Bratu's problem", () => {
  const bratu = (side, options) => (lambda) => {
    const laplacian = (u) =>
      u
        .pad([
          [1, 1],
          [0, 0],
        ])
        .diff(2, 0)
        .add(
          u
            .pad([
              [0, 0],
              [1, 1],
            ])
            .diff(2, 1),
        );
    return root(
      (u) =>
        laplacian(u)
          .mul((side + 1) ** 2)
          .add(u.exp().mul(lambda)),
      ct.zeros([side, side], { dtype }),
      options,
    ).mean();
  };

  test("on 120 × 120, against finite differences", () => {
    const f = bratu(120);
    expectNear(
      grad(f)(5),
      f(f64(5.0001))
        .sub(f(f64(4.9999)))
        .div(2e-4),
      1e-8,
    );
  });

  test.each(["sparse", "cg", "gmres"])("by %s, as by a dense solve", (linearSolver) => {
    const [ours, theirs] = [linearSolver, "dense"].map((each) => ct.valueAndGrad(bratu(20, { linearSolver: each }))(5));
    expectNear(ours, theirs, 1e-9);
  });
});

test("a large root with a dense Jacobian needs no matrix", () => {
  const f = (a) => root((x) => x.add(x.mean()).add(x.pow(3)).sub(a), ct.zeros([9000], { dtype })).mean();
  expectNear(ct.valueAndGrad(f)(3), [1, 1 / 5], 1e-9);
});

test("a floor, a pole or a search cut short is no root at any scale", () => {
  for (const run of [
    () => root((x) => x.mul(1e9).abs().add(1), 3e-9),
    () => root((x) => x.mul(1e10).square().sub(1), 5e-9, { maxIterations: 1 }),
    () => root((x) => x.mul(1e9).exp(), 0),
    () => root((x) => x.tan().sub(1), Math.PI / 2),
    () =>
      customRoot(
        (x) => x.tan(),
        0,
        () => Math.PI / 2,
      ),
    () =>
      customRoot(
        ([a, b]) => [a.sub(1e5), b.square().sub(4)],
        [0, 0],
        () => [1e5, 7],
      ),
  ])
    expect(run).toThrow(/did not converge/);
  expectNear(
    root((x) => x.exp().sub(1).add(1e-17), 0),
    0,
    1e-15,
  );
});

test("a singular Jacobian gives no plausible derivative, and a badly scaled one the right one", () => {
  const solution = (rows) => (p) =>
    customRoot(
      (x) => f64(rows).matmul(x).sub(f64(rows).sum(1).mul(p)),
      f64([0, 0]),
      () => ct.stack([p, p]),
    );
  for (const derive of [ct.jacfwd, ct.jacrev]) {
    expect(
      derive(
        solution([
          [0.09, 0.21],
          [0.21, 0.49],
        ]),
      )(f64(1))
        .isFinite()
        .all()
        .item(),
    ).toBe(0);
    expectNear(
      derive(
        solution([
          [2e20, 1e14],
          [1e-20, 3e-26],
        ]),
      )(f64(1)),
      [1, 1],
      1e-6,
    );
  }
});
