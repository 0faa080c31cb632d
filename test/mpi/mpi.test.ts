import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { tree } from "cotangent";
import { load } from "cotangent/io";
import { afterAll, describe, expect, test } from "vitest";

/** A launcher and its flags, such as "mpiexec.mpich". */
const [launcher, ...flags] = process.env.COTANGENT_MPIEXEC?.split(" ") ?? [];
if (!launcher)
  console.warn("Skipping the tests of many processes: set COTANGENT_MPIEXEC to a launcher, as .ci/mpi does.");

const folder = mkdtempSync(join(tmpdir(), "cotangent-mpi-"));
afterAll(() => rmSync(folder, { recursive: true }));

function launch(count, args, { seconds = 100, env = {} } = {}) {
  const options = { encoding: "utf8", timeout: 1000 * seconds, env: { ...process.env, ...env } };
  const { status, stdout, stderr, error } = spawnSync(
    launcher,
    [...flags, "-n", count, process.execPath, ...args],
    options,
  );
  expect(error, "it hung").toBeUndefined();
  return { status, stdout, output: stdout + stderr };
}

function printed(count, args) {
  const { status, stdout, output } = launch(count, args);
  expect(status, output).toBe(0);
  return stdout;
}

describe.runIf(launcher)("under mpiexec", () => {
  test.each([1, 2, 3, 4])("each of %i processes gets its row of vmap, and its share of the cores", (size) => {
    const lines = printed(size, ["test/mpi/rows.js"]).match(/\{.*?\}/g);
    const reports = lines.map((line) => JSON.parse(line)).sort((a, b) => a.rank - b.rank);
    expect(reports).toMatchObject(
      Array.from({ length: size }, (_, rank) => ({ rank, size, wrong: [], hasCompared: true })),
    );
    expect(reports.reduce((sum, { threads }) => sum + threads, 0)).toBeLessThanOrEqual(
      Math.max(size, availableParallelism()),
    );
  });

  test("so it does in random programs with kinks", () => void printed(2, ["test/mpi/random-programs.js", "80", "1"]));

  test.each([
    ["shape", /process 0 calls psum\(tree: float32\[2\]\), but process 1 calls psum\(tree: float32\[3\]\)/],
    ["dtype", /float32\[2\]\), but process 1 calls psum\(tree: int32\[2\]/],
    ["keys", /psum\(tree.a: .*, but process 1 calls psum\(tree.b: /],
    ["many leaves", /process 0 calls psum\(….*tree\[300\]: float32\[2\].*but process 1 .*tree\[300\]: float32\[7\]/],
    ["order", /process 0 calls allGather.*but process 1 calls psum/],
    ["pairs", /\[\[1,0\]\]\), but process 1 .*\[\[0,1\]\]/],
    ["derivative", /backward pass of call 1, psum.*but process 1 calls the backward pass of call 2/],
    ["examples", /where the condition is \[1,0\], but process 1 .* where the condition is \[0,1\]/],
    ["branch", /process 0 calls a branch or a loop that holds a collective, but process 1 .* condition is \[0\]/],
    ["steps", /process 0 calls a branch or a loop that holds a collective, but process 1 .* condition is \[0\]/],
    ["exception", /but process 1 has ended \(the disk is full\)/],
    ["rejection", /process 1 of 2 has failed: the disk is full/],
    ["caught", /but process 1 calls psum.* after an exception \(the disk is full\)/],
    ["busy", /Error: the disk is full\n +at /],
    ["ended", /process 0 calls psum.*but process 1 has ended/],
    ["killed", /signal 9/],
    ["early", /but process 1 has ended \(the disk is full\)/],
    ["absent", /but process 1 has ended/],
  ])("a fault ends the job and says why: %s", (fault, message) => {
    const { status, output } = launch(2, ["test/mpi/faults.js", fault], { seconds: 30 });
    expect(output).toMatch(message);
    expect(output).not.toMatch(/survived.*survived/s);
    expect(status).not.toBe(0);
  });

  test.each(["unused, or equal to another, in one process", "a child process"])("this is no fault: %s", (name) =>
    expect(printed(2, ["test/mpi/faults.js", name])).toMatch(/survived.*survived/s),
  );

  test("with no library, the error says what to install", () => {
    const { status, output } = launch(2, ["test/mpi/faults.js", "shape"], {
      env: { COTANGENT_MPI_LIBRARY: "libnone.so" },
    });
    expect(output).toMatch(/no library for it can be loaded.*install it with apt install/);
    expect(status).not.toBe(0);
  });

  test("a launcher that the library cannot reach does not pass for a world of one", () => {
    const env = { ...process.env, SLURM_STEP_NUM_TASKS: "2", SLURM_PROCID: "0" };
    const { stderr } = spawnSync(process.execPath, ["test/mpi/faults.js", "shape"], {
      env,
      encoding: "utf8",
      timeout: 30_000,
    });
    expect(stderr).toMatch(/the launcher started 2 processes, but .* sees 1/);
  });

  const DIGITS = "examples/data-parallel.js";

  test("two processes train the digits to 96%", () =>
    expect(Number(printed(2, [DIGITS]).match(/test accuracy (.*)%/)[1])).toBeGreaterThanOrEqual(96));

  test("a run that goes on with another number of processes agrees with one process, to rounding", async () => {
    const [whole, resumed] = ["whole", "resumed"].map((name) => join(folder, name));
    printed(1, [DIGITS, "--epochs", "2", "--checkpoint", whole]);
    printed(2, [DIGITS, "--epochs", "1", "--checkpoint", resumed]);
    expect(printed(3, [DIGITS, "--epochs", "2", "--checkpoint", resumed])).toMatch(/from epoch 1/);
    const [a, b] = await Promise.all([whole, resumed].map((path) => load(path)));
    expect(b.position).toEqual({ epoch: 2, index: 0 });
    for (const gap of tree.flatten(tree.map((x, y) => x.sub(y).abs().max(), a.params, b.params))[0])
      expect(gap.item()).toBeLessThan(1e-4);
  });

  test("the heat equation gives one answer on any number of processes", () => {
    const [one, ...others] = [1, 2, 3].map((count) =>
      printed(count, ["examples/heat-equation.js"]).replace(/.*\n/, ""),
    );
    expect(one).toMatch(/diffusivity 0\.2000/);
    expect(others).toEqual([one, one]);
  });
});
