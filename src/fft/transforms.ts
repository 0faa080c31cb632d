/** Discrete Fourier transforms along one axis. */

import { checkAxis, checkChoice, checkInteger, checkOptions, checkSize, checkSurplus } from "../core/checks.js";
import { defaults } from "../core/default-float.js";
import { showType } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { isComplex, isDifferentiable } from "../core/type.js";
import { sizeOf } from "../kernels/layout.js";
import * as lazy from "../kernels/lazy.js";
import { real } from "../library/complex.js";
import { add, mul } from "../primitives/arithmetic.js";
import { conjugate } from "../primitives/complex-parts.js";
import { linear } from "../primitives/linear.js";
import { equal, logicalOr, where } from "../primitives/logic.js";
import { joinDTypes, toTensor } from "../primitives/operands.js";
import { concatAlong, replaced, sliceAxis } from "../primitives/slicing.js";
import { constantLike, ensureDType, iota, moveAxis } from "../primitives/structural.js";
import { inverseRows, radicesOf, transformRows } from "./passes.js";

interface FourierParams {
  readonly inverse: boolean;
  readonly scale: number;
}

const fourier: (z: Tensor, params: FourierParams) => Tensor = linear<FourierParams>({
  name: "Fft",
  mixes: (rank) => [rank - 1],
  shape: (z) => z,
  complexKernel([z], { inverse, scale }, [{ shape }]) {
    const rows = z.map((plane) => lazy.reshape(plane, [sizeOf(shape.slice(0, -1)), shape[shape.length - 1]]));
    const planes = (inverse ? inverseRows : transformRows)(rows).map((plane) => lazy.reshape(plane, shape));
    const factor = lazy.literal(lazy.typeOf(z[0]), scale, shape);
    return [scale === 1 ? planes : planes.map((plane) => lazy.map((x, y) => x.mul(y), [plane, factor]))];
  },
  transpose: (cotangent, { inverse, scale }) => fourier(cotangent, { inverse: !inverse, scale }),
  samples: [
    { inputs: [{ shape: [2, 6], dtype: "complex128" }], params: { inverse: false, scale: 1 } },
    { inputs: [{ shape: [11], dtype: "complex128" }], params: { inverse: true, scale: 0.5 } },
  ],
});

/** Past this, the chirp of a length with a large prime factor cannot be reduced in 32-bit integers. */
const MAX_AWKWARD_LENGTH = 2 ** 25;

/** The argument as a complex tensor, and the length of the transform. */
function prepare(name: string, x: Tensor, n?: number | null, usual = (size: number) => size): [Tensor, number] {
  const axis = x.ndim - 1;
  const length = checkInteger(name, `the length n for ${showType(x)}`, n ?? usual(x.shape[axis]), 1);
  const dtype = joinDTypes(isDifferentiable(x) ? x.dtype : defaults.float, "complex64");
  checkSize(name, { shape: replaced(x.shape, axis, length), dtype });
  if (length > MAX_AWKWARD_LENGTH && !radicesOf(length))
    throw new RangeError(`${name}: the length ${length} is past 2^25 and has a prime factor above 7; pad it with n`);
  return [ensureDType(x, dtype), length];
}

/** Cuts the last axis to `length`, or pads it with zeros. */
function resized(z: Tensor, length: number): Tensor {
  const axis = z.ndim - 1;
  const missing = length - z.shape[axis];
  if (missing <= 0) return missing === 0 ? z : sliceAxis(z, axis, 0, length);
  return concatAlong([z, constantLike({ shape: replaced(z.shape, axis, missing), dtype: z.dtype }, 0)], axis);
}

/** The frequencies 0 to n / 2. The two that are their own mirror images are made real, and `paired` maps the others. */
function halfSpectrum(z: Tensor, n: number, paired: (half: Tensor) => Tensor): Tensor {
  const count = (n >> 1) + 1;
  const half = resized(z, count);
  const frequency = iota(half, [count], [1]);
  return where(logicalOr(equal(frequency, 0), equal(mul(frequency, 2), n)), real(half), paired(half));
}

/**
 * The option of the transforms.
 * @group Complex
 */
export interface FftOptions {
  /** Which way divides by the length: `"backward"`, the default, or `"forward"`. With `"ortho"`, both divide by its root. */
  readonly norm?: "backward" | "forward" | "ortho";
}

type Pass = (z: Tensor, n: number, inverse: boolean) => Tensor;

/** @param isInverse Whether it counts as the backward way for `norm`. */
const along =
  (isInverse: boolean, transform: (name: string, x: Tensor, n: number | null | undefined, pass: Pass) => Tensor) =>
  (name: string, value: TensorLike, n: number | null | undefined, axis: number, options: FftOptions): Tensor => {
    const { norm = "backward" } = checkOptions(name, options, ["norm"]);
    checkChoice(name, "norm", norm, ["backward", "forward", "ortho"]);
    const x = toTensor(name, value);
    const [from, last] = [checkAxis(name, x, axis), x.ndim - 1];
    const pass: Pass = (z, length, inverse) => {
      const scale = norm === "ortho" ? 1 / Math.sqrt(length) : (norm === "backward") === isInverse ? 1 / length : 1;
      return fourier(resized(z, length), { inverse, scale });
    };
    return moveAxis(transform(name, moveAxis(x, from, last), n, pass), last, from);
  };

function ofRealSignal(name: string, signal: Tensor, n: number | null | undefined, pass: Pass): Tensor {
  if (isComplex(signal))
    throw new TypeError(`${name}: ${showType(signal)} is not real; use fft.fft, or apply it to real(z)`);
  const [z, length] = prepare(name, signal, n);
  return halfSpectrum(pass(z, length, false), length, (half) => half);
}

function toRealSignal(name: string, x: Tensor, n: number | null | undefined, pass: Pass): Tensor {
  const [z, length] = prepare(name, x, n, (size) => 2 * (size - 1));
  // A frequency and its mirror image add up to twice the real part of either.
  const doubled = halfSpectrum(z, length, (half) => add(half, half));
  return real(pass(doubled, length, true));
}

export const complexForward = along(false, (name, x, n, pass) => pass(...prepare(name, x, n), false));
export const complexBackward = along(true, (name, x, n, pass) => pass(...prepare(name, x, n), true));
export const realForward = along(false, ofRealSignal);
export const realBackward = along(true, toRealSignal);

/**
 * The discrete Fourier transform along an axis, which is first cut or padded with zeros to length `n` if that is given.
 * The result is complex128 for double-precision input, and complex64 otherwise.
 * @group Complex
 * @example
 * ```ts
 * import { fft } from "cotangent";
 *
 * console.log(fft.fft([1, 2, 3, 4]).real().toArray()); // [ 10, -2, -2, -2 ]
 * ```
 */
export function fft(x: TensorLike, n?: number | null, axis = -1, options: FftOptions = {}): Tensor {
  checkSurplus("fft.fft", arguments, 4);
  return complexForward("fft.fft", x, n, axis, options);
}

/**
 * The inverse of {@link fft}. It divides by the length.
 * @group Complex
 * @example
 * ```ts
 * import { fft } from "cotangent";
 *
 * console.log(fft.ifft(fft.fft([1, 2, 3, 4])).real().toArray()); // [ 1, 2, 3, 4 ]
 * ```
 */
export function ifft(x: TensorLike, n?: number | null, axis = -1, options: FftOptions = {}): Tensor {
  checkSurplus("fft.ifft", arguments, 4);
  return complexBackward("fft.ifft", x, n, axis, options);
}

/**
 * The transform of real input of length `n`, at the `floor(n / 2) + 1` frequencies that are not negative.
 * @group Complex
 * @example
 * ```ts
 * import { fft } from "cotangent";
 *
 * console.log(fft.rfft([1, 2, 3, 4]).imag().toArray()); // [ 0, 2, 0 ]
 * ```
 */
export function rfft(x: TensorLike, n?: number | null, axis = -1, options: FftOptions = {}): Tensor {
  checkSurplus("fft.rfft", arguments, 4);
  return realForward("fft.rfft", x, n, axis, options);
}

/**
 * The inverse of {@link rfft}: a real signal of length `n`. From m frequencies the default is `2 * (m - 1)`, so an odd
 * length must be given.
 * @group Complex
 * @example
 * ```ts
 * import { fft } from "cotangent";
 *
 * console.log(fft.irfft(fft.rfft([1, 2, 3, 4, 5]), 5).round().toArray()); // [ 1, 2, 3, 4, 5 ]
 * ```
 */
export function irfft(x: TensorLike, n?: number | null, axis = -1, options: FftOptions = {}): Tensor {
  checkSurplus("fft.irfft", arguments, 4);
  return realBackward("fft.irfft", x, n, axis, options);
}

/**
 * The real transform of a signal with Hermitian symmetry, from its first half. `n` is as in {@link irfft}.
 * @group Complex
 */
export function hfft(x: TensorLike, n?: number | null, axis = -1, options: FftOptions = {}): Tensor {
  checkSurplus("fft.hfft", arguments, 4);
  return along(false, toRealSignal)("fft.hfft", conjugate(toTensor("fft.hfft", x)), n, axis, options);
}

/**
 * The inverse of {@link hfft}.
 * @group Complex
 */
export function ihfft(x: TensorLike, n?: number | null, axis = -1, options: FftOptions = {}): Tensor {
  checkSurplus("fft.ihfft", arguments, 4);
  return conjugate(along(true, ofRealSignal)("fft.ihfft", x, n, axis, options));
}
