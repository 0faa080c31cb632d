import { withMask } from "../core/derivative.js";
import type { Tensor } from "../core/tensor.js";
import { select } from "../kernels/expr.js";
import * as math from "../kernels/math/index.js";
import { add, mul, saturate, sub } from "./arithmetic.js";
import { type BinaryOperation, binary, type UnaryOperation, unary } from "./elementwise.js";
import { equal, isFiniteNumber, logicalAnd, logicalNot, notEqual, where } from "./logic.js";
import { unlessExcluded } from "./softmax.js";
import { GAUSSIAN_REACH, normalCdf, normalPdf } from "./special.js";
import { sech2 } from "./trigonometric.js";

const saves = { inputs: [0] };

/** The logistic function's slope is 0 past this, in every dtype. */
const LOGISTIC_REACH = 1000;

/** `y * (1 - y)` would round to 0 in the right tail. */
const sigmoidSlope = (x: Tensor): Tensor => mul(sech2(mul(x, 0.5)), 0.25);

/**
 * `1 / (1 + exp(-x))`.
 * @group Activations
 * @example
 * ```ts
 * import { grad, sigmoid } from "cotangent";
 *
 * console.log(grad(sigmoid)(0).item()); // 0.25
 * ```
 */
export const sigmoid: UnaryOperation = unary("Sigmoid", {
  kernel: math.sigmoid,
  saves,
  partials: [(t, [x]) => mul(t, sigmoidSlope(x))],
});

/**
 * `log(1 + exp(x))`.
 * @group Activations
 * @example
 * ```ts
 * import { softplus } from "cotangent";
 *
 * console.log(softplus([-1000, 1000])); // Tensor float32[2] [0, 1000]
 * ```
 */
export const softplus: UnaryOperation = unary("Softplus", {
  kernel: math.softplus,
  saves,
  partials: [(t, [x]) => mul(t, sigmoid(x))],
});

/** `t` where the output `y` of `relu` is positive. Elsewhere it is `y` itself, so 0 or NaN. */
const reluGate: BinaryOperation = binary("ReluGate", {
  kernel: (t, y) => select(y.gt(0), t, y),
  linear: [[0]],
  selects: true,
  fills: true,
  ignoresInput: (index) => index === 1,
  masked([t, y], [live]) {
    const isOpen = notEqual(y, 0);
    return live ? withMask(where(live, reluGate(t, y), 0), logicalAnd(live, isOpen)) : withMask(reluGate(t, y), isOpen);
  },
  saves: { inputs: [1] },
  partials: [(t, [, y]) => reluGate(t, y), null],
  ranges: [
    [-2, 2],
    [0.25, 2],
  ],
});

/**
 * `max(x, 0)`. Its gradient at 0 is 0.
 * @group Activations
 * @example
 * ```ts
 * import { relu } from "cotangent";
 *
 * console.log(relu([-1, 0, 2])); // Tensor float32[3] [0, 0, 2]
 * ```
 */
export const relu: UnaryOperation = unary("Relu", {
  domain: "number",
  kernel: (x) => x.atLeast(0),
  kinks: ([x]) => equal(x, 0),
  selects: true,
  fills: true,
  saves: { outputs: [0] },
  partials: [(t, _, y) => reluGate(t, y)],
});

/**
 * `x * sigmoid(x)`.
 * @group Activations
 */
export const silu: UnaryOperation = unary("Silu", {
  kernel: (x) => x.atLeast(-LOGISTIC_REACH).mul(math.sigmoid(x)),
  saves,
  partials: [(t, [x]) => mul(t, add(sigmoid(x), mul(saturate(x, LOGISTIC_REACH), sigmoidSlope(x))))],
});

export const exactGelu: UnaryOperation = unary("Gelu", {
  kernel: (x) => x.atLeast(-GAUSSIAN_REACH).mul(math.normalCdf(x)),
  saves,
  partials: [(t, [x]) => mul(t, add(normalCdf(x), mul(saturate(x, GAUSSIAN_REACH), normalPdf(x))))],
});

/** The share of `a` in `exp(a) + exp(b)`. Two masked terms have none. */
function shareOf(a: Tensor, b: Tensor): Tensor {
  const sameInfinity = logicalAnd(equal(a, b), logicalNot(isFiniteNumber(a)));
  return sigmoid(sub(a, where(sameInfinity, 0, b)));
}

/**
 * `log(exp(a) + exp(b))`, without overflow.
 * @group Binary
 * @example
 * ```ts
 * import { logAddExp } from "cotangent";
 *
 * console.log(logAddExp(1000, 1000).item()); // 1000.6931471805599
 * ```
 */
export const logAddExp: BinaryOperation = binary("LogAddExp", {
  kernel: math.logAddExp,
  saves: { inputs: [0, 1] },
  selects: true,
  fills: true,
  partials: [
    (t, [a, b]) => unlessExcluded(a, mul(t, shareOf(a, b))),
    (t, [a, b]) => unlessExcluded(b, mul(t, shareOf(b, a))),
  ],
});
