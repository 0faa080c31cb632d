/** Pooling over images and sequences. */

import { checkFlags, checkOptions, checkReal, checkSurplus } from "../core/checks.js";
import { show } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { overhang, type Slide } from "../kernels/windows.js";
import { div, mul } from "../primitives/arithmetic.js";
import { greaterEqual, less, logicalAnd } from "../primitives/logic.js";
import { inFloat32, promote, toFloat } from "../primitives/operands.js";
import { exactScale } from "../primitives/reductions.js";
import { castLike, ensureDType, ensureShape, iota, sumOver } from "../primitives/structural.js";
import {
  checkLayout,
  IMAGE,
  ONE_ROW,
  type Padding,
  type PerAxis,
  perAxis,
  slidesOver,
  stencilsOf,
} from "./geometry.js";
import { peakPositions, windowMax, windowSum } from "./pooling-primitives.js";

/**
 * Options of {@link maxPool2d} and {@link avgPool2d}.
 * @group Networks
 */
export interface PoolOptions {
  /** The step between windows. The default is the window's size. */
  readonly stride?: PerAxis;
  /** How far windows may hang over the edges, which must be less than their size. The default is `"valid"`. */
  readonly padding?: Padding;
  /** The step between a window's taps. The default is 1. */
  readonly dilation?: PerAxis;
  /** Whether to add a last window that reaches past the padding, if it starts inside the input. */
  readonly ceilMode?: boolean;
}

/**
 * Options of {@link maxPool2d}.
 * @group Networks
 */
export interface MaxPoolOptions<Indices extends boolean = boolean> extends PoolOptions {
  /** Whether to give `[values, indices]`. An index is that of a window's first maximum, as `row * width + column`. */
  readonly indices?: Indices;
}

/**
 * Options of {@link avgPool2d}.
 * @group Networks
 */
export interface AvgPoolOptions extends PoolOptions {
  /** Whether padding counts as zeros, as by default in PyTorch. The default is false. */
  readonly countPadding?: boolean;
  /** Divides each sum, in place of its count. */
  readonly divisor?: number;
}

/**
 * What max pooling gives.
 * @group Networks
 */
export type Pooled<Indices extends boolean> = Indices extends true ? [values: Tensor, indices: Tensor] : Tensor;

const OPTIONS = ["stride", "padding", "dilation", "ceilMode"] as const;

interface Pool {
  /** A sequence is an image of one row. */
  readonly images: Tensor;
  readonly slides: readonly Slide[];
  /** The padding at the end of each axis that the user asked for. */
  readonly after: readonly number[];
  restore(result: Tensor): Tensor;
}

function poolOf(name: string, axes: string[], x: Tensor, window: PerAxis, options: PoolOptions): Pool {
  const { stride = window, padding, dilation, ceilMode } = options;
  checkFlags(name, { ceilMode });
  checkLayout(name, "x", checkReal(name, x), ["batch", ...axes, "channels"]);
  const stencils = stencilsOf(name, perAxis(name, "the window", window, axes.length), { stride, padding, dilation });
  if (stencils.some(({ span, margins }, axis) => margins?.some((margin) => margin >= span || x.shape[axis + 1] === 0)))
    throw new RangeError(`${name}: a window of ${show(window)} would hold only padding; use less padding`);
  const slides = slidesOver(name, x, stencils, ceilMode);
  const after = stencils.map(({ margins }, axis) => margins?.[1] ?? overhang(slides)[axis][1]);
  if (axes === IMAGE) return { images: x, slides, after, restore: (result) => result };
  return {
    images: ensureShape(x, x.shape.toSpliced(1, 0, 1)),
    slides: [ONE_ROW, ...slides],
    after: [0, ...after],
    restore: (result) => ensureShape(result, result.shape.toSpliced(1, 1)),
  };
}

export function maxPool(
  name: string,
  axes: string[],
  x: TensorLike,
  window: PerAxis,
  options: MaxPoolOptions,
): Tensor | Tensor[] {
  const { indices } = checkOptions(name, options, [...OPTIONS, "indices"]);
  checkFlags(name, { indices });
  const { images, slides, restore } = poolOf(name, axes, promote(name, [x], "number")[0], window, options);
  const [peaks] = windowMax.apply([images], { slides });
  return indices ? [peaks, ...peakPositions.apply([images, peaks], { slides })].map(restore) : restore(peaks);
}

/**
 * The greatest value in each window of images `[batch, height, width, channels]`. Ties share the gradient equally.
 * @example
 * ```ts
 * import { arange, maxPool2d } from "cotangent";
 *
 * console.log(maxPool2d(arange(8).reshape([1, 2, 4, 1]), 2).squeeze().toArray()); // [ 5, 7 ]
 * ```
 * @group Networks
 */
export function maxPool2d<Indices extends boolean = false>(
  x: TensorLike,
  window: PerAxis,
  options: MaxPoolOptions<Indices> = {},
): Pooled<Indices> {
  checkSurplus("maxPool2d", arguments, 3);
  return maxPool("maxPool2d", IMAGE, x, window, options) as Pooled<Indices>;
}

/** How many pixels each window holds. */
function countsOf(x: Tensor, slides: readonly Slide[]): Tensor | number {
  if (overhang(slides).every(([before, after]) => before + after === 0)) return slides[0].taps * slides[1].taps;
  const [rows, columns] = slides.map(({ pixels, windows, taps, stride, dilation, before }) => {
    const position = iota(x, [windows, taps], [stride, dilation], -before);
    return sumOver(ensureDType(logicalAnd(greaterEqual(position, 0), less(position, pixels)), "int32"), { axes: [1] });
  });
  return mul(ensureShape(rows, [rows.size, 1, 1]), columns);
}

export function avgPool(name: string, axes: string[], x: TensorLike, window: PerAxis, options: AvgPoolOptions): Tensor {
  const { countPadding, divisor } = checkOptions(name, options, [...OPTIONS, "countPadding", "divisor"]);
  checkFlags(name, { countPadding });
  if (divisor !== undefined && !(Number.isFinite(divisor) && divisor))
    throw new RangeError(`${name}: divisor is ${show(divisor)}; give a number other than 0`);
  const { images, slides, after, restore } = poolOf(name, axes, toFloat(name, x), window, options);
  const counted = slides.map((slide, axis) =>
    countPadding ? { ...slide, pixels: slide.before + slide.pixels + after[axis], before: 0 } : slide,
  );
  const scale = exactScale(slides[0].taps * slides[1].taps);
  const means = inFloat32(images, (wide) => {
    const counts = divisor ?? countsOf(wide, counted);
    return div(
      windowSum(wide, { slides, scale }),
      typeof counts === "number" ? counts * scale : mul(castLike(counts, wide), scale),
    );
  });
  return restore(means);
}

/**
 * The mean of each window of images `[batch, height, width, channels]`. By default, padding is not counted.
 * @example
 * ```ts
 * import { arange, avgPool2d } from "cotangent";
 *
 * console.log(avgPool2d(arange(8).reshape([1, 2, 4, 1]), 2).squeeze().toArray()); // [ 2.5, 4.5 ]
 * ```
 * @group Networks
 */
export function avgPool2d(x: TensorLike, window: PerAxis, options: AvgPoolOptions = {}): Tensor {
  checkSurplus("avgPool2d", arguments, 3);
  return avgPool("avgPool2d", IMAGE, x, window, options);
}
