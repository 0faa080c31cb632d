/** Running extremes and log-sum-exp, in logarithmic depth. */

import { checkReal, checkSurplus } from "../core/checks.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { logAddExp } from "../primitives/activations.js";
import { maximum, minimum } from "../primitives/arithmetic.js";
import type { BinaryOperation } from "../primitives/elementwise.js";
import { type Domain, inFloat32, promote } from "../primitives/operands.js";
import { identity } from "../primitives/structural.js";
import { scanByPairs } from "./associative-scan.js";
import { alongOrFlat } from "./operands.js";

function running(
  name: string,
  combine: BinaryOperation,
  value: TensorLike,
  axis: number | null | undefined,
  domain: Domain,
): Tensor {
  const [x, along] = alongOrFlat(name, checkReal(name, promote(name, [value], domain)[0]), axis);
  return inFloat32(x, (wide) => scanByPairs(([a], [b]) => [combine(a, b)], [identity(wide)], [along])[0]);
}

/**
 * The greatest element so far along an axis, or with no axis of the flattened tensor. Tied elements share the gradient.
 * @group Along an axis
 */
export function cummax(x: TensorLike, axis?: number | null): Tensor {
  checkSurplus("cummax", arguments, 2);
  return running("cummax", maximum, x, axis, "any");
}

/**
 * Like {@link cummax}, for the least.
 * @group Along an axis
 */
export function cummin(x: TensorLike, axis?: number | null): Tensor {
  checkSurplus("cummin", arguments, 2);
  return running("cummin", minimum, x, axis, "any");
}

/**
 * `log(cumsum(exp(x), axis))`, with no overflow or underflow.
 * @group Along an axis
 */
export function logCumSumExp(x: TensorLike, axis?: number | null): Tensor {
  checkSurplus("logCumSumExp", arguments, 2);
  return running("logCumSumExp", logAddExp, x, axis, "float");
}
