import { type Axes, checkAxes, checkAxis, checkInteger, checkShape, checkSurplus } from "../core/checks.js";
import { show, showShape, showType } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { broadcastsTo, range, type Shape, sameShape, sizeOf } from "../kernels/layout.js";
import { promote, stackAlong, toTensor } from "../primitives/operands.js";
import { concatAlong, replaced, sliceAxis, sliceWindow } from "../primitives/slicing.js";
import {
  broadcastAlways,
  ensureBroadcast,
  ensureShape,
  identity,
  permute,
  reshapeTo,
} from "../primitives/structural.js";

/**
 * The same elements in a new shape. One size may be -1, for whatever is left.
 * @group Layout
 * @example
 * ```ts
 * import { reshape } from "cotangent";
 *
 * console.log(reshape([1, 2, 3, 4, 5, 6], [2, -1]).toArray()); // [ [ 1, 2, 3 ], [ 4, 5, 6 ] ]
 * ```
 */
export function reshape(x: TensorLike, shape: Shape): Tensor {
  checkSurplus("reshape", arguments, 2);
  const source = toTensor("reshape", x);
  const free = Array.isArray(shape) ? shape.indexOf(-1) : -1;
  if (free >= 0 && shape.lastIndexOf(-1) > free)
    throw new RangeError(`reshape: ${showShape(shape)} leaves several sizes open; give -1 for at most one`);
  const known = checkShape("reshape", free < 0 ? shape : replaced(shape, free, 1));
  const result = free < 0 ? known : replaced(known, free, source.size / sizeOf(known));
  if (sizeOf(result) === source.size && result.every(Number.isInteger))
    return reshapeTo(source, { shape: [...result] });
  throw new RangeError(
    `reshape: cannot make ${showType(source)}, with ${source.size} elements, into ${showShape(shape)}; the sizes must multiply to ${source.size}`,
  );
}

/**
 * Reorders the axes: axis `i` of the result is `axes[i]` of `x`. The default reverses them.
 * @group Layout
 * @example
 * ```ts
 * import { transpose, zeros } from "cotangent";
 *
 * console.log(transpose(zeros([2, 3, 4])).shape); // [ 4, 3, 2 ]
 * console.log(transpose(zeros([2, 3, 4]), [0, 2, 1]).shape); // [ 2, 4, 3 ]
 * ```
 */
export function transpose(x: TensorLike, axes?: readonly number[]): Tensor {
  checkSurplus("transpose", arguments, 2);
  const source = toTensor("transpose", x);
  if (axes !== undefined && (!Array.isArray(axes) || checkAxes("transpose", source, axes).length !== source.ndim)) {
    throw new RangeError(
      `transpose: ${show(axes)} is not an order for the axes of ${showType(source)}; list each of its ${source.ndim} axes once`,
    );
  }
  return permute(source, {
    order: axes ? axes.map((axis) => checkAxis("transpose", source, axis)) : range(source.ndim).reverse(),
  });
}

/**
 * Repeats `x` along new leading axes, and along its axes of size 1. It takes no memory.
 * @group Layout
 * @example
 * ```ts
 * import { broadcastTo } from "cotangent";
 *
 * console.log(broadcastTo([1, 2], [2, 2]).toArray()); // [ [ 1, 2 ], [ 1, 2 ] ]
 * ```
 */
export function broadcastTo(x: TensorLike, shape: Shape): Tensor {
  checkSurplus("broadcastTo", arguments, 2);
  const source = toTensor("broadcastTo", x);
  if (broadcastsTo(source.shape, checkShape("broadcastTo", shape)))
    return broadcastAlways(source, { shape: [...shape], batchRank: 0 });
  throw new RangeError(
    `broadcastTo: cannot broadcast ${showType(source)} to ${showShape(shape)}; counted from the last axis, each size must be equal or 1`,
  );
}

/**
 * Removes the given axes, which must have size 1, or all axes of size 1.
 * @group Layout
 * @example
 * ```ts
 * import { squeeze, zeros } from "cotangent";
 *
 * console.log(squeeze(zeros([1, 3, 1]), -1).shape); // [ 1, 3 ]
 * ```
 */
export function squeeze(x: TensorLike, axis?: Axes): Tensor {
  checkSurplus("squeeze", arguments, 2);
  const source = toTensor("squeeze", x);
  const axes = checkAxes("squeeze", source, axis);
  const long = axes.find((i) => source.shape[i] !== 1);
  if (long !== undefined && axis !== undefined && axis !== null)
    throw new RangeError(
      `squeeze: axis ${long} of ${showType(source)} has size ${source.shape[long]}, not 1; use slice to pick one element of it`,
    );
  return reshapeTo(source, { shape: source.shape.filter((size, i) => size !== 1 || !axes.includes(i)) });
}

/**
 * Inserts axes of size 1, at the given positions in the result.
 * @group Layout
 * @example
 * ```ts
 * import { expandDims } from "cotangent";
 *
 * console.log(expandDims([1, 2, 3], 0).shape); // [ 1, 3 ]
 * ```
 */
export function expandDims(x: TensorLike, axis: number | readonly number[]): Tensor {
  checkSurplus("expandDims", arguments, 2);
  const source = toTensor("expandDims", x);
  const list = [axis].flat();
  const axes = list.map((i) => checkAxis("expandDims", source, i, list.length)).sort((a, b) => a - b);
  if (new Set(axes).size < axes.length)
    throw new RangeError(`expandDims: the axes ${show(axis)} name one position twice`);
  return reshapeTo(source, { shape: axes.reduce((shape, i) => shape.toSpliced(i, 0, 1), [...source.shape]) });
}

function checkParts(name: string, parts: readonly TensorLike[]): void {
  if (!Array.isArray(parts) || parts.length === 0)
    throw new TypeError(`${name}: got ${show(parts)}; give an array of one or more tensors`);
}

/**
 * Joins tensors along an axis that they have.
 * @group Layout
 * @example
 * ```ts
 * import { concat, tensor } from "cotangent";
 *
 * console.log(concat([tensor([1, 2]), tensor([3])])); // Tensor float32[3] [1, 2, 3]
 * ```
 */
export function concat(parts: readonly TensorLike[], axis = 0): Tensor {
  checkSurplus("concat", arguments, 2);
  checkParts("concat", parts);
  const tensors = promote("concat", parts, "any");
  const along = checkAxis("concat", tensors[0], axis);
  const other = tensors.find(
    ({ shape }) => !sameShape(replaced(shape, along, 0), replaced(tensors[0].shape, along, 0)),
  );
  if (other)
    throw new RangeError(
      `concat: cannot join ${showType(tensors[0])} and ${showType(other)} along axis ${along}; their other sizes must be equal`,
    );
  return concatAlong(tensors, along);
}

/**
 * Joins tensors of one shape along a new axis.
 * @group Layout
 * @example
 * ```ts
 * import { stack, tensor } from "cotangent";
 *
 * console.log(stack([tensor([1, 2]), tensor([3, 4])], 1).toArray()); // [ [ 1, 3 ], [ 2, 4 ] ]
 * ```
 */
export function stack(parts: readonly TensorLike[], axis = 0): Tensor {
  checkSurplus("stack", arguments, 2);
  checkParts("stack", parts);
  return stackAlong("stack", parts, checkAxis("stack", toTensor("stack", parts[0]), axis, 1));
}

/**
 * Cuts `x` into a number of equal parts, or before each of a list of indices.
 * @group Layout
 * @example
 * ```ts
 * import { split } from "cotangent";
 *
 * console.log(split([1, 2, 3, 4], 2).map((part) => part.toArray())); // [ [ 1, 2 ], [ 3, 4 ] ]
 * console.log(split([1, 2, 3, 4], [1]).map((part) => part.toArray())); // [ [ 1 ], [ 2, 3, 4 ] ]
 * ```
 */
export function split(x: TensorLike, sections: number | readonly number[], axis = 0): Tensor[] {
  checkSurplus("split", arguments, 3);
  const source = toTensor("split", x);
  const along = checkAxis("split", source, axis);
  const size = source.shape[along];
  if (!Array.isArray(sections) && size % checkInteger("split", "the number of parts", sections as number, 1) !== 0) {
    throw new RangeError(
      `split: axis ${along} of ${showType(source)} does not divide into ${sections} equal parts; give the indices to cut at`,
    );
  }
  const inner =
    typeof sections === "number" ? range(sections - 1, 1).map((part) => (part * size) / sections) : sections;
  const cuts = [
    0,
    ...inner.map((index) =>
      Math.min(size, Math.max(0, checkInteger("split", "an index", index) < 0 ? index + size : index)),
    ),
    size,
  ];
  return cuts.slice(1).map((end, i) => sliceAxis(source, along, cuts[i], Math.max(0, end - cuts[i])));
}

/**
 * Reverses the given axes, or all of them.
 * @group Layout
 * @example
 * ```ts
 * import { flip } from "cotangent";
 *
 * console.log(flip([[1, 2], [3, 4]], 1).toArray()); // [ [ 2, 1 ], [ 4, 3 ] ]
 * ```
 */
export function flip(x: TensorLike, axis?: Axes): Tensor {
  checkSurplus("flip", arguments, 2);
  const source = toTensor("flip", x);
  const axes = checkAxes("flip", source, axis);
  const { shape } = source;
  return sliceWindow(source, {
    starts: shape.map((size, i) => (axes.includes(i) ? size - 1 : 0)),
    steps: shape.map((_, i) => (axes.includes(i) ? -1 : 1)),
    shape,
  });
}

/**
 * Repeats the whole of `x` along each axis. The counts are aligned with the last axes.
 * @group Layout
 * @example
 * ```ts
 * import { tile } from "cotangent";
 *
 * console.log(tile([1, 2], 2)); // Tensor float32[4] [1, 2, 1, 2]
 * ```
 */
export function tile(x: TensorLike, repeats: number | readonly number[]): Tensor {
  checkSurplus("tile", arguments, 2);
  const source = toTensor("tile", x);
  const given = [repeats].flat().map((count) => checkInteger("tile", "a count", count, 0));
  const rank = Math.max(source.ndim, given.length);
  const [sizes, counts] = [source.shape, given].map(
    (list) => [...Array(rank - list.length).fill(1), ...list] as number[],
  );
  const repeated = ensureBroadcast(
    ensureShape(
      source,
      sizes.flatMap((size) => [1, size]),
    ),
    sizes.flatMap((size, i) => [counts[i], size]),
  );
  return reshapeTo(repeated, { shape: sizes.map((size, i) => size * counts[i]) });
}

/**
 * Moves elements `shift` places along `axis`, or along the flattened tensor, wrapping around.
 * @group Layout
 * @example
 * ```ts
 * import { roll } from "cotangent";
 *
 * console.log(roll([1, 2, 3, 4], 1)); // Tensor float32[4] [4, 1, 2, 3]
 * ```
 */
export function roll(x: TensorLike, shift: number | readonly number[], axis?: Axes): Tensor {
  checkSurplus("roll", arguments, 3);
  const source = toTensor("roll", x);
  if (axis === undefined || axis === null)
    return reshape(roll(ensureShape(source, [source.size]), shift, 0), source.shape);
  const [shifts, axes] = [[shift].flat(), [axis].flat()];
  if (shifts.length !== axes.length && shifts.length !== 1 && axes.length !== 1)
    throw new RangeError(`roll: ${shifts.length} shifts do not match ${axes.length} axes; give one for each`);
  return range(Math.max(shifts.length, axes.length)).reduce((value, i) => {
    const along = checkAxis("roll", source, axes[i] ?? axes[0]);
    const size = source.shape[along];
    const wrapped = ((checkInteger("roll", "the shift", shifts[i] ?? shifts[0]) % size) + size) % size || 0;
    return concatAlong(
      [sliceAxis(value, along, size - wrapped, wrapped), sliceAxis(value, along, 0, size - wrapped)],
      along,
    );
  }, identity(source));
}
