/**
 * Discrete Fourier transforms along the last axis, in O(n log n) at any length.
 * @module
 */

import { checkAxis, checkInteger, checkSize, checkSurplus } from "../core/checks.js";
import { defaults } from "../core/default-float.js";
import { showType } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { isComplex, isDifferentiable } from "../core/type.js";
import { sizeOf } from "../kernels/layout.js";
import * as lazy from "../kernels/lazy.js";
import { real } from "../library/complex.js";
import { add, mul } from "../primitives/arithmetic.js";
import { linear } from "../primitives/linear.js";
import { equal, logicalOr, where } from "../primitives/logic.js";
import { joinDTypes, toTensor } from "../primitives/operands.js";
import { concatAlong, replaced, sliceAxis } from "../primitives/slicing.js";
import { constantLike, ensureDType, iota } from "../primitives/structural.js";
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
function prepare(name: string, value: TensorLike, n?: number | null, usual = (size: number) => size): [Tensor, number] {
  const x = toTensor(name, value);
  const axis = checkAxis(name, x, -1);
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

const forward = (z: Tensor, n: number): Tensor => fourier(resized(z, n), { inverse: false, scale: 1 });
const backward = (z: Tensor, n: number): Tensor => fourier(resized(z, n), { inverse: true, scale: 1 / n });

/** The frequencies 0 to n / 2. The two that are their own mirror images are made real, and `paired` maps the others. */
function halfSpectrum(z: Tensor, n: number, paired: (half: Tensor) => Tensor): Tensor {
  const count = (n >> 1) + 1;
  const half = resized(z, count);
  const frequency = iota(half, [count], [1]);
  return where(logicalOr(equal(frequency, 0), equal(mul(frequency, 2), n)), real(half), paired(half));
}

/**
 * The discrete Fourier transform of the last axis, first cut or padded with zeros to length `n` if that is given.
 * The result is complex128 for double-precision input, and complex64 otherwise.
 * @group Complex
 * @example
 * ```ts
 * import { fft } from "cotangent";
 *
 * console.log(fft.fft([1, 2, 3, 4]).real().toArray()); // [ 10, -2, -2, -2 ]
 * ```
 */
export function fft(x: TensorLike, n?: number | null): Tensor {
  checkSurplus("fft.fft", arguments, 2);
  return forward(...prepare("fft.fft", x, n));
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
export function ifft(x: TensorLike, n?: number | null): Tensor {
  checkSurplus("fft.ifft", arguments, 2);
  return backward(...prepare("fft.ifft", x, n));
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
export function rfft(x: TensorLike, n?: number | null): Tensor {
  const name = "fft.rfft";
  checkSurplus(name, arguments, 2);
  const signal = toTensor(name, x);
  if (isComplex(signal))
    throw new TypeError(`${name}: ${showType(signal)} is not real; use fft.fft, or apply it to real(z)`);
  const [z, length] = prepare(name, signal, n);
  return halfSpectrum(forward(z, length), length, (half) => half);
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
export function irfft(x: TensorLike, n?: number | null): Tensor {
  checkSurplus("fft.irfft", arguments, 2);
  const [z, length] = prepare("fft.irfft", x, n, (size) => 2 * (size - 1));
  // A frequency and its mirror image add up to twice the real part of either.
  const doubled = halfSpectrum(z, length, (half) => add(half, half));
  return real(backward(doubled, length));
}
