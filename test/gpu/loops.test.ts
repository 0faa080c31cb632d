import * as ct from "cotangent";
import { grad, jit, scan } from "cotangent";
import { test } from "vitest";
import { describeGpu, expectGpuEqualsCpu, sample } from "./support.js";

const ids = (count, size) =>
  sample([count], { min: -size, max: size - 1, seed: 5 })
    .round()
    .cast("int32");
const withSlope =
  (f) =>
  (...args) => [
    f(...args),
    grad((x) =>
      f(x, ...args.slice(1))
        .sin()
        .sum(),
    )(args[0]),
  ];

describeGpu("the GPU equals the CPU", () => {
  test.each(["set", "add", "mul", "min", "max"])("scatter with %s", async (reduce) => {
    for (const [size, count, dtype] of [
      [7, 5, "float32"],
      [40, 700, "float32"],
      [300, 4, "float32"],
      [300, 4, "float16"],
    ]) {
      const f = (updates, x, at) => ct.scatter(x, at, updates, 0, { reduce });
      const args = [
        sample([count, 3], { min: 0.9, max: 1.1, dtype }),
        sample([size, 3], { min: 0.9, max: 1.1, dtype, seed: 2 }),
        ids(count, size),
      ];
      await expectGpuEqualsCpu(jit(withSlope(f)), args, dtype === "float16" ? 1e-2 : 1e-4);
    }
  });

  const decode = (options) => (start, at) => {
    const step = ([cache, h], i) => {
      const next = ct.cond(
        i.greater(-20),
        () => ct.dynamicUpdateSlice(cache, h.expandDims(0), [i, 0]),
        () => cache,
      );
      return [
        [
          next,
          next
            .matmul(h)
            .softmax()
            .matmul(next)
            .add(ct.dynamicSlice(cache, [i, 1], [1, 1]).sum()),
        ],
        h,
      ];
    };
    return scan(step, [start, start.slice(0)], at, options)[1];
  };
  const many = (x) => {
    const constants = Array.from({ length: 12 }, (_, i) => x.mul(i).sin());
    const step = ([a, b]) => [
      [constants.reduce((sum, c) => sum.mul(c).add(b), a), constants.reduce((sum, c) => sum.mul(c).sub(a), b)],
      null,
    ];
    return ct.stack(scan(step, [x, x.cos()], null, { length: 2 })[0]);
  };
  const halve = (x) =>
    ct.whileLoop(
      (y) => y.sum().greater(1),
      (y) => y.sin().mul(x).mul(0.9),
      x,
      { maxSteps: 250 },
    );

  test.each(
    Object.entries({
      "a cache that is updated in place": [decode({}), sample([40, 4]), ids(7, 40)],
      "the same with checkpoints": [decode({ checkpoints: 2, reverse: true }), sample([40, 4]), ids(7, 40)],
      "carries whose kernel is split": [many, sample([100])],
      "a loop that stops early": [halve, sample([5], { min: 0.5, max: 1 })],
      "loops of different lengths": [
        (x) => ct.vmap(grad((y) => halve(y).sum()))(x),
        sample([2, 3], { min: 0.5, max: 1 }),
      ],
      segments: [
        (x, at) =>
          ct
            .segmentMax(x, at.abs(), 9)
            .maximum(-1)
            .add(ct.segmentSum(x, at.abs(), 9)),
        sample([50, 2]),
        ids(50, 8),
      ],
      associativeScan: [(x) => ct.associativeScan(ct.matmul, x, { reverse: true }), sample([11, 2, 2])],
      "a stencil": [
        (u) =>
          u.roll(1, 1).mul(
            u.slice([1, null]).pad(
              [
                [0, 1],
                [0, 0],
              ],
              2,
            ),
          ),
        sample([19, 33]),
      ],
      topK: [(x) => x.minimum(0.8).topK(12)[0], sample([3, 70])],
      "few rows": [(x, w) => x.matmul(w.transpose()), sample([2, 70]), sample([90, 70], { dtype: "float16" })],
      "attention in blocks": [(x) => ct.attention(x, x, x, { causal: true }), sample([300, 4])],
    }),
  )("%s", async (_, [f, ...args]) => {
    await expectGpuEqualsCpu(jit(withSlope(f)), args, 1e-4);
  });
});
