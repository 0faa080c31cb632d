import { dot } from "./layers.js";
import { probesFor, project } from "./probes.js";

/** @import { ExpectedOutput } from "./expected.js" */
/** @typedef {{ dtype: string, hasKinks?: boolean, isJsPeer?: boolean }} Conditions */

/** @type {(output: ExpectedOutput, conditions: Conditions) => number} */
function toleranceFor({ name, length }, { dtype, hasKinks }) {
  if (dtype === "float64") return name === "value" ? 1e-10 : 1e-6;
  // A peer that sums a million float32 values in order is inaccurate, but not wrong.
  if (name === "value") return length === 1 ? 1e-3 : 1e-4;
  return hasKinks ? 1e-2 : 2e-4;
}

/**
 * Errors are relative to an output's norm, which is the typical size of its projection.
 * @param {ArrayLike<number>[]} outputs
 * @param {ExpectedOutput[]} expected
 * @param {Conditions} conditions
 * @returns {{ mismatch: string } | { largestError: number, note?: string }}
 */
export function compare(outputs, expected, conditions) {
  let largestError = 0;
  for (const [i, wanted] of expected.entries()) {
    const { name, length, projections } = wanted;
    const output = outputs[i];
    if (output?.length !== length) return { mismatch: `${name} has ${output?.length} elements, not ${length}` };
    const norm = Math.sqrt(dot(output, output));
    if (!Number.isFinite(norm)) return { mismatch: `${name} is not finite` };
    const errors = probesFor(length).map(
      (probe, k) => Math.abs(project(output, probe) - projections[k]) / Math.max(norm, Math.abs(projections[k])),
    );
    const error = Math.max(...errors);
    if (error > toleranceFor(wanted, conditions)) {
      if (!conditions.isJsPeer || conditions.dtype !== "float64")
        return { mismatch: `${name} has relative error ${error.toPrecision(2)}` };
      // tfjs has no float64 and jax-js computes some float64 functions in float32. They still count as rivals.
      return { ...compare(outputs, expected, { ...conditions, dtype: "float32" }), note: "accurate only to float32" };
    }
    largestError = Math.max(largestError, error);
  }
  return { largestError };
}
