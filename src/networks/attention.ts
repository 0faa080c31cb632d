import { checkOptions, checkSize, checkSurplus } from "../core/checks.js";
import { withMask } from "../core/derivative.js";
import { show, showType } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { isComplex } from "../core/type.js";
import { softmax } from "../library/along-axis.js";
import { mul } from "../primitives/arithmetic.js";
import { checkFits } from "../primitives/fits.js";
import { greaterEqual, logicalAnd, where } from "../primitives/logic.js";
import { product } from "../primitives/matmul.js";
import { broadcastShapes, inFloat32, promote, toTensor } from "../primitives/operands.js";
import { ensureBroadcast, ensureDType, flipMatrix, iota } from "../primitives/structural.js";

/**
 * Options of {@link attention}.
 * @group Networks
 */
export interface AttentionOptions {
  /** Whether query `i` sees only the keys up to `i`. */
  readonly causal?: boolean;
  /** Bools that broadcast to `[..., queries, keys]`: true where a query may see a key. */
  readonly mask?: TensorLike | null;
}

const name = "attention";

function checkOperands(q: Tensor, k: Tensor, v: Tensor): void {
  const refuse = (cause: string): Error =>
    new RangeError(`${name}: q is ${showType(q)}, k is ${showType(k)} and v is ${showType(v)}: ${cause}`);
  if (isComplex(q)) throw refuse("they must be real");
  if (Math.min(q.ndim, k.ndim, v.ndim) < 2) throw refuse("each must end in the axes [tokens, features]");
  if (q.shape.at(-1) !== k.shape.at(-1)) throw refuse("q and k must have the same features, on the last axis");
  if (k.shape.at(-2) !== v.shape.at(-2)) throw refuse("k and v must have the same tokens, on the next-to-last axis");
}

/**
 * `softmax(q kᵀ / √features) v`, for operands `[..., tokens, features]` whose leading axes, such as batch and head,
 * broadcast. A key or a value that a query may not see has no effect on it, even if it is NaN. A query that may see no key
 * gives zeros.
 * @example
 * ```ts
 * import { attention, zeros } from "cotangent";
 *
 * console.log(attention(zeros([2, 4]), zeros([2, 4]), [[2], [6]], { causal: true }).toArray()); // [ [ 2 ], [ 4 ] ]
 * ```
 * @group Networks
 */
export function attention(q: TensorLike, k: TensorLike, v: TensorLike, options: AttentionOptions = {}): Tensor {
  checkSurplus("attention", arguments, 4);
  const { causal = false, mask = null } = checkOptions(name, options, ["causal", "mask"]);
  if (typeof causal !== "boolean") throw new TypeError(`${name}: causal is ${show(causal)}; give true or false`);
  const [queries, keys, values] = promote(name, [q, k, v], "float");
  checkOperands(queries, keys, values);
  const pairs = [queries, keys].map(({ shape }) => shape[shape.length - 2]);
  const shape = [...broadcastShapes(name, [queries, keys, values], 2), ...pairs];
  checkSize(name, { shape, dtype: queries.dtype });
  const visible = mask === null ? null : checkFits(name, "mask", toTensor(name, mask), shape);
  // Read as bools, an additive mask of 0 and -Infinity would mean its opposite.
  if (visible && visible.dtype !== "bool")
    throw new TypeError(`${name}: mask is ${showType(visible)}; give bools, true where a query may see a key`);

  return inFloat32(queries, (wide) => {
    const similarity = product(wide, flipMatrix(ensureDType(keys, wide.dtype)));
    const scores = mul(similarity, 1 / Math.sqrt(wide.shape[wide.ndim - 1] || 1));
    const isPast = causal ? greaterEqual(iota(wide, pairs, [1, -1]), 0) : null;
    const isSeen = isPast && visible ? logicalAnd(isPast, visible) : (isPast ?? visible);
    const weights = softmax(isSeen ? where(isSeen, scores, -Infinity) : scores);
    return product(
      withMask(weights, isSeen && ensureBroadcast(isSeen, weights.shape)),
      ensureDType(values, wide.dtype),
    );
  });
}
