import {
  type Axes,
  checkAxes,
  checkAxis,
  checkInteger,
  checkOptions,
  checkReal,
  checkSurplus,
} from "../core/checks.js";
import { showType } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { sizeOf } from "../kernels/layout.js";
import { mean, norm, sum } from "../library/statistics.js";
import { checkEpsilon, spreadOf } from "../networks/deviation.js";
import { div, maximum, mul, sub } from "../primitives/arithmetic.js";
import { add } from "../primitives/elementwise.js";
import { checkFits } from "../primitives/fits.js";
import { broadcastShapes, inFloat32, promote, toFloat } from "../primitives/operands.js";
import { ensureBroadcast, ensureDType, ensureShape, widened } from "../primitives/structural.js";

/**
 * The option of the normalisations.
 * @group Normalisation
 */
export interface EpsilonOptions {
  /** Keeps the divisor from 0. Each function gives its default. */
  readonly epsilon?: number;
}

function epsilonOf(name: string, options: EpsilonOptions, usual: number): number {
  const { epsilon = usual } = checkOptions(name, options, ["epsilon"]);
  checkEpsilon(name, epsilon);
  return epsilon;
}

/**
 * `x / sqrt(mean(x ** 2) + epsilon) * scale`, over the last axis. The default `epsilon` is 1e-6.
 * @group Normalisation
 * @example
 * ```ts
 * import { rmsNorm } from "cotangent/nn";
 *
 * console.log(rmsNorm([2, -2], [1, 3], { epsilon: 0 }).toArray()); // [ 1, -3 ]
 * ```
 */
export function rmsNorm(x: TensorLike, scale: TensorLike = 1, options: EpsilonOptions = {}): Tensor {
  const name = "rmsNorm";
  checkSurplus(name, arguments, 3);
  const epsilon = epsilonOf(name, options, 1e-6);
  const [rows, gain] = promote(name, [x, scale], "float");
  checkAxis(name, checkReal(name, rows), -1);
  checkFits(name, "scale", gain, rows.shape);
  return inFloat32(rows, (wide) => mul(mul(wide, spreadOf(wide, [-1], epsilon, { keepDims: true })[1]), gain));
}

/**
 * Standardises each example of `x`, `[batch, ...pixels, channels]`, over its pixels and each of `groups` runs of channels. Then
 * it scales and offsets each channel. The default `epsilon` is 1e-5.
 * @group Normalisation
 */
export function groupNorm(
  x: TensorLike,
  groups: number,
  scale: TensorLike = 1,
  offset: TensorLike = 0,
  options: EpsilonOptions = {},
): Tensor {
  const name = "groupNorm";
  checkSurplus(name, arguments, 5);
  const epsilon = epsilonOf(name, options, 1e-5);
  const [images, gain, bias] = promote(name, [x, scale, offset], "float");
  const { shape } = checkReal(name, images);
  const size = shape[shape.length - 1] / checkInteger(name, "groups", groups, 1);
  if (shape.length < 2 || size % 1)
    throw new RangeError(
      `${name}: x is ${showType(images)}; give [batch, ...pixels, channels], with channels that split into ${groups} groups`,
    );
  checkFits(name, "scale", gain, shape);
  checkFits(name, "offset", bias, shape);
  return inFloat32(images, (wide) => {
    const grouped = ensureShape(wide, [shape[0], sizeOf(shape.slice(1, -1)), groups, size]);
    const centred = sub(grouped, mean(grouped, [1, 3], { keepDims: true }));
    const [, inverse] = spreadOf(centred, [1, 3], epsilon, { keepDims: true });
    return add(mul(ensureShape(mul(centred, inverse), shape), gain), bias);
  });
}

const unit = (x: Tensor, axis: Axes, ord: number, epsilon: number): Tensor =>
  div(x, maximum(norm(x, axis, { ord, keepDims: true }), epsilon));

/**
 * `x / max(norm(x), epsilon)` along an axis, as in PyTorch. The default `epsilon` is 1e-12.
 * @group Normalisation
 */
export function normalize(
  x: TensorLike,
  axis: Axes = -1,
  options: EpsilonOptions & {
    /** The order of the norm. The default is 2. */
    readonly ord?: number;
  } = {},
): Tensor {
  const name = "normalize";
  checkSurplus(name, arguments, 3);
  const { ord = 2, ...rest } = checkOptions(name, options, ["ord", "epsilon"]);
  const source = toFloat(name, x);
  return inFloat32(source, (wide) => unit(wide, checkAxes(name, source, axis), ord, epsilonOf(name, rest, 1e-12)));
}

/**
 * The cosine of the angle between vectors along an axis of the shape that `a` and `b` broadcast to. A norm counts as at least
 * `epsilon`, whose default is 1e-8.
 * @group Normalisation
 */
export function cosineSimilarity(a: TensorLike, b: TensorLike, axis = -1, options: EpsilonOptions = {}): Tensor {
  const name = "cosineSimilarity";
  checkSurplus(name, arguments, 4);
  const epsilon = epsilonOf(name, options, 1e-8);
  const operands = promote(name, [a, b], "float");
  const shape = broadcastShapes(name, operands);
  const along = checkAxis(name, { shape, dtype: checkReal(name, operands[0]).dtype }, axis);
  const [x, y] = operands.map((operand) => {
    const sizes = shape.map((_, i) => operand.shape[i - shape.length + operand.ndim] ?? 1);
    return unit(ensureBroadcast(widened(operand), sizes.with(along, shape[along])), along, 2, epsilon);
  });
  return ensureDType(sum(mul(x, y), along), operands[0].dtype);
}
