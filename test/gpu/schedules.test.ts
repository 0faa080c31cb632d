import * as ct from "cotangent";
import { expect, test } from "vitest";
import { describeGpu, device, expectGpuEqualsCpu, onGpu, sample, valuesOf } from "./support.js";

const integers = (shape, min, max, seed = 2) => sample(shape, { min, max, dtype: "int32", seed });

describeGpu("reductions", () => {
  test.each([
    [[300_001], null],
    [[7, 9001], 1],
    [[9001, 7], 0],
    [[1030, 33], 1],
    [[70, 1030], 0],
    [
      [33, 5, 300],
      [0, 2],
    ],
  ])("of %j over %j", async (shape, axis) => {
    await expectGpuEqualsCpu((x) => [x.sum(axis), x.max(axis)], [sample(shape)]);
    await expectGpuEqualsCpu((x) => [x.sum(axis), x.greater(998).any(axis)], [integers(shape, -1000, 1000)]);
  });

  test("fused with a stored map", () =>
    expectGpuEqualsCpu(
      ct.jit((x) => [x.square(), x.square().sum(1), x.min(1), x.argmax(1)]),
      [sample([5, 20_011])],
    ));
});

describeGpu("contractions", () => {
  test.each([
    [3, 5, 2],
    [17, 33, 130],
    [130, 70, 67],
    [20, 20_001, 9],
    [700, 31, 8],
    [730, 19, 740],
    [1450, 19, 1460],
  ])("%i × %i × %i", async (rows, depth, columns) => {
    await expectGpuEqualsCpu(ct.matmul, [sample([rows, depth]), sample([depth, columns], { seed: 2 })]);
  });

  test("batched, transposed and flipped", () =>
    expectGpuEqualsCpu(
      (a, b) => a.transpose([0, 2, 1]).matmul(b.transpose([0, 2, 1]).flip(1)),
      [sample([3, 40, 70]), sample([3, 50, 40], { seed: 2 })],
    ));

  test("a batch of small matrices, with an epilogue", () =>
    expectGpuEqualsCpu(
      ct.jit((a, b) =>
        a
          .matmul(b.transpose([0, 2, 1]))
          .add(1)
          .relu(),
      ),
      [sample([1001, 3, 4]), sample([1001, 2, 4], { seed: 2 })],
    ));

  test.each([40, 1100])("with an epilogue, at depth %i", async (depth) => {
    const args = [sample([70, depth]), sample([depth, 45], { seed: 2 }), sample([45])];
    const layer = (x, w, b) => x.matmul(w).add(b).relu();
    await expectGpuEqualsCpu(ct.jit(layer), args);
    const withProduct = (x, w, b) => [x.matmul(w), layer(x, w, b)];
    await expectGpuEqualsCpu(ct.jit(withProduct), args);
  });

  test("an infinity stays in its row", () =>
    expectGpuEqualsCpu(ct.matmul, [
      ct.tensor([1, 2, Infinity, 3, 4, 5], { shape: [2, 3] }).tile([5, 1]),
      sample([3, 9]),
    ]));

  test("convolution and its gradients", () => {
    const loss = (x, kernel) => ct.conv2d(x, kernel, { stride: 2, padding: "same" }).square().sum();
    return expectGpuEqualsCpu(ct.jit(ct.grad(loss, { argnums: [0, 1] })), [
      sample([4, 27, 25, 3]),
      sample([3, 3, 3, 20], { seed: 2 }),
    ]);
  });
});

describeGpu("scans and sorts", () => {
  test.each([
    [[40_001], 0],
    [[1100, 3], 0],
    [[5, 33], 1],
  ])("running sums and products of %j along %i", async (shape, axis) => {
    await expectGpuEqualsCpu((x) => x.cumsum(axis), [integers(shape, -99, 99)]);
    const products = ct.valueAndGrad((x) => x.cumprod(axis).sum());
    await expectGpuEqualsCpu(products, [sample(shape, { min: 0.99, max: 1.01 })], 1e-3);
  });

  test.each([[[33]], [[3, 1000]], [[20_011]]])("a stable sort of %j", async (shape) => {
    await expectGpuEqualsCpu((x) => x.argsort(-1), [integers(shape, -20, 20)]);
    await expectGpuEqualsCpu((x) => x.argsort(-1), [sample(shape)]);
  });

  test("NaN sorts last, and zeros tie", () =>
    expectGpuEqualsCpu((x) => x.argsort(0), [ct.tensor([NaN, 0, Infinity, -0, -NaN, -Infinity, 0, -1])]));
});

describeGpu("scatter-add", () => {
  test.each([
    [[5], 20, 0],
    [[50, 7], 3000, 0],
    [[3, 2], 70_001, 1],
  ])("into %j from %i repeated indices", async (shape, count, axis) => {
    const size = shape[axis];
    const args = [sample(shape), integers([count], -size, size), sample(shape.with(axis, count), { seed: 3 })];
    const scatter = (x, indices, updates) => ct.scatterAdd(x, indices, updates, axis);
    await expectGpuEqualsCpu(scatter, args, 1e-4);
    const run = () => valuesOf(scatter(...args.map((x) => x.to(device))));
    expect(await run()).toEqual(await run());
  });

  test("with other indices on each line", () =>
    expectGpuEqualsCpu(
      ct.grad((x, indices, w) => x.takeAlongAxis(indices, 1).mul(w).sum()),
      [sample([6, 9]), integers([6, 700], 0, 9), sample([6, 700])],
    ));
});

for (const dtype of ["float16", "bfloat16"])
  describeGpu(`${dtype}, two to a word`, () => {
    const halves = (shape, seed = 1) => sample(shape, { dtype, seed });

    test("takes two bytes an element", async () => {
      const x = halves([2 ** 18]).to(device);
      await x.read();
      const y = x.neg();
      await y.read();
      const before = device.memory().used;
      for (const held of [x, y]) held.dispose();
      expect(before - device.memory().used).toBe(2 * 2 * 2 ** 18);
    });

    // Odd sizes and offsets put the two halves of a word in different threads, workgroups and dispatches.
    const LAYOUTS = {
      "a map": (x) => x.neg(),
      "a transpose and a flip": (x) => x.transpose().flip(0).reshape([-1]),
      "strided slices": (x) => x.slice([1, null, 2], [2, null, 3]).abs(),
      "rows joined": (x) => ct.concat([x, x.neg(), x.abs()], 0),
      "columns joined": (x) => ct.concat([x.slice(null, [0, 1]), x.neg(), x], 1),
      padding: (x) =>
        x.pad(
          [
            [1, 0],
            [1, 2],
          ],
          3,
        ),
      "a gather": (x) => x.take([8, 0, -1, 8, 3], 1),
      "a reduction beside a stored map": (x) => [x.neg(), x.neg().max(1)],
      "a sort": (x) => x.sort(1),
      "a loop's slices": (x) => ct.scan((top, row) => [top.maximum(row), top.neg()], x.slice(1), x),
      "a branch on a view": (x) =>
        ct.cond(
          x.max().greater(0),
          (row) => row.neg(),
          (row) => row,
          x.slice(1),
        ),
    };

    test.each(Object.entries(LAYOUTS))("%s keeps every bit", async (_, f) => {
      for (const g of [f, ct.jit(f)]) await expectGpuEqualsCpu(g, [halves([7, 301])], 0);
    });

    test("products and sums accumulate in float32, and gradients have its dtype", async () => {
      const step = ct.valueAndGrad((w, x) => x.matmul(w).tanh().take([0, 2, 0]).sum());
      const ulp = dtype === "float16" ? 2 ** -10 : 2 ** -7;
      for (const g of [step, ct.jit(step)]) await expectGpuEqualsCpu(g, [halves([33, 19]), halves([35, 33], 2)], ulp);
      expect(await valuesOf(ct.ones([4096], { dtype, device }).sum())).toEqual([4096]);
    });
  });

describeGpu("the adapter's limits", () => {
  test("more than 65,535 workgroups", async () => {
    const values = Int32Array.from({ length: 20_000_000 }).map((_, i) => i);
    const result = await onGpu(values).add(1).read();
    expect(result.length).toBe(values.length);
    expect(result.findIndex((value, i) => value !== i + 1)).toBe(-1);
  });

  const many = () => Array.from({ length: 40 }, (_, seed) => sample([300], { seed }));

  test("more inputs than a shader may bind", async () => {
    const total = (xs) => xs.reduce((sum, x) => sum.add(x));
    await expectGpuEqualsCpu(ct.jit(total), [many()]);
    const squared = (xs) => total(xs).square().sum();
    await expectGpuEqualsCpu(ct.jit(ct.valueAndGrad(squared)), [many()]);
  });

  test("more outputs than a shader may bind", () =>
    expectGpuEqualsCpu(
      ct.jit((xs) => xs.map((x) => x.mul(xs[0].neg()))),
      [many()],
    ));

  test("a tensor past the binding size is refused by name", () => {
    const { maxStorageBufferBindingSize, maxBufferSize } = device.gpuDevice.limits;
    const size = Math.floor(Math.min(maxStorageBufferBindingSize, maxBufferSize) / 4) + 1;
    expect(() => ct.ones([size], { device, dtype: "bool" }).cumsum(0)).toThrow(/past (this GPU's|the size) limit/);
  });
});

describeGpu("control flow", () => {
  test.each([false, true])("scan and its gradient, reverse %s", (reverse) => {
    const loss = (w, xs) => {
      const [last, ys] = ct.scan((h, x) => [h.matmul(w).add(x).mul(0.5), h.sum()], ct.zeros([2, 3]), xs, { reverse });
      return last.sum().add(ys.square().sum());
    };
    return expectGpuEqualsCpu(ct.jit(ct.valueAndGrad(loss, { argnums: [0, 1] })), [sample([3, 3]), sample([9, 2, 3])]);
  });

  test("branches inside nested loops", () => {
    const inner = (total, x) => [
      ct.cond(
        x.greater(0),
        (t) => t.add(x),
        (t) => t.mul(0.5),
        total,
      ),
      total,
    ];
    const rows = (xs) => ct.scan((total, row) => ct.scan(inner, total, row), ct.zeros([]), xs);
    return expectGpuEqualsCpu(rows, [sample([4, 5])]);
  });

  test("a branch that is not taken checks no index", async () => {
    const pick = (x, i) =>
      ct.cond(
        i.less(3),
        () => x.take(i),
        () => x.sum(),
      );
    expect(await valuesOf(pick(onGpu([1, 2, 3]), onGpu(7, { dtype: "int32" })))).toEqual([6]);
  });

  test("whileLoop runs to its test, within maxSteps", async () => {
    const grow = (x, options) =>
      ct.whileLoop(
        ([, y]) => y.sum().less(100),
        ([n, y]) => [n.add(1), y.mul(2)],
        [0, x],
        options,
      );
    const [steps, grown] = grow(onGpu([1, 2]), { maxSteps: 10 });
    expect([await valuesOf(steps), await valuesOf(grown)]).toEqual([[6], [64, 128]]);
    const slope = ct.grad((x) => grow(x, { maxSteps: 10 })[1].sum());
    expect(await valuesOf(slope(onGpu([1, 2])))).toEqual([64, 64]);
    await expect(grow(onGpu([1, 2]), { maxSteps: 5 })[1].read()).rejects.toThrow(/whileLoop.*maxSteps \(5\)/);
    expect(() => grow(onGpu([1, 2]))).toThrow(/whileLoop.*pass \{ maxSteps \}/);
    expect(() => grow(onGpu([1, 2]), { maxSteps: 1e9 })).toThrow(/past the limit.*lower maxSteps/);
  });
});
