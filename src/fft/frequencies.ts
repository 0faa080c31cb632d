/** The frequencies of a transform, and their order. */

import {
  type Axes,
  checkAxes,
  checkDType,
  checkInteger,
  checkOptions,
  checkSize,
  checkSurplus,
} from "../core/checks.js";
import type { TensorOptions } from "../core/create.js";
import { defaults } from "../core/default-float.js";
import { isPlainObject } from "../core/key.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { NUMBER } from "../core/type.js";
import { DTYPES } from "../kernels/dtype.js";
import { tensor } from "../library/creation.js";
import { roll } from "../library/layout.js";
import { div, mul, sub } from "../primitives/arithmetic.js";
import { checkFits } from "../primitives/fits.js";
import { less, where } from "../primitives/logic.js";
import { toFloat, toTensor } from "../primitives/operands.js";
import { castLike, ensureDType, identity, iota } from "../primitives/structural.js";

function shifted(name: string, x: TensorLike, axes: Axes, direction: number): Tensor {
  const source = toTensor(name, x);
  const list = checkAxes(name, source, axes);
  return list.reduce((z, axis) => roll(z, direction * (source.shape[axis] >> 1), axis), identity(source));
}

/**
 * Moves the frequency 0 to the centre of these axes, by default all.
 * @group Complex
 */
export function fftshift(x: TensorLike, axes?: Axes): Tensor {
  checkSurplus("fft.fftshift", arguments, 2);
  return shifted("fft.fftshift", x, axes, 1);
}

/**
 * The inverse of {@link fftshift}.
 * @group Complex
 */
export function ifftshift(x: TensorLike, axes?: Axes): Tensor {
  checkSurplus("fft.ifftshift", arguments, 2);
  return shifted("fft.ifftshift", x, axes, -1);
}

/**
 * Options of {@link fftfreq} and {@link rfftfreq}.
 * @group Complex
 */
export interface FrequencyOptions extends TensorOptions {
  /** The spacing of the samples, where the options take its place. */
  readonly d?: number | Tensor;
}

function frequencies(name: string, n: number, spacing: unknown, options: FrequencyOptions, isHalved: boolean): Tensor {
  const given = isPlainObject(spacing) ? (spacing as FrequencyOptions) : options;
  const { d = given === spacing ? 1 : (spacing as number | Tensor), ...place } = checkOptions(name, given, [
    "d",
    "dtype",
    "device",
  ]);
  const step = checkFits(name, "the spacing", toFloat(name, d), []);
  const dtype = checkDType(name, place.dtype ?? (step.type.weak ? defaults.float : step.dtype));
  if (DTYPES[dtype].kind !== "float")
    throw new TypeError(`${name}: the dtype is ${dtype}; give a real floating-point one`);
  const count = checkInteger(name, "n", n, 1) && isHalved ? (n >> 1) + 1 : n;
  checkSize(name, { shape: [count], dtype });
  const index = iota(tensor(0, { device: place.device }), [count], [1]);
  const cycles = isHalved ? index : where(less(index, Math.ceil(n / 2)), index, sub(index, n));
  return ensureDType(div(castLike(cycles, NUMBER), mul(castLike(step, NUMBER), n)), dtype);
}

/**
 * The frequency of each element of a transform of `n` samples that are `d` apart, in cycles for each unit of `d`.
 * @group Complex
 * @example
 * ```ts
 * import { fft } from "cotangent";
 *
 * console.log(fft.fftfreq(4, 0.5).toArray()); // [ 0, 0.5, -1, -0.5 ]
 * ```
 */
export function fftfreq(n: number, d: number | Tensor | FrequencyOptions = 1, options: TensorOptions = {}): Tensor {
  checkSurplus("fft.fftfreq", arguments, 3);
  return frequencies("fft.fftfreq", n, d, options, false);
}

/**
 * The same for the transform of a real signal, whose frequencies are not negative.
 * @group Complex
 */
export function rfftfreq(n: number, d: number | Tensor | FrequencyOptions = 1, options: TensorOptions = {}): Tensor {
  checkSurplus("fft.rfftfreq", arguments, 3);
  return frequencies("fft.rfftfreq", n, d, options, true);
}
