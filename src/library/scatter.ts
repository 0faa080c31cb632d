/** Updates at indices, other than sums, and reductions by segment. */

import { checkInteger, checkOptions, checkReal, checkSize, checkSurplus } from "../core/checks.js";
import { show, showType } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { ValueType } from "../core/type.js";
import { sameShape } from "../kernels/layout.js";
import { identityOf } from "../kernels/plan.js";
import { mul } from "../primitives/arithmetic.js";
import { unless } from "../primitives/check.js";
import { gatherAlong } from "../primitives/indexing.js";
import { greaterEqual, less, logicalOr, where } from "../primitives/logic.js";
import { inFloat32, promote } from "../primitives/operands.js";
import { runsOf, setAlong, unchecked } from "../primitives/scatter.js";
import { extremePrimitive } from "../primitives/scatter-extremes.js";
import { concatAlong, sliceAxis } from "../primitives/slicing.js";
import { computeType, constantLike, ensureDType } from "../primitives/structural.js";
import { scanByPairs } from "./associative-scan.js";
import { addAlong, inFewPlaces, type Scatter, scatterWith, toIndices } from "./indexing.js";

/** A running product over each run of equal indices, whose derivatives are right with any number of zeros. */
const multiplyAlong: Scatter = (x, indices, updates, params) => {
  const { axis } = params;
  const count = indices.shape[axis];
  if (count === 0) return x;
  const { order, isLast } = runsOf(indices, x.shape[axis], axis);
  const [places, factors] = [indices, updates].map((values) => gatherAlong(values, order, unchecked(params)));
  const isFirst = concatAlong([sliceAxis(isLast, axis, count - 1, 1), sliceAxis(isLast, axis, 0, count - 1)], axis);
  const products = inFloat32(factors, (wide) => {
    const [, running] = scanByPairs(
      ([startsA, a], [startsB, b]) => [logicalOr(startsA, startsB), where(startsB, b, mul(a, b))],
      [isFirst, wide],
      [axis, axis],
    );
    return mul(ensureDType(gatherAlong(x, places, params), wide.dtype), running);
  });
  return setAlong(x, places, products, unchecked(params));
};

const extremeAlong = (op: "min" | "max"): Scatter =>
  inFewPlaces((x, indices, updates, params) => extremePrimitive(op).apply([x, indices, updates], params)[0]);

const REDUCTIONS = {
  set: () => setAlong,
  add: () => addAlong,
  mul: () => multiplyAlong,
  min: () => extremeAlong("min"),
  max: () => extremeAlong("max"),
} satisfies Record<string, () => Scatter>;

/**
 * Options of {@link scatter}.
 * @group Indexing
 */
export interface ScatterOptions {
  /** How an update meets what is there. The default is `"set"`. */
  readonly reduce?: "set" | "add" | "mul" | "min" | "max";
}

/**
 * `x` with `updates` put at `indices` along `axis`. `updates` broadcasts to the shape that {@link take} would give. Where an
 * index repeats, `"set"` keeps the last update, which alone gets the gradient; `"min"` and `"max"` share it among ties.
 * @group Indexing
 * @example
 * ```ts
 * import { scatter, tensor } from "cotangent";
 *
 * const x = tensor([1, 2, 3]);
 * console.log(scatter(x, [0, 2, 0], [7, 8, 9])); // Tensor float32[3] [9, 2, 8]
 * console.log(scatter(x, [0, 2, 0], [7, 8, 9], 0, { reduce: "mul" })); // Tensor float32[3] [63, 2, 24]
 * ```
 */
export function scatter(
  x: TensorLike,
  indices: TensorLike,
  updates: TensorLike,
  axis = 0,
  options: ScatterOptions = {},
): Tensor {
  checkSurplus("scatter", arguments, 5);
  const { reduce = "set" } = checkOptions("scatter", options, ["reduce"]);
  if (!Object.hasOwn(REDUCTIONS, reduce))
    throw new RangeError(`scatter: reduce is ${show(reduce)}; give "set", "add", "mul", "min" or "max"`);
  const [target, values] = promote("scatter", [x, updates], reduce === "add" || reduce === "mul" ? "number" : "any");
  if (reduce === "min" || reduce === "max") checkReal("scatter", target);
  return scatterWith("scatter", REDUCTIONS[reduce](), target, indices, values, axis);
}

function bySegment(name: string, op: "add" | "min" | "max", data: TensorLike, ids: TensorLike, count: number): Tensor {
  const [values] = promote(name, [data], op === "add" ? "number" : "any");
  if (op !== "add") checkReal(name, values);
  const list = toIndices(name, ids);
  if (values.ndim === 0 || !sameShape(list.shape, values.shape.slice(0, 1)))
    throw new RangeError(
      `${name}: the ids are ${showType(list)} and the data ${showType(values)}; give one id for each row of the data`,
    );
  const type = new ValueType(
    values.shape.with(0, checkInteger(name, "count", count, 0)),
    values.dtype,
    values.type.weak,
  );
  checkSize(name, type);
  // An id of -1 often marks padding, so it must not count from the end.
  const isOutside = logicalOr(less(list, 0), greaterEqual(list, count));
  const rows = unless(
    isOutside,
    list,
    `${name}: an id is out of range for ${count} segments; give ids from 0 to ${count - 1}, or a larger count`,
  );
  const empty = constantLike(type, identityOf(op, computeType(values.dtype)));
  return scatterWith(name, REDUCTIONS[op](), empty, rows, values, 0);
}

/**
 * For each id from 0 to `count - 1`, the sum of the rows of `data` that have it. The ids need not be sorted.
 * @group Indexing
 * @example
 * ```ts
 * import { segmentSum } from "cotangent";
 *
 * console.log(segmentSum([1, 2, 3, 4], [0, 2, 0, 2], 3)); // Tensor float32[3] [4, 0, 6]
 * ```
 */
export function segmentSum(data: TensorLike, ids: TensorLike, count: number): Tensor {
  checkSurplus("segmentSum", arguments, 3);
  return bySegment("segmentSum", "add", data, ids, count);
}

/**
 * As {@link segmentSum}, with the greatest. An empty segment gives -Infinity, or the least integer. Ties share the gradient.
 * @group Indexing
 * @example
 * ```ts
 * import { segmentMax } from "cotangent";
 *
 * console.log(segmentMax([1, 2, 3, 4], [0, 2, 0, 2], 3)); // Tensor float32[3] [3, -Infinity, 4]
 * ```
 */
export function segmentMax(data: TensorLike, ids: TensorLike, count: number): Tensor {
  checkSurplus("segmentMax", arguments, 3);
  return bySegment("segmentMax", "max", data, ids, count);
}

/**
 * As {@link segmentSum}, with the least. An empty segment gives Infinity, or the greatest integer. Ties share the gradient.
 * @group Indexing
 * @example
 * ```ts
 * import { segmentMin } from "cotangent";
 *
 * console.log(segmentMin([1, 2, 3, 4], [0, 2, 0, 2], 3)); // Tensor float32[3] [1, Infinity, 2]
 * ```
 */
export function segmentMin(data: TensorLike, ids: TensorLike, count: number): Tensor {
  checkSurplus("segmentMin", arguments, 3);
  return bySegment("segmentMin", "min", data, ids, count);
}
