/** Losses of each example. */

import { checkAxis, checkFlags, checkOptions, checkReal, checkSurplus } from "../core/checks.js";
import { show } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { toSetting } from "../library/operands.js";
import { sum } from "../library/statistics.js";
import { softplus } from "../primitives/activations.js";
import { abs, mul, neg, sub } from "../primitives/arithmetic.js";
import { add } from "../primitives/elementwise.js";
import { exp, log, xlogy } from "../primitives/exponential.js";
import { checkFits } from "../primitives/fits.js";
import { isInf } from "../primitives/float-parts.js";
import { equal, lessEqual, logicalAnd, where } from "../primitives/logic.js";
import { inFloat32, promote } from "../primitives/operands.js";
import { castLike, widened } from "../primitives/structural.js";

/** Broadcasting `[n, 1]` against `[n]` is a common mistake that would give a plausible loss. */
function paired(name: string, what: string, predictions: TensorLike, targets: TensorLike): Tensor[] {
  const [x, y] = promote(name, [predictions, targets], "float");
  return [checkReal(name, x), checkFits(name, what, y, x.shape)];
}

/**
 * Half the square of each error up to `delta`, and linear beyond. The targets broadcast to the predictions.
 * @group Losses
 * @example
 * ```ts
 * import { huber } from "cotangent/nn";
 *
 * console.log(huber([0.5, 3], 0).toArray()); // [ 0.125, 2.5 ]
 * ```
 */
export function huber(
  predictions: TensorLike,
  targets: TensorLike = 0,
  options: {
    /** The default is 1. */
    readonly delta?: number;
  } = {},
): Tensor {
  const name = "huber";
  checkSurplus(name, arguments, 3);
  const { delta = 1 } = checkOptions(name, options, ["delta"]);
  if (typeof delta !== "number" || !(delta > 0))
    throw new RangeError(`${name}: delta is ${show(delta)}; give a number above 0`);
  const [x, y] = paired(name, "targets", predictions, targets);
  return inFloat32(x, (wide) => {
    const error = sub(wide, y);
    return where(lessEqual(abs(error), delta), mul(mul(error, 0.5), error), mul(sub(abs(error), delta / 2), delta));
  });
}

/** `factor * x`, where a factor of 0 wins over an infinity. */
const weighted = (factor: Tensor, x: Tensor): Tensor =>
  mul(factor, where(logicalAnd(equal(factor, 0), isInf(x)), 0, x));

/**
 * The cross-entropy of each logit with its label, a probability from 0 to 1.
 * @group Losses
 */
export function binaryCrossEntropy(
  logits: TensorLike,
  labels: TensorLike,
  options: {
    /** A factor for the term of the positive class. It broadcasts to the logits. */
    readonly posWeight?: TensorLike;
  } = {},
): Tensor {
  const name = "binaryCrossEntropy";
  checkSurplus(name, arguments, 3);
  const { posWeight = 1 } = checkOptions(name, options, ["posWeight"]);
  const [x, given] = paired(name, "labels", logits, labels);
  return inFloat32(x, (wide) => {
    const y = widened(given);
    const factor = castLike(checkFits(name, "posWeight", toSetting(name, posWeight), x.shape), wide.type);
    return add(weighted(mul(y, factor), softplus(neg(wide))), weighted(sub(1, y), softplus(wide)));
  });
}

/**
 * The Kullback–Leibler divergence of each example, as in Optax: the sum over the last axis of
 * `targets * (log(targets) - logPredictions)`. A target of 0 adds nothing, and the slope by it is -Infinity.
 * @group Losses
 */
export function klDivergence(
  logPredictions: TensorLike,
  targets: TensorLike,
  options: {
    /** Whether the targets are logarithms too. */
    readonly logTarget?: boolean;
  } = {},
): Tensor {
  const name = "klDivergence";
  checkSurplus(name, arguments, 3);
  const { logTarget } = checkOptions(name, options, ["logTarget"]);
  checkFlags(name, { logTarget });
  const [x, given] = paired(name, "targets", logPredictions, targets);
  checkAxis(name, x, -1);
  return inFloat32(x, (wide) => {
    const y = widened(given);
    const p = logTarget ? exp(y) : y;
    const isAbsent = equal(p, 0);
    const logP = logTarget ? where(isAbsent, 0, y) : log(where(isAbsent, 1, y));
    const terms = mul(p, sub(logP, where(isAbsent, 0, wide)));
    // At a target of 0 this is 0 too, but has the infinite slope of p log p.
    return sum(logTarget ? terms : where(isAbsent, xlogy(p, p), terms), -1);
  });
}
