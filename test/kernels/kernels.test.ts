import { createHash } from "node:crypto";
import * as ct from "cotangent";
import { getThreads, jit, setThreads, tensor } from "cotangent";
import { definePrimitive } from "cotangent/registry";
import { describe, expect, test, vi } from "vitest";
import { expectClose, f64, noise } from "../support/values.js";

function referenceProduct(a, b) {
  const [[m, k], [, n], x, y] = [a.shape, b.shape, a.data(), b.data()];
  const result = new Float64Array(m * n);
  for (let i = 0; i < m; i++)
    for (let p = 0; p < k; p++) for (let j = 0; j < n; j++) result[i * n + j] += x[i * k + p] * y[p * n + j];
  return f64(result, [m, n]);
}

describe.each([
  ["float32", 1e-4],
  ["float64", 1e-12],
])("in %s", (dtype, tolerance) => {
  test.each([
    [2, 2, 2],
    [5, 3, 9],
    [4, 257, 8],
    [131, 67, 519],
    [9, 5003, 7],
    [1, 300, 77],
    [300, 1, 77],
    [259, 300, 3],
  ])("matmul of %i by %i by %i, in every layout", (m, k, n) => {
    const [a, b, bias] = [noise([m, k], 1, dtype), noise([k, n], 2, dtype), noise([n], 3, dtype)];
    const expected = referenceProduct(a, b);
    const stored = (x) => tensor(x.transpose().data(), { shape: [...x.shape].reverse() }).transpose();
    for (const left of [a, stored(a), a.flip().flip()])
      for (const right of [b, stored(b)]) expectClose(left.matmul(right), expected, tolerance);
    expectClose(a.flip(1).matmul(b.flip(0)), expected, tolerance);
    expectClose(
      jit((x, y, z) => x.transpose().matmul(y).add(z).relu())(a.transpose(), b, bias),
      expected.add(bias).relu(),
      tolerance,
    );
  });

  test("a value gives the same bits alone, in a lane, in the tail and compiled", () => {
    const x = ct.concat([
      noise([40], 1, dtype).mul(9),
      tensor([0, 1e30, -1e-40, Infinity, Number.NaN, 1e9, 0.5], { dtype }),
    ]);
    const unary =
      "exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc lgamma digamma rsqrt sigmoid softplus gelu";
    const functions = [
      ...unary.split(" ").map((name) => ct[name]),
      ...["pow", "atan2", "hypot", "mod", "logAddExp"].map((name) => (v) => ct[name](v, 1.25)),
    ];
    for (const f of functions) {
      const alone = [...x.data()].map((value) => f(tensor(value, { dtype })).item());
      expect([...f(x).data()]).toEqual(alone);
      expect([...f(x.flip()).flip().data()]).toEqual(alone);
      expect([...jit(f)(x).data()]).toEqual(alone);
    }
  });

  test.each([
    [[70001], [0]],
    [[3, 40001], [1]],
    [[40001, 3], [0]],
    [[130, 517], [0]],
    [
      [17, 50, 61, 2],
      [0, 2],
    ],
    [
      [17, 50, 61, 2],
      [1, 3],
    ],
  ])("reductions of %j over %j", (shape, axes) => {
    const x = noise(shape, 4, dtype);
    const kept = shape.map((_, axis) => axis).filter((axis) => !axes.includes(axis));
    const rows = x
      .transpose([...kept, ...axes])
      .reshape([x.sum(axes).size, -1])
      .toArray();
    expectClose(
      x.sum(axes).reshape([-1]),
      rows.map((row) => row.reduce((a, b) => a + b)),
      tolerance,
    );
    expect([...x.min(axes).data()]).toEqual(rows.map((row) => row.reduce((a, b) => Math.min(a, b))));
  });
});

test("float32 sums stay accurate over ten million values", () => {
  const x = tensor(new Float32Array(1e7).fill(0.1));
  const exact = Math.fround(0.1) * 1e7;
  for (const total of [x.sum(), x.reshape([-1, 4]).sum(0).sum(), x.cumsum().slice(-1), x.matmul(ct.onesLike(x))])
    expectClose(total, exact, 1e-7);
});

test("sort agrees with the engine's", () => {
  const x = noise([3, 5001]).mul(100).round().add(0);
  expect(x.sort().toArray()).toEqual(x.toArray().map((row) => row.sort((a, b) => a - b)));
});

test("eager kernels do not compile again for new sizes or numbers", () => {
  const step = (n) =>
    ct.grad((x) =>
      x
        .matmul(noise([n + 1, n + 2]))
        .add(noise([n + 2]))
        .tanh()
        .take([n - 1])
        .mul(n)
        .mean(),
    )(noise([n, n + 1]));
  for (const n of [9, 10]) step(n);
  const compile = vi.spyOn(WebAssembly, "Module");
  for (let n = 11; n < 30; n++) step(n);
  expect(compile).not.toHaveBeenCalled();
  compile.mockRestore();
});

test("results are bit-identical for any number of threads", async () => {
  const [x, w] = [noise([301, 257], 1, "float32"), noise([257, 263], 2, "float32")];
  const step = ct.valueAndGrad((v) => x.matmul(v).tanh().softmax(0).sort().cumsum(1).square().sum());
  const compiled = jit(step);
  const run = () =>
    [step(w), compiled(w)].flat().map((result) => createHash("sha256").update(result.data()).digest("hex"));
  const before = getThreads();
  setThreads(1);
  const expected = run();
  for (const count of [2, 3, 3, 2]) {
    setThreads(count);
    expect(run()).toEqual(expected);
    // Lets the new workers start.
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
  setThreads(before);
});

test("a compiled call to JavaScript may have any number of inputs", () => {
  const total = definePrimitive({
    name: "TotalOfMany",
    differentiable: false,
    shape: ([x]) => [x],
    compute: (inputs) => [inputs[0].map((_, i) => inputs.reduce((sum, input) => sum + input[i], 0))],
    samples: [],
  });
  const xs = Array.from({ length: 1100 }, (_, i) => f64([i, 1]));
  expectClose(jit((all) => total.apply(all)[0].add(all[2]))(xs), [(1100 * 1099) / 2 + 2, 1101]);
});

test("work past the heap's limit is refused, and the next call works", () => {
  const huge = jit((x) => {
    const wide = [1, 2, 3].map((k) => ct.outer(x.add(k), x).cumsum(0));
    return wide[0].matmul(wide[1]).matmul(wide[2]).sum();
  });
  expect(() => huge(noise([21000], 1, "float32"))).toThrow(/^jit: needs [\d.]+ GiB of working memory/);
  expectClose(huge(f64([1])), 24);
});
