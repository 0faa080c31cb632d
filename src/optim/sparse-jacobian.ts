/**
 * Steps from a sparse Jacobian, by the normal equations. A long row would fill those, so such rows B border the others A:
 * the matrix is [AᵀA + λ, Bᵀ; B, -I].
 */

import { solverOf } from "../sparse/lu/solver.js";
import { fromEntries, MOST_ENTRIES, type Pattern, rowsOf } from "../sparse/pattern.js";
import { memoised } from "../staging/program.js";
import { type Jacobian, type Model, normalStep } from "./linear-model.js";
import type { Vector } from "./vectors.js";

const LONG_ROW = 64;

/** Calls `add` for each term of the matrix, always in one order, and gives its size. */
function eachTerm(
  { width, height, starts, columns }: Pattern,
  entries: Vector,
  add: (row: number, column: number, value: number) => void,
): number {
  let size = width;
  for (let j = 0; j < width; j++) add(j, j, 0);
  for (let i = 0; i < height; i++) {
    const [start, end] = [starts[i], starts[i + 1]];
    const isLong = end - start > LONG_ROW;
    for (let k = start; k < end; k++)
      if (isLong) {
        add(size, columns[k], entries[k]);
        add(columns[k], size, entries[k]);
      } else for (let l = start; l < end; l++) add(columns[k], columns[l], entries[k] * entries[l]);
    if (isLong) add(size, size++, -1);
  }
  return size;
}

/** The pattern of the matrix, and the place of each term in it. The first terms are the diagonal's. */
const normalOf = memoised((pattern: Pattern): [Pattern, places: Int32Array] => {
  const entries = new Float64Array(pattern.size);
  let count = 0;
  eachTerm(pattern, entries, () => count++);
  if (count > MOST_ENTRIES)
    throw new RangeError(
      `leastSquares: the normal equations have ${count} terms, past the limit of ${MOST_ENTRIES}; use minimize on the sum of squares`,
    );
  const [rows, columns] = [new Int32Array(count), new Int32Array(count)];
  const size = eachTerm(pattern, entries, (row, column) => {
    rows[rows.length - count] = row;
    columns[rows.length - count--] = column;
  });
  return fromEntries(size, size, rows, columns);
});

/** The least damping, once the equations have turned out singular. The scaled columns have norms of up to 1. */
const FIRST_FLOOR = 1e-10;

/** Makes the Jacobians of one search from their entries. */
export function sparseJacobians(pattern: Pattern): (entries: Vector) => Jacobian {
  const [{ width: n, height: m, columns: columnOf }, rowOf] = [pattern, rowsOf(pattern)];
  const [normal, places] = normalOf(pattern);
  let floor = 0;

  const modelOf = (scaled: Vector, scale: Vector, slopes: Vector): Model => {
    const values = new Float64Array(normal.size);
    let term = 0;
    eachTerm(pattern, scaled, (_, __, value) => {
      values[places[term++]] += value;
    });
    return (damping) => {
      for (; ; floor = floor ? 100 * floor : FIRST_FLOOR) {
        const damped = values.slice();
        for (let j = 0; j < n; j++) damped[places[j]] += scale[j] ? damping + floor : 1;
        const solver = solverOf(normal, damped);
        if (!solver && floor < 1 && damping < Infinity) continue;
        const solve = (b: Vector): Vector => {
          const side = new Float64Array(normal.width);
          side.set(b);
          return (solver?.(side, false) ?? side.fill(0)).subarray(0, n);
        };
        return normalStep(solve, slopes, damping + floor);
      }
    };
  };

  return (entries) => {
    const [largest, squares] = [new Float64Array(n), new Float64Array(n)];
    for (let k = 0; k < entries.length; k++)
      largest[columnOf[k]] = Math.max(largest[columnOf[k]], Math.abs(entries[k]));
    for (let k = 0; k < entries.length; k++) squares[columnOf[k]] += (entries[k] / (largest[columnOf[k]] || 1)) ** 2;
    const scaledBy = (scale: Vector): Vector =>
      entries.map((value, k) => scale[columnOf[k]] && value / scale[columnOf[k]]);
    return {
      columns: squares.map((square, j) => largest[j] * Math.sqrt(square)),
      times(step) {
        const image = new Float64Array(m);
        for (let k = 0; k < entries.length; k++) image[rowOf[k]] += entries[k] * step[columnOf[k]];
        return image;
      },
      slopes(residuals, scale) {
        const [slopes, scaled] = [new Float64Array(n), scaledBy(scale)];
        for (let k = 0; k < scaled.length; k++) slopes[columnOf[k]] += scaled[k] * residuals[rowOf[k]];
        return slopes;
      },
      model: (_, scale, slopes) => modelOf(scaledBy(scale), scale, slopes),
    };
  };
}
