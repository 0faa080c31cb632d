import { concat, diag, grad, hessian, jacfwd, jacrev, jit, jvp, linalg, scan, stack, vjp, vmap } from "cotangent";
import { describe, expect, test } from "vitest";
import { expectClose, f64, flip, identity, positiveDefinite, seeded, tabulate, withSpectrum } from "./support.js";

const draw = seeded(2);
const dominant = (...shape) => draw(...shape).add(identity(shape.at(-1)).mul(3 * Math.sqrt(shape.at(-1))));
const flat = (results) => concat([results].flat().map((x) => x.reshape([-1])));

const forwardAlong = (direction) => (f) => (x) => jvp(f, [x], [direction])[1];
const reverseAlong = (direction) => (f) => (x) => grad(f)(x).mul(direction).sum();

function difference(f, x, direction) {
  const at = (step) => f(x.add(direction.mul(step * 1e-4)));
  return at(1)
    .sub(at(-1))
    .mul(8)
    .sub(at(2).sub(at(-2)))
    .div(12e-4);
}

/** Each order, in both modes, against finite differences of the order below. */
function expectDerivatives(operation, x, order) {
  const weights = draw(flat(operation(x)).size);
  let f = (a) => flat(operation(a)).mul(weights).sum();
  for (let i = 0; i < order; i++) {
    const direction = draw(...x.shape);
    const expected = difference(f, x, direction);
    const modes = [forwardAlong(direction)(f), reverseAlong(direction)(f)];
    for (const mode of modes) expectClose(mode(x), expected, 1e-7);
    f = modes[(i + 1) % 2];
  }
}

const separated = (m, n) => draw(m, n).add(tabulate(m, n, (i, j) => (i === j ? 3 * (i + 1) : 0)));
const sides = (solve) => (x) => solve(x.slice(null, [0, x.shape[0]]), x.slice(null, [x.shape[0], null]));
const CASES = {
  cholesky: [linalg.cholesky, (n) => positiveDefinite(draw(n, n))],
  solve: [sides(linalg.solve), (n) => separated(n, n + 2).flip(0)],
  "upper solveTriangular": [sides(linalg.solveTriangular), (n) => separated(n, n + 2)],
  "lower solveTriangular": [sides((a, b) => linalg.solveTriangular(a, b, { lower: true })), (n) => separated(n, n + 1)],
  inv: [linalg.inv, (n) => dominant(n, n).roll(1, 0)],
  det: [linalg.det, (n) => dominant(n, n).div(3 * Math.sqrt(n))],
  slogdet: [linalg.slogdet, (n) => dominant(n, n).flip(0)],
  eigh: [linalg.eigh, (n) => separated(n, n)],
  ...Object.fromEntries(
    Object.entries({ square: [0, 0], tall: [2, 0], wide: [0, 2] }).flatMap(([form, [down, across]]) =>
      ["qr", "svd"].map((name) => [`${form} ${name}`, [linalg[name], (n) => separated(n + down, n + across)]]),
    ),
  ),
};

describe.each(Object.entries(CASES))("%s", (_, [operation, make]) => {
  test("has three orders of derivatives", () => expectDerivatives(operation, make(3), 3));
  test("has derivatives where it is blocked", () => expectDerivatives(operation, make(70), 1));
});

test("the blocked gradient of cholesky is differentiable, batched", () =>
  expectDerivatives(linalg.cholesky, positiveDefinite(draw(2, 67, 67)), 2));

describe("broadcasting solves", () => {
  test.each([
    [
      [3, 3],
      [2, 4, 3, 2],
    ],
    [
      [2, 3, 3],
      [3, 2],
    ],
    [
      [2, 1, 3, 3],
      [5, 1, 4, 3, 1],
    ],
  ])("%j with %j", (left, right) => {
    const [a, b] = [dominant(...left), draw(...right)];
    expectClose(linalg.solve(a, b), linalg.inv(a).matmul(b));
    expectDerivatives((x) => linalg.solve(x, b), a, 1);
    expectDerivatives((x) => linalg.solveTriangular(a, x), b, 1);
  });

  test.each([[[0, null]], [[null, 0]], [[0, 0]]])("vmap over %j", (inAxes) => {
    const args = [dominant(4, 3, 3), draw(4, 3)];
    const example = (item) => args.map((x, i) => x.slice(inAxes[i] === null ? 0 : item));
    const mapped = args.map((x, i) => (inAxes[i] === null ? x.slice(0) : x));
    for (const solve of [linalg.solve, linalg.solveTriangular])
      expectClose(
        vmap((a, b) => solve(a, b), { inAxes })(...mapped),
        stack([0, 1, 2, 3].map((i) => solve(...example(i)))),
      );
  });
});

describe("det at singular matrices", () => {
  /** Laplace's expansion is a polynomial of elementwise operations. */
  const expansion = (a) => {
    const [n] = a.shape;
    if (n === 1) return a.sum();
    const columns = [...Array(n).keys()];
    const minor = (j) =>
      a.slice([1, null]).take(
        columns.filter((k) => k !== j),
        1,
      );
    return stack(
      columns.map((j) =>
        a
          .slice(0, j)
          .mul(expansion(minor(j)))
          .mul((-1) ** j),
      ),
    ).sum();
  };

  test.each([
    ["rank 2", f64([1, 2, 3, 4, 5, 6, 7, 8, 9], [3, 3])],
    ["rank 1", tabulate(3, 3, (i, j) => (i + 1) * (j - 3))],
    ["zero", tabulate(3, 3, () => 0)],
    ["nilpotent", tabulate(3, 3, (i, j) => +(j === i + 1))],
    ["nearly singular", f64([1, 2, 3, 4, 5, 6, 7, 8, 9 + 1e-13], [3, 3])],
    ["1 by 1", f64([[0]])],
  ])("%s: three orders", (_, a) => {
    for (const transform of [
      grad,
      jacfwd,
      (f) => jit(grad(f)),
      hessian,
      (f) => jacrev(jacrev(f)),
      (f) => jacrev(hessian(f)),
    ])
      expectClose(transform(linalg.det)(a), transform(expansion)(a));
  });

  test("the fourth order", () => {
    const a = draw(4, 1).matmul(draw(1, 4));
    const modes = [forwardAlong, reverseAlong, reverseAlong, forwardAlong].map((mode) => mode(draw(4, 4)));
    const fourth = (f) => modes.reduce((g, mode) => mode(g), f)(a);
    expectClose(fourth(linalg.det), fourth(expansion));
  });

  test("beside regular ones in a batch", () => {
    const batch = f64([1, 2, 2, 4, 1, 2, 3, 4], [2, 2, 2]);
    const expected = f64([4, -2, -2, 1, 4, -3, -2, 1], [2, 2, 2]);
    expectClose(vmap(grad(linalg.det))(batch), expected);
    expectClose(grad((x) => linalg.det(x).sum())(batch), expected);
  });

  test("the gradient keeps its digits whatever the units of rows and columns", () => {
    const [wide, even] = [f64([1e10, 1e-10, 1]), f64([1, 1, 1])];
    const singular = [f64([1, 2, 3, 4, 5, 6, 7, 8, 9], [3, 3]), f64([1, 2, 3, 0, 0, 0, 7, 8, 10], [3, 3])];
    for (const units of [even.outer(wide), wide.outer(even), wide.outer(wide.flip(0))])
      for (const a of singular) expectClose(grad((x) => linalg.det(x.mul(units)))(a), grad(expansion)(a));
  });

  test("when the determinant underflows but its cofactors do not", () => {
    expectClose(grad(linalg.det)(identity(2).mul(1e-200)), identity(2).mul(1e-200), 1e-14, 1e-200);
  });
});

describe.each([
  ["eigh", (a) => linalg.eigh(a)[0], (a) => linalg.eigh(a)[1].slice(null, -1)],
  ["svd", (a) => linalg.svd(a)[1], (a) => linalg.svd(a)[0].slice(null, 0)],
])("%s with repeated values", (name, values, leading) => {
  const energy = (a) => values(a).square().sum();
  const MATRICES = [
    ["the identity", identity(3)],
    ["zeros", identity(3).mul(0)],
    ["a pair", withSpectrum([1, 1, 4], draw)],
    ["rank 1", diag(f64([3, 0, 0]))],
  ];

  test.each(MATRICES)("the gradient of the values is right at %s", (_, a) => {
    const looped = (x) => scan((total) => [total.add(energy(x)), null], f64(0), null, { length: 1 })[0];
    // The vectors leave the loop and the batch, and are dropped only afterwards.
    const late = (x) => scan((_, y) => [null, vmap(linalg[name])(y)], null, stack([stack([x])]))[1];
    const fromLate = (x) => late(x)[name === "svd" ? 1 : 0].square().sum();
    for (const gradient of [
      jacfwd(energy),
      jit(grad(energy)),
      ...[energy, jit(energy), looped, fromLate].map((f) => grad(f)),
    ])
      expectClose(gradient(a), a.mul(2));
    const [outputs, pullback] = vjp(linalg[name], [a]);
    expectClose(pullback(outputs.map((x) => (x.ndim === 1 ? x.mul(2) : null)))[0], a.mul(2));
  });

  test.each(MATRICES)("a second derivative is refused with NaN or infinity at %s", (_, a) => {
    for (const inner of [jacfwd, jacrev, (f) => jit(grad(f))])
      for (const outer of [jacfwd, jacrev]) expect(outer(inner(energy))(a).isFinite().all().item()).toBeFalsy();
  });

  test("a vector whose own value is simple has its derivative, unless in reverse others are exactly equal", () => {
    expectDerivatives(leading, withSpectrum([0, 0, 4], draw), 1);
    const [a, direction] = [diag(f64([1, 1, 4])), draw(3, 3)];
    expectClose(forwardAlong(direction)(leading)(a), difference(leading, a, direction), 1e-7);
    expect(jacrev(leading)(a).isFinite().all().item()).toBeFalsy();
  });

  test("rebuilding the matrix gives no finite gradient, even where the cotangents vanish", () => {
    const partsOf = (a) => {
      const parts = linalg[name](a);
      return name === "svd" ? parts : [parts[1], parts[0], flip(parts[1])];
    };
    const once = ([left, w, right], f) => left.mul(f(w)).matmul(right);
    const forms = [
      (a, f) => once(partsOf(a), f),
      // The values come from another call, so this one sees no cotangent for its own.
      (a, f) => once(partsOf(a), () => f(values(a))),
    ];
    const same = (w) => w;
    const hollow = draw(3, 3).mul(identity(3).equal(0));
    for (const [a, f] of [
      [diag(f64([3, 0, 0])), same],
      [identity(3).mul(0), same],
      [identity(3), same],
      [identity(3), (w) => w.log()],
      [tabulate(3, 3, () => 1), same],
    ])
      for (const form of forms)
        for (const weights of [draw(3, 3), hollow]) {
          const loss = (x) => form(x, f).mul(weights).sum();
          for (const jacobian of [jacfwd, grad]) expect(jacobian(loss)(a).isFinite().all().item()).toBeFalsy();
        }
  });

  test("a vector whose value repeats has none", () => {
    const a = withSpectrum([1, 4, 4], draw);
    for (const jacobian of [jacfwd, jacrev]) expect(jacobian(leading)(a).isFinite().all().item()).toBeFalsy();
  });
});

test("singular values of tall and wide matrices of low rank have a gradient", () => {
  const a = draw(5, 1).matmul(draw(1, 3));
  for (const x of [a, flip(a)]) expectClose(grad((y) => linalg.svd(y)[1].square().sum())(x), x.mul(2));
});
