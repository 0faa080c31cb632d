/** Where a matrix may have nonzeros. */

import { show } from "../core/show.js";
import { BoundedCache } from "../kernels/cache.js";
import { memoised } from "../staging/program.js";

/**
 * The positions of a matrix's entries, in row-major order.
 * @group Patterns
 */
export interface SparsityPattern {
  /** The numbers of rows and of columns. */
  readonly shape: readonly [rows: number, columns: number];
  /** The row of each entry. */
  readonly rows: Int32Array;
  /** The column of each entry. */
  readonly columns: Int32Array;
}

/**
 * Positions as a user gives them, in any order.
 * @group Patterns
 */
export interface SparsityPatternLike {
  /** The numbers of rows and of columns. */
  readonly shape: readonly number[];
  /** The row of each entry. */
  readonly rows: ArrayLike<number>;
  /** The column of each entry. */
  readonly columns: ArrayLike<number>;
}

/** Row i has the rising columns from `starts[i]` up to `starts[i + 1]`. It never changes, and users never see its arrays. */
export class Pattern {
  constructor(
    readonly width: number,
    readonly starts: Int32Array,
    readonly columns: Int32Array,
  ) {}

  get height(): number {
    return this.starts.length - 1;
  }

  get size(): number {
    return this.columns.length;
  }
}

/** Of a pattern's entries, and of its rows and its columns. */
export const MOST_ENTRIES = 2 ** 26;

export function rowsOf({ height, size, starts }: Pattern): Int32Array {
  const rows = new Int32Array(size);
  for (let i = 0; i < height; i++) for (let k = starts[i]; k < starts[i + 1]; k++) rows[k] = i;
  return rows;
}

export const published = (pattern: Pattern): SparsityPattern => ({
  shape: [pattern.height, pattern.width],
  rows: rowsOf(pattern),
  columns: pattern.columns.slice(),
});

/** A stable sort of the positions of `keys`, which are below `count`, and where the run of each key starts. */
export function groupedBy(keys: Int32Array, count: number): [starts: Int32Array, order: Int32Array] {
  const starts = new Int32Array(count + 1);
  for (let k = 0; k < keys.length; k++) starts[keys[k] + 1]++;
  for (let i = 0; i < count; i++) starts[i + 1] += starts[i];
  const [next, order] = [starts.slice(), new Int32Array(keys.length)];
  for (let k = 0; k < keys.length; k++) order[next[keys[k]]++] = k;
  return [starts, order];
}

export function picked(values: Int32Array, places: Int32Array): Int32Array {
  const result = new Int32Array(places.length);
  for (let k = 0; k < places.length; k++) result[k] = values[places[k]];
  return result;
}

/** The transpose, and for each of its entries the place of that in the original. */
export const transposed: (pattern: Pattern) => [Pattern, order: Int32Array] = memoised((pattern: Pattern) => {
  const [starts, order] = groupedBy(pattern.columns, pattern.width);
  return [new Pattern(pattern.height, starts, picked(rowsOf(pattern), order)), order];
});

/** The pattern of entries that come in any order and may repeat, and the place of each in it. */
export function fromEntries(
  height: number,
  width: number,
  rows: Int32Array,
  columns: Int32Array,
): [Pattern, places: Int32Array] {
  const [, byColumn] = groupedBy(columns, width);
  const [ends, byRow] = groupedBy(picked(rows, byColumn), height);
  const [starts, kept, places] = [new Int32Array(height + 1), new Int32Array(rows.length), new Int32Array(rows.length)];
  let size = 0;
  for (let i = 0; i < height; i++) {
    for (let k = ends[i]; k < ends[i + 1]; k++) {
      const entry = byColumn[byRow[k]];
      if (size === starts[i] || kept[size - 1] !== columns[entry]) kept[size++] = columns[entry];
      places[entry] = size - 1;
    }
    starts[i + 1] = size;
  }
  return [new Pattern(width, starts, kept.slice(0, size)), places];
}

export function sameElements(a: ArrayLike<number>, b: ArrayLike<number>): boolean {
  if (a.length !== b.length) return false;
  for (let i = 0; i < a.length; i++) if (a[i] !== b[i]) return false;
  return true;
}

const samePattern = (a: Pattern, b: Pattern): boolean =>
  a.width === b.width && sameElements(a.starts, b.starts) && sameElements(a.columns, b.columns);

export const isSymmetric = (pattern: Pattern): boolean => samePattern(pattern, transposed(pattern)[0]);

/** The union of a square pattern and its transpose. */
export function symmetrised(pattern: Pattern): Pattern {
  if (isSymmetric(pattern)) return pattern;
  const { width, size, columns } = pattern;
  const [rows, mirrored] = [new Int32Array(2 * size), new Int32Array(2 * size)];
  rows.set(rowsOf(pattern));
  rows.set(columns, size);
  mirrored.set(columns);
  mirrored.set(rows.subarray(0, size), size);
  return fromEntries(width, width, rows, mirrored)[0];
}

const recent = new BoundedCache<string, Pattern>(8);

/** One object for equal patterns, so that they share their colouring, their analysis and their compiled code. */
export function interned(pattern: Pattern): Pattern {
  let hash = 0;
  for (const list of [pattern.starts, pattern.columns])
    for (let k = 0; k < list.length; k++) hash = (Math.imul(hash, 0x01000193) + list[k]) | 0;
  const key = `${pattern.width} ${hash}`;
  const known = recent.get(key);
  return known && samePattern(known, pattern) ? known : recent.set(key, pattern);
}

/** Checks what a user gave. Gives it in row-major order, and the place there of each given entry. */
export function checkPattern(name: string, given: SparsityPatternLike): [Pattern, places: Int32Array] {
  const { shape, rows, columns }: Partial<SparsityPatternLike> = given ?? {};
  const isList = (list: unknown): list is ArrayLike<number> => Array.isArray(list) || ArrayBuffer.isView(list);
  if (!Array.isArray(shape) || shape.length !== 2 || !isList(rows) || !isList(columns))
    throw new TypeError(
      `${name}: the pattern is ${show(given)}; give { shape: [height, width], rows, columns }, with two arrays of indices`,
    );
  if (![...shape, rows.length].every((size) => Number.isInteger(size) && size >= 0 && size <= MOST_ENTRIES))
    throw new RangeError(
      `${name}: the pattern has the shape ${show(shape)} and ${rows.length} entries; give whole numbers up to the limit of ${MOST_ENTRIES}`,
    );
  if (rows.length !== columns.length)
    throw new RangeError(
      `${name}: the pattern has ${rows.length} rows and ${columns.length} columns; give one of each for every entry`,
    );
  const [checkedRows, checkedColumns] = [rows, columns].map((list, axis) => {
    for (let k = 0; k < list.length; k++)
      if (!(Number.isInteger(list[k]) && list[k] >= 0 && list[k] < shape[axis]))
        throw new RangeError(
          `${name}: the pattern's ${axis ? "columns" : "rows"}[${k}] is ${show(list[k])}, which is out of range; give whole numbers from 0 to ${shape[axis] - 1}`,
        );
    return new Int32Array(list);
  });
  const [pattern, places] = fromEntries(shape[0], shape[1], checkedRows, checkedColumns);
  return [interned(pattern), places];
}
