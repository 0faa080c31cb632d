/** Sparse cotangents that list their elements by flat index, which is how several become one. */

import { SparseCotangent } from "../core/derivative.js";
import { showType } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import { ValueType } from "../core/type.js";
import { unless } from "../primitives/check.js";
import { scatterAlong } from "../primitives/indexing.js";
import { equal } from "../primitives/logic.js";
import { concatAlong } from "../primitives/slicing.js";
import { constantLike, ensureShape, widened } from "../primitives/structural.js";
import { uniformMask } from "./masks.js";

export const flat = (x: Tensor): Tensor => ensureShape(x, [x.size]);

/** The cotangent of a tensor of `type` that is the sum of `values` at `indices`. The three lists have any one shape. */
export function scattered(values: Tensor, indices: Tensor, live: Tensor | null, type: ValueType): SparseCotangent {
  const toDense = (): Tensor => {
    const terms = widened(flat(values));
    // The forward pass has its own check, but that may be dead code, or may fail only the results on a GPU.
    const checked = unless(
      equal(indices, type.size),
      flat(indices),
      `take: an index is out of range for ${showType(type)}; call the function itself, with no grad, to see which`,
    );
    const zeros = constantLike(new ValueType([type.size], terms.dtype, terms.type.weak), 0);
    return ensureShape(scatterAlong(zeros, checked, terms, { axis: 0, checkedAs: null }), type.shape);
  };
  return new SparseCotangent(values, () => indices, toDense, live, indices);
}

export function merged(pieces: readonly SparseCotangent[], type: ValueType): SparseCotangent {
  if (pieces.length === 1) return pieces[0];
  const joined = (part: (piece: SparseCotangent) => Tensor): Tensor =>
    concatAlong(
      pieces.map((piece) => flat(part(piece))),
      0,
    );
  return scattered(
    joined(({ values }) => widened(values)),
    joined(({ flatIndices }) => flatIndices()),
    pieces.some(({ live }) => live) ? joined(({ values, live }) => live ?? uniformMask(values.type, true)) : null,
    type,
  );
}
