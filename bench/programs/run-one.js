// Times one program, and prints the result as JSON: node run-one.js SUITE/NAME SECONDS [NATIVE_CACHE].
// run_one.py does the same for JAX.
import { explain, jit, tree } from "../../dist/index.js";
import { peakBytes } from "../hosts/memory.js";
import { SUITES } from "./catalog.js";
import { noise } from "./inputs.js";

/**
 * @typedef {object} Program
 * @property {() => unknown[]} inputs
 * @property {(...inputs: any[]) => unknown} f It is compiled and timed, unless it `isEager`.
 * @property {boolean} [isEager]
 * @property {string} [twin] The JAX program that gives the same answer, if that has another name.
 * @property {number} [tolerance] Relative to the norm of a result. The default suits its dtype.
 *
 * @typedef {{ ms: number, firstMs: number, checksums: number[][], peakBytes?: number, kernels?: number, dtype?: string }} Result
 */

/** The norm of each result, and two projections of it. */
const checksumsOf = (result) =>
  tree.leaves(result).map((leaf) => {
    let [squares, first, second] = [0, 0, 0];
    for (const [i, value] of leaf.data().entries()) {
      squares += value * value;
      first += value * noise(8, i % 10007);
      second += value * noise(9, i % 10009);
    }
    return [Math.sqrt(squares), first, second];
  });

/** Milliseconds a call, over at least `leastMs`. */
function timed(call, leastMs) {
  const start = performance.now();
  let calls = 0;
  do {
    call();
    calls++;
  } while (performance.now() - start < leastMs);
  return (performance.now() - start) / calls;
}

const [[suite, name], sampleMs] = [process.argv[2].split("/"), 1000 * Number(process.argv[3])];
if (process.argv[4]) (await import("../../dist/native.js")).useNative({ cacheDirectory: process.argv[4] });
const { inputs, f, isEager } = SUITES[suite][name];
const [run, args] = [isEager ? f : jit(f), inputs()];
let result;
const call = () => {
  result = run(...args);
};
const firstMs = timed(call, 0);
const isSlow = firstMs > 5 * sampleMs;
if (!isSlow) timed(call, sampleMs / 2);
const rounds = Array.from({ length: isSlow ? 1 : firstMs > sampleMs ? 3 : 9 }, () => timed(call, sampleMs / 9));
const ms = rounds.sort((a, b) => a - b)[rounds.length >> 1];
const figures = {
  ms,
  firstMs,
  peakBytes: peakBytes(),
  checksums: checksumsOf(result),
  dtype: tree.leaves(result)[0].dtype,
};
console.log(JSON.stringify({ ...figures, kernels: firstMs < 1000 ? explain(f, ...args).kernels.length : undefined }));
