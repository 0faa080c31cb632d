/** Windows of a fixed size whose corner is data. */

import { checkInteger, checkSurplus } from "../core/checks.js";
import { show, showType } from "../core/show.js";
import { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { SCALAR } from "../core/type.js";
import { denseLayout, type Shape, sizeOf } from "../kernels/layout.js";
import { add, mul } from "../primitives/arithmetic.js";
import { unless } from "../primitives/check.js";
import { gatherAlong, spreadIndices } from "../primitives/indexing.js";
import { greater, less, logicalOr, where } from "../primitives/logic.js";
import { promote, toTensor } from "../primitives/operands.js";
import { setAlong } from "../primitives/scatter.js";
import { sliceAxis, sliceWindow } from "../primitives/slicing.js";
import { ensureShape, iota } from "../primitives/structural.js";
import { toIndices } from "./indexing.js";

/**
 * A number or an integer scalar tensor for each axis, or one integer vector. Negative ones count from the end.
 * @group Indexing
 */
export type Starts = readonly (number | Tensor)[] | Tensor;

/** Counted from the start of each axis, and checked. */
function cornerOf(name: string, x: Tensor, starts: Starts, sizes: Shape): (number | Tensor)[] {
  const list =
    starts instanceof Tensor && starts.ndim === 1
      ? Array.from({ length: starts.size }, (_, i) => ensureShape(sliceAxis(starts, 0, i, 1), SCALAR))
      : starts;
  if (!Array.isArray(list) || list.length !== x.ndim)
    throw new RangeError(
      `${name}: the starts are ${show(starts)}; give a list with one for each of the ${x.ndim} axes of ${showType(x)}`,
    );
  return list.map((start: unknown, axis) => {
    const [size, last] = [x.shape[axis], x.shape[axis] - sizes[axis]];
    if (last < 0)
      throw new RangeError(
        `${name}: a window of ${show(sizes)} is larger than ${showType(x)} on axis ${axis}; make it smaller`,
      );
    const outOfRange = (which: string): string =>
      `${name}: ${which} is out of range for a window of ${sizes[axis]} on axis ${axis} of ${showType(x)}; give a whole number from 0 to ${last}`;
    if (!(start instanceof Tensor)) {
      const first = checkInteger(name, "a start", start as number) < 0 ? (start as number) + size : (start as number);
      if (first < 0 || first > last) throw new RangeError(outOfRange(`the start ${start}`));
      return first;
    }
    if (start.ndim > 0)
      throw new RangeError(
        `${name}: the start for axis ${axis} is ${showType(start)}; give a scalar, or use take for many`,
      );
    const index = toIndices(name, start);
    const first = where(less(index, 0), add(index, size), index);
    return unless(logicalOr(less(first, 0), greater(first, last)), first, outOfRange("the start"));
  });
}

/**
 * The window as indices along the middle axis of three. The outer two join the axes that it covers whole, so a row or a
 * column takes one index.
 */
function asIndices(x: Tensor, corner: readonly (number | Tensor)[], sizes: Shape): [shape: Shape, indices: Tensor] {
  const isPartial = corner.map((start, axis) => start instanceof Tensor || sizes[axis] < x.shape[axis]);
  const [from, to] = [Math.max(isPartial.indexOf(true), 0), isPartial.lastIndexOf(true) + 1];
  const shape = [x.shape.slice(0, from), x.shape.slice(from, to), x.shape.slice(to)].map(sizeOf);
  const { strides } = denseLayout(x.shape.slice(from, to));
  const starts = corner.slice(from, to);
  const fixed = starts.reduce<number>(
    (sum, start, i) => (typeof start === "number" ? sum + start * strides[i] : sum),
    0,
  );
  const anchor = starts.find((start) => start instanceof Tensor) ?? x;
  const places = starts.reduce<Tensor>(
    (sum, start, i) => (typeof start === "number" ? sum : add(sum, mul(start, strides[i]))),
    iota(anchor, sizes.slice(from, to), strides, fixed),
  );
  return [shape, spreadIndices(places, shape, 1)];
}

const ALONG_MIDDLE = { axis: 1, checkedAs: null };

/**
 * The window of `x` that has the shape `sizes` and begins at `starts`, which may be computed under `jit` or in a loop. A
 * window that does not fit is an error.
 * @group Indexing
 * @example
 * ```ts
 * import { dynamicSlice, jit, type Tensor, tensor } from "cotangent";
 *
 * const pair = jit((x: Tensor, at: Tensor) => dynamicSlice(x, [at], [2]));
 * console.log(pair(tensor([10, 20, 30, 40]), 1)); // Tensor float32[2] [20, 30]
 * ```
 */
export function dynamicSlice(x: TensorLike, starts: Starts, sizes: Shape): Tensor {
  const name = "dynamicSlice";
  checkSurplus(name, arguments, 3);
  const source = toTensor(name, x);
  if (!Array.isArray(sizes) || sizes.length !== source.ndim)
    throw new RangeError(
      `${name}: the sizes are ${show(sizes)}; give a list with one for each of the ${source.ndim} axes of ${showType(source)}`,
    );
  const window = sizes.map((size) => checkInteger(name, "a size", size, 0));
  const corner = cornerOf(name, source, starts, window);
  if (corner.every((start) => typeof start === "number"))
    return sliceWindow(source, { starts: corner, steps: corner.map(() => 1), shape: window });
  const [shape, indices] = asIndices(source, corner, window);
  return ensureShape(gatherAlong(ensureShape(source, shape), indices, ALONG_MIDDLE), window);
}

/**
 * `x` with `update` in the window that begins at `starts`. A window that does not fit is an error. In a compiled loop whose
 * carry is `x`, it costs the size of `update`.
 * @group Indexing
 * @example
 * ```ts
 * import { dynamicUpdateSlice, tensor, zeros } from "cotangent";
 *
 * const at = tensor(1, { dtype: "int32" });
 * console.log(dynamicUpdateSlice(zeros([4]), [7, 8], [at])); // Tensor float32[4] [0, 7, 8, 0]
 * ```
 */
export function dynamicUpdateSlice(x: TensorLike, update: TensorLike, starts: Starts): Tensor {
  const name = "dynamicUpdateSlice";
  checkSurplus(name, arguments, 3);
  const [target, values] = promote(name, [x, update], "any");
  if (values.ndim !== target.ndim)
    throw new RangeError(
      `${name}: the update is ${showType(values)}, but must have the ${target.ndim} axes of ${showType(target)}; use expandDims`,
    );
  const [shape, indices] = asIndices(target, cornerOf(name, target, starts, values.shape), values.shape);
  const updated = setAlong(ensureShape(target, shape), indices, ensureShape(values, indices.shape), {
    ...ALONG_MIDDLE,
    isUnique: true,
  });
  return ensureShape(updated, target.shape);
}
