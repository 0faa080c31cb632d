/** Sets of input elements. They never change, so elements that depend on the same inputs can share one. */

import { MOST_ENTRIES } from "../pattern.js";

/** In rising order. */
export type IndexSet = readonly number[];

export const EMPTY: IndexSet = [];

/** From this size on, looking a union up costs less than making it. */
const LARGE = 32;

function merged(a: IndexSet, b: IndexSet): IndexSet {
  if (a.length >= LARGE && a[a.length - 1] < b[0]) return a.concat(b);
  if (a.length >= LARGE && b[b.length - 1] < a[0]) return b.concat(a);
  let size = a.length + b.length;
  for (let i = 0, j = 0; i < a.length && j < b.length; ) {
    const order = a[i] - b[j];
    if (order === 0) size--;
    if (order <= 0) i++;
    if (order >= 0) j++;
  }
  if (size === a.length) return a;
  if (size === b.length) return b;
  const result = new Array<number>(size);
  for (let i = 0, j = 0, k = 0; k < size; k++) {
    const order = i === a.length ? 1 : j === b.length ? -1 : a[i] - b[j];
    result[k] = order <= 0 ? a[i++] : b[j];
    if (order >= 0) j++;
  }
  return result;
}

export function tooDense(name: string): Error {
  return new RangeError(
    `${name}: the dependences pass the limit of ${MOST_ENTRIES} entries, so the derivative is not sparse as far as can be told; use jvp or vjp, or give the pattern`,
  );
}

/** The unions of one operation, which together may take only so much memory. */
export class Unions {
  private spent = 0;
  private readonly known = new Map<IndexSet, Map<IndexSet, IndexSet>>();

  constructor(private readonly name: string) {}

  spend(count: number): void {
    this.spent += count;
    if (this.spent > MOST_ENTRIES) throw tooDense(this.name);
  }

  of(a: IndexSet, b: IndexSet): IndexSet {
    if (a === b || b.length === 0) return a;
    if (a.length === 0) return b;
    const isLarge = a.length >= LARGE && b.length >= LARGE;
    const known = isLarge && this.known.get(a)?.get(b);
    if (known) return known;
    const result = merged(a, b);
    if (result !== a && result !== b) this.spend(result.length);
    if (isLarge) this.known.set(a, (this.known.get(a) ?? new Map()).set(b, result));
    return result;
  }

  ofAll(sets: readonly IndexSet[]): IndexSet {
    if (sets.length <= 8) return sets.reduce((total, set) => this.of(total, set), EMPTY);
    let level = sets.some(({ length }) => length >= LARGE) ? [...new Set(sets)] : sets;
    // In a tree, so that many small sets cost n log n. Only the root is kept.
    while (level.length > 2) {
      const below = level;
      level = Array.from({ length: Math.ceil(below.length / 2) }, (_, i) =>
        merged(below[2 * i], below[2 * i + 1] ?? EMPTY),
      );
    }
    return this.of(level[0], level[1] ?? EMPTY);
  }
}
