/** L D Lᵀ of a positive definite matrix. It needs no pivoting, so where its entries lie is worked out once for a pattern. */

import { memoised } from "../staging/program.js";
import { orderByDegree } from "./lu/ordering.js";
import { groupedBy, MOST_ENTRIES, Pattern, transposed } from "./pattern.js";

interface Layout {
  /** The variables in the order of elimination, and the step at which each goes. */
  readonly order: Int32Array;
  readonly stepOf: Int32Array;
  /** Lᵀ without its diagonal. */
  readonly upper: Pattern;
}

/** Null past the limit of a pattern. */
const layoutOf = memoised((pattern: Pattern): Layout | null => {
  const { width: n, starts, columns } = pattern;
  const order = Int32Array.from(orderByDegree(pattern).flatMap(({ pivots }) => pivots));
  const [[, stepOf], parent] = [groupedBy(order, n), new Int32Array(n).fill(-1)];
  /** Row k of L lies on the paths of the elimination tree, from the entries of the matrix's row up to k. */
  const eachEntry = (visit: (k: number, j: number) => void): void => {
    const seenIn = new Int32Array(n).fill(-1);
    for (let k = 0; k < n; k++)
      for (let at = starts[order[k]]; at < starts[order[k] + 1]; at++)
        for (let j = stepOf[columns[at]]; j < k && seenIn[j] !== k; j = parent[j]) {
          if (parent[j] < 0) parent[j] = k;
          seenIn[j] = k;
          visit(k, j);
        }
  };
  const next = new Float64Array(n + 1);
  eachEntry((_, j) => next[j + 1]++);
  for (let j = 0; j < n; j++) next[j + 1] += next[j];
  if (next[n] > MOST_ENTRIES) return null;
  const upper = new Pattern(n, Int32Array.from(next), new Int32Array(next[n]));
  eachEntry((k, j) => {
    upper.columns[next[j]++] = k;
  });
  return { order, stepOf, upper };
});

/** The multiplications that it takes to factor, and to solve. They are infinite if the factor is too large to hold. */
export function choleskyCost(pattern: Pattern): [factoring: number, solving: number] {
  const upper = layoutOf(pattern)?.upper;
  if (!upper) return [Infinity, Infinity];
  let factoring = 0;
  for (let j = 0; j < upper.width; j++) factoring += (upper.starts[j + 1] - upper.starts[j]) ** 2 / 2;
  return [factoring, 2 * upper.size];
}

/** A pivot below this share of its diagonal entry is what rounding leaves of 0. */
const LEAST_PIVOT = 64 * Number.EPSILON;

/** Takes `value` times the entries of a column, from `start` up to `end`, from `x`. */
function subtract(
  x: Float64Array,
  rows: Int32Array,
  factor: Float64Array,
  start: number,
  end: number,
  value: number,
): void {
  for (let p = start; p < end; p++) x[rows[p]] -= factor[p] * value;
}

function substitute(
  { width: n, starts, columns: rows }: Pattern,
  factor: Float64Array,
  pivots: Float64Array,
  x: Float64Array,
): void {
  for (let j = 0; j < n; j++) subtract(x, rows, factor, starts[j], starts[j + 1], x[j]);
  for (let j = n - 1; j >= 0; j--) {
    let value = x[j] / pivots[j];
    for (let p = starts[j], end = starts[j + 1]; p < end; p++) value -= factor[p] * x[rows[p]];
    x[j] = value;
  }
}

/** Row by row. Gives L below its diagonal, and D. */
function factored(pattern: Pattern, values: Float64Array, { order, stepOf, upper }: Layout): Float64Array[] | null {
  const { width: n, starts, columns: rows } = upper;
  const [{ starts: rowStarts, columns }, places] = transposed(upper);
  const factor = new Float64Array(upper.size);
  const pivots = new Float64Array(n);
  const row = new Float64Array(n);
  for (let k = 0; k < n; k++) {
    for (let at = pattern.starts[order[k]], end = pattern.starts[order[k] + 1]; at < end; at++) {
      const j = stepOf[pattern.columns[at]];
      if (j <= k) row[j] = values[at];
    }
    let pivot = row[k];
    for (let at = rowStarts[k], end = rowStarts[k + 1]; at < end; at++) {
      const j = columns[at];
      const value = row[j];
      subtract(row, rows, factor, starts[j], places[at], value);
      row[j] = 0;
      const entry = value / pivots[j];
      factor[places[at]] = entry;
      pivot -= entry * value;
    }
    if (!(pivot > LEAST_PIVOT * row[k] && pivot < Infinity)) return null;
    pivots[k] = pivot;
    row[k] = 0;
  }
  return [factor, pivots];
}

/** For a symmetric pattern of finite cost. Null if the matrix is not positive definite. */
export function choleskySolver(pattern: Pattern, values: Float64Array): ((b: Float64Array) => Float64Array) | null {
  const layout = layoutOf(pattern) as Layout;
  const [{ order, stepOf, upper }, found] = [layout, factored(pattern, values, layout)];
  if (!found) return null;
  return (b) => {
    const x = b.map((_, k) => b[order[k]]);
    substitute(upper, found[0], found[1], x);
    return x.map((_, i) => x[stepOf[i]]);
  };
}
