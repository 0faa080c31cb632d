import * as ct from "cotangent";
import { webgpu } from "cotangent/webgpu";
import { expect, test, vi } from "vitest";
import { requestDevice } from "../../src/kernels/webgpu/adapter.js";
import { describeGpu, device, expectGpuEqualsCpu, expectSame, onGpu, sample, valuesOf } from "./support.js";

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

  test("quotients and roots are the CPU's, on an adapter whose own are two ulp off", async () => {
    const gpuDevice = await requestDevice();
    const create = gpuDevice.createShaderModule.bind(gpuDevice);
    const loosened = new Set();
    const loosen = (text) => loosened.add(text) && `bitcast<f32>(bits(${text}) ^ 2u)`;
    const spy = vi.spyOn(Object.getPrototypeOf(gpuDevice), "createShaderModule");
    spy.mockImplementation(({ code }) => create({ code: code.replace(/top \/ bottom|sqrt\(a\)/g, loosen) }));
    const own = await webgpu({ device: gpuDevice });
    const f = (k, x) => [k.mul(41).div(k), k.square().sqrt(), x.div(k), x.sqrt()];
    const args = [ct.arange(1, 2001).cast("float32"), sample([2000], { min: 0.01, max: 99 })];
    const [actual, expected] = [f(...args.map((x) => x.to(own))), f(...args)];
    try {
      for (const [i, result] of actual.entries()) await expectSame(result, expected[i], 0);
      expect(loosened.size).toBe(2);
    } finally {
      spy.mockRestore();
      gpuDevice.destroy();
    }
  });

  test("a product's partial products are of neighbours", async () => {
    const x = onGpu([4, 0.25]).tile([10_000]);
    expect([await valuesOf(x.prod()), await valuesOf(x.reshape([-1, 1]).tile([1, 3]).prod(0))]).toEqual([
      [1],
      [1, 1, 1],
    ]);
  });

  test("random bits are the CPU's", () =>
    expectGpuEqualsCpu(
      (key) => [ct.random.uniform(key, [1001]), ct.random.permutation(key, 300)],
      [ct.random.key(7)],
      0,
    ));
});
