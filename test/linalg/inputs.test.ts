import { evalShape, grad, jit, jvp, linalg, ones, sqrt, stack, tensor, zeros } from "cotangent";
import { describe, expect, test } from "vitest";
import { expectAllNaN, expectClose, f64, identity, positiveDefinite, seeded, tabulate } from "./support.js";

const draw = seeded(3);
/** These have tests of their own. */
const OTHERS = ["matrixRank", "solveTridiagonal"];
const NAMES = Object.keys(linalg).filter((name) => !OTHERS.includes(name));
const TAKE_COMPLEX = ["solve", "inv", "det", "expm", "matrixPower", "matrixNorm"];
const TAKE_OBLONG = ["polar", "qr", "svd", "svdvals", "lu", "pinv", "lstsq", "matrixNorm"];
const secondArgument = (name, a) =>
  /solve|lstsq/i.test(name)
    ? ones([a.shape.at(-1)], { dtype: a.dtype })
    : { symmetricFunction: sqrt, matrixPower: -2 }[name];
const call = (name, a) => [linalg[name](a, secondArgument(name, a))].flat();
const total = (name) => (a) => stack(call(name, a).map((x) => x.sum())).sum();

describe("singular input", () => {
  const repeatedRow = draw(50, 50).take([...Array(50).keys()].with(40, 3));

  test.each([
    ["dependent rows", f64([1, 2, 2, 4], [2, 2])],
    ["a pivot of rounding noise", f64([1, 2, 3, 4, 5, 6, 7, 8, 9], [3, 3])],
    ["a magic square", f64([16, 2, 3, 13, 5, 11, 10, 8, 9, 7, 6, 12, 4, 14, 15, 1], [4, 4])],
    ["zeros", zeros([3, 3])],
    ["a repeated row, across blocks", repeatedRow],
  ])("%s", (_, a) => {
    expectAllNaN(...call("solve", a), linalg.inv(a), jit(linalg.inv)(a), grad((x) => linalg.slogdet(x)[1])(a));
    expect(linalg.det(a).item()).toBe(0);
    expect(linalg.slogdet(a).map((x) => x.item())).toEqual([0, -Infinity]);
  });

  test("a zero on the diagonal of a triangle", () => {
    for (const lower of [false, true])
      expectAllNaN(linalg.solveTriangular(f64([1, 2, 3, 0], [2, 2]), f64([1, 1]), { lower }));
  });

  test("qr has no derivative at dependent columns", () => {
    expectAllNaN(grad(total("qr"))(f64([1, 0, 2, 0], [2, 2])));
  });
});

test.each([
  ["indefinite", f64([1, 2, 2, 1], [2, 2])],
  ["semidefinite", f64([1, 1, 1, 1], [2, 2])],
  ["negative", f64([[-1]])],
  ["negative in the last block alone", tabulate(70, 70, (i, j) => (i === j ? 68.5 - i : 0))],
])("cholesky is all NaN if its input is %s", (_, a) => {
  expectAllNaN(linalg.cholesky(a), grad(total("cholesky"))(a));
});

describe.each(NAMES)("%s", (name) => {
  test.each([3, 35])("a NaN or an infinity spoils all of its own matrix of %i rows, and no other", (n) => {
    const good = positiveDefinite(draw(n, n));
    const spoilt = (value, row, column) => good.add(tabulate(n, n, (i, j) => (i === row && j === column ? value : 0)));
    const bad = [spoilt(NaN, 0, 0), spoilt(NaN, n - 1, n - 1), spoilt(Infinity, 1, 1)];
    if (name !== "solveTriangular" && name !== "choleskySolve")
      bad.push(spoilt(NaN, 0, n - 1), spoilt(NaN, n - 1, 0), spoilt(-Infinity, 1, 2));
    const expected = call(name, good);
    for (const [i, result] of call(name, stack([good, ...bad])).entries()) {
      expectClose(result.slice(0), expected[i], 1e-10);
      if (/(det|Norm)$/.test(name)) expect(result.slice([1, null]).isFinite().any().item()).toBeFalsy();
      else expectAllNaN(result.slice([1, null]));
    }
  });

  test.each([[[0, 0]], [[0, 3, 3]], [[2, 0, 0]]])("takes the empty shape %j, with derivatives", (shape) => {
    const a = zeros(shape);
    const expected = evalShape((x) => call(name, x), a).map((type) => type.shape);
    expect(call(name, a).map((x) => x.shape)).toEqual(expected);
    expect(jvp((x) => call(name, x), [a], [a])[1].map((x) => x.shape)).toEqual(expected);
    expect(grad(total(name))(a).shape).toEqual(shape);
    expect(jit(grad(total(name)))(a).shape).toEqual(shape);
  });

  test.each([
    ["float32", "float32", 1e-6],
    ["float16", "float16", 2e-3],
    ["bfloat16", "bfloat16", 2e-2],
    ["int32", "float32", 1e-6],
  ])("gives %s input a %s result", (dtype, expectedType, tolerance) => {
    const a = f64([4, 1, 2, 1, 6, 1, 2, 1, 9], [3, 3]);
    const expected = call(name, a);
    for (const [i, result] of call(name, a.cast(dtype)).entries()) {
      expect(result.dtype).toBe(expectedType);
      expectClose(result, expected[i], tolerance);
    }
    expect(grad(total(name))(a.cast(expectedType)).dtype).toBe(expectedType);
  });

  test("refuses what is no real matrix, by name", () => {
    if (!TAKE_COMPLEX.includes(name))
      expect(() => call(name, ones([2, 2], { dtype: "complex64" }))).toThrow(
        `linalg.${name}: complex64[2, 2] is complex`,
      );
    expect(() => call(name, ones([3]))).toThrow(`linalg.${name}: float32[3] is not a matrix`);
    expect(() => linalg[name]("a", secondArgument(name, ones([1])))).toThrow(`linalg.${name}: expected a tensor`);
    if (!TAKE_OBLONG.includes(name))
      expect(() => call(name, ones([2, 3]))).toThrow(`linalg.${name}: float32[2, 3] is not square`);
  });

  test("leaves its input as it was", () => {
    const a = positiveDefinite(draw(4, 4));
    const before = a.data();
    const [, again] = jit((x) => [call(name, x.add(0)), x.add(0)])(a);
    expect(again.data()).toEqual(before);
    expect(a.data()).toEqual(before);
  });
});

test("empty matrices have the shapes and determinant that NumPy gives", () => {
  expect(linalg.det(zeros([2, 0, 0])).toArray()).toEqual([1, 1]);
  expect(linalg.slogdet(zeros([0, 0])).map((x) => x.item())).toEqual([1, 0]);
  expect(linalg.solve(identity(3), zeros([3, 0])).shape).toEqual([3, 0]);
  expect(linalg.qr(zeros([0, 3])).map((x) => `${x.shape}`)).toEqual(["0,0", "0,3"]);
  expect(linalg.svd(zeros([3, 0])).map((x) => `${x.shape}`)).toEqual(["3,0", "0", "0,0"]);
});

test("solves promote their two sides", () => {
  expect(linalg.solve(tensor([[2]]), f64([1])).dtype).toBe("float64");
});

test("solves refuse sides and options that do not fit", () => {
  const a = ones([2, 3, 3]);
  expect(() => linalg.solve(a, ones([2, 3]))).toThrow(
    "linalg.solve: cannot solve float32[2, 3, 3] for float32[2, 3]; give b the shape [3] or [..., 3, columns]",
  );
  expect(() => linalg.solve(a, 1)).toThrow("linalg.solve: cannot solve");
  expect(() => linalg.solve(a, ones([4, 3, 1]))).toThrow("linalg.solve: cannot broadcast");
  expect(() => linalg.solveTriangular(a, ones([3]), { upper: true })).toThrow('there is no option "upper"');
  expect(() => linalg.solveTriangular(a, ones([3]), { lower: "no" })).toThrow('lower is "no"');
});
