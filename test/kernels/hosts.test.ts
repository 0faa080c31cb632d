import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { coresInQuota } from "../../src/kernels/wasm/limits.js";

const folder = mkdtempSync(join(tmpdir(), "cotangent-hosts-"));
afterAll(() => rmSync(folder, { recursive: true }));

/** What a new process prints of a large sum on four threads, and the threads that it had. */
function sumIn({ kilobytes = "unlimited", flags = [], before = "", env = {} }) {
  const program = `${before};
    const { arange, getThreads, setThreads } = await import("cotangent");
    setThreads(4);
    try {
      const sum = arange(4e6).sin().sum().item();
      await new Promise((resolve) => setTimeout(resolve, 500));
      console.log(sum.toFixed(2), getThreads());
    } catch (error) {
      console.log(error.message);
    }`;
  const command = [process.execPath, ...flags, "--input-type=module", "-e", program];
  const limited =
    kilobytes === "unlimited" ? command : ["sh", "-c", `ulimit -v ${kilobytes} && exec "$@"`, "sh", ...command];
  const { status, stdout, stderr } = spawnSync(limited[0], limited.slice(1), {
    encoding: "utf8",
    env: { ...process.env, ...env },
  });
  expect(status, stderr).toBe(0);
  return stdout.trim();
}

const SUM = ((Math.sin((4e6 - 1) / 2) * Math.sin(4e6 / 2)) / Math.sin(1 / 2)).toFixed(2);

describe.runIf(process.platform === "linux")("under a limit on address space", () => {
  test("there are fewer threads", () => expect(sumIn({ kilobytes: 11_800_000 })).toMatch(new RegExp(`^${SUM} [12]$`)));

  // Recent versions of Node turn the handler off by themselves.
  test("too little for a memory works, or says how to need less", () =>
    expect(sumIn({ kilobytes: 8_000_000 })).toMatch(new RegExp(`^${SUM} |12 GB of address space.*trap-handler`)));

  test.each([2_000_000, 8_000_000])("that advice holds with %i KB", (kilobytes) =>
    expect(sumIn({ kilobytes, flags: ["--disable-wasm-trap-handler"] })).toMatch(new RegExp(`^${SUM} `)),
  );
});

test("an engine that refuses a large maximum gets a smaller one, and work past that is an error", () => {
  const refusing = (pages) => `const { Memory } = WebAssembly;
    WebAssembly.Memory = function (options) {
      if (options.maximum > ${pages}) throw new RangeError("Out of memory");
      return new Memory(options);
    }`;
  expect(sumIn({ before: refusing(5000) })).toBe(`${SUM} 4`);
  expect(sumIn({ before: refusing(300) })).toMatch(/working memory, more than this machine can give/);
});

test("an engine with no WebAssembly says what the library needs", () =>
  expect(sumIn({ flags: ["--jitless"] })).toMatch(/'wasm-unsafe-eval'.*exportModule/));

test("workers skip the preloads of NODE_OPTIONS", () => {
  const [preload, log] = [join(folder, "preload.cjs"), join(folder, "log")];
  writeFileSync(preload, `require("node:fs").appendFileSync(${JSON.stringify(log)}, "ran;");`);
  expect(sumIn({ env: { NODE_OPTIONS: `--require ${JSON.stringify(preload)}` } })).toBe(`${SUM} 4`);
  expect(readFileSync(log, "utf8")).toBe("ran;");
});

test.each([
  ["no control groups", "", {}, Infinity],
  ["no quota", "0::/", { "cpu.max": "max 100000" }, Infinity],
  ["a container", "0::/", { "cpu.max": "250000 100000" }, 2],
  ["half a core", "0::/", { "cpu.max": "50000 100000" }, 1],
  ["a parent's quota", "0::/a/b", { "a/cpu.max": "300000 100000", "a/b/cpu.max": "800000 100000" }, 3],
  ["version 1, unlimited", "1:cpu:/", { "cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000" }, Infinity],
  [
    "version 1, with the path that the host sees",
    "5:cpuset:/x\n4:cpu,cpuacct:/docker/abc\n0::/",
    { "cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "50000" },
    4,
  ],
])("the cores of %s", (_, groups, files, cores) => {
  const read = (path) => (path === "/proc/self/cgroup" ? groups : files[path.replace("/sys/fs/cgroup/", "")]);
  expect(coresInQuota((path) => `${read(path) ?? ""}\n`)).toBe(cores);
});
