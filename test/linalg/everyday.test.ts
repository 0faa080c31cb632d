/** The awkward points of the functions that are built on the factorisations. The oracle has the usual ones. */

import { complex, eye, grad, hessian, jacfwd, jacrev, jit, jvp, linalg, ones, stack, vmap, zeros } from "cotangent";
import { describe, expect, test } from "vitest";
import { expectAllNaN, expectClose, f64, identity, seeded } from "./support.js";

const draw = seeded(11);
const { expm, lstsq, matrixRank, pinv, solveTridiagonal } = linalg;
const byDifferences = (f, x, v, h = 1e-6) =>
  f(x.add(v.mul(h)))
    .sub(f(x.sub(v.mul(h))))
    .div(2 * h);
const expectBothModes = (f, x, expected, tolerance) => {
  for (const jacobian of [jacfwd, jacrev]) expectClose(jacobian(f)(x), expected, tolerance);
};

describe("expm", () => {
  test("of a defective matrix has its derivatives", () => {
    const block = (t) => expm(f64([-2, 1, 0, 0, -2, 1, 0, 0, -2], [3, 3]).mul(t));
    const exact = (t) =>
      stack([1, t, t.square().div(2), 0, 1, t, 0, 0, 1])
        .reshape([3, 3])
        .mul(t.mul(-2).exp());
    for (const t of [0, 0.3, 9].map((value) => f64(value))) {
      expectClose(block(t), exact(t), 1e-15);
      expectBothModes(block, t, jacfwd(exact)(t), 1e-14);
      expectClose(hessian(block)(t), hessian(exact)(t), 1e-13);
    }
  });

  test("of a large rotation has its derivatives", () => {
    const turn = (t) => expm(f64([0, -1, 1, 0], [2, 2]).mul(t));
    const exact = (t) => stack([t.cos(), t.sin().neg(), t.sin(), t.cos()]).reshape([2, 2]);
    expectClose(turn(1e4), exact(f64(1e4)), 1e-11);
    expectBothModes(turn, f64(1e4), jacfwd(exact)(f64(1e4)), 1e-11);
  });

  test("keeps its digits far from normal, and for stiff rates", () => {
    expectClose(expm(f64([1, 1e12, 0, -1], [2, 2])).diagonal(), f64([Math.E, 1 / Math.E]), 1e-13);
    expectClose(expm(f64([-1e6, 1e6, 1, -1], [2, 2])).sum(1), f64([1, 1]), 1e-9);
  });

  test("keeps the slow modes of a chain of decays", () => {
    const [slow, fast, time] = [1.55e-10, 1.33e11, f64(4.468e9)];
    const shares = (t) => expm(f64([-slow, slow, 0, 0, -fast, fast, 0, 0, 0], [3, 3]).mul(t)).slice(0);
    const exact = (t) => ((left) => stack([left, left.mul(slow / fast), left.neg().add(1)]))(t.mul(-slow).exp());
    expectClose(shares(time).div(exact(time)), ones([3]), 1e-13);
    expectBothModes(
      (t) => shares(t).slice([0, 3, 2]).mul(time),
      time,
      jacfwd(exact)(time).slice([0, 3, 2]).mul(time),
      1e-12,
    );
    expectClose(
      expm(f64([-200, 0, 0, -1e-3], [2, 2]))
        .diagonal()
        .log(),
      f64([-200, -1e-3]),
      1e-14,
    );
  });

  test("has as its derivative a block of a larger exponential", () => {
    const [a, e] = [draw(4, 4).mul(20), draw(4, 4)];
    const larger = a
      .pad([
        [0, 4],
        [0, 4],
      ])
      .add(
        a.pad([
          [4, 0],
          [4, 0],
        ]),
      )
      .add(
        e.pad([
          [0, 4],
          [4, 0],
        ]),
      );
    expectClose(jvp(expm, [a], [e])[1], expm(larger).slice([0, 4], [4, 8]), 1e-12);
  });

  test("scales each matrix of a batch for itself", () => {
    const batch = draw(3, 2, 2).mul(f64([1e-3, 1, 300], [3, 1, 1]));
    const expected = stack(batch.unstack().map((a) => expm(a)));
    for (const f of [expm, jit(vmap(expm))]) expectClose(f(batch).div(expected), ones([3, 2, 2]), 1e-12);
  });
});

describe("below full rank", () => {
  const [left, right, b] = [draw(5, 2), draw(2, 4), draw(5)];
  const a = left.matmul(right);

  test("pinv meets Penrose's conditions, and lstsq gives the shortest solution", () => {
    const x = pinv(a);
    expectClose(a.matmul(x).matmul(a), a);
    expectClose(x, pinv(right).matmul(pinv(left)));
    expectClose(lstsq(a, b), x.dot(b));
    expect([a, a.cast("float32"), a.T, zeros([2, 3]), zeros([0, 3])].map((m) => matrixRank(m).item())).toEqual([
      2, 2, 2, 0, 0,
    ]);
    expect(pinv(zeros([2, 1])).toArray()).toEqual([[0, 0]]);
  });

  test("the first derivative is right where the rank stays", () => {
    const expected = jacfwd((l) => pinv(right).matmul(pinv(l)).dot(b))(left);
    expectBothModes((l) => lstsq(l.matmul(right), b), left, expected, 1e-11);
    const dropping = (m) => pinv(m, { rtol: 1e-3 });
    const v = draw(5, 4);
    expectClose(jvp(dropping, [a], [v])[1], byDifferences(dropping, a, v), 1e-7);
  });

  test("what is not known is NaN", () => {
    expectAllNaN(hessian((m) => pinv(m).sum())(a));
    expectAllNaN(grad((m) => pinv(m, { rtol: 0.5 }).sum())(f64([1, 0, 0, 0.1], [2, 2])));
  });

  test("derivatives by b alone need no rank", () => {
    expectClose(hessian((side) => lstsq(a, side).square().sum())(b), pinv(a).T.matmul(pinv(a)).mul(2));
  });
});

test("lstsq in float32 keeps a column that is well determined", () => {
  const years = f64([...Array(21).keys()]);
  const design = stack([years.onesLike(), years.add(2000)], 1).cast("float32");
  expectClose(lstsq(design, years.cast("float32")), f64([-2000, 1]), 1e-6);
});

test("pinv has two derivatives at repeated singular values", () => {
  const weights = draw(3, 3);
  const [found, expected] = [pinv, linalg.inv].map((f) => hessian((m) => f(m).mul(weights).sum())(identity(3)));
  expectClose(found, expected);
});

test("matrixRank refuses a matrix that is not finite", () => {
  expect(() => matrixRank([[1, NaN]])).toThrow(/linalg.matrixRank: the matrix has a NaN/);
});

test.each([[[5, 2]], [[2, 5]], [[3, 3]], [[2, 4, 1]], [[3, 0]]])(
  "full factors of %j are square and orthogonal",
  (shape) => {
    for (const a of [draw(...shape), zeros(shape, { dtype: "float64" }), ones(shape, { dtype: "float64" })]) {
      const [[q, r], [u, s, vt]] = [linalg.qr(a, { full: true }), linalg.svd(a, { full: true })];
      for (const x of [q, u, vt]) expectClose(x.mT.matmul(x), identity(x.shape.at(-2)).broadcastTo(x.shape));
      const k = s.shape.at(-1);
      expectClose(q.matmul(r), a);
      expectClose(
        u
          .slice("...", [0, k])
          .mul(s.expandDims(-2))
          .matmul(vt.slice("...", [0, k], null)),
        a,
      );
    }
  },
);

test("lu factors a singular matrix too", () => {
  for (const a of [
    f64([1, 2, 3, 2, 4, 6, 1, 1, 1], [3, 3]),
    f64([0, 0, 0, 1], [2, 2]),
    zeros([2, 3], { dtype: "float64" }),
  ]) {
    const [p, l, u] = linalg.lu(a);
    expectClose(p.matmul(l).matmul(u), a);
  }
});

describe("solveTridiagonal", () => {
  const dense = (lower, diagonal, upper) =>
    diagonal
      .diag()
      .add(
        lower.diag().pad([
          [1, 0],
          [0, 1],
        ]),
      )
      .add(
        upper.diag().pad([
          [0, 1],
          [1, 0],
        ]),
      );

  test("pivots past zeros on the diagonal, with derivatives", () => {
    const [lower, upper, b] = [draw(5), draw(5), draw(6, 2)];
    const [found, expected] = [
      (d) => solveTridiagonal(lower, d, upper, b),
      (d) => linalg.solve(dense(lower, d, upper), b),
    ];
    const diagonal = f64(Array(6).fill(0));
    expectClose(found(diagonal), expected(diagonal));
    expectBothModes(found, diagonal, jacfwd(expected)(diagonal), 1e-11);
  });

  test("takes one row and none, and is NaN if singular", () => {
    expect(solveTridiagonal([], [2], [], [3]).toArray()).toEqual([1.5]);
    expect(solveTridiagonal([], [], [], []).shape).toEqual([0]);
    expectAllNaN(solveTridiagonal([1], [1, 1], [1], [1, 2]));
    expect(() => solveTridiagonal([1, 1], [1, 1], [1, 1], [1, 2])).toThrow(/give n - 1, n and n - 1 values/);
  });
});

describe("a complex matrix that is singular", () => {
  const z = complex(f64([1, 2, 2, 4], [2, 2]), f64([1, 0, 2, 0], [2, 2]));

  test("has no inverse", () => expectAllNaN(linalg.inv(z), linalg.solve(z, [1, 2])));

  test("has a determinant of 0, whose gradient is the conjugate cofactors", () => {
    expect(linalg.det(z).abs().item()).toBe(0);
    expectClose(
      grad((m) => linalg.det(m).real())(z),
      z
        .flip()
        .mul([
          [1, -1],
          [-1, 1],
        ])
        .conj(),
    );
  });
});

test("matrixPower keeps integers, and takes 0 and negative powers", () => {
  const a = f64([1, 1, 1, 0], [2, 2]);
  expect(linalg.matrixPower(a.cast("int32"), 40).slice(0, 1).item()).toBe(102_334_155);
  expectClose(linalg.matrixPower(a, 0), identity(2));
  expectClose(linalg.matrixPower(a, -3).matmul(linalg.matrixPower(a, 3)), identity(2));
  expect(() => linalg.matrixPower(a, 0.5)).toThrow(/linalg.matrixPower: n is 0.5/);
});

test("functions that gained options still take map's index in their place", () => {
  const list = [eye(2), eye(2)];
  for (const f of [linalg.svd, linalg.qr]) expect(list.map(f)[1].at(0).shape).toEqual([2, 2]);
  expect(list.map(linalg.inv)).toHaveLength(2);
});
