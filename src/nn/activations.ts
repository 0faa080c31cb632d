import { checkAxis, checkSurplus } from "../core/checks.js";
import { showType } from "../core/show.js";
import { withKinks } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { toReal } from "../library/pointwise.js";
import { sigmoid, softplus } from "../primitives/activations.js";
import { abs, div, mul, saturate } from "../primitives/arithmetic.js";
import { add } from "../primitives/elementwise.js";
import { expm1 } from "../primitives/exponential.js";
import { equal, greater, greaterEqual, lessEqual, where } from "../primitives/logic.js";
import { inFloat32 } from "../primitives/operands.js";
import { sliceAxis } from "../primitives/slicing.js";
import { tanh } from "../primitives/trigonometric.js";

/**
 * The first half along an axis, times the sigmoid of the second.
 * @group Activations
 */
export function glu(x: TensorLike, axis = -1): Tensor {
  checkSurplus("glu", arguments, 2);
  const source = toReal("glu", x);
  const along = checkAxis("glu", source, axis);
  const half = source.shape[along] / 2;
  if (half % 1) throw new RangeError(`glu: axis ${along} of ${showType(source)} has an odd size; give one that halves`);
  return inFloat32(source, (wide) => mul(sliceAxis(wide, along, 0, half), sigmoid(sliceAxis(wide, along, half, half))));
}

/** Klambauer and others' constants, which keep a mean of 0 and a variance of 1. */
const [SELU_ALPHA, SELU_SCALE] = [1.6732632423543772, 1.0507009873554805];

/**
 * The scaled exponential linear unit.
 * @group Activations
 */
export function selu(x: TensorLike): Tensor {
  checkSurplus("selu", arguments, 1);
  return inFloat32(toReal("selu", x), (wide) => {
    const result = mul(where(greater(wide, 0), wide, mul(expm1(wide), SELU_ALPHA)), SELU_SCALE);
    return withKinks("selu", result, () => equal(wide, 0));
  });
}

/** The gate of `mish` is exactly 0 or 1 past this. */
const GATE_REACH = 800;

/**
 * `x * tanh(softplus(x))`.
 * @group Activations
 */
export function mish(x: TensorLike): Tensor {
  checkSurplus("mish", arguments, 1);
  return inFloat32(toReal("mish", x), (wide) => {
    const near = saturate(wide, GATE_REACH);
    return where(greater(wide, GATE_REACH), wide, mul(near, tanh(softplus(near))));
  });
}

/**
 * `x * clip(x + 3, 0, 6) / 6`. At -3 and 3 its slope is that of the outer piece.
 * @group Activations
 */
export function hardSwish(x: TensorLike): Tensor {
  checkSurplus("hardSwish", arguments, 1);
  return inFloat32(toReal("hardSwish", x), (wide) => {
    const result = where(lessEqual(wide, -3), 0, where(greaterEqual(wide, 3), wide, mul(wide, div(add(wide, 3), 6))));
    return withKinks("hardSwish", result, () => equal(abs(wide), 3));
  });
}
