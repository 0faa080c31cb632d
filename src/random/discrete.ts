/** Draws of booleans, integers and orders. */

import {
  checkAxis,
  checkInteger,
  checkOptions,
  checkReal,
  checkShape,
  checkSize,
  checkSurplus,
} from "../core/checks.js";
import { defaults } from "../core/default-float.js";
import { show, showType } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import type { DType } from "../kernels/dtype.js";
import type { Shape } from "../kernels/layout.js";
import { argsort } from "../library/along-axis.js";
import { take, toIndices } from "../library/indexing.js";
import { argmax } from "../library/statistics.js";
import { add } from "../primitives/arithmetic.js";
import { checkFits } from "../primitives/fits.js";
import { less } from "../primitives/logic.js";
import { toFloat, toTensor } from "../primitives/operands.js";
import { detach, ensureBroadcast, iota } from "../primitives/structural.js";
import { draw } from "./draw.js";
import { checkKey, split } from "./keys.js";
import { integerInRange } from "./primitives.js";

const bits = (name: string, key: Tensor, shape: Shape): Tensor =>
  draw(name, key, { distribution: "uniform", shape, dtype: "uint32" });

function precisionFor(name: string, x: Tensor): DType {
  if (checkReal(name, x).type.weak) return defaults.float;
  return x.dtype === "float64" ? "float64" : "float32";
}

/**
 * Booleans that are true with probability `p`. The default shape is that of `p`.
 * @example
 * ```ts
 * import { random } from "cotangent";
 *
 * console.log(random.bernoulli(random.key(0), 0.5, [3]).toArray()); // [ false, false, true ]
 * ```
 * @group Random
 */
export function bernoulli(key: Tensor, p: TensorLike = 0.5, shape?: Shape): Tensor {
  const name = "random.bernoulli";
  checkSurplus(name, arguments, 3);
  if ([p].flat().some((value) => typeof value === "number" && !(value >= 0 && value <= 1)))
    throw new RangeError(`${name}: p is ${show(p)}; give probabilities from 0 to 1, as in bernoulli(key, p, shape)`);
  const chance = toFloat(name, p);
  const dtype = precisionFor(name, chance);
  const unit = draw(name, key, { distribution: "uniform", shape: shape ?? chance.shape, dtype });
  return less(unit, checkFits(name, "p", chance, unit.shape));
}

/**
 * int32 numbers from `min` up to but not including `max`. Where tensors give an empty range, the result is `min`.
 * @example
 * ```ts
 * import { random } from "cotangent";
 *
 * console.log(random.randint(random.key(0), [4], 0, 10).toArray()); // [ 9, 0, 2, 3 ]
 * ```
 * @group Random
 */
export function randint(key: Tensor, shape: Shape, min: TensorLike, max: TensorLike): Tensor {
  const name = "random.randint";
  checkSurplus(name, arguments, 4);
  const words = split(checkKey(name, key)).map((part) => bits(name, part, shape));
  const bounds = Object.entries({ min, max }).map(([what, bound]) => {
    if (max === undefined || (typeof bound === "number" && (bound | 0) !== bound))
      throw new RangeError(`${name}: ${what} is ${show(bound)}; give int32 bounds, as in randint(key, shape, 0, 10)`);
    return ensureBroadcast(checkFits(name, what, toIndices(name, bound), shape), shape);
  });
  if (typeof min === "number" && typeof max === "number" && min >= max)
    throw new RangeError(`${name}: no integer is from ${min} up to ${max}; give a max greater than min`);
  return integerInRange.apply([...words, ...bounds])[0];
}

/**
 * Options of {@link random.categorical}.
 * @group Random
 */
export interface CategoricalOptions {
  /** The axis of the classes. The default is the last. */
  readonly axis?: number;
  /** The result's shape, to which the other axes of the logits broadcast. The default is those axes. */
  readonly shape?: Shape;
}

/**
 * int32 class indices, drawn with the probabilities `softmax(logits)`.
 * @example
 * ```ts
 * import { random } from "cotangent";
 *
 * console.log(random.categorical(random.key(0), [-Infinity, 0], { shape: [3] }).toArray()); // [ 1, 1, 1 ]
 * ```
 * @group Random
 */
export function categorical(key: Tensor, logits: TensorLike, options: CategoricalOptions = {}): Tensor {
  const name = "random.categorical";
  checkSurplus(name, arguments, 3);
  const { axis = -1, shape } = checkOptions(name, options, ["axis", "shape"]);
  const scores = detach(toFloat(name, logits));
  const along = checkAxis(name, scores, axis);
  if (scores.shape[along] === 0) throw new RangeError(`${name}: ${showType(scores)} has no classes along axis ${axis}`);
  const result = checkShape(name, shape ?? scores.shape.toSpliced(along, 1));
  const position = Math.max(result.length + 1 - scores.ndim + along, 0);
  const full = result.toSpliced(position, 0, scores.shape[along]);
  checkFits(name, "logits", scores, full);
  const noise = draw(name, key, { distribution: "gumbel", shape: full, dtype: precisionFor(name, scores) });
  return argmax(add(noise, scores), position);
}

/**
 * The int32 numbers from 0 up to `x` in random order, or the tensor `x` with its slices along `axis` shuffled.
 * @example
 * ```ts
 * import { random } from "cotangent";
 *
 * console.log(random.permutation(random.key(0), 5).toArray()); // [ 0, 1, 4, 3, 2 ]
 * ```
 * @group Random
 */
export function permutation(key: Tensor, x: TensorLike, axis = 0): Tensor {
  const name = "random.permutation";
  checkSurplus(name, arguments, 3);
  checkKey(name, key);
  if (typeof x !== "number") {
    const source = toTensor(name, x);
    return take(source, permutation(key, source.shape[checkAxis(name, source, axis)]), axis);
  }
  checkSize(name, { shape: [checkInteger(name, "the length", x, 0)], dtype: "int32" });
  let order = iota(key, [x], [1]);
  // Equal sort keys leave a pair in order, so rounds go on until that is unlikely to happen in all of them.
  let next = key;
  for (let rounds = (3 * Math.log(x)) / Math.log(2 ** 32 - 1); rounds > 0; rounds--) {
    const [later, current] = split(next);
    next = later;
    order = take(order, argsort(bits(name, current, [x])));
  }
  return order;
}
