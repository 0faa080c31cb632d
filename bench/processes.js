// What collectives cost, and what a second process gains: npm run bench:processes -- [--mpiexec mpiexec] [--mpicc mpicc] [--native]
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { arange, jit, pmean, psum, setThreads, tensor, valueAndGrad } from "../dist/index.js";
import { mpi } from "../dist/mpi.js";
import { MODELS } from "./engines/cotangent/models.js";
import { shown } from "./timing.js";
import { inputsFor, mapArrays, WORKLOADS } from "./workloads/catalog.js";

const ROUNDS = 7;
const { values: flags } = parseArgs({
  options: {
    mpiexec: { type: "string", default: "mpiexec" },
    mpicc: { type: "string", default: "mpicc" },
    native: { type: "boolean" },
    launched: { type: "boolean" },
  },
});
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** A fixed count, since every process must make the same calls. */
function microseconds(count, run, summarise = median) {
  const times = Array.from({ length: 2 * count }, () => {
    const start = performance.now();
    run();
    return 1000 * (performance.now() - start);
  });
  return summarise(times.slice(count));
}

async function measure() {
  const { rank, size, parallel } = mpi();
  setThreads(1);
  if (flags.native) (await import("../dist/native.js")).useNative();
  const over = (f) => parallel(f, { axisName: "i" });
  const sizes = { ...WORKLOADS.cnn.sizes, batch: WORKLOADS.cnn.sizes.batch / size };
  const inputs = inputsFor(WORKLOADS.cnn, sizes);
  const [params, data] = [inputs.params, inputs.data].map((arrays) =>
    mapArrays(arrays, ({ data, shape, dtype }) => tensor(data, { shape, dtype })),
  );
  const step = jit(over((p, d) => pmean(valueAndGrad((q) => MODELS.cnn(q, d, sizes))(p), "i")));
  const [sum, megabyte, one] = [over((x) => psum(x, "i")), arange(2 ** 18, { dtype: "float32" }), tensor(1)];
  const figures = {
    cnn: microseconds(100, () => step(params, data)),
    // A step waits for the slower process, so other work on the machine costs two processes more than one.
    cnnLeast: microseconds(
      200,
      () => step(params, data),
      (times) => Math.min(...times),
    ),
    megabyte: microseconds(1001, () => sum(megabyte)),
    fresh: microseconds(1001, () => new Float32Array(2 ** 18).fill(1)),
    one: microseconds(5001, () => sum(one)),
    parameters: Object.values(params).reduce((total, x) => total + x.size, 0),
  };
  if (rank === 0) console.log(JSON.stringify(figures));
}

function report() {
  const folder = mkdtempSync(join(tmpdir(), "cotangent-processes-"));
  const [program, self] = [join(folder, "allreduce"), fileURLToPath(import.meta.url)];
  const [launcher, ...options] = flags.mpiexec.split(" ");
  const launch = (count, ...command) => JSON.parse(execFileSync(launcher, [...options, "-n", count, ...command]));
  const ours = (count) => launch(count, process.execPath, self, "--launched", ...(flags.native ? ["--native"] : []));
  execFileSync(flags.mpicc, ["-O2", join(self, "../allreduce.c"), "-o", program]);
  const rounds = Array.from({ length: ROUNDS }, () => ({ alone: ours(1), c: launch(2, program), ...ours(2) }));
  rmSync(folder, { recursive: true });
  const rows = {
    "cnn, one process, ms": ({ alone }) => alone.cnn / 1000,
    "cnn, two processes, ms": ({ cnn }) => cnn / 1000,
    "The gain": ({ alone, cnn }) => alone.cnn / cnn,
    "Its parameters": ({ parameters }) => parameters,
    "psum of one number, µs": ({ one }) => one,
    "psum of 1 MB, µs": ({ megabyte }) => megabyte,
    "The same from C, µs": ({ c }) => c,
    "Making a fresh 1 MB array, µs": ({ fresh }) => fresh,
    "psum over those two": ({ megabyte, c, fresh }) => megabyte / (c + fresh),
  };
  console.log(`| Median of ${ROUNDS} rounds | |\n|---|--:|`);
  for (const [name, figure] of Object.entries(rows)) console.log(`| ${name} | ${shown(median(rounds.map(figure)))} |`);
  const least = (time) => Math.min(...rounds.map(time));
  console.log(
    `\nOf the least times, the gain is ${shown(least(({ alone }) => alone.cnnLeast) / least(({ cnnLeast }) => cnnLeast))}.`,
  );
}

await (flags.launched ? measure : report)();
