/** What becomes of a solve that has failed: an error that says why, or NaN. */

import { checkChoice } from "../core/checks.js";
import type { Tensor } from "../core/tensor.js";
import { unless } from "../primitives/check.js";
import { where } from "../primitives/logic.js";
import { castLike } from "../primitives/structural.js";
import { diagnosed } from "./diagnosis.js";

/**
 * The option that every solver has.
 * @group Solvers
 */
export interface FailureOptions {
  /** With `"nan"`, a failure gives NaN for the result and its derivatives, and under `vmap` for that example alone. The default is `"throw"`. */
  readonly onFailure?: "throw" | "nan";
}

export interface Failure {
  /** The operation that the user called. */
  readonly name: string;
  readonly givesNaN: boolean;
  readonly cause: string;
  readonly fix: string;
  /** Puts the figures of the evidence into words, which go on from the cause. */
  readonly describe: (...figures: number[]) => string;
}

/** Whether a solve failed, then scalars that say how. */
export type Evidence = readonly Tensor[];

export interface Solution {
  readonly x: Tensor;
  readonly evidence: Evidence;
}

export const givesNaN = (name: string, { onFailure = "throw" }: FailureOptions): boolean =>
  checkChoice(name, "onFailure", onFailure, ["throw", "nan"]) === "nan";

export const figure = (value: number): string => `${Number(value.toPrecision(3))}`;

/** `value`, unless the solve failed. It is linear in `value`, and passes the failure on to every derivative. */
export function enforced(failure: Failure, evidence: Evidence, value: Tensor): Tensor {
  const { name, cause, fix, describe } = failure;
  if (failure.givesNaN) return value.mul(castLike(where(evidence[0], Number.NaN, 1), value.type));
  const explain = (figures: number[]): string => `${name}: ${cause}${describe(...figures)}; ${fix}`;
  return unless(diagnosed(evidence, explain), value, `${name}: ${cause}; ${fix}`);
}
