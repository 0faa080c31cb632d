// Each rendering of the loop IR against WebAssembly's, which the other suites hold to the mathematics.
import * as ct from "cotangent";
import { nativeStatus, useNative } from "cotangent/native";
import { describe, expect, test } from "vitest";
import { expectClose, noise } from "../support/values.js";
import { workspace } from "./support.js";

const { folder, script } = workspace();
const cacheDirectory = folder();

const REALS = [
  0,
  0.5,
  1,
  1.5,
  2.5,
  1e-40,
  1e-310,
  0.3,
  7.7,
  88.8,
  1e6,
  2 ** 31 - 0.5,
  2 ** 31,
  2 ** 32,
  1e30,
  Infinity,
  NaN,
];
const INTEGERS = [0, 1, 2, 7, 255, 2 ** 24 + 1, 2 ** 31 - 1];
const VALUES = {
  float32: REALS.flatMap((x) => [x, -x]),
  float64: REALS.flatMap((x) => [x, -x]),
  float16: REALS.flatMap((x) => [x, -x]),
  int32: [...INTEGERS.flatMap((x) => [x, -x]), -(2 ** 31)],
  uint32: [...INTEGERS, 2 ** 31, 2 ** 32 - 1],
  bool: [0, 1, 1],
};
const ON_ALL = "maximum minimum equal less".split(" ");
const ON_NUMBERS = "add sub mul mod".split(" ");
const OF_REALS = "neg abs sign sqrt floor ceil round exp log sin tanh erf lgamma".split(" ");

function everything(x, y) {
  const isReal = x.dtype.includes("float");
  return [
    ...[...ON_ALL, ...(x.dtype === "bool" ? [] : ON_NUMBERS), ...(isReal ? ["div", "pow"] : [])].map((name) =>
      ct[name](x, y),
    ),
    ...(isReal ? OF_REALS : x.dtype === "int32" ? ["neg", "abs"] : []).map((name) => ct[name](x)),
    ...Object.keys(VALUES).map((dtype) => x.cast(dtype)),
    ct.where(x.less(y), x, y),
  ];
}

const X86 = [
  ["AVX2", "-mno-avx512f", 256],
  ["no vector instructions of its own", "-mno-avx", 128],
];
const VARIANTS = ["gcc", "clang"].flatMap((compiler) =>
  [["this processor", "", undefined], ...(process.arch === "x64" ? X86 : [])].map((rest) => [compiler, ...rest]),
);

describe.each(VARIANTS)("%s for %s", (name, _, flag, vectorBits) => {
  const compiler = script(`exec ${name} "$@" ${flag}`);
  const onBoth = (f, ...args) => {
    const expected = f(...args);
    useNative({ compiler, cacheDirectory, force: true });
    const { compiled } = nativeStatus();
    const found = f(...args);
    expect(nativeStatus()).toMatchObject(vectorBits ? { vectorBits } : {});
    expect(nativeStatus().compiled).toBeGreaterThan(compiled);
    useNative(false);
    return [found, expected];
  };

  test.each(Object.entries(VALUES))("gives WebAssembly's bits on every pair of awkward %s", (dtype, values) => {
    const x = ct.tensor(values, { dtype });
    const pairs = [x.expandDims(1), x].map((side) => side.broadcastTo([x.size, x.size]).reshape([-1]));
    const [found, expected] = onBoth(ct.jit(everything), ...pairs);
    for (const [i, result] of found.entries())
      expect([...result.data()], `result ${i}`).toEqual([...expected[i].data()]);
  });

  test.each([
    ["float32", 1e-5],
    ["float64", 1e-13],
  ])("multiplies %s matrices with every kind of ragged edge", (dtype, tolerance) => {
    const cases = [5, 8, 13, 150].flatMap((rows) =>
      [7, 16, 33, 48, 200].map((columns) => [noise([rows, 300], rows, dtype), noise([300, columns], columns, dtype)]),
    );
    const flipped = (x) => ct.tensor(x.transpose().data(), { shape: x.shape.toReversed() }).transpose();
    const products = () => cases.flatMap(([a, b]) => [a.matmul(b), flipped(a).matmul(b), a.matmul(flipped(b))]);
    const [found, expected] = onBoth(() => [...products(), ct.jit((a, b) => a.matmul(b).relu())(...cases.at(-1))]);
    for (const [i, result] of found.entries()) expectClose(result, expected[i], tolerance, 10);
  });
});
