/** All of a factorisation that depends only on the pattern. */

import { memoised } from "../../staging/program.js";
import { fromEntries, groupedBy, type Pattern, picked, rowsOf, symmetrised } from "../pattern.js";
import { matchRows } from "./matching.js";
import { orderByDegree } from "./ordering.js";
import { type FrontPlan, frontsOf } from "./tree.js";

/** Each row is known by the column that it is matched with, so a variable is a row and a column. */
export interface Analysis {
  /** The true row of each variable. */
  readonly rowOf: Int32Array;
  /** The variable of each entry's row. */
  readonly rows: Int32Array;
  readonly fronts: readonly FrontPlan[];
  /** The entries that each front is the first to need. */
  readonly entries: [starts: Int32Array, order: Int32Array];
}

/** Of both factors together: 4 GiB. */
const MOST_FILL = 2 ** 29;

export function checkFill(count: number): void {
  if (count > MOST_FILL)
    throw new RangeError(
      `sparseSolve: the factors would have over ${count} entries, past the limit of ${MOST_FILL}; use an iterative method`,
    );
}

/** Null if every matrix with this pattern is singular. */
export const analysisOf: (pattern: Pattern) => Analysis | null = memoised((pattern: Pattern) => {
  const { width: n, columns } = pattern;
  const rowOf = matchRows(pattern);
  if (!rowOf) return null;
  const rows = picked(groupedBy(rowOf, n)[1], rowsOf(pattern));
  const isMoved = rowOf.some((row, j) => row !== j);
  const fronts = frontsOf(orderByDegree(symmetrised(isMoved ? fromEntries(n, n, rows, columns)[0] : pattern)));
  checkFill(fronts.reduce((total, { fill }) => total + fill, 0));
  const owner = new Int32Array(n);
  for (const [index, { pivots }] of fronts.entries()) for (const j of pivots) owner[j] = index;
  const firstUsers = rows.map((row, k) => Math.min(owner[row], owner[columns[k]]));
  return { rowOf, rows, fronts, entries: groupedBy(firstUsers, fronts.length) };
});
