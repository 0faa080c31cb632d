/**
 * The normal equations of a sparse Jacobian, factored. A long row would fill them, so such rows B border the others A:
 * the matrix is [AᵀA + λ, Bᵀ; B, -I].
 */

import { choleskyCost, choleskySolver } from "../sparse/cholesky.js";
import { analysisOf } from "../sparse/lu/analysis.js";
import { factor, substitute } from "../sparse/lu/factors.js";
import { fromEntries, MOST_ENTRIES, type Pattern } from "../sparse/pattern.js";
import { memoised } from "../staging/program.js";
import type { Vector } from "./vectors.js";

const LONG_ROW = 64;

/** The pattern of the matrix, and the place in it of each term: first the diagonal's, and then those of each row in turn. */
const normalOf = memoised(({ width, height, starts, columns }: Pattern): [Pattern, places: Int32Array] => {
  let [count, size] = [width, width];
  for (let i = 0; i < height; i++) {
    const length = starts[i + 1] - starts[i];
    count += length > LONG_ROW ? 2 * length + 1 : length * length;
  }
  if (count > MOST_ENTRIES)
    throw new RangeError(
      `leastSquares: the normal equations have ${count} terms, past the limit of ${MOST_ENTRIES}; use minimize on the sum of squares`,
    );
  const [termRows, termColumns] = [new Int32Array(count), new Int32Array(count)];
  let term = 0;
  const add = (row: number, column: number): void => {
    termRows[term] = row;
    termColumns[term++] = column;
  };
  for (let j = 0; j < width; j++) add(j, j);
  for (let i = 0; i < height; i++) {
    const [start, end] = [starts[i], starts[i + 1]];
    const isLong = end - start > LONG_ROW;
    for (let k = start; k < end; k++)
      if (isLong) {
        add(size, columns[k]);
        add(columns[k], size);
      } else for (let l = start; l < end; l++) add(columns[k], columns[l]);
    if (isLong) add(size, size++);
  }
  return fromEntries(size, size, termRows, termColumns);
});

/** The entries of the matrix, with no damping. */
function normalValues(pattern: Pattern, entries: Vector): Vector {
  const [{ width, height, starts }, [normal, places]] = [pattern, normalOf(pattern)];
  const values = new Float64Array(normal.size);
  for (let i = 0, term = width; i < height; i++) {
    const start = starts[i];
    const end = starts[i + 1];
    const isLong = end - start > LONG_ROW;
    for (let k = start; k < end; k++)
      if (isLong) values[places[term++]] = values[places[term++]] = entries[k];
      else for (let l = start; l < end; l++) values[places[term++]] += entries[k] * entries[l];
    if (isLong) values[places[term++]] = -1;
  }
  return values;
}

/** With this many multiplications for each of the factor's, dense fronts are faster than a row at a time. */
const THICK = 15;

/** About how many multiplications it takes to factor them, and to solve with the factors. */
export function normalCost(pattern: Pattern): [factoring: number, solving: number] {
  const [factoring, solving] = choleskyCost(normalOf(pattern)[0]);
  // A front's multiplications work in registers, and count for a third.
  return [Math.min(factoring, THICK * solving + factoring / 3), solving];
}

/** A solver with no refinement, or null if the matrix is singular. */
export function normalSolver(pattern: Pattern, entries: Vector, damping: Vector): ((b: Vector) => Vector) | null {
  const [[normal, places], values] = [normalOf(pattern), normalValues(pattern, entries)];
  for (let j = 0; j < damping.length; j++) values[places[j]] += damping[j];
  const [factoring, solving] = choleskyCost(normal);
  // A border makes the matrix indefinite, so it takes pivoting.
  if (normal.width === pattern.width && factoring <= THICK * solving) return choleskySolver(normal, values);
  const analysis = analysisOf(normal);
  const factors = analysis && factor(normal, analysis, values);
  if (!factors) return null;
  return (b) => {
    const side = Float64Array.from(analysis.rowOf, (row) => b[row] ?? 0);
    return substitute(factors, side).subarray(0, b.length);
  };
}
