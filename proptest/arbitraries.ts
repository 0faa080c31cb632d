/** fast-check arbitraries. Shapes shrink to fewer and shorter axes, and values to short decimals near zero. */

import fc, { type Arbitrary } from "fast-check";
import { checkDType, checkInteger, checkOptions, checkShape, checkSurplus } from "../src/core/checks.js";
import { fromValues } from "../src/core/create.js";
import { show, showShape } from "../src/core/show.js";
import type { Tensor } from "../src/core/tensor.js";
import { DTYPES, type DType } from "../src/kernels/dtype.js";
import { type Shape, sizeOf } from "../src/kernels/layout.js";
import { Values } from "./values.js";

/**
 * Bounds on shapes.
 * @group Arbitraries
 */
export interface ShapeOptions {
  /** The least number of axes. The default is 0. */
  readonly minRank?: number;
  /** The greatest number of axes. The default is 3. */
  readonly maxRank?: number;
  /** The least size of an axis. The default is 0. */
  readonly minSize?: number;
  /** The greatest size of an axis. The default is 4. */
  readonly maxSize?: number;
}

/**
 * Options of {@link tensors}.
 * @group Arbitraries
 */
export interface TensorsOptions {
  /** A shape, or an arbitrary of shapes. The default is `shapes()`. */
  readonly shape?: Shape | Arbitrary<Shape>;
  /** The default is float64. */
  readonly dtype?: DType;
  /** The least value, and the least of each part of a complex one. The default is -2, or 4 below a `max` that is not above that. */
  readonly min?: number;
  /** The greatest value. The default is 2, or 4 above a `min` that is not below that. */
  readonly max?: number;
}

const SHAPE_OPTIONS = ["minRank", "maxRank", "minSize", "maxSize"] as const;
const MAX_ELEMENTS = 2 ** 22;
const LIMITS: Partial<Record<DType, readonly [number, number]>> = {
  bool: [0, 1],
  int32: [-(2 ** 31), 2 ** 31 - 1],
  uint32: [0, 2 ** 32 - 1],
  float16: [-65504, 65504],
  bfloat16: [-3.38e38, 3.38e38],
  float32: [-3.4e38, 3.4e38],
  complex64: [-3.4e38, 3.4e38],
};

export const isArbitrary = (value: unknown): value is Arbitrary<unknown> =>
  typeof (value as Arbitrary<unknown> | null)?.generate === "function";

function shapesFor(name: string, options: ShapeOptions): Arbitrary<number[]> {
  const { minRank = 0, minSize = 0 } = options;
  const { maxRank = Math.max(3, minRank), maxSize = Math.max(4, minSize) } = options;
  checkInteger(name, "maxRank", maxRank, checkInteger(name, "minRank", minRank, 0));
  checkInteger(name, "maxSize", maxSize, checkInteger(name, "minSize", minSize, 0));
  // One empty axis empties the tensor, so those are kept rare.
  const filled = fc.integer({ min: Math.min(Math.max(minSize, 1), maxSize), max: maxSize });
  const size =
    minSize > 0 ? filled : fc.oneof({ arbitrary: filled, weight: 11 }, { arbitrary: fc.constant(0), weight: 1 });
  return fc.array(size, { minLength: minRank, maxLength: maxRank, size: "max" });
}

/**
 * Shapes, by default with those of scalars and of empty tensors among them.
 * @example
 * ```ts
 * import { shapes, tensors } from "cotangent/proptest";
 *
 * const matrices = tensors({ shape: shapes({ minRank: 2, maxRank: 2, minSize: 1 }) });
 * ```
 * @group Arbitraries
 */
export function shapes(options: ShapeOptions = {}): Arbitrary<number[]> {
  checkSurplus("shapes", arguments, 1);
  return shapesFor("shapes", checkOptions("shapes", options, SHAPE_OPTIONS));
}

/**
 * Lists of `count` shapes that broadcast together. Each may lack leading axes, and may have 1 for any size.
 * @example
 * ```ts
 * import { add } from "cotangent";
 * import { assertGradients, broadcastableShapes, tensors } from "cotangent/proptest";
 * import fc from "fast-check";
 *
 * const pairs = broadcastableShapes(2).chain(([a, b]) => fc.tuple(tensors({ shape: a }), tensors({ shape: b })));
 * assertGradients(add, pairs, { numRuns: 20 });
 * ```
 * @group Arbitraries
 */
export function broadcastableShapes(count = 2, options: ShapeOptions = {}): Arbitrary<number[][]> {
  const name = "broadcastableShapes";
  checkSurplus(name, arguments, 2);
  checkInteger(name, "count", count, 1);
  const whole = shapesFor(name, checkOptions(name, options, SHAPE_OPTIONS));
  const { minRank = 0, minSize = 0, maxRank = Math.max(3, minRank), maxSize = 1 } = options;
  const operand = fc.record({
    dropped: fc.oneof({ withCrossShrink: true }, fc.constant(0), fc.nat(maxRank)),
    ones: fc.array(fc.nat(2), { minLength: maxRank, maxLength: maxRank }),
  });
  const allowsOne = minSize <= 1 && maxSize >= 1;
  return fc
    .tuple(whole, fc.array(operand, { minLength: count, maxLength: count }))
    .map(([shape, operands]) =>
      operands.map(({ dropped, ones }) =>
        shape
          .map((size, axis) => (allowsOne && ones[axis] === 2 ? 1 : size))
          .slice(Math.min(dropped, shape.length - minRank)),
      ),
    );
}

/**
 * Tensors with values from `min` to `max`. Zeros, ties and the ends of the range come up often, because rules go wrong there.
 * @example
 * ```ts
 * import { log } from "cotangent";
 * import { assertGradients, tensors } from "cotangent/proptest";
 *
 * assertGradients(log, [tensors({ shape: [3], min: 0.1, max: 10 })]);
 * ```
 * @group Arbitraries
 */
export function tensors(options: TensorsOptions = {}): Arbitrary<Tensor> {
  checkSurplus("tensors", arguments, 1);
  const {
    shape = shapes(),
    dtype = "float64",
    ...given
  } = checkOptions("tensors", options, ["shape", "dtype", "min", "max"]);
  const { planes, differentiable } = DTYPES[checkDType("tensors", dtype)];
  const [least, greatest] = LIMITS[dtype] ?? [-Number.MAX_VALUE, Number.MAX_VALUE];
  const min = given.min ?? Math.max(least, given.max !== undefined && given.max <= -2 ? given.max - 4 : -2);
  const max = given.max ?? Math.min(greatest, min >= 2 ? min + 4 : 2);
  if (![min, max].every(Number.isFinite) || min > max || min < least || max > greatest)
    throw new RangeError(
      `tensors: min is ${show(min)} and max is ${show(max)}; give finite ${dtype} values with min <= max`,
    );
  const counted = (drawn: Shape): number => {
    if (sizeOf(checkShape("tensors", drawn)) <= MAX_ELEMENTS) return sizeOf(drawn) * planes;
    throw new RangeError(`tensors: ${showShape(drawn)} has more than ${MAX_ELEMENTS} elements; check a smaller shape`);
  };
  if (!isArbitrary(shape)) counted(shape);
  const values = new Values(isArbitrary(shape) ? shape : fc.constant(shape), counted, dtype, min, max, !differentiable);
  return values.map((drawn) => fromValues("tensors", Float64Array.from(drawn.values), { shape: drawn.shape, dtype }));
}
