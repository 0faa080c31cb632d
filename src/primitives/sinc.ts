import { checkSurplus } from "../core/checks.js";
import type { AnyPrimitive } from "../core/primitive.js";
import { apply } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { sinc as sincKernel } from "../kernels/math/cardinal.js";
import { mul } from "./arithmetic.js";
import { elementwisePrimitive } from "./elementwise.js";
import { toFloat } from "./operands.js";

/** Its parameter is the order of the derivative, since the quotient rule would cancel near 0. */
const sincPrimitive: AnyPrimitive<number> = elementwisePrimitive<number>("Sinc", {
  kernel: sincKernel,
  saves: { inputs: [0] },
  partials: [(t, inputs, _, order) => mul(t, apply(sincPrimitive, inputs, order + 1)[0])],
  samples: [0, 1].map((params) => ({ inputs: [{ shape: [5] }], params })),
});

/**
 * `sin(πx) / (πx)`, which is 1 at 0. Its derivatives of every order are right there too.
 * @group Unary
 * @example
 * ```ts
 * import { grad, sinc } from "cotangent";
 *
 * console.log(sinc(0).item(), grad(grad(sinc))(0).item().toFixed(4)); // 1 -3.2899
 * ```
 */
export function sinc(x: TensorLike): Tensor {
  checkSurplus("sinc", arguments, 1);
  return apply(sincPrimitive, [toFloat("sinc", x)], 0)[0];
}
