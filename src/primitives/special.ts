/** The Gaussian and gamma families. */

import { apply } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import * as math from "../kernels/math/index.js";
import { mul, neg, saturate } from "./arithmetic.js";
import { elementwisePrimitive, type UnaryOperation, unary } from "./elementwise.js";

const saves = { inputs: [0] };
const POSITIVE = [0.5, 6] as const;

/** The normal density is 0 past this, in every dtype. */
export const GAUSSIAN_REACH = 40;

export const normalPdf: UnaryOperation = unary("NormalPdf", {
  kernel: math.normalPdf,
  saves: { inputs: [0], outputs: [0] },
  partials: [(t, [x], y) => mul(t, neg(mul(saturate(x, GAUSSIAN_REACH), y)))],
});

export const normalCdf: UnaryOperation = unary("NormalCdf", {
  kernel: math.normalCdf,
  saves,
  partials: [(t, [x]) => mul(t, normalPdf(x))],
});

const erfSlope = (x: Tensor): Tensor => mul(normalPdf(mul(x, Math.SQRT2)), 2 * Math.SQRT2);

/**
 * The error function.
 * @group Unary
 */
export const erf: UnaryOperation = unary("Erf", {
  kernel: math.erf,
  saves,
  partials: [(t, [x]) => mul(t, erfSlope(x))],
});

/**
 * `1 - erf(x)`, accurate for large `x`.
 * @group Unary
 */
export const erfc: UnaryOperation = unary("Erfc", {
  kernel: math.erfc,
  saves,
  partials: [(t, [x]) => mul(t, neg(erfSlope(x)))],
});

/**
 * The logarithm of the absolute value of the gamma function.
 * @group Unary
 * @example
 * ```ts
 * import { lgamma } from "cotangent";
 *
 * console.log(lgamma([1, 3, 5]).exp().round()); // Tensor float32[3] [1, 2, 24]
 * ```
 */
export const lgamma: UnaryOperation = unary("Lgamma", {
  kernel: math.lgamma,
  saves,
  partials: [(t, [x]) => mul(t, digamma(x))],
  ranges: [POSITIVE],
});

/**
 * The derivative of {@link lgamma}.
 * @group Unary
 */
export const digamma: UnaryOperation = unary("Digamma", {
  kernel: math.digamma,
  saves,
  partials: [(t, [x]) => mul(t, polygammaOf(x, 1))],
  ranges: [POSITIVE],
});

const polygammaPrimitive = elementwisePrimitive<number>("Polygamma", {
  kernel: math.polygamma,
  saves,
  partials: [(t, [x], _, order) => mul(t, polygammaOf(x, order + 1))],
  samples: [1, 2].map((params) => ({ inputs: [{ shape: [5], range: POSITIVE }], params })),
});

export function polygammaOf(x: Tensor, order: number): Tensor {
  return apply(polygammaPrimitive, [x], order)[0];
}
