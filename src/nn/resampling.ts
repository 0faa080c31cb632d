/** Images at other places than their pixels. */

import { checkChoice, checkFlags, checkOptions, checkReal, checkSize, checkSurplus } from "../core/checks.js";
import { fromValues } from "../core/create.js";
import { showType } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { range, sizeOf } from "../kernels/layout.js";
import { polyval } from "../library/calculus.js";
import { take, takeAlongAxis } from "../library/indexing.js";
import { toSetting } from "../library/operands.js";
import { toReal } from "../library/pointwise.js";
import { sum } from "../library/statistics.js";
import { checkLayout, IMAGE, perAxis } from "../networks/geometry.js";
import { floor, mod, mul, round, sub } from "../primitives/arithmetic.js";
import { add } from "../primitives/elementwise.js";
import { greater, greaterEqual, less, lessEqual, logicalAnd, where } from "../primitives/logic.js";
import { inFloat32, promote, toTensor } from "../primitives/operands.js";
import { sliceAxis } from "../primitives/slicing.js";
import { constantLike, ensureDType, ensureShape, identity, widened } from "../primitives/structural.js";

/**
 * How to find a value between pixels. `"linear"` and `"cubic"` are JAX's names for the last two.
 * @group Resampling
 */
export type Interpolation = "nearest" | "bilinear" | "bicubic" | "linear" | "cubic";

const REACHES: Record<Interpolation, number> = { nearest: 0, bilinear: 1, linear: 1, bicubic: 2, cubic: 2 };

/** How many pixels on each side of a point have a part in it. */
const reachOf = (name: string, method: Interpolation): number =>
  REACHES[checkChoice(name, "method", method, Object.keys(REACHES) as Interpolation[])];

/** The two pieces of Keys' cubic, for distances up to 1 and from 1 to 2, with the highest power first. */
const cubicPieces = (a: number): number[][] => [
  [a + 2, -a - 3, 0, 1],
  [a, -5 * a, 8 * a, -4 * a],
];

function checkImages(name: string, x: Tensor): Tensor {
  if (x.ndim >= 3 && x.shape[x.ndim - 3] * x.shape[x.ndim - 2] > 0) return x;
  throw new RangeError(`${name}: x is ${showType(x)}; give images [..., height, width, channels] that have pixels`);
}

/**
 * Options of {@link resize}.
 * @group Resampling
 */
export interface ResizeOptions {
  /** The default is `"bilinear"`. */
  readonly method?: Interpolation;
  /** Whether shrinking averages all the pixels that a new one covers. The default is true, as in JAX; PyTorch's is false. */
  readonly antialias?: boolean;
  /** Whether the corner pixels keep their centres. By default the image keeps its edges. */
  readonly alignCorners?: boolean;
}

function resizedAlong(
  x: Tensor,
  axis: number,
  size: number,
  reach: number,
  { antialias = true, alignCorners }: ResizeOptions,
): Tensor {
  const pixels = x.shape[axis];
  if (size === pixels) return identity(x);
  const step = alignCorners ? (pixels - 1) / Math.max(size - 1, 1) : pixels / size;
  const centreOf = (i: number): number => (alignCorners ? i * step : ((i + 0.5) * pixels) / size - 0.5);
  if (reach === 0)
    return take(
      x,
      new Int32Array(size).map((_, i) => Math.round(centreOf(i))),
      axis,
    );
  const stretch = antialias ? Math.max(step, 1) : 1;
  const taps = Math.min(Math.ceil(2 * reach * stretch), pixels);
  const weightAt = (distance: number): number =>
    reach === 1
      ? Math.max(1 - distance, 0)
      : (cubicPieces(-0.5)[Math.floor(distance)] ?? []).reduce((sum, c) => sum * distance + c, 0);
  checkSize("resize", { shape: x.shape.toSpliced(axis, 1, size, taps), dtype: x.dtype });
  const [indices, weights] = [new Int32Array(size * taps), new Float64Array(size * taps)];
  for (let i = 0; i < size; i++) {
    const centre = centreOf(i);
    const row = range(taps, Math.min(Math.max(Math.floor(centre - reach * stretch) + 1, 0), pixels - taps));
    const own = row.map((index) => weightAt(Math.abs(index - centre) / stretch));
    const total = own.reduce((a, b) => a + b);
    indices.set(row, i * taps);
    weights.set(
      own.map((weight) => weight / total),
      i * taps,
    );
  }
  const shape = [size, taps, ...x.shape.slice(axis + 1).map(() => 1)];
  const factors = fromValues("resize", weights, { shape, dtype: x.dtype });
  const values = take(x, fromValues("resize", indices, { shape: [size, taps], dtype: "int32" }), axis);
  return sum(where(factors, mul(values, factors), 0), axis + 1);
}

/**
 * Images `[..., height, width, channels]` at a new height and width, as `jax.image.resize` gives them.
 * @group Resampling
 * @example
 * ```ts
 * import { tensor } from "cotangent";
 * import { resize } from "cotangent/nn";
 *
 * console.log(resize(tensor([0, 4], { shape: [1, 2, 1] }), [1, 4]).flatten().toArray()); // [ 0, 1, 3, 4 ]
 * ```
 */
export function resize(x: TensorLike, size: readonly number[], options: ResizeOptions = {}): Tensor {
  const name = "resize";
  checkSurplus(name, arguments, 3);
  const { method = "bilinear", ...flags } = checkOptions(name, options, ["method", "antialias", "alignCorners"]);
  checkFlags(name, flags);
  const reach = reachOf(name, method);
  const images = checkImages(name, reach === 0 ? toTensor(name, x) : toReal(name, x));
  const [height, width] = perAxis(name, "the size", size, 2, 0);
  checkSize(name, { shape: images.shape.toSpliced(-3, 2, height, width), dtype: images.dtype });
  return inFloat32(images, (wide) =>
    resizedAlong(resizedAlong(wide, wide.ndim - 3, height, reach, flags), wide.ndim - 2, width, reach, flags),
  );
}

/**
 * Options of {@link gridSample}.
 * @group Resampling
 */
export interface GridSampleOptions {
  /** The default is `"bilinear"`. */
  readonly method?: Interpolation;
  /** What lies outside the image. The default is `"zeros"`. */
  readonly padding?: "zeros" | "border" | "reflection";
  /** Whether -1 and 1 are the centres of the corner pixels. By default they are the image's edges. */
  readonly alignCorners?: boolean;
}

interface Tap {
  readonly index: Tensor;
  readonly isInside: Tensor;
  readonly weight: Tensor;
}

/** The pixels along one axis that each coordinate takes its value from. */
function tapsAt(
  coordinate: Tensor,
  pixels: number,
  reach: number,
  { padding = "zeros", alignCorners }: GridSampleOptions,
): Tap[] {
  const [edge, span] = alignCorners ? [0, pixels - 1] : [-0.5, pixels];
  const clamped = (x: Tensor): Tensor => where(lessEqual(x, 0), 0, where(greaterEqual(x, pixels - 1), pixels - 1, x));
  const folded = (x: Tensor): Tensor => {
    if (padding !== "reflection" || span === 0) return padding === "zeros" ? x : clamped(x);
    const phase = mod(sub(x, edge), 2 * span);
    return clamped(add(where(greater(phase, span), sub(2 * span, phase), phase), edge));
  };
  const tap = (place: Tensor, weight: Tensor): Tap => {
    const isInside = logicalAnd(greaterEqual(place, 0), less(place, pixels));
    return { index: ensureDType(where(isInside, place, 0), "int32"), isInside, weight };
  };
  const given = add(mul(add(coordinate, 1), span / 2), edge);
  if (reach === 0) return [tap(round(folded(given)), constantLike(given, 1))];
  const position = reach === 1 ? folded(given) : given;
  const below = floor(position);
  const part = sub(position, below);
  if (reach === 1) return [tap(below, sub(1, part)), tap(add(below, 1), part)];
  return [-1, 0, 1, 2].map((shift) => {
    const piece = cubicPieces(-0.75)[shift === 0 || shift === 1 ? 0 : 1];
    const distance = shift > 0 ? sub(shift, part) : sub(part, shift);
    return tap(folded(add(below, shift)), polyval(toSetting("gridSample", piece), distance));
  });
}

/**
 * Samples images `[batch, height, width, channels]` at the points of `grid`, `[batch, ..., 2]`, as PyTorch's `grid_sample`
 * does. A point is `[x, y]`, each from -1 to 1. It is differentiable by both arguments.
 * @group Resampling
 */
export function gridSample(x: TensorLike, grid: TensorLike, options: GridSampleOptions = {}): Tensor {
  const name = "gridSample";
  checkSurplus(name, arguments, 3);
  const {
    method = "bilinear",
    padding = "zeros",
    alignCorners,
  } = checkOptions(name, options, ["method", "padding", "alignCorners"]);
  checkChoice(name, "padding", padding, ["zeros", "border", "reflection"]);
  checkFlags(name, { alignCorners });
  const [images, points] = promote(name, [x, grid], "float");
  checkLayout(name, "x", checkImages(name, checkReal(name, images)), ["batch", ...IMAGE, "channels"]);
  const [batch, height, width, channels] = images.shape;
  if (points.ndim < 2 || points.shape[0] !== batch || points.shape.at(-1) !== 2)
    throw new RangeError(`${name}: the grid is ${showType(points)}; give [${batch}, ..., 2]`);
  return inFloat32(images, (wide) => {
    const table = ensureShape(wide, [batch, height * width, channels]);
    const [columns, rows] = [width, height].map((pixels, i) => {
      const coordinate = ensureShape(sliceAxis(widened(points), points.ndim - 1, i, 1), [
        batch,
        sizeOf(points.shape.slice(1, -1)),
        1,
      ]);
      return tapsAt(coordinate, pixels, reachOf(name, method), options);
    });
    const terms = rows.flatMap((row) =>
      columns.map((column) => {
        const values = takeAlongAxis(table, add(mul(row.index, width), column.index), 1);
        return mul(where(logicalAnd(row.isInside, column.isInside), values, 0), mul(row.weight, column.weight));
      }),
    );
    return ensureShape(
      terms.reduce((total, term) => add(total, term)),
      points.shape.with(-1, channels),
    );
  });
}
