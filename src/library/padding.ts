import { checkAddedOptions, checkChoice, checkInteger, checkSize, checkSurplus } from "../core/checks.js";
import { isPlainObject } from "../core/key.js";
import { show, showType } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { maximum, minimum, mod, sub } from "../primitives/arithmetic.js";
import { gatherAlong, spreadIndices } from "../primitives/indexing.js";
import { where } from "../primitives/logic.js";
import { toTensor } from "../primitives/operands.js";
import { embed } from "../primitives/slicing.js";
import { constantLike, ensureDType, identity, iota } from "../primitives/structural.js";

/**
 * Options of {@link pad}.
 * @group Layout
 */
export interface PadOptions {
  /**
   * What stands outside: the `"constant"` value, which is the default; the `"edge"` element; the elements from the other end,
   * with `"wrap"`; or a mirror image, in which `"reflect"` leaves out the edge and `"symmetric"` repeats it.
   */
  readonly mode?: "constant" | "edge" | "wrap" | "reflect" | "symmetric";
}

/** The index that each position stands for, along an axis of `size`. */
const SOURCES = {
  edge: (position: Tensor, size: number): Tensor => minimum(maximum(position, 0), size - 1),
  wrap: mod,
  reflect(position: Tensor, size: number): Tensor {
    const phase = mod(position, Math.max(2 * size - 2, 1));
    return minimum(phase, sub(2 * size - 2, phase));
  },
  symmetric(position: Tensor, size: number): Tensor {
    const phase = mod(position, 2 * size);
    return minimum(phase, sub(2 * size - 1, phase));
  },
};

function extended(x: Tensor, axis: number, [before, after]: readonly number[], mode: keyof typeof SOURCES): Tensor {
  const size = x.shape[axis];
  if (before + after === 0) return x;
  if (size === 0)
    throw new RangeError(`pad: axis ${axis} of ${showType(x)} is empty, so it has nothing to repeat; use a constant`);
  const indices = SOURCES[mode](iota(x, [before + size + after], [1], -before), size);
  return gatherAlong(x, spreadIndices(indices, x.shape, axis), { axis, checkedAs: null });
}

/**
 * Surrounds `x` with the scalar `value`. `widths` has `[before, after]` for each axis.
 * @group Layout
 * @example
 * ```ts
 * import { pad } from "cotangent";
 *
 * console.log(pad([1, 2], [[1, 2]], -1)); // Tensor float32[5] [-1, 1, 2, -1, -1]
 * ```
 */
export function pad(
  x: TensorLike,
  widths: readonly (readonly [before: number, after: number] | readonly number[])[],
  value: TensorLike = 0,
  options: PadOptions = {},
): Tensor {
  checkSurplus("pad", arguments, 4);
  if (isPlainObject(value))
    throw new TypeError(`pad: the value is ${show(value)}; options come after it, as in pad(x, widths, 0, { mode })`);
  const { mode = "constant" } = checkAddedOptions<PadOptions>("pad", options, ["mode"]);
  checkChoice("pad", "mode", mode, ["constant", ...Object.keys(SOURCES)]);
  const source = toTensor("pad", x);
  if (
    !Array.isArray(widths) ||
    widths.length !== source.ndim ||
    !widths.every((pair) => Array.isArray(pair) && pair.length === 2)
  ) {
    throw new RangeError(
      `pad: the widths are ${show(widths)}; give [before, after] for each of the ${source.ndim} axes of ${showType(source)}`,
    );
  }
  for (const width of widths.flat()) checkInteger("pad", "a width", width, 0);
  const window = {
    starts: widths.map(([before]) => before),
    steps: widths.map(() => 1),
    shape: source.shape.map((size, i) => size + widths[i][0] + widths[i][1]),
  };
  if (mode !== "constant") {
    if (value !== 0 && value !== null) throw new TypeError(`pad: the mode "${mode}" would ignore the value; give 0`);
    checkSize("pad", { shape: window.shape, dtype: source.dtype });
    return widths.reduce((inner: Tensor, pair, axis) => extended(inner, axis, pair, mode), identity(source));
  }
  const padded = embed(source, window);
  if (Object.is(value, 0)) return padded;
  const filler = toTensor("pad", value);
  if (filler.ndim > 0)
    throw new RangeError(`pad: the value is ${showType(filler)}; give a scalar, or use concat for values that differ`);
  const isInside = embed(constantLike({ shape: source.shape, dtype: "bool" }, 1), window);
  return where(isInside, padded, ensureDType(filler, source.dtype));
}
