import fc, { type Arbitrary } from "fast-check";
import { checkFunction, checkInteger, checkOptions, checkSurplus } from "../src/core/checks.js";
import { show } from "../src/core/show.js";
import { isArbitrary } from "./arbitraries.js";
import {
  CHECK_OPTIONS,
  type CheckOptions,
  checkedOptions,
  examine,
  type Failure,
  type Outcome,
  QUORUM,
  tooFewJudged,
} from "./check-gradients.js";
import { argumentRows, type Row, table } from "./report.js";

/**
 * Options of {@link assertGradients}.
 * @group Checking gradients
 */
export interface AssertOptions extends CheckOptions {
  /** How many inputs to try. The default is fast-check's global setting, or 100. */
  readonly numRuns?: number;
  /** Decides the inputs, tangents and cotangents. The default is fast-check's global setting, or a fresh seed. */
  readonly seed?: number;
}

/**
 * Runs {@link checkGradients} on many random inputs, shrinks the first that fails, and throws a report with the seed that
 * replays it. It works in any test runner. Inputs that cannot be judged are passed over, but most must be judged.
 * @param arbitraries One for each argument, or one that gives the whole list of arguments.
 * @example
 * ```ts
 * import type { Tensor } from "cotangent";
 * import { assertGradients, tensors } from "cotangent/proptest";
 *
 * const layer = (x: Tensor, w: Tensor) => x.matmul(w).relu();
 * assertGradients(layer, [tensors({ shape: [2, 3] }), tensors({ shape: [3, 2] })], { numRuns: 20 });
 * ```
 * @group Checking gradients
 */
export function assertGradients<Args extends unknown[]>(
  f: (...args: Args) => unknown,
  arbitraries: NoInfer<{ readonly [Index in keyof Args]: Arbitrary<Args[Index] | number> } | Arbitrary<Readonly<Args>>>,
  options: AssertOptions = {},
): void {
  const name = "assertGradients";
  checkSurplus(name, arguments, 3);
  checkFunction(name, f);
  const global = fc.readConfigureGlobal();
  const { numRuns = global.numRuns ?? 100, seed = global.seed ?? Math.floor(Math.random() * 2 ** 31) } = checkOptions(
    name,
    options,
    [...CHECK_OPTIONS, "numRuns"],
  );
  checkInteger(name, "numRuns", numRuns, 1);
  const checked = checkedOptions(name, { ...options, seed });
  const given: unknown = arbitraries;
  if (!isArbitrary(given) && !(Array.isArray(given) && given.every(isArbitrary)))
    throw new TypeError(`${name}: the arbitraries are ${show(given)}; give one for each argument, such as [tensors()]`);

  const outcomes: Outcome[] = [];
  let last: { args: readonly unknown[]; failure: Failure; cause?: unknown } | undefined;
  const property = fc.property(isArbitrary(given) ? given : fc.tuple(...given), (drawn) => {
    const args = Array.isArray(drawn) ? drawn : [drawn];
    try {
      const outcome = examine(name, f, args, checked);
      if (!outcome.isEmpty) outcomes.push(outcome);
      if (outcome.failure) last = { args, failure: outcome.failure };
      return !outcome.failure;
    } catch (cause) {
      if (fc.PreconditionFailure.isFailure(cause)) throw cause;
      // Shrinking must not trade a wrong derivative for a smaller input that the function merely refuses.
      if (last && !("cause" in last)) return true;
      last = { args, cause, failure: { heading: `the function or its rules threw ${cause}`, rows: [] } };
      return false;
    }
  });
  const details = fc.check(property, { seed, numRuns });
  const replay: Row = ["replay", `{ seed: ${seed}${numRuns > 100 ? `, numRuns: ${numRuns}` : ""} }`];
  if (last) {
    const rows = [...argumentRows("smallest input", "args", last.args), ...last.failure.rows, replay];
    throw new Error(table(`${name}: ${last.failure.heading}`, rows), "cause" in last ? { cause: last.cause } : {});
  }
  const judged = outcomes.reduce((total, outcome) => total + outcome.judged, 0) / outcomes.length;
  if (judged >= QUORUM && !details.failed) return;
  const worst = outcomes.toSorted((a, b) => a.judged - b.judged)[0];
  const { heading, rows } =
    worst && !details.failed
      ? tooFewJudged({ ...worst, judged })
      : { heading: "too few points could be judged: the inputs or results were empty, or were all skipped", rows: [] };
  throw new Error(table(`${name}: ${heading}`, [...rows, replay]));
}
