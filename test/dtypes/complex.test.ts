import { readFileSync } from "node:fs";
import * as cotangent from "cotangent";
import { describe, expect, test } from "vitest";
import { checkCase, inBatch, loadCases } from "../support/oracle.js";
import { draw, relativeError } from "./support.js";

const ct = { ...cotangent };

const { points, functions } = JSON.parse(
  readFileSync(new URL("../fixtures/complex/complex-reference.json", import.meta.url), "utf8"),
);
const pairs = (values, dtype = "complex128") => ct.tensor(values, { dtype });

test.each(loadCases("complex").map((testCase) => [testCase.id, testCase]))(
  "%s agrees with JAX",
  async (_, testCase) => {
    await checkCase(testCase, {});
    await checkCase(testCase, { narrow: true }, ct.jit);
    await checkCase(testCase, {}, inBatch, ct.jit);
  },
);

describe.each([
  ["complex128", 2 ** -52, (x) => x, 1e-300],
  ["complex64", 2 ** -23, Math.fround, 1e-36],
])("%s", (dtype, epsilon, round, smallest) => {
  test.each(Object.keys(functions))(
    "%s and its slope agree with mpmath, on cuts and at the ends of the range",
    (name) => {
      const z = pairs(points, dtype);
      const misses = ct.jvp(ct[name], [z], [ct.onesLike(z)]).flatMap((result, order) =>
        result.toArray().flatMap((actual, i) => {
          const expected = functions[name][order][i];
          if (!expected || points[i].some((x) => round(x) !== x) || !expected.map(round).every(Number.isFinite))
            return [];
          const size = Math.max(smallest, ...expected.map(Math.abs));
          const isClose = actual.every((part, at) => Math.abs(part - expected[at]) <= 6 * epsilon * size);
          return isClose ? [] : [`D${order} at ${points[i]}: ${actual}, not ${expected}`];
        }),
      );
      expect(misses).toEqual([]);
    },
  );
});

test("zeros and infinities", () => {
  const at = (f, z) => f(pairs([z])).toArray()[0];
  expect(at(ct.sqrt, [0, -0])).toEqual([0, -0]);
  expect(at(ct.sqrt, [-Infinity, 1])).toEqual([0, Infinity]);
  expect(at(ct.sqrt, [1, -Infinity])).toEqual([Infinity, -Infinity]);
  expect(at(ct.exp, [Infinity, 0])).toEqual([Infinity, 0]);
  expect(at(ct.exp, [-Infinity, 1])).toEqual([0, 0]);
  expect(at(ct.log, [0, 0])).toEqual([-Infinity, 0]);
  expect(at(ct.tanh, [1000, 1])).toEqual([1, 0]);
  expect(at(ct.acosh, [Infinity, 0])).toEqual([Infinity, 0]);
  expect(at(ct.atanh, [1, 0])).toEqual([Infinity, 0]);
  for (const name of Object.keys(functions)) expect(at(ct[name], [Number.NaN, 1]), name).toEqual([NaN, NaN]);
});

test("powers", () => {
  const zero = ct.complex(0, 0);
  expect([0, 1, 2.5].map((w) => ct.pow(zero, w).toArray())).toEqual([
    [1, 0],
    [0, 0],
    [0, 0],
  ]);
  expect(relativeError(ct.pow(ct.complex(0, 1), ct.complex(0, 1)), [Math.exp(-Math.PI / 2), 0])).toBeLessThan(1e-15);
  expect(relativeError(ct.pow(ct.complex(-8, 0), 1 / 3), [1, Math.sqrt(3)])).toBeLessThan(1e-15);
  expect(
    ct
      .grad((z) => ct.pow(z, 1).real())(zero)
      .toArray()[0],
  ).toBe(1);
});

test("the gradient of |z|² is 2z", () => {
  for (const f of [(z) => z.abs().square(), (z) => z.mul(z.conj()).real()])
    expect(relativeError(ct.grad(f)(ct.complex(3, -4)), [6, -8])).toBeLessThan(1e-15);
});

const COMPOSITES = {
  pow: (z) => z.pow(z.flip(0)),
  prod: (z) => z.prod(),
  "prod of one axis": (z) => z.prod(1),
  cumprod: (z) => z.cumprod(1),
  cumsum: (z) => z.cumsum(0),
  statistics: (z) =>
    z
      .mean(0)
      .add(z.variance(0))
      .add(z.std(0))
      .add(z.norm(0))
      .add(z.norm(0, { ord: 3 })),
  sign: (z) => z.sign().mul(z.angle()),
  inverses: (z) => z.asin().add(z.acos()).mul(z.atan()).add(z.asinh().mul(z.acosh())).add(z.atanh()).add(z.tan()),
  layout: (z) =>
    ct.concat([z.transpose().reshape([2, 5]).roll(1, 1), z.tril().tile([2, 1])]).pad(
      [
        [1, 0],
        [0, 1],
      ],
      2,
    ),
  indexing: (z) => z.take([0, 4, 0], 1).scatterAdd([1, 1], z.slice(null, [3, 0, -1]).square()),
  products: (z) =>
    ct
      .einsum("ij,kj->ik", z, z.conj())
      .add(z.slice(0, [0, 2]).outer(z.slice(null, 1)))
      .trace(),
  control: (z) => ct.scan((carry, row) => [carry.mul(row).sin(), carry], z.slice(0), z)[0],
};

test.each(Object.keys(COMPOSITES))("%s: both modes agree with differences, to second order", (name) => {
  const [z, v] = [1, 2].map((seed) => draw([2, 5], "complex128", seed));
  const loss = (x) => COMPOSITES[name](x).mul(ct.complex(0.3, -0.7)).sin().real().sum();
  const difference = (f) =>
    f(z.add(v.mul(1e-6)))
      .sub(f(z.sub(v.mul(1e-6))))
      .div(2e-6);
  const gradient = ct.grad(loss);
  expect(relativeError(ct.jvp(loss, [z], [v])[1], difference(loss))).toBeLessThan(1e-6);
  expect(relativeError(gradient(z).conj().mul(v).real().sum(), difference(loss))).toBeLessThan(1e-6);
  expect(relativeError(ct.hvp(loss, z, v), difference(gradient))).toBeLessThan(1e-6);
  expect(relativeError(inBatch(gradient)(z), gradient(z))).toBeLessThan(1e-13);
});

test.each([0, 1, 2, 3, 8, 37])("running products of %i factors", (length) => {
  const z = draw([length], "complex128");
  const running = [ct.complex(1, 0)];
  for (let i = 0; i < length; i++) running.push(running[i].mul(z.slice(i)));
  expect(relativeError(z.cumprod(), ct.stack(running).slice([1, null]))).toBeLessThan(1e-14);
  expect(relativeError(z.prod(), running[length])).toBeLessThan(1e-14);
});

test("a product with a zero factor has its gradient", () => {
  const gradient = ct.grad((z) => z.prod().real())(ct.complex([0, 2, 0], [0, 0, 3]));
  expect(relativeError(gradient, [0, -6, 0, 0, 0, 0])).toBe(0);
});

test("parts of real tensors, and dtypes", () => {
  const x = ct.tensor([-2, 3]);
  expect([x.real(), x.imag(), x.conj(), x.angle()].map((part) => part.toArray())).toEqual([
    [-2, 3],
    [0, 0],
    [-2, 3],
    [Math.fround(Math.PI), 0],
  ]);
  const dtypes = ["int32", "float16", "float32", "float64"].map((dtype) => ct.complex(x.cast(dtype), 1).dtype);
  expect(dtypes).toEqual(["complex64", "complex64", "complex64", "complex128"]);
  expect(String(ct.complex([1.5, 0], [-2, 0]))).toBe("Tensor complex64[2] [1.5-2i, 0+0i]");
});

test.each([
  "max",
  "min",
  "argmax",
  "argmin",
  "sort",
  "argsort",
  "floor",
  "relu",
  "sigmoid",
  "softmax",
  "logSoftmax",
  "logSumExp",
  "erf",
  "gelu",
])("%s refuses complex input by name", (name) => {
  expect(() => ct[name](ct.complex([1, 2], 1))).toThrow(new RegExp(`^${name}: .*complex`));
});

test("complex parts and complex losses are refused", () => {
  const z = ct.complex([1, 2], 1);
  expect(() => ct.complex(z, 1)).toThrow(/^complex: a part is complex64/);
  expect(() => ct.grad(ct.sum)(z)).toThrow(/^grad: .*complex64/);
});
