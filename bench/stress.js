// Pushes the library past everyday sizes, each scenario in its own process: node bench/stress.js [NAME...]
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { isMainThread, parentPort, Worker } from "node:worker_threads";
import { arange, grad, jit, ones, outer, stack, tensor } from "../dist/index.js";
import { nativeStatus, useNative } from "../dist/native.js";

const ramp = (/** @type {number} */ n) => arange(n, { dtype: "float32" }).div(n);
const megabytes = () => Math.round(process.memoryUsage().rss / 2 ** 20);

/** @param {() => unknown} run */
function seconds(run) {
  const start = performance.now();
  run();
  return (performance.now() - start) / 1000;
}

/** Large enough for threads, with a known answer. */
function threadedProduct() {
  const x = outer(ramp(300), ones([300]));
  assert.ok(Math.abs(x.matmul(x).slice(-1, 0).item() - (299 / 300) * 149.5) < 1e-3);
}

/** @param {(f: Function) => Function} compile */
function distinctShapes(compile, count = 28_000) {
  const f = compile(grad((x) => x.tanh().mul(x).sum()));
  const memory = [];
  for (let n = 0; n < count; n++) {
    // The sizes stay small, so that all growth is the library's.
    const shape = [1 + (n % 31), 1 + (Math.floor(n / 31) % 31), 1 + Math.floor(n / 961)];
    assert.deepEqual(f(ones(shape)).shape, shape);
    if ((n + 1) % (count / 8) === 0) {
      globalThis.gc?.();
      memory.push(megabytes());
    }
  }
  return `resident MB after each ${count / 8} shapes: ${memory.join(", ")}`;
}

/** @param {(steps: number) => unknown} run @param {number} steps */
function growth(run, steps) {
  run(steps);
  const [small, large] = [steps, 10 * steps].map((count) => seconds(() => run(count)));
  return `${steps} in ${small.toFixed(2)} s, ${10 * steps} in ${large.toFixed(2)} s: ${(large / small).toFixed(1)} times`;
}

const chain = (/** @type {number} */ steps) => (x) => {
  let y = x;
  for (let i = 0; i < steps; i += 2) y = y.sin().add(i / steps);
  return y;
};

const SCENARIOS = {
  "eager-shapes": () => distinctShapes((f) => f),
  "compiled-shapes": () => distinctShapes(jit),
  "native-shapes"() {
    const cacheDirectory = mkdtempSync(join(tmpdir(), "cotangent-stress-"));
    useNative({ cacheDirectory, force: true });
    const memory = distinctShapes(jit, 20_000);
    const entries = readdirSync(cacheDirectory).length;
    rmSync(cacheDirectory, { recursive: true });
    return `${memory}; ${nativeStatus().compiled} modules compiled, ${entries} left on disk`;
  },
  "taped-operations": () => growth((steps) => grad(chain(steps))(1), 100_000),
  "staged-operations": () => growth((steps) => jit(grad(chain(steps)))(1), 10_000),
  "small-takes"() {
    const times = [100_000, 1_000_000].map((rows) => {
      const table = outer(ramp(rows), ramp(16));
      return seconds(() => grad((t) => stack(Array.from({ length: 2000 }, (_, i) => t.take([i]).sum())).sum())(table));
    });
    return `2,000 takes from 6 MB in ${times[0].toFixed(2)} s, from 64 MB in ${times[1].toFixed(2)} s`;
  },
  gigabyte() {
    const x = tensor(new Float32Array(2 ** 28).fill(0.5));
    const f = grad((v) => v.square().sum());
    for (const gradient of [f, jit(f)]) assert.equal(gradient(x).sum().item(), 2 ** 28);
    assert.throws(() => jit((a, b, c) => [a.add(b), b.add(c)])(x, x.add(1), x.add(2)), /working memory/);
    threadedProduct();
    return "1 GiB differentiates; 5 GiB at once is refused";
  },
  "errors-with-threads"() {
    const f = jit((x, i) => x.matmul(x).take(x.matmul(x).argmax(0).add(i)).sum());
    const x = outer(ramp(300), ramp(300));
    const expected = f(x, 0).item();
    for (let i = 0; i < 200; i++) {
      assert.throws(() => f(x, 400), /out of range/);
      assert.equal(f(x, 0).item(), expected);
    }
    return "200 failures between good calls";
  },
  async workers() {
    const workers = Array.from({ length: 4 }, () => new Worker(new URL(import.meta.url)));
    await Promise.all(workers.flatMap((worker) => [once(worker, "message"), once(worker, "exit")]));
    return "4 workers, each with its own pool, finish and exit";
  },
};

if (!isMainThread) {
  for (let i = 0; i < 100; i++) threadedProduct();
  parentPort.postMessage("done");
} else if (process.argv.length === 3) {
  const name = process.argv[2];
  assert.ok(name in SCENARIOS, `there is no scenario "${name}"; choose from ${Object.keys(SCENARIOS).join(", ")}`);
  console.log(`${name}: ${await SCENARIOS[name]()} (peak ${process.resourceUsage().maxRSS >> 10} MB)`);
} else {
  for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SCENARIOS)) {
    const { status } = spawnSync(process.execPath, [fileURLToPath(import.meta.url), name], { stdio: "inherit" });
    if (status !== 0) process.exitCode = 1;
  }
}
