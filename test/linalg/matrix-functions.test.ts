import * as ct from "cotangent";
import { grad, hessian, jacfwd, jit, linalg, vmap } from "cotangent";
import { checkGradients } from "cotangent/proptest";
import { describe, expect, test } from "vitest";
import { expectClose, f32, f64, noise } from "../support/values.js";
import { derivativesOf } from "../support/wrappers.js";

const identity = (n) => ct.eye(n, { dtype: "float64" });
const symmetric = (a) => a.add(a.transpose()).div(2);
const [rotation] = linalg.qr(noise([3, 3]));
const withSpectrum = (values) => rotation.mul(f64(values)).matmul(rotation.transpose());
const weighted = (f) => (a) => f(a).mul(noise(a.shape, 3)).sum();

/** By its series, with no eigenvalues. */
function exponential(a) {
  let [sum, term] = [identity(a.shape[0]), identity(a.shape[0])];
  for (let k = 1; k < 30; k++) {
    term = term.matmul(a).div(k);
    sum = sum.add(term);
  }
  return sum;
}

describe("symmetricFunction", () => {
  test("has the slope of exp at a multiple of the identity", () => {
    for (const derivative of derivativesOf((a) => linalg.symmetricFunction(a, ct.exp).sum(), 1))
      expectClose(derivative(identity(2).mul(2)), ct.full([2, 2], Math.E ** 2, { dtype: "float64" }), 1e-14);
  });

  test.each([0, 1e-16, 1e-12, 1e-9, 1e-7, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1])(
    "is accurate with eigenvalues %d apart",
    (gap) => {
      for (const spectrum of [
        [1, 1 + gap, -0.5],
        [gap, 0, -gap],
      ]) {
        const a = withSpectrum(spectrum);
        const [found, expected] = [(x) => linalg.symmetricFunction(x, ct.exp), (x) => exponential(symmetric(x))].map(
          weighted,
        );
        expectClose(grad(found)(a), grad(expected)(a), 1e-12);
        expectClose(hessian(found)(a), hessian(expected)(a), 1e-8);
      }
    },
  );

  test("is right to third order at the identity in every mode, also by what f captures", () => {
    const along = (f) => (x) =>
      weighted(f(x.slice(0)))(
        identity(2)
          .add(noise([2, 2], 5).mul(x.slice(1)))
          .add(noise([2, 2], 6).mul(x.slice(2))),
      );
    const found = along((k) => (a) => linalg.symmetricFunction(a, (w) => w.mul(k).exp()));
    const expected = along((k) => (a) => exponential(symmetric(a).mul(k)));
    const at = f64([0.5, 0, 0]);
    for (const order of [1, 2])
      for (const derivative of derivativesOf(found, order))
        expectClose(derivative(at), derivativesOf(expected, order)[0](at));
    expectClose(jacfwd(hessian(found))(at), jacfwd(hessian(expected))(at));
    expectClose(hessian(jit(found))(at), hessian(expected)(at));
  });

  test.each([1e-12, 1, 1e12])("does not depend on the scale, here %d", (scale) => {
    const a = withSpectrum([1, 1 + 1e-6, 3]);
    const slope = grad(weighted((x) => linalg.symmetricFunction(x, ct.log)));
    expectClose(slope(a.mul(scale)).mul(scale), slope(a), 1e-10);
  });

  test("takes a function with a kink, flat parts and equal values far apart", () => {
    for (const f of [ct.relu, ct.cos, ct.onesLike, (w) => ct.where(w.greater(0), w.sqrt(), 0)])
      checkGradients((a) => linalg.symmetricFunction(a, f), [withSpectrum([-1, -1, 1])], { seed: 1 });
  });

  test.each([0, 1e-18, 1e-16, 1e-12, 1e-8, 1e-5, 1e-2])(
    "is accurate for an f that cancels, with a gap of %d",
    (gap) => {
      for (const base of [0, 1e-3]) {
        const a = ct.diag(f64([base, base + gap]));
        const [found, expected] = [(w) => w.add(1).log(), ct.log1p].map((f) =>
          weighted((x) => linalg.symmetricFunction(x, f)),
        );
        expectClose(grad(found)(a), grad(expected)(a), 1e-12);
        expectClose(hessian(found)(a), hessian(expected)(a), 1e-8);
      }
    },
  );

  test("sees a jump between close eigenvalues", () => {
    const offDiagonal = (a) => linalg.symmetricFunction(a, ct.sign).slice(0, 1);
    expectClose(grad(offDiagonal)(ct.diag(f64([-1e-6, 1e-6]))).slice(0, 1), 5e5);
  });

  test.each([(w) => w.softmax(), (w) => w.div(w.sum()), (w) => w.mul([0, 1])])("refuses the derivative of %s", (f) => {
    for (const a of [identity(2), ct.diag(f64([1, 3]))])
      for (const derivative of derivativesOf((x) => linalg.symmetricFunction(x, f), 1))
        expect(() => derivative(a)).toThrow(/f is not elementwise/);
  });

  test("takes batches and float32", () => {
    const [batch, loss] = [
      ct.stack([identity(3), withSpectrum([1, 2, 2])]),
      (a) => linalg.symmetricFunction(a, ct.sqrt).sin().sum(),
    ];
    expectClose(grad(loss)(batch), vmap(grad(loss))(batch));
    expectClose(grad(loss)(batch.cast("float32")), grad(loss)(batch), 1e-5);
  });

  test("refuses an f that is not elementwise on tensors", () => {
    expect(() => linalg.symmetricFunction(identity(2), ct.sum)).toThrow(
      /symmetricFunction: f gave a float64\[\] tensor/,
    );
    expect(() => linalg.symmetricFunction(identity(2))).toThrow(/symmetricFunction: expected a function/);
  });
});

describe("polar", () => {
  test("turns at the identity", () => {
    for (const derivative of derivativesOf((a) => linalg.polar(a)[0].slice(0, 1), 1))
      expectClose(derivative(identity(2)), [
        [0, 0.5],
        [-0.5, 0],
      ]);
  });

  test.each([
    ["the identity", identity(3)],
    ["a reflection", withSpectrum([-1, 1, 1])],
    ["a tall matrix with equal singular values", rotation.slice(null, [0, 2])],
    ["a wide one", noise([2, 3])],
  ])("of %s has three orders of derivatives", (_, a) => {
    const [u, p] = linalg.polar(a);
    expectClose(u.matmul(p), a, 1e-14);
    expect(linalg.eigh(p)[0].min().item()).toBeGreaterThan(-1e-14);
    checkGradients(linalg.polar, [a], { order: 3, seed: 1 });
    checkGradients(jit(linalg.polar), [a], { order: 2, seed: 1 });
  });

  test("of a singular matrix still has an orthogonal factor", () => {
    const [u] = linalg.polar(
      f32([
        [1, 2],
        [2, 4],
      ]),
    );
    expectClose(u.matmul(u.transpose()), identity(2), 1e-6);
  });
});

test.each(["eigh", "svd"])("detectAnomalies points from a NaN in %s to both", (name) => {
  const run = () => ct.detectAnomalies(() => grad((a) => linalg[name](a).at(-1).sin().sum())(identity(2)));
  expect(run).toThrow(/linalg\.symmetricFunction.*linalg\.polar/);
});
