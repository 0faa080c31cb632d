/** Circular and hyperbolic functions. Derivatives are in forms that neither cancel nor overflow early. */

import type { Tensor } from "../core/tensor.js";
import * as math from "../kernels/math/index.js";
import { add, div, hypot, mul, neg, sqrt, square, sub } from "./arithmetic.js";
import { type BinaryOperation, binary, type UnaryOperation, unary } from "./elementwise.js";

const saves = { inputs: [0] };
const ranges = [[-0.875, 0.875]] as const;

const oneMinusSquare = (x: Tensor): Tensor => mul(sub(1, x), add(x, 1));
const overSquare = (x: Tensor, length: Tensor): Tensor => div(div(x, length), length);

/**
 * The sine.
 * @group Unary
 */
export const sin: UnaryOperation = unary("Sin", {
  kernel: math.sin,
  saves,
  partials: [(t, inputs) => mul(t, cos(inputs[0]))],
});

/**
 * The cosine.
 * @group Unary
 */
export const cos: UnaryOperation = unary("Cos", {
  kernel: math.cos,
  saves,
  partials: [(t, inputs) => mul(t, neg(sin(inputs[0])))],
});

/**
 * The tangent.
 * @group Unary
 */
export const tan: UnaryOperation = unary("Tan", {
  kernel: math.tan,
  saves: { outputs: [0] },
  partials: [(t, _, y) => mul(t, add(square(y), 1))],
  ranges,
});

/**
 * The inverse sine.
 * @group Unary
 */
export const asin: UnaryOperation = unary("Asin", {
  kernel: math.asin,
  saves,
  partials: [(t, [x]) => div(t, sqrt(oneMinusSquare(x)))],
  ranges,
});

/**
 * The inverse cosine.
 * @group Unary
 */
export const acos: UnaryOperation = unary("Acos", {
  kernel: math.acos,
  saves,
  partials: [(t, [x]) => neg(div(t, sqrt(oneMinusSquare(x))))],
  ranges,
});

/**
 * The inverse tangent.
 * @group Unary
 */
export const atan: UnaryOperation = unary("Atan", {
  kernel: math.atan,
  saves,
  partials: [(t, [x]) => overSquare(t, hypot(x, 1))],
});

/**
 * The angle of the point whose y coordinate is `a` and whose x coordinate is `b`.
 * @group Binary
 */
export const atan2: BinaryOperation = binary("Atan2", {
  kernel: math.atan2,
  saves: { inputs: [0, 1] },
  partials: [(t, [y, x]) => mul(t, overSquare(x, hypot(x, y))), (t, [y, x]) => mul(t, neg(overSquare(y, hypot(x, y))))],
});

/**
 * The hyperbolic sine.
 * @group Unary
 */
export const sinh: UnaryOperation = unary("Sinh", {
  kernel: math.sinh,
  saves,
  partials: [(t, [x]) => mul(t, cosh(x))],
});

/**
 * The hyperbolic cosine.
 * @group Unary
 */
export const cosh: UnaryOperation = unary("Cosh", {
  kernel: math.cosh,
  saves,
  partials: [(t, [x]) => mul(t, sinh(x))],
});

/**
 * The hyperbolic tangent.
 * @group Unary
 */
export const tanh: UnaryOperation = unary("Tanh", {
  kernel: math.tanh,
  saves,
  partials: [(t, inputs) => mul(t, sech2(inputs[0]))],
});

/** The slope of tanh. `1 - tanh²` would round to 0 in the tails. */
export const sech2: UnaryOperation = unary("Sech2", {
  kernel: math.sech2,
  saves: { inputs: [0], outputs: [0] },
  partials: [(t, [x], y) => mul(t, mul(mul(y, tanh(x)), -2))],
});

/**
 * The inverse hyperbolic sine.
 * @group Unary
 */
export const asinh: UnaryOperation = unary("Asinh", {
  kernel: math.asinh,
  saves,
  partials: [(t, [x]) => div(t, hypot(x, 1))],
});

/**
 * The inverse hyperbolic cosine.
 * @group Unary
 */
export const acosh: UnaryOperation = unary("Acosh", {
  kernel: math.acosh,
  saves,
  partials: [(t, [x]) => div(div(t, sqrt(sub(x, 1))), sqrt(add(x, 1)))],
  ranges: [[1.125, 8]],
});

/**
 * The inverse hyperbolic tangent.
 * @group Unary
 */
export const atanh: UnaryOperation = unary("Atanh", {
  kernel: math.atanh,
  saves,
  partials: [(t, [x]) => div(t, oneMinusSquare(x))],
  ranges,
});
