import * as fs from "node:fs";
import { join } from "node:path";
import { useNative } from "cotangent/native";
import { expect, test } from "vitest";
import { entriesIn, runProgram, workspace } from "./support.js";

const { folder, script } = workspace();

const WORK = `const x = ct.tensor(Float32Array.from({ length: 160000 }, (_, i) => Math.sin(i)), { shape: [400, 400] });
  const sum = ct.jit((y) => y.matmul(y).tanh().sum())(x).item();
  const { compiled, cacheHits } = nativeStatus();
  console.log(JSON.stringify({ sum, compiled, cacheHits }));`;
const run = (cacheDirectory, compiler = undefined) => runProgram({ cacheDirectory, compiler }, WORK);

test("a second process compiles nothing, and gets the same bits", async () => {
  const directory = join(folder(), "new", "cache");
  const cold = await run(directory);
  expect(cold).toMatchObject({ compiled: 1, cacheHits: 0 });
  expect(await run(directory)).toEqual({ sum: cold.sum, compiled: 0, cacheHits: 1 });
  expect(fs.readdirSync(directory)).toHaveLength(2);
  for (const path of [directory, ...entriesIn(directory)]) expect(fs.statSync(path).mode & 0o077).toBe(0);
});

test.each(
  Object.entries({
    emptied: () => "",
    "cut short": (bytes) => bytes.subarray(0, bytes.length >> 1),
    "changed in one bit": (bytes) => bytes.with(5000, bytes[5000] ^ 1),
    "swapped with another": (_, other) => other,
  }),
)("an entry that was %s is built again", async (_, damage) => {
  const directory = folder();
  const cold = await run(directory);
  const paths = entriesIn(directory);
  const contents = paths.map((path) => new Uint8Array(fs.readFileSync(path)));
  for (const [i, path] of paths.entries()) fs.writeFileSync(path, damage(contents[i], contents[1 - i]));
  expect(await run(directory)).toEqual(cold);
  expect(await run(directory)).toMatchObject({ compiled: 0 });
});

test("processes that race all get the answer", async () => {
  const directory = folder();
  const results = await Promise.all(Array.from({ length: 5 }, () => run(directory)));
  expect(new Set(results.map(({ sum }) => sum)).size).toBe(1);
  expect(fs.readdirSync(directory)).toHaveLength(2);
});

test("a process that is killed while it compiles spoils nothing", async () => {
  const [directory, flag] = [folder(), join(folder(), "killed")];
  const compiler = script(
    `gcc "$@"; case "$*" in *-nostdlib*) [ -e "${flag}" ] || { : > "${flag}"; kill -9 $PPID; };; esac`,
  );
  await expect(run(directory, compiler)).rejects.toMatchObject({ signal: "SIGKILL" });
  expect(await run(directory, compiler)).toMatchObject({ compiled: 1 });
});

test("what was compiled for another processor is not loaded", async () => {
  const [directory, flags] = [folder(), join(folder(), "flags")];
  const compiler = script(`exec gcc "$@" $(cat "${flags}")`);
  for (const feature of ["-D__OLD_PROCESSOR__", "-D__NEW_PROCESSOR__"]) {
    fs.writeFileSync(flags, feature);
    expect(await run(directory, compiler)).toMatchObject({ compiled: 1, cacheHits: 0 });
  }
});

test("old entries and abandoned files go, and other files stay", async () => {
  const directory = folder();
  const plant = (name, bytes = 0) => {
    const path = join(directory, name);
    fs.writeFileSync(path, "");
    fs.truncateSync(path, bytes);
    fs.utimesSync(path, 1, 1);
    return path;
  };
  const entry = (i) => `cotangent-${i.toString(16).padStart(64, "0")}.module`;
  for (let i = 0; i < 2100; i++) plant(entry(i));
  const [huge, abandoned, notes] = [
    plant(entry(9999), 2 ** 28),
    plant(`cotangent-${"0".repeat(24)}.tmp`),
    plant("notes.module"),
  ];
  fs.utimesSync(huge, 0, 0);
  await run(directory);
  expect(entriesIn(directory).length).toBeLessThanOrEqual(2000);
  expect([huge, abandoned, notes].map(fs.existsSync)).toEqual([false, false, true]);
  expect(await run(directory)).toMatchObject({ compiled: 0 });
});

test("a directory that others can write to, or a file, is refused", () => {
  const [shared, file] = [folder(), script("")];
  fs.chmodSync(shared, 0o777);
  expect(() => useNative({ cacheDirectory: shared })).toThrow(
    /^useNative: the cache directory .* other users can write/,
  );
  expect(() => useNative({ cacheDirectory: file })).toThrow(/^useNative: the cache directory .* give another/);
});
