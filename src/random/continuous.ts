/** Draws of floating-point numbers. */

import { checkDType, checkOptions, checkSurplus } from "../core/checks.js";
import { defaults } from "../core/default-float.js";
import { show } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { DTYPES, type DType } from "../kernels/dtype.js";
import type { Shape } from "../kernels/layout.js";
import { cast } from "../library/creation.js";
import { add, mul, sub } from "../primitives/arithmetic.js";
import { checkFits } from "../primitives/fits.js";
import { ensureBroadcast, ensureDType } from "../primitives/structural.js";
import { draw } from "./draw.js";

export function checkFloat(name: string, dtype: DType): DType {
  if (DTYPES[checkDType(name, dtype)].kind === "float") return dtype;
  throw new TypeError(`${name}: cannot draw ${dtype}; give a real floating-point dtype, or use random.randint`);
}

/** Each value in the dtype and shape of `sample`. */
function parameters(name: string, values: Record<string, TensorLike>, { shape, dtype }: Tensor): Tensor[] {
  return Object.entries(values).map(([what, value]) => {
    if (typeof value !== "object" ? !Number.isFinite(value) : value === null)
      throw new RangeError(`${name}: ${what} is ${show(value)}; give a finite number or a tensor`);
    return ensureBroadcast(checkFits(name, what, cast(value, dtype), shape), shape);
  });
}

/**
 * Options of {@link random.uniform}.
 * @group Random
 */
export interface UniformOptions {
  /** The lower bound. The default is 0. */
  readonly min?: TensorLike;
  /** The upper bound. The default is 1. */
  readonly max?: TensorLike;
  /** The default is float32, or what {@link setDefaultFloat} set. */
  readonly dtype?: DType;
}

/**
 * Numbers spread evenly from `min` up to `max`. The result is differentiable in both.
 * @example
 * ```ts
 * import { random } from "cotangent";
 *
 * console.log(random.uniform(random.key(0)).item().toFixed(6)); // 0.947667
 * ```
 * @group Random
 */
export function uniform(key: Tensor, shape: Shape = [], options: UniformOptions = {}): Tensor {
  const name = "random.uniform";
  checkSurplus(name, arguments, 3);
  const { min = 0, max = 1, dtype = defaults.float } = checkOptions(name, options, ["min", "max", "dtype"]);
  if (typeof min === "number" && typeof max === "number" && min > max)
    throw new RangeError(`${name}: min is ${min} and max is ${max}; give a min that is at most max`);
  const unit = draw(name, key, { distribution: "uniform", shape, dtype: checkFloat(name, dtype) });
  if (min === 0 && max === 1) return unit;
  const [low, high] = parameters(name, { min, max }, unit);
  return add(mul(unit, sub(high, low)), low);
}

/**
 * Options of {@link random.normal}.
 * @group Random
 */
export interface NormalOptions {
  /** The default is 0. */
  readonly mean?: TensorLike;
  /** The standard deviation. The default is 1. */
  readonly std?: TensorLike;
  /** The default is float32, or what {@link setDefaultFloat} set. */
  readonly dtype?: DType;
}

/**
 * Normally distributed numbers. The result is differentiable in `mean` and `std`.
 * @example
 * ```ts
 * import { random } from "cotangent";
 *
 * const weights = random.normal(random.key(0), [784, 256], { std: 0.05 });
 * console.log(weights.std().item().toFixed(3)); // 0.050
 * ```
 * @group Random
 */
export function normal(key: Tensor, shape: Shape = [], options: NormalOptions = {}): Tensor {
  const name = "random.normal";
  checkSurplus(name, arguments, 3);
  const { mean = 0, std = 1, dtype = defaults.float } = checkOptions(name, options, ["mean", "std", "dtype"]);
  if (typeof std === "number" && std < 0) throw new RangeError(`${name}: std is ${std}; give a number, 0 or more`);
  // Half precision has too few fractions to reach the tails.
  const wide = checkFloat(name, dtype) === "float64" ? dtype : "float32";
  const unit = draw(name, key, { distribution: "normal", shape, dtype: wide });
  if (mean === 0 && std === 1) return ensureDType(unit, dtype);
  const [centre, spread] = parameters(name, { mean, std }, unit);
  return ensureDType(add(mul(unit, spread), centre), dtype);
}
