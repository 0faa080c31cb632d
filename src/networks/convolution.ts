/** Convolutions, channels last. As in every network library, the kernel is not flipped. */

import { checkInteger, checkOptions, checkSize, checkSurplus } from "../core/checks.js";
import { showShape, showType } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { sameShape } from "../kernels/layout.js";
import { promote } from "../primitives/operands.js";
import { ensureShape } from "../primitives/structural.js";
import { convolution } from "./convolution-primitive.js";
import {
  checkLayout,
  IMAGE,
  ONE_ROW,
  type Padding,
  type PerAxis,
  perAxis,
  type Stencil,
  slidesOver,
  stencilsOf,
} from "./geometry.js";

/**
 * Options of {@link conv2d} and {@link conv1d}.
 * @group Networks
 */
export interface ConvOptions {
  /** The step between windows. The default is 1. */
  readonly stride?: PerAxis;
  /** Zeros around the input. The default is `"valid"`. */
  readonly padding?: Padding;
  /** The step between a kernel's taps. The default is 1. */
  readonly dilation?: PerAxis;
  /** Splits the input and output channels into this many independent convolutions. The default is 1. */
  readonly groups?: number;
}

/**
 * Options of {@link convTranspose2d}. The inherited ones describe the convolution that it transposes.
 * @group Networks
 */
export interface ConvTransposeOptions extends ConvOptions {
  /** The result's height and width, of the several that a stride allows. */
  readonly outputSize?: PerAxis;
}

export const CONV_OPTIONS = ["stride", "padding", "dilation", "groups"] as const;

interface Checked {
  readonly x: Tensor;
  readonly kernel: Tensor;
  readonly groups: number;
  readonly stencils: readonly Stencil[];
}

export function checkConvolution(
  name: string,
  operands: TensorLike[],
  axes: string[],
  options: ConvOptions,
  isTransposed = false,
): Checked {
  const [x, kernel] = promote(name, operands, "number");
  checkLayout(name, "x", x, ["batch", ...axes, "channels"]);
  checkLayout(name, "the kernel", kernel, [...axes, ...(isTransposed ? ["out", "in"] : ["in", "out"])]);
  const groups = checkInteger(name, "groups", options.groups ?? 1, 1);
  const [inputs, outputs] = kernel.shape.slice(-2);
  if (outputs % groups !== 0)
    throw new RangeError(
      `${name}: the last axis of the kernel ${showType(kernel)} does not split into ${groups} groups`,
    );
  const channels = isTransposed ? outputs : inputs * groups;
  if (x.shape.at(-1) !== channels) {
    const cause = isTransposed
      ? "its last axis"
      : `its next-to-last axis${groups > 1 ? ` times ${groups} groups` : ""}`;
    throw new RangeError(
      `${name}: x is ${showType(x)}, with ${x.shape.at(-1)} channels last, but the kernel ${showType(kernel)} takes ${channels}, ${cause}`,
    );
  }
  return { x, kernel, groups, stencils: stencilsOf(name, kernel.shape.slice(0, -2), options) };
}

/** A sequence is an image of one row. */
function convolve(name: string, operands: TensorLike[], axes: string[], options: ConvOptions): Tensor {
  const { x, kernel, groups, stencils } = checkConvolution(name, operands, axes, options);
  const slides = slidesOver(name, x, stencils);
  const shape = [x.shape[0], ...slides.map(({ windows }) => windows), kernel.shape[kernel.ndim - 1]];
  checkSize(name, { shape, dtype: x.dtype });
  if (axes === IMAGE) return convolution(x, kernel, { slides, groups, gives: "output" });
  const [image, filter] = [ensureShape(x, x.shape.toSpliced(1, 0, 1)), ensureShape(kernel, [1, ...kernel.shape])];
  return ensureShape(convolution(image, filter, { slides: [ONE_ROW, ...slides], groups, gives: "output" }), shape);
}

/**
 * Slides a kernel `[height, width, in / groups, out]` over images `[batch, height, width, in]`.
 * @example
 * ```ts
 * import { conv2d, ones } from "cotangent";
 *
 * const features = conv2d(ones([8, 28, 28, 3]), ones([3, 3, 3, 16]), { stride: 2, padding: "same" });
 * console.log(features.shape); // [ 8, 14, 14, 16 ]
 * ```
 * @group Networks
 */
export function conv2d(x: TensorLike, kernel: TensorLike, options: ConvOptions = {}): Tensor {
  checkSurplus("conv2d", arguments, 3);
  return convolve("conv2d", [x, kernel], IMAGE, checkOptions("conv2d", options, CONV_OPTIONS));
}

/**
 * Slides a kernel `[width, in / groups, out]` over sequences `[batch, width, in]`. The padding `[[width - 1, 0]]` makes
 * it causal.
 * @example
 * ```ts
 * import { conv1d, ones } from "cotangent";
 *
 * console.log(conv1d(ones([1, 4, 1]), ones([3, 1, 1]), { padding: [[2, 0]] }).squeeze().toArray()); // [ 1, 2, 3, 3 ]
 * ```
 * @group Networks
 */
export function conv1d(x: TensorLike, kernel: TensorLike, options: ConvOptions = {}): Tensor {
  checkSurplus("conv1d", arguments, 3);
  return convolve("conv1d", [x, kernel], ["width"], checkOptions("conv1d", options, CONV_OPTIONS));
}

/**
 * The transpose of {@link conv2d} with the same kernel and options, so the kernel is `[height, width, out / groups, in]`.
 * With `"same"` padding the result is `stride` times as large; otherwise it is the smallest that convolves to the size of `x`.
 * @example
 * ```ts
 * import { convTranspose2d, ones } from "cotangent";
 *
 * const images = convTranspose2d(ones([8, 14, 14, 16]), ones([4, 4, 3, 16]), { stride: 2, padding: "same" });
 * console.log(images.shape); // [ 8, 28, 28, 3 ]
 * ```
 * @group Networks
 */
export function convTranspose2d(x: TensorLike, kernel: TensorLike, options: ConvTransposeOptions = {}): Tensor {
  const name = "convTranspose2d";
  checkSurplus(name, arguments, 3);
  const { outputSize } = checkOptions(name, options, [...CONV_OPTIONS, "outputSize"]);
  const { x: source, kernel: filter, groups, stencils } = checkConvolution(name, [x, kernel], IMAGE, options, true);
  const given = source.shape.slice(1, 3);
  const natural = stencils.map(({ stride, span, margins }, axis) =>
    margins ? (given[axis] - 1) * stride + span - margins[0] - margins[1] : given[axis] * stride,
  );
  const sizes = perAxis(
    name,
    outputSize === undefined ? "the size left inside the padding" : "outputSize",
    outputSize ?? natural,
    2,
    0,
  );
  const shape = [source.shape[0], ...sizes, filter.shape[2] * groups];
  const slides = slidesOver(name, { shape, dtype: source.dtype }, stencils);
  const windows = slides.map((slide) => slide.windows);
  if (!sameShape(windows, given)) {
    throw new RangeError(
      `${name}: an output of size ${showShape(sizes)} convolves to ${showShape(windows)}, not to the ${showShape(given)} of x; give an outputSize such as ${showShape(natural)}`,
    );
  }
  return convolution(filter, source, { slides, groups, gives: "input" });
}
