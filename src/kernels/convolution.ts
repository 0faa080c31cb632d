/**
 * Convolution and its two transposes, each a contraction of views. Images are `[..., n, height, width, channels]` and
 * kernels `[..., height, width, in, out]`, with the same leading axes. No array is empty.
 */

import { contract } from "./contract.js";
import type { Shape } from "./layout.js";
import { type Lazy, reshape, typeOf } from "./lazy.js";
import { fromWindows, reorder, type Slide, walk, windowsOf } from "./windows.js";

export interface Geometry {
  readonly slides: readonly Slide[];
  readonly groups: number;
}

/** Splits the last axis into groups and their channels. */
const grouped = (x: Lazy, groups: number): Lazy =>
  reshape(x, [...x.shape.slice(0, -1), groups, x.shape[x.shape.length - 1] / groups]);

/** Fewer columns than this would leave most of a tile empty. */
const MIN_COLUMNS = 4;

/**
 * Multiplies `a` by `b` with no tile, as for a depthwise convolution, so that the groups can run in the lanes.
 * `axes` lists, for each operand, its axis after `batch` for each axis of the work, or null. The last three are summed.
 */
function sumOfProducts(a: Lazy, b: Lazy, batch: number, ...axes: (number | null)[][]): Lazy {
  const sizes = axes[0].map((axis, i) => (axis === null ? b : a).shape[batch + (axis ?? (axes[1][i] as number))]);
  const [left, right] = [a, b].map((x, side) =>
    walk(
      x,
      x.shape.slice(batch).fill(0),
      axes[side].map((axis, i) => [sizes[i], axis ?? 0, axis === null ? 0 : 1]),
    ),
  );
  return contract(left, right, { batch: left.shape.length - 3, rows: 0, depth: 3 });
}

/**
 * `[..., n, 2 cells, 2 depths, group, depth]` by `[..., group, 3 depths, 2 phases, channel]`.
 * Gives `[..., n, row cells, row phases, column cells, column phases, group, channel]`.
 */
function mix(windows: Lazy, weights: Lazy): Lazy {
  const batch = windows.shape.length - 7;
  if (weights.shape[batch + 6] < MIN_COLUMNS && weights.shape[batch] > 1) {
    return sumOfProducts(
      windows,
      weights,
      batch,
      [0, 1, null, 2, null, 5, null, 3, 4, 6],
      [null, null, 4, null, 5, 0, 6, 1, 2, 3],
    );
  }
  const product = contract(reorder(windows, [5, 0, 1, 2, 3, 4, 6]), weights, { batch: batch + 1, rows: 3, depth: 3 });
  return reorder(product, [1, 2, 4, 3, 5, 0, 6]);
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
  const windows = reorder(grouped(windowsOf(x, slides, 0), groups), [5, 3, 4, 6, 0, 1, 2]);
  const outputs = reorder(grouped(y, groups), [3, 0, 1, 2, 4]);
  const batch = shape.length - 4;
  if (outputs.shape[batch + 4] < MIN_COLUMNS && groups > 1) {
    return reshape(
      sumOfProducts(windows, outputs, batch, [1, 2, 3, 0, null, 4, 5, 6], [null, null, null, 0, 4, 1, 2, 3]),
      shape,
    );
  }
  const product = contract(windows, outputs, { batch: batch + 1, rows: 3, depth: 3 });
  return reshape(reorder(product, [1, 2, 3, 0, 4]), shape);
}
