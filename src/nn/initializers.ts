/** First values of weights `[..., inputs, outputs]`. Any leading axes are a convolution's window. */

import { checkOptions, checkShape, checkSize, checkSurplus } from "../core/checks.js";
import { show } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { DType } from "../kernels/dtype.js";
import { type Shape, sizeOf } from "../kernels/layout.js";
import { mul } from "../primitives/arithmetic.js";
import { uniform } from "../random/continuous.js";
import { checkKey } from "../random/keys.js";
import { truncatedNormal } from "../random/quantiles.js";

/**
 * Options of {@link glorotUniform} and {@link heNormal}.
 * @group Initialisers
 */
export interface InitializerOptions {
  /** The default is float32, or what `setDefaultFloat` set. */
  readonly dtype?: DType;
}

function fansOf(name: string, key: Tensor, shape: Shape, options: InitializerOptions): [fanIn: number, fanOut: number] {
  checkKey(name, key);
  checkOptions(name, options, ["dtype"]);
  if (checkShape(name, shape).length < 2)
    throw new RangeError(`${name}: the shape is ${show(shape)}; give [..., inputs, outputs], and use zeros for a bias`);
  checkSize(name, { shape, dtype: "float64" });
  return [Math.max(sizeOf(shape.slice(0, -1)), 1), sizeOf(shape.toSpliced(-2, 1))];
}

/**
 * Uniform weights `[..., inputs, outputs]` with the variance `2 / (fanIn + fanOut)`.
 * @group Initialisers
 */
export function glorotUniform(key: Tensor, shape: Shape, options: InitializerOptions = {}): Tensor {
  checkSurplus("glorotUniform", arguments, 3);
  const [fanIn, fanOut] = fansOf("glorotUniform", key, shape, options);
  return mul(uniform(key, shape, { ...options, min: -1, max: 1 }), Math.sqrt(6 / (fanIn + fanOut)));
}

/** Of a standard normal variable that is cut at ±2. */
const TRUNCATED_DEVIATION = 0.8796256610342398;

/**
 * Weights `[..., inputs, outputs]` with the variance `2 / fanIn`. As in JAX, they are normal and cut at two deviations.
 * @group Initialisers
 */
export function heNormal(key: Tensor, shape: Shape, options: InitializerOptions = {}): Tensor {
  checkSurplus("heNormal", arguments, 3);
  const [fanIn] = fansOf("heNormal", key, shape, options);
  return mul(truncatedNormal(key, -2, 2, shape, options), Math.sqrt(2 / fanIn) / TRUNCATED_DEVIATION);
}
