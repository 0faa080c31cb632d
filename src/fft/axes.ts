/** Fourier transforms over several axes. */

import { checkShape, checkSurplus } from "../core/checks.js";
import { show } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { range, type Shape } from "../kernels/layout.js";
import { checkAxisList } from "../library/operands.js";
import { toTensor } from "../primitives/operands.js";
import { complexBackward, complexForward, type FftOptions, realBackward, realForward } from "./transforms.js";

type Transform = (
  name: string,
  x: TensorLike,
  n: number | null | undefined,
  axis: number,
  options: FftOptions,
) => Tensor;

/**
 * A transform over several axes. Each is first cut or padded to its entry in `shape`.
 * @group Complex
 */
export type MultiTransform = (
  x: TensorLike,
  shape?: Shape | null,
  axes?: readonly number[] | null,
  options?: FftOptions,
) => Tensor;

/** @param last For the last axis, if that is another. `others` come before it if it gives a real signal. */
function over(name: string, usualCount: number | null, others: Transform, last = others): MultiTransform {
  return function (x, shape, axes, options = {}) {
    checkSurplus(name, arguments, 4);
    const source = toTensor(name, x);
    if (shape !== undefined && shape !== null) checkShape(name, shape);
    const count = usualCount ?? shape?.length ?? source.ndim;
    const list = checkAxisList(name, source, axes ?? range(count, -count));
    if (list.length === 0 || (shape && shape.length !== list.length))
      throw new RangeError(
        `${name}: the shape ${show(shape)} does not fit the axes ${show(list)}; give one or more axes, and a length for each`,
      );
    const steps = list.map(
      (axis, i) => (z: Tensor) => (i === list.length - 1 ? last : others)(name, z, shape?.[i], axis, options),
    );
    return (last === realBackward ? steps : steps.reverse()).reduce((z, step) => step(z), source);
  };
}

/**
 * The transform over two axes, by default the last two.
 * @group Complex
 * @example
 * ```ts
 * import { fft } from "cotangent";
 *
 * console.log(fft.fft2([[1, 2], [3, 4]]).real().toArray()); // [ [ 10, -2 ], [ -4, 0 ] ]
 * ```
 */
export const fft2: MultiTransform = /* @__PURE__ */ over("fft.fft2", 2, complexForward);
/**
 * The inverse of {@link fft2}.
 * @group Complex
 */
export const ifft2: MultiTransform = /* @__PURE__ */ over("fft.ifft2", 2, complexBackward);
/**
 * Like {@link fft2} for real input, with half the frequencies along the last of the axes.
 * @group Complex
 */
export const rfft2: MultiTransform = /* @__PURE__ */ over("fft.rfft2", 2, complexForward, realForward);
/**
 * The inverse of {@link rfft2}. `shape` is that of the real signal.
 * @group Complex
 */
export const irfft2: MultiTransform = /* @__PURE__ */ over("fft.irfft2", 2, complexBackward, realBackward);
/**
 * The transform over any axes: by default all, or the last that `shape` has lengths for.
 * @group Complex
 */
export const fftn: MultiTransform = /* @__PURE__ */ over("fft.fftn", null, complexForward);
/**
 * The inverse of {@link fftn}.
 * @group Complex
 */
export const ifftn: MultiTransform = /* @__PURE__ */ over("fft.ifftn", null, complexBackward);
/**
 * Like {@link fftn} for real input, with half the frequencies along the last of the axes.
 * @group Complex
 */
export const rfftn: MultiTransform = /* @__PURE__ */ over("fft.rfftn", null, complexForward, realForward);
/**
 * The inverse of {@link rfftn}.
 * @group Complex
 */
export const irfftn: MultiTransform = /* @__PURE__ */ over("fft.irfftn", null, complexBackward, realBackward);
