/**
 * Convolution and its two transposes, each a contraction of views. Images are `[..., n, height, width, channels]` and
 * kernels `[..., height, width, in, out]`, with the same leading axes. No array is empty.
 */

import { contract } from "./contract.js";
import { range, type Shape } from "./layout.js";
import { broadcast, type Lazy, reshape, typeOf } from "./lazy.js";
import { fromWindows, reorder, type Slide, windowsOf } from "./windows.js";

export interface Geometry {
  readonly slides: readonly Slide[];
  readonly groups: number;
}

/** Splits the last axis into groups and their channels. */
const grouped = (x: Lazy, groups: number): Lazy =>
  reshape(x, [...x.shape.slice(0, -1), groups, x.shape[x.shape.length - 1] / groups]);

/** `[..., n, rows, columns, 2 depths, group, depth]` by `[..., group, 3 depths, 2 phases, channel]`, as an image's patch. */
function mix(windows: Lazy, weights: Lazy): Lazy {
  const batch = windows.shape.length - 7;
  const leading = weights.shape.slice(0, batch);
  if (weights.shape.slice(-3).some((size) => size > 1)) {
    const product = contract(reorder(windows, [5, 0, 1, 2, 3, 4, 6]), weights, { batch: batch + 1, rows: 3, depth: 3 });
    return reorder(product, [1, 2, 4, 3, 5, 0, 6]);
  }
  // Depthwise: with one column there is no tile to fill, and the groups are best left innermost, where they are stored.
  const own = weights.shape.slice(batch);
  const repeated = broadcast(reshape(weights, [...leading, 1, 1, 1, ...own]), [...windows.shape.slice(0, -4), ...own]);
  const sums = contract(reorder(windows, [2, 0, 1, 3]), repeated, { batch: batch + 4, rows: 0, depth: 3 });
  return reorder(sums, [0, 3, 1, 4, 2, 5]);
}

export function convolve(x: Lazy, kernel: Lazy, { slides, groups }: Geometry, shape: Shape): Lazy {
  const weights = reorder(grouped(kernel, groups), [3, 0, 1, 2, 4]);
  const withPhases = reshape(weights, weights.shape.toSpliced(-1, 0, 1, 1));
  return reshape(mix(grouped(windowsOf(x, slides, 0), groups), withPhases), shape);
}

export function convolveToInput(kernel: Lazy, y: Lazy, { slides, groups }: Geometry, shape: Shape): Lazy {
  return fromWindows({ type: typeOf(y), shape }, slides, (patch) => {
    const weights = reorder(grouped(patch.taps(kernel), groups), [5, 0, 1, 6, 2, 3, 4]);
    const image = mix(grouped(patch.windows(y), groups), weights);
    return reshape(image, [...image.shape.slice(0, -2), shape[shape.length - 1]]);
  });
}

export function convolveToKernel(x: Lazy, y: Lazy, { slides, groups }: Geometry, shape: Shape): Lazy {
  const windows = reorder(grouped(windowsOf(x, slides, 0), groups), [5, 3, 4, 6, ...range(3)]);
  const outputs = reorder(grouped(y, groups), [3, 0, 1, 2, 4]);
  const product = contract(windows, outputs, { batch: shape.length - 3, rows: 3, depth: 3 });
  return reshape(reorder(product, [1, 2, 3, 0, 4]), shape);
}
