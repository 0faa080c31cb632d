import * as cotangent from "cotangent";
import { describe, expect, test } from "vitest";
import { inBatch } from "../support/oracle.js";
import { draw, relativeError } from "./support.js";

const ct = { ...cotangent };

const UNARY =
  `neg abs square sqrt rsqrt reciprocal exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh
  asinh atanh erf erfc lgamma digamma sigmoid softplus logSigmoid relu elu silu leakyRelu gelu softmax logSoftmax sum mean
  prod max min logSumExp variance std norm cumsum cumprod sort transpose tril diagonal trace`.split(/\s+/);
const BINARY = "add sub mul div pow maximum minimum atan2 hypot logAddExp xlogy matmul crossEntropy".split(" ");

const PROGRAMS = {
  ...Object.fromEntries(UNARY.map((name) => [name, (x) => ct[name](x)])),
  ...Object.fromEntries(BINARY.map((name) => [name, (x) => ct[name](x, x.flip(0))])),
  layout: (x) =>
    ct
      .concat([x.roll(1, 1), x.tile([2, 1])])
      .pad(
        [
          [1, 0],
          [0, 1],
        ],
        0.5,
      )
      .slice([null, null, 2]),
  indexing: (x) =>
    x
      .take([0, 3, 0])
      .scatterAdd([1, 1], x.slice([0, 2]))
      .topK(2)[0],
  selection: (x) => ct.where(x.greater(0.5), x.clip(0, 0.75), 2),
  einsum: (x) => ct.einsum("ij,kj,k->i", x, x, x.slice(0)),
  batchNorm: (x) => ct.fusedBatchNorm(x, x.slice(0), x.slice(1))[0],
  scan: (x) => ct.scan((carry, row) => [carry.mul(0.5).add(row), carry], x.slice(0), x)[1],
  cond: (x) => ct.cond(x.sum().greater(0), ct.sin, ct.cos, x),
  whileLoop: (x) =>
    ct.whileLoop(
      (y) => y.max().less(3),
      (y) => y.mul(2),
      x,
      { maxSteps: 4 },
    ),
  checkpoint: ct.checkpoint((x) => x.sin().mul(x)),
};

describe.each([
  ["float16", 2 ** -10],
  ["bfloat16", 2 ** -7],
])("%s", (dtype, epsilon) => {
  const [x, v] = [1, 2].map((seed) => draw([4, 4], dtype, seed, [0.3, 0.9]));

  test.each(Object.keys(PROGRAMS))("%s follows float32, and keeps the dtype in both modes", (name) => {
    const derivatives = (input, tangent) => {
      const [output, pullback] = ct.vjp(PROGRAMS[name], [input]);
      return [
        output,
        pullback(draw(output.shape, dtype, 3, [0.5, 1.5]).cast(input.dtype))[0],
        ct.jvp(PROGRAMS[name], [input], [tangent])[1],
      ];
    };
    const expected = derivatives(x.cast("float32"), v.cast("float32"));
    const transformed = dtype === "float16" ? inBatch(derivatives) : ct.jit(derivatives);
    for (const results of [derivatives(x, v), transformed(x, v)]) {
      expect(results.map((result) => result.dtype)).toEqual([dtype, dtype, dtype]);
      for (const [i, result] of results.entries())
        expect(relativeError(result, expected[i]), `result ${i}`).toBeLessThan((i ? 8 : 2) * epsilon);
    }
  });

  test("takes two bytes an element", () => {
    const wide = draw([1000], "float32");
    const bytesOf = (f) => ct.profile(f).primitives[0].bytes;
    expect(bytesOf(() => wide.cast(dtype))).toBe(2000);
  });

  test("accumulates in float32", () => {
    const ones = ct.tensor(new Float32Array(8192).fill(1), { dtype });
    const zeros = ct.tensor(new Int32Array(8192));
    const totals = [
      ones.sum(),
      ones.matmul(ones),
      ones.cumsum().slice(-1),
      ct.zeros([1], { dtype }).scatterAdd(zeros, ones),
      ct.grad((b) => ones.add(b).sum())(ct.tensor(1, { dtype })),
      ct.grad((b) => b.take(zeros).sum())(ct.tensor([1], { dtype })),
    ];
    expect(totals.map((total) => total.item())).toEqual(Array(6).fill(8192));
    const large = ones.mul(1024);
    expect([large.mean(), large.variance(), large.softmax().sum()].map((y) => y.item())).toEqual([1024, 0, 1]);
  });

  test("promotes as in JAX, and a gradient has its primal's dtype", () => {
    const others = [
      "bool",
      "int32",
      "uint32",
      dtype,
      dtype === "float16" ? "bfloat16" : "float16",
      "float32",
      "float64",
      "complex64",
    ];
    expect(others.map((other) => x.add(ct.ones([], { dtype: other })).dtype)).toEqual([
      ...Array(4).fill(dtype),
      "float32",
      "float32",
      "float64",
      "complex64",
    ]);
    expect([x.mul(0.1), ct.jit(ct.mul)(x, 0.1), x.mul(ct.exp(1))].map((y) => y.dtype)).toEqual(Array(3).fill(dtype));
    const gradients = ct.grad((a, b) => a.matmul(b).sum(), { argnums: [0, 1] })(x, v.cast("float32"));
    expect(gradients.map((gradient) => gradient.dtype)).toEqual([dtype, "float32"]);
    expect(ct.grad((y) => ct.fft.rfft(y).abs().sum())(x).dtype).toBe(dtype);
  });

  test("jit rounds after each operation, as eager code does", () => {
    const f = (y) => y.add(4096).sub(4096).add(y.mul(y));
    expect(ct.jit(f)(x).toArray()).toEqual(f(x).toArray());
  });

  test("scalars differentiate to second order", () => {
    const curvature = ct.grad(ct.grad((y) => y.pow(3)))(ct.tensor(1.5, { dtype }));
    expect([curvature.dtype, curvature.item()]).toEqual([dtype, 9]);
  });
});

test("rounds to nearest even, overflows to infinity, and prints the digits that it has", () => {
  const half = ct.tensor([2049, 2051, 65520, 2 ** -24, 2 ** -25, Number.NaN], { dtype: "float16" });
  expect(half.toArray()).toEqual([2048, 2052, Infinity, 2 ** -24, 0, Number.NaN]);
  expect(String(ct.tensor([0.1, 1000, -Math.PI], { dtype: "float16" }))).toBe("Tensor float16[3] [0.1, 1000, -3.14]");
  expect(String(ct.tensor([0.1, 257, 1e30], { dtype: "bfloat16" }))).toBe("Tensor bfloat16[3] [0.1, 256, 1e+30]");
});
