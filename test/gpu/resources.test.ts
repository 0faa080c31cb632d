import * as ct from "cotangent";
import { webgpu } from "cotangent/webgpu";
import { afterEach, expect, test, vi } from "vitest";
import { requestDevice } from "../../src/kernels/webgpu/adapter.js";
import { describeGpu, device, expectSame, onGpu, sample, valuesOf } from "./support.js";

const MIB = 2 ** 20;
const opened = [];

/** A device with a pool of its own, which a test may break. */
async function ownDevice(options = {}) {
  opened.push(await requestDevice());
  return webgpu({ device: opened.at(-1), ...options });
}

afterEach(() => {
  vi.restoreAllMocks();
  for (const gpuDevice of opened.splice(0)) gpuDevice.destroy();
});

const descend = (w, x) =>
  w.sub(
    ct
      .grad((v) => v.mul(x).sub(1).square().mean())(w)
      .mul(100),
  );

describeGpu("memory", () => {
  test.each([
    ["that never yield", 2000],
    ["that read now and then", 50],
  ])("stays flat over 2,000 steps %s", async (_, readEvery) => {
    const own = await ownDevice();
    const step = ct.jit((w, x) => w.add(x.sub(w).mul(0.001)));
    const x = sample([16_384]);
    let [w, expected] = [ct.zeros(x.shape, { device: own }), ct.zeros(x.shape)];
    for (let i = 1; i <= 2000; i++) {
      [w, expected] = [step(w, x.to(own)), step(expected, x)];
      if (i % readEvery === 0) await w.read();
    }
    // Keeping every buffer would take 250 MiB.
    expect(own.memory().peak).toBeLessThan(24 * MIB);
    expect(ct.allClose(await w.read(), expected)).toBe(true);
  });

  test("a compiled step is one submission, and makes nothing new once its argument is donated", async () => {
    const own = await ownDevice();
    const step = ct.jit((w, x) => descend(descend(w, x).cumsum(0), x), { donateArgnums: 0 });
    const x = sample([100]).to(own);
    let w = x.mul(2);
    for (let i = 0; i < 8; i++) w = step(w, x);
    const submit = vi.spyOn(Object.getPrototypeOf(own.gpuDevice.queue), "submit");
    const makers = ["createBuffer", "createComputePipeline", "createBindGroup"].map((name) =>
      vi.spyOn(Object.getPrototypeOf(own.gpuDevice), name),
    );
    for (let i = 0; i < 10; i++) w = step(w, x);
    expect([submit, ...makers].map(({ mock }) => mock.calls.length)).toEqual([10, 0, 0, 0]);
  });

  const STEPS = {
    elementwise: (y, x) => y.mul(x).sin(),
    "a compiled call": ct.jit((y, x) => y.mul(x).sin()),
    "a checkpoint": ct.checkpoint((y, x) => y.mul(x).sin()),
    "a loop": (y, x) => ct.scan((h) => [h.mul(x), null], y, null, { length: 2 })[0],
    "a branch": (y, x) => ct.cond(x.sum().greater(0), ct.sin, ct.cos, y),
    "batch norm": (y, x) => ct.fusedBatchNorm(y.mul(x), x.slice(0), x.slice(1))[0],
    "complex parts": (y, x) => ct.complex(y, x).square().imag().mul(0.5),
    "small slices": (y) => [0, 1, 2].reduce((sum, row) => sum.add(y.slice(row).mul(0.01)), y),
  };

  test.each(Object.entries(STEPS))("a backward pass through %s keeps only its results", async (_, step) => {
    const own = await ownDevice();
    const x = sample([32, 32], { min: 0.5, max: 1.5 });
    const pullbackAt = (at) => ct.vjp((v) => Array.from({ length: 6 }).reduce((y) => step(y, at).add(v), v), [at])[1];
    const there = x.to(own);
    const pullback = pullbackAt(there);
    await pullback(there)[0].read();
    const before = own.memory();
    const [slope] = pullback(there);
    const after = own.memory();
    await expectSame(slope, pullbackAt(x)(x)[0], 1e-4);
    // A check of indices holds a few bytes until its verdict is read back.
    expect(Math.floor((after.used - before.used) / (4 * x.size))).toBe(1);
  });

  test("a long backward pass reuses its temporaries at once", async () => {
    const own = await ownDevice();
    const x = ct.tensor(new Float32Array(1024).fill(1), { device: own });
    const chain = (v) => Array.from({ length: 40 }).reduce((y) => y.mul(x).add(v), v);
    const [, pullback] = ct.vjp(chain, [x]);
    const before = own.memory().reserved;
    const slopes = [pullback(x)[0], pullback(x)[0]];
    expect(own.memory().reserved - before).toBeLessThanOrEqual(8 * 4096);
    for (const slope of slopes) expect((await slope.read())[0]).toBe(41);
  });

  test.each([
    ["directly", (f) => f],
    ["inside a checkpoint", ct.checkpoint],
  ])("what a custom rule keeps, %s, stays readable", async (_, wrap) => {
    const seen = [];
    const spy = ct.customVjp((y) => [y, (cotangent) => [seen[seen.push(cotangent, cotangent.mul(2)) - 1]]]);
    ct.grad(wrap((x) => spy(x.square()).square().mul(x).sum()))(onGpu([1, 2]));
    expect(await Promise.all(seen.map(valuesOf))).toEqual([
      [2, 16],
      [4, 32],
    ]);
  });

  test("past the budget, garbage is reclaimed first, and then the operation fails", async () => {
    const own = await ownDevice({ memoryBudget: 4 * MIB });
    const x = ct.tensor(new Float32Array(MIB / 4), { device: own });
    const counted = () => Array.from({ length: 20 }).reduce((y) => y.add(1), x);
    expect(await valuesOf(counted().max())).toEqual([20]);
    const kept = [1, 2, 3, 4].map((shift) => x.add(shift));
    await expect(kept[3].sum().read()).rejects.toThrow(/^add: out of GPU memory.*budget of 4 MiB.*memoryBudget/);
    for (const y of kept) y.dispose();
    expect(await valuesOf(x.add(5).max())).toEqual([5]);
    expect(own.memory().peak).toBeLessThanOrEqual(4 * MIB);
  });
});

describeGpu("failures", () => {
  test("a view outlives a read that has no memory", async () => {
    const own = await ownDevice({ memoryBudget: 3.5 * MIB });
    const [view, ballast] = [1, 2].map((size) =>
      ct.tensor(new Float32Array((size * MIB) / 4).fill(1), { device: own }),
    );
    const turned = view.reshape([512, 512]).transpose();
    await expect(turned.read()).rejects.toThrow(/out of GPU memory/);
    ballast.dispose();
    expect((await turned.read()).every((value) => value === 1)).toBe(true);
  });

  test("a device with too few threads is refused", async () => {
    const limits = { maxComputeInvocationsPerWorkgroup: 128, maxComputeWorkgroupSizeX: 128 };
    const { queue, lost } = device.gpuDevice;
    await expect(webgpu({ createComputePipeline() {}, queue, lost, limits })).rejects.toThrow(
      /allows 128 threads.*of 256/,
    );
  });

  test("an index out of range rejects what depends on it, and nothing else", async () => {
    const x = onGpu([1, 2, 3]);
    const pick = ct.jit((v, i) => v.take(i).sum());
    const [bad, good] = [
      [0, -4],
      [0, 2],
    ].map((indices) => pick(x, onGpu(indices, { dtype: "int32" })));
    const later = bad.add(good);
    await expect(later.read()).rejects.toThrow(/^take: index -4 is out of range for an axis of size 3/);
    await expect(bad.mul(2).read()).rejects.toThrow(RangeError);
    expect(await valuesOf(good)).toEqual([4]);
  });

  test("a validation error names the operation, and the next call works", async () => {
    const own = await ownDevice();
    const x = ct.tensor([1, 2], { device: own });
    const prototype = Object.getPrototypeOf(own.gpuDevice);
    const { createBuffer } = prototype;
    vi.spyOn(prototype, "createBuffer").mockImplementationOnce(function ({ size }) {
      return createBuffer.call(this, { size, usage: 0 });
    });
    const broken = x.neg();
    await expect(broken.add(1).read()).rejects.toThrow(/^neg: the GPU refused it/);
    broken.dispose();
    expect(await valuesOf(x.neg())).toEqual([-1, -2]);
  });

  test("a driver that has no memory names the operation, and other work goes on", async () => {
    const own = await ownDevice();
    const x = ct.tensor([1, 2], { device: own });
    const prototype = Object.getPrototypeOf(own.gpuDevice);
    const { createBuffer, popErrorScope } = prototype;
    // As a driver does it: the buffer is invalid, and the innermost scope reports why.
    vi.spyOn(prototype, "createBuffer").mockImplementationOnce(function ({ size }) {
      return createBuffer.call(this, { size, usage: 0 });
    });
    vi.spyOn(prototype, "popErrorScope").mockImplementationOnce(function () {
      return popErrorScope.call(this).then(() => ({ message: "VK_ERROR_OUT_OF_DEVICE_MEMORY" }));
    });
    const [starved, other] = [x.neg(), x.square()];
    await expect(starved.sum().read()).rejects.toThrow(/^neg: out of GPU memory; keep fewer.*OUT_OF_DEVICE_MEMORY/);
    starved.dispose();
    expect([await valuesOf(other), await valuesOf(x.neg())]).toEqual([
      [1, 4],
      [-1, -2],
    ]);
  });

  test("a lost device rejects reads, and others go on", async () => {
    const own = await ownDevice();
    const y = ct.tensor([1, 2], { device: own }).neg();
    own.gpuDevice.destroy();
    await expect(y.read()).rejects.toThrow(/neg.*device was lost.*webgpu\(\) gives a new/);
    await expect(y.abs().read()).rejects.toThrow(/device was lost/);
    await expect(webgpu({ device: own.gpuDevice })).rejects.toThrow(/was lost/);
    expect(() => y.add(onGpu([1, 2]))).toThrow(/another on a different webgpu/);
    expect(await valuesOf(ct.ones([2], { device }).neg())).toEqual([-1, -1]);
  });
});
