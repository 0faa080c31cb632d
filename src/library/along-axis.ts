/** Operations that work along one axis and keep it. */

import { type Axes, checkAxes, checkAxis, checkInteger, checkReal } from "../core/checks.js";
import { showType } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { sub } from "../primitives/arithmetic.js";
import { gatherAlong, sortingIndices } from "../primitives/indexing.js";
import { promote, toFloat, toTensor } from "../primitives/operands.js";
import { runningProduct, runningSum, type ScanParams } from "../primitives/scans.js";
import { sliceAxis } from "../primitives/slicing.js";
import { logSoftmaxOver, softmaxOver } from "../primitives/softmax.js";
import { ensureShape, moveAxis } from "../primitives/structural.js";

/**
 * `exp(x)`, scaled to sum to 1 along `axis`. A slice that is all -Infinity gives zeros.
 * @group Activations
 * @example
 * ```ts
 * import { softmax } from "cotangent";
 *
 * console.log(softmax([1, 1, -Infinity])); // Tensor float32[3] [0.5, 0.5, 0]
 * ```
 */
export function softmax(x: TensorLike, axis: Axes = -1): Tensor {
  const logits = toFloat("softmax", x);
  return softmaxOver(logits, { axes: checkAxes("softmax", logits, axis) });
}

/**
 * The logarithm of {@link softmax}, without overflow.
 * @group Activations
 * @example
 * ```ts
 * import { logSoftmax } from "cotangent";
 *
 * console.log(logSoftmax([0, -1000])); // Tensor float32[2] [0, -1000]
 * ```
 */
export function logSoftmax(x: TensorLike, axis: Axes = -1): Tensor {
  const logits = toFloat("logSoftmax", x);
  return logSoftmaxOver(logits, { axes: checkAxes("logSoftmax", logits, axis) });
}

function running(
  name: string,
  scan: (x: Tensor, params: ScanParams) => Tensor,
  value: TensorLike,
  axis: number | null | undefined,
): Tensor {
  const [x] = promote(name, [value], "number");
  return axis === undefined || axis === null
    ? scan(ensureShape(x, [x.size]), { axis: 0, reverse: false })
    : scan(x, { axis: checkAxis(name, x, axis), reverse: false });
}

/**
 * The running sum along `axis`, or over the flattened tensor.
 * @group Along an axis
 * @example
 * ```ts
 * import { cumsum } from "cotangent";
 *
 * console.log(cumsum([[1, 2], [3, 4]], 1).toArray()); // [ [ 1, 3 ], [ 3, 7 ] ]
 * ```
 */
export function cumsum(x: TensorLike, axis?: number | null): Tensor {
  return running("cumsum", runningSum, x, axis);
}

/**
 * The running product along `axis`, or over the flattened tensor. Its gradient is right with any number of zeros.
 * @group Along an axis
 * @example
 * ```ts
 * import { cumprod } from "cotangent";
 *
 * console.log(cumprod([2, 3, 4])); // Tensor float32[3] [2, 6, 24]
 * ```
 */
export function cumprod(x: TensorLike, axis?: number | null): Tensor {
  return running("cumprod", runningProduct, x, axis);
}

const orderAlong = (x: Tensor, axis: number): Tensor =>
  moveAxis(sortingIndices(moveAxis(x, axis, x.ndim - 1)), x.ndim - 1, axis);

/**
 * The int32 indices that sort `x` in rising order. Equal elements keep their order, and NaN comes last.
 * @group Along an axis
 * @example
 * ```ts
 * import { argsort } from "cotangent";
 *
 * console.log(argsort([30, 10, 20])); // Tensor int32[3] [1, 2, 0]
 * ```
 */
export function argsort(x: TensorLike, axis = -1): Tensor {
  const keys = toTensor("argsort", x);
  return orderAlong(keys, checkAxis("argsort", keys, axis));
}

/**
 * Sorts in rising order, with NaN last.
 * @group Along an axis
 * @example
 * ```ts
 * import { sort } from "cotangent";
 *
 * console.log(sort([3, Number.NaN, 1])); // Tensor float32[3] [1, 3, NaN]
 * ```
 */
export function sort(x: TensorLike, axis = -1): Tensor {
  const keys = checkReal("sort", toTensor("sort", x));
  const along = checkAxis("sort", keys, axis);
  return gatherAlong(keys, orderAlong(keys, along), { axis: along, checkedAs: null });
}

/**
 * The `k` greatest elements of the last axis, greatest first, and their indices. Of equal elements the earlier comes
 * first.
 * @group Along an axis
 * @example
 * ```ts
 * import { topK } from "cotangent";
 *
 * const [values, indices] = topK([1, 9, 4], 2);
 * console.log(values); // Tensor float32[2] [9, 4]
 * console.log(indices); // Tensor int32[2] [1, 2]
 * ```
 */
export function topK(x: TensorLike, k: number): [values: Tensor, indices: Tensor] {
  const keys = checkReal("topK", toTensor("topK", x));
  const axis = checkAxis("topK", keys, -1);
  const size = keys.shape[axis];
  if (checkInteger("topK", "k", k, 0) > size)
    throw new RangeError(`topK: k is ${k}, but the last axis of ${showType(keys)} has only ${size} elements`);
  // The stable order of the reversed axis, read backwards, falls with ties in their first order.
  const backwards = (values: Tensor, count: number): Tensor => sliceAxis(values, axis, size - 1, count, -1);
  const indices = sub(size - 1, backwards(sortingIndices(backwards(keys, size)), k));
  return [gatherAlong(keys, indices, { axis, checkedAs: null }), indices];
}
