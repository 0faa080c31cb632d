import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { SUITES } from "./catalog.js";

/** @import { Result } from "./run-one.js" */
/** @typedef {{ program: string, cotangent?: Result, jax?: Result, warm?: Result, wasm?: Result, failure?: string }} ProgramRow */

const here = (/** @type {string} */ file) => fileURLToPath(new URL(file, import.meta.url));

/** JAX's checksums, so that answers are checked without Python too. */
const ANSWERS = here("answers.json");

const TOLERANCES = { float64: 1e-8, float32: 1e-3 };

/** @type {(command: string, args: string[]) => Result} */
function resultOf(command, args) {
  const env = { ...process.env, JAX_PLATFORMS: "cpu" };
  const { stdout, stderr, status, error } = spawnSync(command, args, { encoding: "utf8", env });
  if (status !== 0) throw error ?? new Error(stderr.match(/^[\w.]*Error.*/gm)?.at(-1) ?? `${command} failed`);
  return JSON.parse(stdout);
}

/** @type {(found: number[][], expected: number[][], tolerance: number) => boolean} */
const agrees = (found, expected, tolerance) =>
  found.length === expected.length &&
  expected.every((sums, i) => sums.every((sum, k) => Math.abs(found[i][k] - sum) <= tolerance * sums[0]));

/** Runs each program in a process of its own, and then its twin. @type {(options: import("../options.js").Options) => ProgramRow[]} */
export function runPrograms({ programs, python, seconds, record, nativeCache }) {
  const answers = JSON.parse(readFileSync(ANSWERS, "utf8"));
  const twins = new Map();
  const rows = programs.map((program) => {
    const [suite, name] = program.split("/");
    const { twin = name, tolerance } = SUITES[suite][name];
    const key = `${suite}/${twin}`;
    try {
      const run = (...args) => resultOf(process.execPath, [here("run-one.js"), program, ...args]);
      const cotangent = run(`${seconds}`, nativeCache ?? "");
      const [warm, wasm] = nativeCache ? [run("0", nativeCache), run("0")] : [];
      if (python && !twins.has(key)) twins.set(key, resultOf(python, ["-B", here("run_one.py"), key, `${seconds}`]));
      const jax = twins.get(key);
      answers[key] = jax?.checksums ?? answers[key];
      if (!agrees(cotangent.checksums, answers[key], tolerance ?? TOLERANCES[cotangent.dtype]))
        throw new Error(`wrong: ${JSON.stringify(cotangent.checksums)}, where JAX has ${JSON.stringify(answers[key])}`);
      console.error(`${program.padEnd(34)} ${cotangent.ms.toFixed(3)} ms${jax ? `, JAX ${jax.ms.toFixed(3)} ms` : ""}`);
      return { program, cotangent, jax, warm, wasm };
    } catch (error) {
      console.error(`${program.padEnd(34)} ${error.message}`);
      return { program, failure: error.message };
    }
  });
  if (record) writeFileSync(ANSWERS, `${JSON.stringify(answers, null, 2)}\n`);
  return rows;
}
