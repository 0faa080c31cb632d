import { cbrt as cbrtKernel } from "../kernels/math/arithmetic.js";
import { div, mul, square } from "./arithmetic.js";
import { type UnaryOperation, unary } from "./elementwise.js";

/**
 * The real cube root.
 * @group Unary
 */
export const cbrt: UnaryOperation = unary("Cbrt", {
  kernel: cbrtKernel,
  saves: { outputs: [0] },
  partials: [(t, _, y) => div(t, mul(square(y), 3))],
  ranges: [[0.5, 6]],
});
