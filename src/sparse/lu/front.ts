/** Elimination in a front: a dense square of `size`, stored by columns, whose first rows and columns have all their terms. */

/** A pivot must be at least this share of the greatest in its column. */
const THRESHOLD = 0.1;
const PANEL = 8;

/** Takes the product of pivots `first` up to `last` from the rows after those, in the columns from `from` on. */
function subtractProduct(a: Float64Array, size: number, first: number, last: number, from: number): void {
  const grouped = last - ((last - first) % 4);
  for (let j = from; j < size; j++) {
    const hasPartner = (j - from) % 2 === 1 || j + 1 < size;
    if (hasPartner && (j - from) % 2 === 0) for (let p = first; p < grouped; p += 4) subtractBlock(a, size, p, j, last);
    for (let p = hasPartner ? grouped : first; p < last; p++) subtractColumn(a, size, p, j, last, size);
  }
}

/** Eliminates four pivots from two columns, which saves most loads. `| 0` spares each index a check for overflow. */
function subtractBlock(a: Float64Array, size: number, p: number, j: number, from: number): void {
  const c = (j * size) | 0;
  const d = (c + size) | 0;
  const u0 = a[c + p];
  const u1 = a[c + p + 1];
  const u2 = a[c + p + 2];
  const u3 = a[c + p + 3];
  const v0 = a[d + p];
  const v1 = a[d + p + 1];
  const v2 = a[d + p + 2];
  const v3 = a[d + p + 3];
  const l0 = (p * size) | 0;
  const l1 = (l0 + size) | 0;
  const l2 = (l1 + size) | 0;
  const l3 = (l2 + size) | 0;
  for (let i = from; i < size; i++) {
    const x0 = a[(l0 + i) | 0];
    const x1 = a[(l1 + i) | 0];
    const x2 = a[(l2 + i) | 0];
    const x3 = a[(l3 + i) | 0];
    a[(c + i) | 0] -= x0 * u0 + x1 * u1 + (x2 * u2 + x3 * u3);
    a[(d + i) | 0] -= x0 * v0 + x1 * v1 + (x2 * v2 + x3 * v3);
  }
}

/** Eliminates pivot `p` from column `j`, in the rows from `from` up to `to`. */
function subtractColumn(a: Float64Array, size: number, p: number, j: number, from: number, to: number): void {
  const source = p * size;
  const target = j * size;
  const u = a[target + p];
  if (u !== 0) for (let i = from; i < to; i++) a[target + i] -= a[source + i] * u;
}

/** Swaps two rows, or with other strides two columns, and their names. */
function swap(a: Float64Array, names: number[], i: number, j: number, between: number, along: number): void {
  if (i === j) return;
  for (let k = 0, x = i * between, y = j * between; k < names.length; k++, x += along, y += along) {
    const kept = a[x];
    a[x] = a[y];
    a[y] = kept;
  }
  [names[i], names[j]] = [names[j], names[i]];
}

/** The best row for a pivot in column `j`, among those from `from` up to `ready`, or -1 if none is large enough. */
function pivotRow(a: Float64Array, size: number, j: number, from: number, ready: number): number {
  const column = j * size;
  let [row, best] = [-1, 0];
  for (let i = from; i < ready; i++)
    if (Math.abs(a[column + i]) > best) {
      best = Math.abs(a[column + i]);
      row = i;
    }
  for (let i = ready; i < size; i++) if (Math.abs(a[column + i]) * THRESHOLD > best) return -1;
  return row;
}

/**
 * Eliminates as many of the first `ready` rows and columns as have a large enough pivot, and gives their number. They end up first,
 * with L below the diagonal and U on and above it. The others wait for the parent's front.
 */
export function eliminate(a: Float64Array, rows: number[], columns: number[], ready: number): number {
  const size = rows.length;
  let done = 0;
  for (let candidates = ready; done < candidates; ) {
    const first = done;
    const end = Math.min(first + PANEL, candidates);
    for (let j = first; j < end; j++) {
      const row = pivotRow(a, size, j, done, ready);
      if (row < 0) continue;
      swap(a, columns, done, j, size, 1);
      swap(a, rows, done, row, 1, size);
      const column = done * size;
      for (let i = done + 1; i < size; i++) a[column + i] /= a[column + done];
      for (let k = done + 1; k < end; k++) subtractColumn(a, size, done, k, done + 1, size);
      done++;
    }
    for (let j = end; j < size; j++) for (let p = first; p < done - 1; p++) subtractColumn(a, size, p, j, p + 1, done);
    if (done > first) subtractProduct(a, size, first, done, end);
    for (let j = end - 1; j >= done; j--) swap(a, columns, j, --candidates, size, 1);
  }
  return done;
}
