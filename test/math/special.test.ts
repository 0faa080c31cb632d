/** The relative errors of the special functions and their derivatives, against mpmath. MATH_REPORT=1 prints them. */

import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { cbrt, exp2, grad, jit, jvp, sinc, tensor } from "cotangent";
import * as special from "cotangent/special";
import { afterAll, describe, expect, test } from "vitest";
import { expectClose, f32, f64 } from "../support/values.js";

const TABLES = JSON.parse(gunzipSync(readFileSync(new URL("../fixtures/math/special.json.gz", import.meta.url))));
const FUNCTIONS = { ...special, cbrt, exp2, sinc };
const EPSILONS = { float32: 2 ** -23, float64: 2 ** -52 };
const RANGES = { float32: [1e-36, 1e37], float64: [1e-300, 1e300] };

/** In epsilons, for the value and for its derivatives. Those of an inverse magnify its own error by its square. */
const USUAL_BOUNDS = [5, 32];
const BOUNDS = {
  float32: { ndtri: [5, 256], erfinv: [5, 256] },
  float64: {
    ndtri: [5, 512],
    erfinv: [5, 256],
    betaln: [128, 8192],
    gammainc: [256, 256],
    gammaincc: [256, 256],
    betainc: [512, 1024],
  },
};

/** Their derivatives pass through 0, and so are measured against the one before too. */
const CANCELLING = ["sinc", "logit", "i1e"];

const report = {};
afterAll(() => {
  if (process.env.MATH_REPORT) console.table(report);
});

describe.each(["float32", "float64"])("in %s", (dtype) => {
  test.each(Object.keys(TABLES))("%s", (name) => {
    const rows = TABLES[name];
    const arity = rows[0].length === 4 ? 1 : (rows[0].length - 1) / 2;
    const argnums = [...Array(arity).keys()];
    const args = argnums.map((i) =>
      tensor(
        rows.map((row) => row[i]),
        { dtype },
      ),
    );
    const slopes = grad((...xs) => FUNCTIONS[name](...xs).sum(), { argnums });
    const results = [FUNCTIONS[name](...args), ...slopes(...args)];
    if (arity === 1) results.push(grad((x) => slopes(x)[0].sum())(args[0]));
    const [value, ...derivatives] = results.map((result, column) =>
      [...result.data()].reduce((worst, found, i) => {
        const [before, expected] = rows[i].slice(arity + column - 1);
        const scale = Math.max(Math.abs(expected), column > 0 && CANCELLING.includes(name) ? Math.abs(before) : 0);
        const isInRange = scale > RANGES[dtype][0] && scale < RANGES[dtype][1];
        return isInRange ? Math.max(worst, Math.abs(found - expected) / scale / EPSILONS[dtype]) : worst;
      }, 0),
    );
    const errors = [value, Math.max(...derivatives)];
    report[name] = { ...report[name], [dtype]: errors.map((error) => Math.ceil(error * 10) / 10).join(" ") };
    for (const [i, bound] of (BOUNDS[dtype][name] ?? USUAL_BOUNDS).entries())
      expect(errors[i]).toBeLessThanOrEqual(bound);
  });
});

const derivative = (f, order) => (order === 0 ? f : derivative((x) => jvp(f, [x], [x.onesLike()])[1], order - 1));

test("sinc has all its derivatives at 0, and beside it", () => {
  const expected = [1, 0, -(Math.PI ** 2) / 3, 0, Math.PI ** 4 / 5];
  for (const [order, value] of expected.entries()) {
    expectClose(derivative(sinc, order)(f64([0, 1e-200, -1e-18])), Array(3).fill(value), 1e-14);
    expectClose(derivative(sinc, order)(f32([0, 1e-30, -1e-9])), Array(3).fill(value), 1e-6);
  }
  expect(
    sinc(f64([1, -7, Infinity]))
      .abs()
      .toArray(),
  ).toEqual([0, 0, 0]);
});

test("far in its tail, logNdtr is the parabola -x² / 2 less log(-x)", () => {
  for (const [x, tolerance] of [
    [f64([-1e6, -1e50, -1e150]), 1e-11],
    [f32([-1e4, -1e10, -1e18]), 1e-6],
  ]) {
    const expected = [x.square().mul(-0.5).sub(x.neg().log()), x.neg(), x.onesLike().neg()];
    for (const [order, value] of expected.entries())
      expectClose(derivative(special.logNdtr, order)(x), value, tolerance);
  }
  expect(grad(special.logNdtr)(50).item()).toBe(0);
});

test("the Bessel functions are smooth at 0", () => {
  expect([0, 1, 2].map((order) => derivative(special.i0, order)(f64(0)).item())).toEqual([1, 0, 0.5]);
  expect([0, 1, 2, 3].map((order) => derivative(special.i1, order)(f64(0)).item())).toEqual([0, 0.5, 0, 0.375]);
  expect(grad(special.i1e)(0).item()).toBe(0.5);
});

test.each([
  ["ndtr", [[-Infinity, Infinity, NaN]], [0, 1, NaN]],
  ["logNdtr", [[-Infinity, Infinity, NaN]], [-Infinity, 0, NaN]],
  ["ndtri", [[0, 0.5, 1, -0.1, 1.1, NaN]], [-Infinity, 0, Infinity, NaN, NaN, NaN]],
  ["erfinv", [[-1, 0, 1, 1.5]], [-Infinity, 0, Infinity, NaN]],
  ["erfcx", [[-Infinity, -30, 0, Infinity, NaN]], [Infinity, Infinity, 1, 0, NaN]],
  ["logit", [[0, 0.5, 1, 2]], [-Infinity, 0, Infinity, NaN]],
  [
    "xlog1py",
    [
      [0, 0, 1],
      [-1, NaN, -1],
    ],
    [0, NaN, -Infinity],
  ],
  [
    "betaln",
    [
      [1, 0, 2, NaN],
      [1, 1, Infinity, 1],
    ],
    [0, Infinity, -Infinity, NaN],
  ],
  [
    "gammainc",
    [
      [2, 2, 0, 0, -1, 1, Infinity, NaN],
      [0, Infinity, 1, 0, 1, -1, 3, 1],
    ],
    [0, 1, 1, NaN, NaN, NaN, 0, NaN],
  ],
  [
    "gammaincc",
    [
      [2, 2, 0],
      [0, Infinity, 1],
    ],
    [1, 0, 0],
  ],
  [
    "betainc",
    [
      [2, 2, 2, -1, 2, 30],
      [3, 3, 3, 1, NaN, 40],
      [0, 1, 1.5, 0.5, 0.5, 1],
    ],
    [0, 1, NaN, NaN, NaN, 1],
  ],
  ["i0", [[-Infinity, 800, NaN]], [Infinity, Infinity, NaN]],
  ["i1", [[-Infinity, -800]], [-Infinity, -Infinity]],
  ["i0e", [[0, Infinity]], [1, 0]],
  ["i1e", [[0, Infinity]], [0, 0]],
])("%s has SciPy's values at the ends of its range", (name, args, expected) => {
  for (const make of [f32, f64])
    for (const f of [special[name], jit(special[name])])
      expect(
        f(...args.map((values) => make(values)))
          .add(0)
          .toArray(),
      ).toEqual(expected);
});

test("the incomplete functions have their densities as slopes at the ends", () => {
  expect(grad((x) => special.gammainc([1, 2], x).sum())(f64([0, 0])).toArray()).toEqual([1, 0]);
  expectClose(grad((x) => special.betainc([1, 2, 3], [4, 4, 1], x).sum())(f64([0, 0, 1])), [4, 0, 3], 1e-14);
  for (const x of [0, Infinity]) expect(Math.abs(grad(special.gammainc)(2, x).item())).toBe(0);
  for (const x of [0, 1]) expect(Math.abs(grad(special.betainc)(2, 3, x).item())).toBe(0);
});

test.each([
  [() => special.polygamma(1.5, 1), /polygamma: n is 1.5/],
  [() => special.polygamma(-1, 1), /polygamma: n is -1/],
  [() => special.gammainc([1, 2], [1, 2, 3]), /gammainc: cannot broadcast/],
  [() => special.i0(tensor([[1, 2]], { dtype: "complex64" })), /i0: .*complex/],
  [() => special.erfcx(tensor([[1, 2]], { dtype: "complex64" })), /erfcx: .*complex/],
])("refuses %s", (call, message) => expect(call).toThrow(message));
