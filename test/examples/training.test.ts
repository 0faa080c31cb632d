import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { random } from "cotangent";
import { afterAll, expect, test } from "vitest";

const folder = mkdtempSync(join(tmpdir(), "cotangent-training-"));
afterAll(() => rmSync(folder, { recursive: true }));

const run = (args) => execFileSync(process.execPath, args, { encoding: "utf8", stdio: "pipe" });

function idx(shape, values) {
  const header = Buffer.alloc(4 + 4 * shape.length);
  for (const [i, word] of [0x800 + shape.length, ...shape].entries()) header.writeUInt32BE(word, 4 * i);
  return Buffer.concat([header, Uint8Array.from(values)]);
}

/** Noisy images in which the row that is bright gives the class. */
function writeImages(part, count, write) {
  const [labelKey, noiseKey] = random.split(random.key(count));
  const labels = random.randint(labelKey, [count], 0, 10);
  const images = random.uniform(noiseKey, [count, 12, 8], { max: 50 }).add(labels.oneHot(12).expandDims(-1).mul(200));
  write(join(folder, `${part}-images-idx3-ubyte`), idx(images.shape, images.data()));
  write(join(folder, `${part}-labels-idx1-ubyte`), idx(labels.shape, labels.data()));
}

test("the convolutional network learns, and ends with the same bits after being killed", async () => {
  writeImages("train", 650, (path, bytes) => writeFileSync(`${path}.gz`, gzipSync(bytes)));
  writeImages("t10k", 100, writeFileSync);
  const [whole, resumed] = ["whole", "resumed"].map((name) => join(folder, `${name}.safetensors`));
  const command = (checkpoint) => ["examples/fashion-mnist.js", folder, "--epochs", "8", "--checkpoint", checkpoint];
  expect(Number(/test accuracy ([\d.]+)%/.exec(run(command(whole)))[1])).toBeGreaterThanOrEqual(95);

  const child = spawn(process.execPath, [...command(resumed), "--save-every", "1"], { stdio: "ignore" });
  const exited = once(child, "exit");
  while (!existsSync(resumed) && child.exitCode === null) await setTimeout(2);
  child.kill("SIGKILL");
  await exited;
  const [, step] = /resuming .* at step (\d+) of 80/.exec(run([...command(resumed), "--threads", "1"]));
  expect(Number(step)).toBeLessThan(80);
  expect(readFileSync(resumed).equals(readFileSync(whole))).toBe(true);

  expect(() => run([...command(whole), "--epochs", "9"])).toThrow(/from a run of 80 steps, not 90/);
}, 120_000);

test("the transformer learns a phrase, and continues it", () => {
  const path = join(folder, "text.txt");
  writeFileSync(path, "naïve 🦊 jumps.".repeat(20));
  const flags = ["--steps", "15", "--length", "20", "--prompt", "na", "--temperature", "0.1"];
  const output = run(["examples/char-transformer.js", path, ...flags]);
  const [, first, last] = /first loss ([\d.]+), last loss ([\d.]+)/.exec(output).map(Number);
  expect(last).toBeLessThan(first / 2);
  expect(output).toMatch(/\nnaïve.🦊/u);
}, 120_000);
