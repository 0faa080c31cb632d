/** Convolution and pooling in the dimensions that the main entry lacks. */

import { checkOptions, checkSize, checkSurplus } from "../core/checks.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { overhang } from "../kernels/windows.js";
import { unstack } from "../library/axes.js";
import { pad } from "../library/padding.js";
import { CONV_OPTIONS, type ConvOptions, checkConvolution } from "../networks/convolution.js";
import { convolution } from "../networks/convolution-primitive.js";
import { IMAGE, type PerAxis, slidesOver } from "../networks/geometry.js";
import { type AvgPoolOptions, avgPool, type MaxPoolOptions, maxPool, type Pooled } from "../networks/pooling.js";
import { add } from "../primitives/elementwise.js";
import { inFloat32 } from "../primitives/operands.js";
import { sliceAxis } from "../primitives/slicing.js";
import { ensureShape, widened } from "../primitives/structural.js";

/**
 * Like `conv2d`, for volumes `[batch, depth, height, width, channels]` and a kernel `[depth, height, width, in, out]`.
 * @group Layers
 */
export function conv3d(x: TensorLike, kernel: TensorLike, options: ConvOptions = {}): Tensor {
  const name = "conv3d";
  checkSurplus(name, arguments, 3);
  const checked = checkConvolution(name, [x, kernel], ["depth", ...IMAGE], checkOptions(name, options, CONV_OPTIONS));
  const [deep, ...slides] = slidesOver(name, checked.x, checked.stencils);
  const [batch, , ...image] = checked.x.shape;
  const shape = [batch, ...[deep, ...slides].map(({ windows }) => windows), checked.kernel.shape[4]];
  checkSize(name, { shape, dtype: checked.x.dtype });
  // Each layer of the kernel convolves the layers that it meets, as a batch of images.
  return inFloat32(checked.x, (wide) => {
    const padded = pad(wide, [[0, 0], ...overhang([deep]), [0, 0], [0, 0], [0, 0]]);
    const terms = unstack(widened(checked.kernel)).map((layer, tap) => {
      const images = ensureShape(sliceAxis(padded, 1, tap * deep.dilation, deep.windows, deep.stride), [
        batch * deep.windows,
        ...image,
      ]);
      return convolution(images, layer, { slides, groups: checked.groups, gives: "output" });
    });
    return ensureShape(
      terms.reduce((total, term) => add(total, term)),
      shape,
    );
  });
}

/**
 * Like `maxPool2d`, for sequences `[batch, width, channels]`.
 * @group Layers
 */
export function maxPool1d<Indices extends boolean = false>(
  x: TensorLike,
  window: PerAxis,
  options: MaxPoolOptions<Indices> = {},
): Pooled<Indices> {
  checkSurplus("maxPool1d", arguments, 3);
  return maxPool("maxPool1d", ["width"], x, window, options) as Pooled<Indices>;
}

/**
 * Like `avgPool2d`, for sequences `[batch, width, channels]`.
 * @group Layers
 */
export function avgPool1d(x: TensorLike, window: PerAxis, options: AvgPoolOptions = {}): Tensor {
  checkSurplus("avgPool1d", arguments, 3);
  return avgPool("avgPool1d", ["width"], x, window, options);
}
