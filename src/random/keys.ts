/** Making keys, and deriving keys from keys. */

import { checkInteger, checkSurplus } from "../core/checks.js";
import { show } from "../core/show.js";
import { Tensor } from "../core/tensor.js";
import { DTYPES } from "../kernels/dtype.js";
import { range, sameShape } from "../kernels/layout.js";
import { toTensor } from "../primitives/operands.js";
import { sliceAxis } from "../primitives/slicing.js";
import { constantLike, ensureBroadcast, ensureShape, iota } from "../primitives/structural.js";
import { deriveKey, seedKey } from "./primitives.js";

/** Each key is a tensor of its own, and so a JavaScript object. */
const MAX_SPLIT = 2 ** 20;

export function checkKey(name: string, key: Tensor): Tensor {
  if (key instanceof Tensor && key.dtype === "uint32" && sameShape(key.shape, [2])) return key;
  throw new TypeError(
    `${name}: the key is ${show(key)}, not a uint32[2] tensor; make one with random.key(seed) or random.split(key)`,
  );
}

function toSeed(name: string, what: string, value: number | Tensor): Tensor {
  const isSeed =
    value instanceof Tensor
      ? value.ndim === 0 && (DTYPES[value.dtype].kind === "integer" || value.type.weak)
      : Number.isSafeInteger(value);
  // A number goes in as an integer where it can, since a GPU has no float64.
  if (typeof value === "number" && value >>> 0 === value) return constantLike({ shape: [], dtype: "uint32" }, value);
  if (isSeed) return toTensor(name, value);
  throw new TypeError(
    `${name}: ${what} is ${show(value)}; give a whole number below 2^53, or an int32 or uint32 scalar tensor`,
  );
}

/**
 * The key for a whole-number seed: a uint32 tensor of shape `[2]`. The same key always gives the same numbers, so use
 * each once, and get more from {@link split} or {@link foldIn}.
 * @example
 * ```ts
 * import { random } from "cotangent";
 *
 * console.log(random.key(42).toArray()); // [ 0, 42 ]
 * ```
 * @group Random
 */
export function key(seed: number | Tensor): Tensor {
  checkSurplus("random.key", arguments, 1);
  return seedKey.apply([toSeed("random.key", "the seed", seed)])[0];
}

/**
 * A list of `count` independent keys, at most 2²⁰. `stack` it to map over the keys with `vmap`.
 * @example
 * ```ts
 * import { random } from "cotangent";
 *
 * const [next, forWeights] = random.split(random.key(0));
 * console.log(next.toArray()); // [ 1797259609, 2579123966 ]
 * console.log(random.normal(forWeights, [3, 4]).shape); // [ 3, 4 ]
 * ```
 * @group Random
 */
export function split(key: Tensor, count = 2): Tensor[] {
  const name = "random.split";
  checkSurplus(name, arguments, 2);
  checkKey(name, key);
  if (checkInteger(name, "the count", count, 0) > MAX_SPLIT)
    throw new RangeError(`${name}: ${count} keys are past the limit of ${MAX_SPLIT}; use vmap over random.foldIn`);
  const [keys] = deriveKey.apply([ensureBroadcast(key, [count, 2]), iota(key, [count], [1])]);
  return range(count).map((i) => ensureShape(sliceAxis(keys, 0, i, 1), [2]));
}

/**
 * The key for one step, epoch or layer of many. It is element `index` of {@link split}, without the others.
 * @example
 * ```ts
 * import { random } from "cotangent";
 *
 * console.log(random.foldIn(random.key(0), 0).toArray()); // [ 1797259609, 2579123966 ]
 * ```
 * @group Random
 */
export function foldIn(key: Tensor, index: number | Tensor): Tensor {
  const name = "random.foldIn";
  checkSurplus(name, arguments, 2);
  return deriveKey.apply([checkKey(name, key), toSeed(name, "the index", index)])[0];
}
