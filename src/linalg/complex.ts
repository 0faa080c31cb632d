/** Complex matrices, by way of real routines. */

import { scanFlat } from "../control/scan-primitive.js";
import type { Tensor } from "../core/tensor.js";
import { imag, real } from "../library/complex.js";
import { takeAlongAxis } from "../library/indexing.js";
import { concat } from "../library/layout.js";
import { argmax, sum } from "../library/statistics.js";
import { abs, div, mod, mul, neg, nonZero, sub } from "../primitives/arithmetic.js";
import { fromParts } from "../primitives/complex-parts.js";
import { add } from "../primitives/elementwise.js";
import { pow } from "../primitives/exponential.js";
import { floorDivide } from "../primitives/float-parts.js";
import { equal, less, logicalAnd, notEqual, where } from "../primitives/logic.js";
import { constantLike, detach, ensureShape, iota } from "../primitives/structural.js";
import { asScale, columnsOf, resized, rowsOf } from "./matrices.js";
import { halves } from "./triangular.js";

/** The real matrix [[x, -y], [y, x]], which acts as x + iy does. */
export function realForm(a: Tensor): Tensor {
  const [x, y] = [real(a), imag(a)];
  return concat([concat([x, neg(y)], -1), concat([y, x], -1)], -2);
}

export const stackedParts = (b: Tensor): Tensor => concat([real(b), imag(b)], -2);

export function fromStackedParts(x: Tensor): Tensor {
  const [top, bottom] = halves(x, -2, rowsOf(x) / 2);
  return fromParts(top, bottom);
}

export const fromRealForm = (a: Tensor): Tensor => fromStackedParts(halves(a, -1, columnsOf(a) / 2)[0]);

/**
 * Factors whose product is the determinant, along a first axis. The real form would lose its phase, so this is elimination
 * with complete pivoting. At a singular matrix only the last pivots are 0, so the first derivative is right there too.
 */
export function determinantFactors(a: Tensor): Tensor {
  const n = columnsOf(a);
  const [rows, columns] = [iota(a, [n, 1], [1, 0]), iota(a, [1, n], [0, 1])];
  const eliminate = ([rest, isRowFree, isColumnFree]: Tensor[], [step]: Tensor[]): Tensor[] => {
    const sizes = where(logicalAnd(isRowFree, isColumnFree), abs(detach(rest)), -1);
    const place = asScale(argmax(ensureShape(sizes, [...a.shape.slice(0, -2), n * n]), -1));
    const [i, j] = [floorDivide(place, n), mod(place, n)];
    const [row, column] = [takeAlongAxis(rest, i, -2), takeAlongAxis(rest, j, -1)];
    const pivot = takeAlongAxis(row, j, -1);
    const passed = add(
      sum(logicalAnd(isRowFree, less(rows, i)), -2, { keepDims: true }),
      sum(logicalAnd(isColumnFree, less(columns, j)), -1, { keepDims: true }),
    );
    // Two pivots of 0 make the first derivative 0. The second needs a term that is lost here, so this makes it NaN.
    const tripwire = where(logicalAnd(equal(pivot, 0), less(step, n - 1)), pow(abs(pivot), 1.5), 0);
    return [
      sub(rest, mul(div(column, nonZero(pivot)), row)),
      logicalAnd(isRowFree, notEqual(rows, i)),
      logicalAnd(isColumnFree, notEqual(columns, j)),
      ensureShape(add(where(mod(passed, 2), neg(pivot), pivot), tripwire), a.shape.slice(0, -2)),
    ];
  };
  if (n === 0) return constantLike({ shape: [0, ...a.shape.slice(0, -2)], dtype: a.dtype }, 1);
  const free = [resized(a, n, 1), resized(a, 1, n)].map(({ shape }) => constantLike({ shape, dtype: "bool" }, 1));
  return scanFlat(eliminate, [a, ...free], [iota(a, [n], [1])], { length: n, reverse: false })[3];
}
