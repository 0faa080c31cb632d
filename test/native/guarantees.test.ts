import { execFileSync } from "node:child_process";
import { totalmem } from "node:os";
import * as ct from "cotangent";
import { nativeStatus, useNative } from "cotangent/native";
import { describe, expect, test } from "vitest";
import { expectClose, i32, noise } from "../support/values.js";
import { programWith, runProgram, workspace } from "./support.js";

const { folder, script } = workspace();
const cacheDirectory = folder();
const square = (x) => x.matmul(x);

describe("useNative", () => {
  test("turns on and off, also for functions that are compiled already", () => {
    const [f, x] = [ct.jit(square), noise([400, 400], 1, "float32")];
    const before = f(x).data();
    expect(nativeStatus()).toMatchObject({ enabled: false, compiler: null });
    useNative({ cacheDirectory, compiler: "gcc" });
    expect(nativeStatus()).toMatchObject({ enabled: true, compiler: "gcc" });
    const { compiled } = nativeStatus();
    expectClose(f(x), ct.tensor(before, { shape: x.shape }), 1e-5, 10);
    expect(nativeStatus().compiled).toBe(compiled + 1);
    useNative(false);
    expect(f(x).data()).toEqual(before);
  });

  test("leaves small work on WebAssembly, unless forced, and explain says so", () => {
    const places = () => [4, 400].map((n) => ct.explain(square, ct.ones([n, n])).runsOn);
    expect(places()).toEqual(["webassembly", "webassembly"]);
    useNative({ cacheDirectory });
    expect(places()).toEqual(["webassembly", "native"]);
    expect(`${ct.explain(square, ct.ones([400, 400]))}`).toContain("1 kernel, as native code:");
    const status = nativeStatus();
    ct.jit(square)(noise([4, 4]));
    expect(nativeStatus()).toEqual(status);
    useNative({ cacheDirectory, force: true });
    expect(places()).toEqual(["native", "native"]);
  });

  test("counts the steps of a loop as work", () => {
    useNative({ cacheDirectory });
    const loop = (x) => ct.scan((y) => [square(y), null], x, null, { length: 100_000 })[0];
    expect(ct.explain(loop, ct.ones([8, 8])).runsOn).toBe("native");
  });

  test.each([
    [
      { compiler: "no-such-compiler" },
      /^useNative: the compiler "no-such-compiler" was not found; install GCC or Clang/,
    ],
    [{ compiler: "gcc; true" }, /"gcc; true" was not found/],
    [{ compiler: "true" }, /"true" is not a 64-bit GCC or Clang/],
    [{ compiler: 1 }, /^useNative: compiler is 1; give a path/],
    [{ force: "yes" }, /^useNative: force is/],
    [{ cache: "" }, /^useNative: .*cache/],
  ])("refuses %j, and stays off", (options, message) => {
    expect(() => useNative({ cacheDirectory, ...options })).toThrow(message);
    expect(nativeStatus().enabled).toBe(false);
  });

  test("gives the output of a compiler that fails, and the next call tries again", () => {
    const flag = `${folder()}/works`;
    const compiler = script(
      `case "$*" in *-nostdlib*) [ -e "${flag}" ] || { : > "${flag}"; echo disk on fire >&2; exit 3; };; esac; exec gcc "$@"`,
    );
    useNative({ cacheDirectory, compiler, force: true });
    const f = ct.jit((x) => x.mul(2));
    expect(() => f(i32([1, 2]))).toThrow(/^jit: the compiler .* ended with status 3, and said:\ndisk on fire/);
    expect(f(i32([1, 2])).toArray()).toEqual([2, 4]);
  });

  test("stops a compiler that hangs", () => {
    const compiler = script("echo thinking >&2; exec sleep 100");
    expect(() => useNative({ cacheDirectory, compiler })).toThrow(/did not finish in 15 s, and said:\nthinking/);
  });
});

describe("native code", () => {
  test("gives the same bits on any number of threads", () => {
    useNative({ cacheDirectory });
    const f = ct.jit(ct.valueAndGrad((w, x) => x.matmul(w).tanh().softmax(0).square().sum()));
    const args = [noise([301, 130], 1, "float32"), noise([1000, 301], 2, "float32")];
    const threads = ct.getThreads();
    const runs = [1, 2, 7, 64, 3].map((count) => {
      ct.setThreads(count);
      return f(...args).map((result) => Buffer.from(result.data().buffer).toString("base64"));
    });
    ct.setThreads(threads);
    for (const run of runs) expect(run).toEqual(runs[0]);
  });

  test.each([1000, -1001, 2 ** 31 - 1, -(2 ** 31)])("refuses the index %i, and goes on", (index) => {
    useNative({ cacheDirectory, force: true });
    const table = noise([1000, 64]);
    const lookUp = (x, ids) => x.take(ids, 0).sum();
    const inLoop = (x, ids) => ct.scan((total, id) => [total.add(lookUp(x, id)), null], x.sum(), ids)[0];
    for (const f of [lookUp, ct.jit(lookUp), ct.jit(ct.grad(lookUp)), ct.jit(ct.grad(inLoop))]) {
      expect(() => f(table, i32([1, index]))).toThrow(/out of range/);
      expect(
        f(table, i32([1, 2]))
          .isFinite()
          .all()
          .item(),
      ).toBe(1);
    }
  });

  test("takes the memory of donated tensors, and loses none when a call fails", () => {
    useNative({ cacheDirectory, force: true });
    const step = ct.jit((x, ids) => x.flip(0).add(x.take(ids).sum()), { donateArgnums: 0 });
    let x = ct.arange(100);
    let expected = x.toArray();
    for (let i = 0; i < 5; i++) {
      expect(() => step(x, i32([0, 100]))).toThrow(/out of range/);
      x = step(x, i32([0, 1]));
      expected = expected.toReversed().map((value) => value + expected[0] + expected[1]);
      expect(x.toArray()).toEqual(expected);
    }
  });

  test("lets a host kernel call native code, and throw", () => {
    useNative({ cacheDirectory, force: true });
    const inner = ct.jit((x) => x.cumsum().flip(0).cumsum());
    const seen = [];
    const f = ct.jit((x) => {
      const y = x.cumsum();
      ct.debugCallback((value) => {
        if (value.data()[0] < 0) throw new Error("negative");
        seen.push(inner(value).data()[0]);
      }, y);
      return y.cumsum().slice(-1);
    });
    const x = ct.arange(100).cast("float32").greaterEqual(0).cast("float32");
    expect(() => f(x.neg())).toThrow("negative");
    expect([f(x).item(), seen]).toEqual([5050, [5050]]);
  });

  // Three buffers of 1.6 GiB are live at once.
  const WIDE = `const wide = ct.jit((x) => {
    const [a, b, c] = [1, 2, 3].map((k) => ct.outer(x, x.mul(k)).cumsum(0));
    return a.flip(0).add(b).add(c.flip(1)).max();
  });
  const x = ct.tensor(new Float32Array(21000).fill(1));`;

  test.skipIf(totalmem() < 12 * 2 ** 30)("has no limit of 4 GiB", async () => {
    const body = `${WIDE} const found = wide(x).item(); useNative(false);
      try { wide(x); } catch (error) { console.log(JSON.stringify([found, error.message])); }`;
    expect(await runProgram({ cacheDirectory }, body)).toEqual([
      1 + 5 * 21000,
      expect.stringContaining("limit of 4 GiB"),
    ]);
  });

  test("gives an error where memory is refused, and goes on", async () => {
    const body = `${WIDE}
      (await import("node:child_process")).execFileSync("prlimit", ["--pid", \`\${process.pid}\`, "--data=2000000000"]);
      try { wide(x); } catch (error) { console.log(JSON.stringify([error.message, wide(x.slice([0, 2000])).item()])); }`;
    expect(await runProgram({ cacheDirectory }, body)).toEqual([expect.stringMatching(/^jit: needs .* GiB/), 10001]);
  });

  test("refuses at once what the machine cannot hold", () => {
    useNative({ cacheDirectory });
    const count = Math.ceil(totalmem() / 2 ** 30) + 1;
    const f = ct.jit((x) => Array.from({ length: count }, (_, k) => ct.outer(x, x.add(k))));
    expect(() => f(noise([2 ** 14], 1, "float32"))).toThrow(/^jit: needs .* more than this machine has/);
  });

  test("runs in worker threads, which may end at any time", async () => {
    const work = programWith(
      { cacheDirectory },
      `const x = ct.arange(160000).reshape([400, 400]).mod(3).cast("float32");
      const f = ct.jit((y) => y.matmul(y).sum());
      for (let i = 0; i < 50; i++) f(x);
      (await import("node:worker_threads")).parentPort.postMessage(f(x).item());`,
    );
    const body = `const { Worker } = await import("node:worker_threads");
      const { once } = await import("node:events");
      const source = ${JSON.stringify(work)}.replace(/"(cotangent[^"]*)";/g, (_, name) => JSON.stringify(import.meta.resolve(name)) + ";");
      const run = async () => {
        const worker = new Worker(new URL("data:text/javascript," + encodeURIComponent(source)), { execArgv: [] });
        const [value] = await once(worker, "message");
        await worker.terminate();
        return value;
      };
      console.log(JSON.stringify([...(await Promise.all([run(), run(), run()])), await run()]));`;
    const sums = await runProgram({ cacheDirectory }, body);
    expect(sums).toEqual(Array(4).fill(sums[0]));
    expect(sums[0] / 400 ** 3).toBeCloseTo(1, 2);
  });

  test("keeps memory flat over 20,000 steps", async () => {
    const body = `const x = ct.linspace(-1, 1, 64 * 64).reshape([64, 64]).mul(40).sin();
      const step = ct.jit((w) => w.sub(ct.grad((v) => x.matmul(v).tanh().mean())(w)));
      const peaks = [];
      for (let i = 1, w = x; i <= 20000; i++) {
        w = step(w);
        if (i % 5000 === 0) peaks.push(process.resourceUsage().maxRSS / 1024);
      }
      console.log(JSON.stringify(peaks));`;
    const peaks = await runProgram({ cacheDirectory, force: true }, body);
    // A leak of the results would add 160 MB.
    expect(peaks[3] - peaks[1]).toBeLessThan(30);
  });

  test("unloads the modules that it used longest ago, and loads them again", async () => {
    const body = `const { readFileSync } = await import("node:fs");
      const double = ct.jit((x) => x.add(x).sum());
      const first = ct.jit((x) => x.add(x).max());
      const ones = (n) => ct.tensor(new Int32Array(n).fill(1));
      first(ones(2));
      for (let n = 2; n < 300; n++) if (double(ones(n)).item() !== 2 * n) process.exit(1);
      const mapped = new Set(readFileSync("/proc/self/maps", "utf8").match(/cotangent-\\w+\\.tmp/g));
      console.log(JSON.stringify([first(ones(2)).item(), nativeStatus().cacheHits, mapped.size]));`;
    expect(await runProgram({ cacheDirectory: folder(), force: true }, body)).toEqual([2, 1, 257]);
  });

  test("trains the digits", () => {
    const env = { ...process.env, XDG_CACHE_HOME: folder() };
    const output = execFileSync(process.execPath, ["examples/digits.js", "--native"], { encoding: "utf8", env });
    expect(output).toMatch(/native code from cc, \d+-bit vectors: [1-9]/);
    expect(Number(output.match(/test accuracy ([\d.]+)%/)[1])).toBeGreaterThan(96);
  });
});
