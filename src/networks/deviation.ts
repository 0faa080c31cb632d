/** What the normalisations share. */

import { show } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import { mean, type ReduceOptions } from "../library/statistics.js";
import { add, rsqrt, square } from "../primitives/arithmetic.js";
import { isFiniteNumber, where } from "../primitives/logic.js";
import { castLike } from "../primitives/structural.js";

export function checkEpsilon(name: string, epsilon: number): void {
  if (typeof epsilon !== "number" || !(epsilon >= 0))
    throw new RangeError(`${name}: epsilon is ${show(epsilon)}; give a number, 0 or more`);
}

/**
 * The variance of values whose mean is 0, and `1 / sqrt(variance + epsilon)`. Squares of float32 are taken as weak
 * float64, which holds them all on the CPU. Where they still overflow the inverse is NaN, since 0 would pass for a result.
 */
export function spreadOf(
  centred: Tensor,
  axes: readonly number[],
  epsilon: number,
  options?: ReduceOptions,
): [variance: Tensor, inverse: Tensor] {
  const wide = centred.dtype === "float32" ? castLike(centred, centred.type.with("float64", true)) : centred;
  const variance = mean(square(wide), axes, options);
  const inverse = where(isFiniteNumber(variance), rsqrt(add(variance, epsilon)), Number.NaN);
  return [castLike(variance, centred.type), castLike(inverse, centred.type)];
}
