/** Products with sparse matrices, as gathers and scatters. */

import { fromElements } from "../core/create.js";
import { anywhere } from "../core/placement.js";
import type { Tensor } from "../core/tensor.js";
import { ValueType } from "../core/type.js";
import { take } from "../library/indexing.js";
import { mul } from "../primitives/arithmetic.js";
import { scatterAlong, spreadIndices } from "../primitives/indexing.js";
import { inFloat32 } from "../primitives/operands.js";
import { constantLike, ensureShape } from "../primitives/structural.js";
import { memoised } from "../staging/program.js";
import { type Pattern, rowsOf } from "./pattern.js";

/** For an array that never changes, which it shares. */
export const indexTensor: (indices: Int32Array) => Tensor = memoised((indices: Int32Array) =>
  fromElements(new ValueType([indices.length], "int32"), indices, anywhere),
);

const rowTensor = memoised((pattern: Pattern) => indexTensor(rowsOf(pattern)));

/** For each entry, its row of `x`, `[..., height, k]`, or its column's row of `x`, `[..., width, k]`. */
export const atRows = (pattern: Pattern, x: Tensor): Tensor => take(x, rowTensor(pattern), -2);
export const atColumns = (pattern: Pattern, x: Tensor): Tensor => take(x, indexTensor(pattern.columns), -2);

/** The matrices with these values, `[..., entries]`, times `x`, `[..., width, k]`. */
export function timesColumns(pattern: Pattern, values: Tensor, x: Tensor): Tensor {
  return inFloat32(x, (wide) => {
    const terms = mul(ensureShape(values, [...values.shape, 1]), atColumns(pattern, wide));
    const axis = terms.ndim - 2;
    const zeros = constantLike(new ValueType(terms.shape.with(axis, pattern.height), terms.dtype, terms.type.weak), 0);
    return scatterAlong(zeros, spreadIndices(rowTensor(pattern), terms.shape, axis), terms, { axis, checkedAs: null });
  });
}
