/** The error function and the normal distribution. */

import { checkSurplus } from "../core/checks.js";
import type { AnyPrimitive } from "../core/primitive.js";
import { apply } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { erfinv as erfinvKernel } from "../kernels/math/gaussian.js";
import { logNormalCdf, normalQuantile, normalQuantileOfLog, scaledErfc } from "../kernels/math/gaussian-tails.js";
import { toReal } from "../library/pointwise.js";
import { div, mul, saturate, square, sub } from "../primitives/arithmetic.js";
import { elementwisePrimitive, type UnaryOperation, unary } from "../primitives/elementwise.js";
import { exp } from "../primitives/exponential.js";
import { less, where } from "../primitives/logic.js";
import { inFloat32, toFloat } from "../primitives/operands.js";
import { normalCdf, normalPdf } from "../primitives/special.js";

/**
 * The distribution function of the standard normal.
 * @group Normal distribution
 */
export function ndtr(x: TensorLike): Tensor {
  checkSurplus("ndtr", arguments, 1);
  return normalCdf(toReal("ndtr", x));
}

/** Its parameter is the order of the derivative. */
const erfcxPrimitive: AnyPrimitive<number> = elementwisePrimitive<number>("Erfcx", {
  kernel: scaledErfc,
  saves: { inputs: [0] },
  partials: [(t, [x], _, order) => mul(t, erfcxOfOrder(x, order + 1))],
  samples: [0, 1].map((params) => ({ inputs: [{ shape: [5], range: [-1, 4] }], params })),
});

const erfcxOfOrder = (x: Tensor, order: number): Tensor => apply(erfcxPrimitive, [x], order)[0];

/**
 * `exp(x ** 2) * erfc(x)`, which does not underflow.
 * @group Normal distribution
 */
export function erfcx(x: TensorLike): Tensor {
  checkSurplus("erfcx", arguments, 1);
  return erfcxOfOrder(toFloat("erfcx", x), 0);
}

/** Past this, `-x` is all of the hazard. */
const HAZARD_REACH = 2 ** 30;

/** The density over the distribution function. On the left it is `-x` and a small rest, so that no derivative cancels. */
const hazard = (x: Tensor): Tensor =>
  inFloat32(x, (wide) => {
    const scaled = mul(saturate(wide, HAZARD_REACH), -Math.SQRT1_2);
    const rest = mul(div(erfcxOfOrder(scaled, 1), erfcxOfOrder(scaled, 0)), -Math.SQRT1_2);
    return where(less(wide, 0), sub(rest, wide), div(normalPdf(wide), normalCdf(wide)));
  });

/**
 * `log(ndtr(x))`. It and its derivatives are accurate however far out `x` is.
 * @group Normal distribution
 * @example
 * ```ts
 * import { grad } from "cotangent";
 * import { logNdtr } from "cotangent/special";
 *
 * console.log(logNdtr(-100).item().toFixed(3), grad(logNdtr)(-100).item().toFixed(3)); // -5005.524 100.010
 * ```
 */
export const logNdtr: UnaryOperation = unary("LogNdtr", {
  kernel: logNormalCdf,
  saves: { inputs: [0] },
  partials: [(t, [x]) => mul(t, hazard(x))],
});

/** One over the normal density. */
const spacing = (x: Tensor): Tensor => mul(exp(mul(square(x), 0.5)), Math.sqrt(2 * Math.PI));

/**
 * The inverse of {@link ndtr}.
 * @group Normal distribution
 */
export const ndtri: UnaryOperation = unary("Ndtri", {
  kernel: normalQuantile,
  saves: { outputs: [0] },
  partials: [(t, _, y) => mul(t, inFloat32(y, spacing))],
  ranges: [[0.05, 0.95]],
});

/** The inverse of `logNdtr`. */
export const ndtriOfLog: UnaryOperation = unary("NdtriOfLog", {
  kernel: normalQuantileOfLog,
  saves: { outputs: [0] },
  partials: [(t, _, y) => div(t, hazard(y))],
  ranges: [[-6, -0.25]],
});

/**
 * The inverse of `erf`.
 * @group Normal distribution
 */
export const erfinv: UnaryOperation = unary("Erfinv", {
  kernel: erfinvKernel,
  saves: { outputs: [0] },
  partials: [(t, _, y) => mul(t, mul(exp(square(y)), Math.sqrt(Math.PI) / 2))],
  ranges: [[-0.9, 0.9]],
});
