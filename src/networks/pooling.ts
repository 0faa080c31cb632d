/** Pooling over the height and width of images. Padding takes no part in a result. */

import { checkOptions, checkReal, checkSurplus } from "../core/checks.js";
import { show } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { overhang, type Slide } from "../kernels/windows.js";
import { add, div, maximum, minimum, mul, sub } from "../primitives/arithmetic.js";
import { type Domain, inFloat32, promote } from "../primitives/operands.js";
import { exactScale } from "../primitives/reductions.js";
import { castLike, iota } from "../primitives/structural.js";
import { checkLayout, type Padding, type PerAxis, perAxis, slidesOver, stencilsOf } from "./geometry.js";
import { windowMax, windowSum } from "./pooling-primitives.js";

/**
 * Options of {@link maxPool2d} and {@link avgPool2d}.
 * @group Networks
 */
export interface PoolOptions {
  /** The step between windows. The default is the window's size. */
  readonly stride?: PerAxis;
  /** How far windows may hang over the edges, which must be less than their size. The default is `"valid"`. */
  readonly padding?: Padding;
}

function check(
  name: string,
  value: TensorLike,
  window: PerAxis,
  options: PoolOptions,
  domain: Domain,
): [Tensor, Slide[]] {
  const { stride = window, padding } = checkOptions(name, options, ["stride", "padding"]);
  const x = checkReal(name, promote(name, [value], domain)[0]);
  checkLayout(name, "x", x, ["batch", "height", "width", "channels"]);
  const stencils = stencilsOf(name, perAxis(name, "the window", window, 2), { stride, padding });
  if (stencils.some(({ taps, margins }, axis) => margins?.some((margin) => margin >= taps || x.shape[axis + 1] === 0)))
    throw new RangeError(`${name}: a window of ${show(window)} would hold only padding; use less padding`);
  return [x, slidesOver(name, x, stencils)];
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
export function maxPool2d(x: TensorLike, window: PerAxis, options: PoolOptions = {}): Tensor {
  checkSurplus("maxPool2d", arguments, 3);
  const [images, slides] = check("maxPool2d", x, window, options, "number");
  return windowMax.apply([images], { slides })[0];
}

/** How many pixels each window holds. */
function countsOf(x: Tensor, slides: readonly Slide[]): Tensor | number {
  if (
    overhang(slides)
      .flat()
      .every((margin) => margin === 0)
  )
    return slides[0].taps * slides[1].taps;
  const [rows, columns] = slides.map(({ pixels, windows, taps, stride, before }, axis) => {
    const start = iota(x, [windows, 1, 1].slice(0, 3 - axis), [stride, 0, 0].slice(0, 3 - axis), -before);
    return sub(minimum(add(start, taps), pixels), maximum(start, 0));
  });
  return mul(rows, columns);
}

/**
 * The mean of each window of images `[batch, height, width, channels]`. Padding is not counted.
 * @example
 * ```ts
 * import { arange, avgPool2d } from "cotangent";
 *
 * console.log(avgPool2d(arange(8).reshape([1, 2, 4, 1]), 2).squeeze().toArray()); // [ 2.5, 4.5 ]
 * ```
 * @group Networks
 */
export function avgPool2d(x: TensorLike, window: PerAxis, options: PoolOptions = {}): Tensor {
  checkSurplus("avgPool2d", arguments, 3);
  const [images, slides] = check("avgPool2d", x, window, options, "float");
  const scale = exactScale(slides[0].taps * slides[1].taps);
  return inFloat32(images, (wide) => {
    const counts = countsOf(wide, slides);
    return div(
      windowSum(wide, { slides, scale }),
      typeof counts === "number" ? counts * scale : mul(castLike(counts, wide), scale),
    );
  });
}
