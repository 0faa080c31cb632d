import * as ct from "cotangent";
import { expect, test } from "vitest";
import { describeGpu, device, expectGpuEqualsCpu, onGpu, valuesOf } from "./support.js";

const MAGNITUDES = [0, 1e-30, 1e-5, 0.5, 1, 1.5, 2, 2.5, 3, 20, 80, 100, 1e4, 3e9, 1e20, 3e38, Infinity];
const EDGES = [NaN, ...MAGNITUDES, ...MAGNITUDES.map((value) => -value)];

/** WGSL allows 2.5 ulp in a division, and subnormals to become zero. */
async function expectWithinUlps(f, args, ulps) {
  const expected = f(...args).data();
  const actual = await f(...args.map((x) => x.to(device))).read();
  const agrees = (value, i) =>
    Object.is(value, actual[i]) ||
    Math.abs(value - actual[i]) <= Math.max(ulps * 2 ** -23 * Math.abs(value), 2 ** -126);
  const wrong = [...expected].flatMap((value, i) =>
    agrees(value, i) && Number.isFinite(value) === Number.isFinite(actual[i])
      ? []
      : [`at ${args.map((x) => x.data()[i])}: ${actual[i]}, not ${value}`],
  );
  expect(wrong).toEqual([]);
}

describeGpu("special values", () => {
  const UNARY = `neg abs sign sqrt rsqrt reciprocal exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh
    asinh acosh atanh erf erfc lgamma digamma floor ceil round isNaN isFinite sigmoid softplus relu gelu`;
  test.each(UNARY.split(/\s+/))("%s", (name) => expectWithinUlps(ct[name], [ct.tensor(EDGES)], 8));

  const BINARY = "add sub mul div pow mod maximum minimum atan2 hypot logAddExp equal notEqual less lessEqual";
  const pairs = [EDGES.flatMap((value) => EDGES.map(() => value)), EDGES.flatMap(() => EDGES)];
  test.each(BINARY.split(" "))("%s", (name) =>
    expectWithinUlps(
      ct[name],
      pairs.map((values) => ct.tensor(values)),
      8,
    ),
  );

  test("where the built-ins of WGSL are loose", async () => {
    const results = [onGpu(100).tanh(), onGpu(-2).pow(3), onGpu(NaN).maximum(1), onGpu(NaN).isNaN()];
    expect((await Promise.all(results.map(valuesOf))).flat()).toEqual([1, -8, NaN, 1]);
  });

  test("a compiled program keeps its roundings and its NaNs", () =>
    expectGpuEqualsCpu(
      ct.jit((x) => [x.add(1e10).sub(1e10), x.mul(0), x.sub(x), x.div(x), x.add(x.neg()), x.max(), x.sum()]),
      [ct.tensor([1, NaN, Infinity, 3])],
      0,
    ));

  test.each(["int32", "uint32", "bool", "float16", "bfloat16"])("casts to %s and back", (dtype) =>
    expectGpuEqualsCpu((x) => [x.cast(dtype), x.cast(dtype).cast("float32")], [ct.tensor(EDGES)], 0),
  );

  test.each(["int32", "uint32"])("%s arithmetic wraps, and a remainder by zero is the CPU's", (dtype) => {
    const [a, b] = [Int32Array.of(-(2 ** 31), 2 ** 31 - 1, -7, 7, 5), Int32Array.of(-1, 3, 2, -2, 0)].map((values) =>
      ct.tensor(dtype === "int32" ? values : new Uint32Array(values.buffer)),
    );
    return expectGpuEqualsCpu((x, y) => [x.mod(y), x.mul(y), x.neg(), x.abs(), x.maximum(y)], [a, b]);
  });

  test("random bits are the CPU's", () =>
    expectGpuEqualsCpu(
      (key) => [ct.random.uniform(key, [1001]), ct.random.permutation(key, 300)],
      [ct.random.key(7)],
      0,
    ));
});
