import { checkSurplus } from "../core/checks.js";
import { usesHostMemory } from "../core/placement.js";
import { show } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { div, mul, nonZero, sub } from "../primitives/arithmetic.js";
import { checkFits } from "../primitives/fits.js";
import { less, where } from "../primitives/logic.js";
import { inFloat32, toFloat } from "../primitives/operands.js";
import { ensureDType, identity } from "../primitives/structural.js";
import { to } from "../primitives/transfer.js";
import { draw } from "../random/draw.js";
import { checkKey } from "../random/keys.js";

/**
 * Zeroes each element with probability `rate`, and scales the others by `1 / (1 - rate)`, which keeps the mean.
 * For inference, pass a rate of 0 or leave the call out.
 * @example
 * ```ts
 * import { dropout, ones, random } from "cotangent";
 *
 * console.log(dropout(random.key(0), ones([3]), 0.5).toArray()); // [ 0, 0, 2 ]
 * ```
 * @group Networks
 */
export function dropout(key: Tensor, x: TensorLike, rate: number | Tensor): Tensor {
  const name = "dropout";
  checkSurplus(name, arguments, 3);
  checkKey(name, key);
  const values = toFloat(name, x);
  if (typeof rate !== "object" && !(typeof rate === "number" && rate >= 0 && rate <= 1))
    throw new RangeError(`${name}: rate is ${show(rate)}; give the probability of dropping, from 0 to 1`);
  if (rate === 0) return identity(values);
  const kept = sub(1, checkFits(name, "rate", toFloat(name, rate), values.shape));
  // The mask is drawn where the values are, not where the key is.
  const local = usesHostMemory(values.device) ? key : to(key, values.device);
  const isKept = less(draw(name, local, { distribution: "uniform", shape: values.shape, dtype: "float32" }), kept);
  return inFloat32(values, (wide) => where(isKept, mul(wide, ensureDType(div(1, nonZero(kept)), wide.dtype)), 0));
}
