/** Sums of products over chosen axes. */

import { checkAxis, checkInteger, checkSize, checkSurplus } from "../core/checks.js";
import { show, showType } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { range, sameShape, sizeOf } from "../kernels/layout.js";
import { mul, sub } from "../primitives/arithmetic.js";
import { conjugate } from "../primitives/complex-parts.js";
import { matmul } from "../primitives/matmul.js";
import { broadcastShapes, inFloat32, promote } from "../primitives/operands.js";
import { ensureShape, moveAxis, permute } from "../primitives/structural.js";
import { unstack } from "./axes.js";
import { stack } from "./layout.js";
import { checkAxisList } from "./operands.js";
import { sum } from "./statistics.js";

/** Sums over the paired axes. The rest of those of `a` come first in the result. */
function contracted(name: string, [a, b]: readonly Tensor[], pairs: readonly (readonly number[])[]): Tensor {
  const [left, right] = [a, b].map(({ shape }, i) => pairs[i].map((axis) => shape[axis]));
  if (!sameShape(left, right))
    throw new RangeError(
      `${name}: cannot sum axes ${show(pairs[0])} of ${showType(a)} with axes ${show(pairs[1])} of ${showType(b)}; their sizes must be equal`,
    );
  const free = [a, b].map(({ ndim }, i) => range(ndim).filter((axis) => !pairs[i].includes(axis)));
  const [rows, columns] = [a, b].map(({ shape }, i) => free[i].map((axis) => shape[axis]));
  checkSize(name, { shape: [...rows, ...columns], dtype: a.dtype });
  const matrices = matmul(
    ensureShape(permute(a, { order: [...free[0], ...pairs[0]] }), [sizeOf(rows), sizeOf(left)]),
    ensureShape(permute(b, { order: [...pairs[1], ...free[1]] }), [sizeOf(left), sizeOf(columns)]),
  );
  return ensureShape(matrices, [...rows, ...columns]);
}

/**
 * NumPy's `dot`: sums over the last axis of `a` and the next-to-last, or only, axis of `b`. A scalar just multiplies.
 * @group Products
 * @example
 * ```ts
 * import { tensor } from "cotangent";
 *
 * console.log(tensor([1, 2]).dot([3, 4]).item()); // 11
 * ```
 */
export function dot(a: TensorLike, b: TensorLike): Tensor {
  checkSurplus("dot", arguments, 2);
  const [x, y] = promote("dot", [a, b], "number");
  return x.ndim * y.ndim === 0 ? mul(x, y) : contracted("dot", [x, y], [[x.ndim - 1], [Math.max(y.ndim - 2, 0)]]);
}

/**
 * Sums products over the last `axes` axes of `a` and the first of `b`, or over the axes in a pair of lists.
 * @group Products
 */
export function tensordot(
  a: TensorLike,
  b: TensorLike,
  axes: number | readonly (number | readonly number[])[] = 2,
): Tensor {
  const name = "tensordot";
  checkSurplus(name, arguments, 3);
  const operands = promote(name, [a, b], "number");
  if (typeof axes !== "number" && !(Array.isArray(axes) && axes.length === 2))
    throw new TypeError(`${name}: the axes are ${show(axes)}; give a count, or [axes of a, axes of b]`);
  if (typeof axes === "number" && checkInteger(name, "axes", axes, 0) > Math.min(...operands.map(({ ndim }) => ndim)))
    throw new RangeError(
      `${name}: cannot sum over ${axes} axes of ${operands.map(showType).join(" and ")}; give fewer`,
    );
  const lists = typeof axes === "number" ? [range(axes, -axes), range(axes)] : axes;
  return contracted(
    name,
    operands,
    operands.map((x, i) => checkAxisList(name, x, lists[i])),
  );
}

/** The operands with the axis last. It counts in their common shape, but does not broadcast. */
function vectorsAlong(name: string, values: readonly TensorLike[], axis: number): [Tensor, Tensor, fromEnd: number] {
  const operands = promote(name, values, "number");
  const [longer] = operands.toSorted((x, y) => y.ndim - x.ndim);
  const fromEnd = checkAxis(name, longer, axis) - longer.ndim;
  const [a, b] = operands.map((x) => moveAxis(x, checkAxis(name, x, fromEnd), x.ndim - 1));
  if (a.shape.at(-1) !== b.shape.at(-1))
    throw new RangeError(
      `${name}: ${operands.map(showType).join(" and ")} differ along axis ${axis}; give vectors of one length`,
    );
  broadcastShapes(name, [a, b], 1);
  return [a, b, fromEnd];
}

/**
 * The inner products of the vectors along an axis, with `a` conjugated. The other axes broadcast.
 * @group Products
 */
export function vecdot(a: TensorLike, b: TensorLike, axis = -1): Tensor {
  checkSurplus("vecdot", arguments, 3);
  const [x, y] = vectorsAlong("vecdot", [a, b], axis);
  return inFloat32(x, (wide) => sum(mul(conjugate(wide), y), -1));
}

/**
 * The cross products of vectors of three elements along an axis. Vectors of two give the one component that is left.
 * @group Products
 */
export function cross(a: TensorLike, b: TensorLike, axis = -1): Tensor {
  checkSurplus("cross", arguments, 3);
  const [x, y, fromEnd] = vectorsAlong("cross", [a, b], axis);
  const length = x.shape[x.ndim - 1];
  if (length !== 2 && length !== 3) throw new RangeError(`cross: the vectors have ${length} elements; give 3, or 2`);
  return inFloat32(x, (wide) => {
    const [p, q] = [wide, y].map((vectors) => unstack(vectors, -1));
    const minor = (i: number, j: number): Tensor => sub(mul(p[i], q[j]), mul(p[j], q[i]));
    return length === 2 ? minor(0, 1) : stack([minor(1, 2), minor(2, 0), minor(0, 1)], fromEnd);
  });
}
