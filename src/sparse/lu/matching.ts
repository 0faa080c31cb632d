import { type Pattern, transposed } from "../pattern.js";

/**
 * For each column of a square pattern a row of its own that has an entry there, by Pothen and Fan's search for augmenting paths.
 * The diagonal is kept where it can be. Null if there is no such choice, and so every matrix with the pattern is singular.
 */
export function matchRows(pattern: Pattern): Int32Array | null {
  const [{ starts, columns: rows, width: n }] = transposed(pattern);
  const [rowOf, columnOf] = [new Int32Array(n).fill(-1), new Int32Array(n).fill(-1)];
  let unmatched: number[] = [];
  for (let j = 0; j < n; j++) {
    for (let k = starts[j]; k < starts[j + 1]; k++) if (rows[k] === j) rowOf[j] = columnOf[j] = j;
    if (rowOf[j] < 0) unmatched.push(j);
  }
  // A row that is taken stays taken, so each column looks for a free one only once.
  const [unseen, next, visitedIn] = [starts.slice(), new Int32Array(n), new Int32Array(n)];

  const augment = (root: number, phase: number): boolean => {
    const path = [root];
    next[root] = starts[root];
    while (path.length > 0) {
      const j = path[path.length - 1];
      while (unseen[j] < starts[j + 1] && columnOf[rows[unseen[j]]] >= 0) unseen[j]++;
      if (unseen[j] < starts[j + 1]) {
        let row = rows[unseen[j]];
        for (const column of path.reverse()) {
          columnOf[row] = column;
          [rowOf[column], row] = [row, rowOf[column]];
        }
        return true;
      }
      while (next[j] < starts[j + 1] && visitedIn[rows[next[j]]] === phase) next[j]++;
      if (next[j] === starts[j + 1]) path.pop();
      else {
        const row = rows[next[j]];
        visitedIn[row] = phase;
        next[columnOf[row]] = starts[columnOf[row]];
        path.push(columnOf[row]);
      }
    }
    return false;
  };

  for (let phase = 1; unmatched.length > 0; phase++) {
    const left = unmatched.filter((j) => !augment(j, phase));
    if (left.length === unmatched.length) return null;
    unmatched = left;
  }
  return rowOf;
}
