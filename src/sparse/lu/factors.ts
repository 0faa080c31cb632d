/**
 * The multifrontal LU factorisation. Each front is a dense matrix, which sums its entries and what its children left, and eliminates
 * there. A pivot that is too small is delayed to the parent, so any matrix that is not singular can be factored.
 */

import { range } from "../../kernels/layout.js";
import type { Pattern } from "../pattern.js";
import { type Analysis, checkFill } from "./analysis.js";
import { eliminate } from "./front.js";

/** The rows and the columns of L and U that one front gave. */
interface Piece {
  readonly rows: readonly number[];
  readonly columns: readonly number[];
  readonly pivots: number;
  /** The pivots' whole columns, then the pivots' rows of each other column. */
  readonly values: Float64Array;
}

/** What is left of a front. Its first rows and columns were delayed, and the others are the same variables. */
interface Remainder {
  readonly piece: Piece;
  readonly delayed: number;
  /** Where its values are on the stack. */
  readonly start: number;
}

export type Factors = readonly Piece[];

const CHUNK = 2 ** 20;

class Factoring {
  readonly pieces: Piece[] = [];
  readonly remainders: Remainder[] = [];
  private readonly inFront: Int32Array;
  private readonly rowPlace: Int32Array;
  private readonly columnPlace: Int32Array;
  private readonly places: Int32Array;
  private front = new Float64Array(0);
  private stack = new Float64Array(0);
  private top = 0;
  /** Most fronts are too small to be worth an array of their own. */
  private chunk = new Float64Array(0);
  private used = 0;
  private fill = 0;

  constructor(
    private readonly pattern: Pattern,
    private readonly analysis: Analysis,
    private readonly values: Float64Array,
  ) {
    [this.inFront, this.rowPlace, this.columnPlace, this.places] = range(4).map(() =>
      new Int32Array(pattern.width).fill(-1),
    );
  }

  run(node: number): void {
    const { pivots: own, children: count } = this.analysis.fronts[node];
    const children = this.remainders.splice(this.remainders.length - count);
    const [rows, columns] = [own.slice(), own.slice()];
    for (const { piece, delayed } of children)
      for (let k = piece.pivots; k < piece.pivots + delayed; k++) {
        rows.push(piece.rows[k]);
        columns.push(piece.columns[k]);
      }
    const ready = rows.length;
    for (const i of this.boundaryOf(node, children)) {
      rows.push(i);
      columns.push(i);
    }
    this.assemble(node, rows, columns);
    for (const child of children) this.add(child, rows.length);
    this.top = children[0]?.start ?? this.top;
    const pivots = eliminate(this.front, rows, columns, ready);
    const piece = { rows, columns, pivots, values: this.allocate(pivots * (2 * rows.length - pivots)) };
    this.pieces.push(piece);
    this.remainders.push({ piece, delayed: ready - pivots, start: this.top });
    this.takeApart(piece);
  }

  private boundaryOf(node: number, children: readonly Remainder[]): number[] {
    const { inFront, pattern } = this;
    const {
      fronts,
      rows,
      entries: [starts, order],
    } = this.analysis;
    const boundary: number[] = [];
    const include = (i: number): void => {
      if (inFront[i] !== node) boundary.push(i);
      inFront[i] = node;
    };
    for (const i of fronts[node].pivots) inFront[i] = node;
    for (const { piece, delayed } of children)
      for (let k = piece.pivots + delayed; k < piece.rows.length; k++) include(piece.rows[k]);
    for (let k = starts[node]; k < starts[node + 1]; k++) {
      include(rows[order[k]]);
      include(pattern.columns[order[k]]);
    }
    return boundary;
  }

  /** Starts the front with the matrix's own entries. */
  private assemble(node: number, rows: readonly number[], columns: readonly number[]): void {
    const { rowPlace, columnPlace, pattern, analysis, values } = this;
    const [[starts, order], size] = [analysis.entries, rows.length];
    for (let k = 0; k < size; k++) rowPlace[rows[k]] = columnPlace[columns[k]] = k;
    checkFill(this.fill + size * size);
    if (this.front.length < size * size) this.front = new Float64Array(Math.ceil(1.5 * size * size));
    else this.front.fill(0, 0, size * size);
    for (let k = starts[node]; k < starts[node + 1]; k++)
      this.front[columnPlace[pattern.columns[order[k]]] * size + rowPlace[analysis.rows[order[k]]]] = values[order[k]];
  }

  private add({ piece: { rows, columns, pivots }, start }: Remainder, size: number): void {
    const { front, stack, places, rowPlace, columnPlace } = this;
    const rest = rows.length - pivots;
    for (let i = 0; i < rest; i++) places[i] = rowPlace[rows[pivots + i]];
    for (let j = 0, k = start; j < rest; j++) {
      const column = columnPlace[columns[pivots + j]] * size;
      for (let i = 0; i < rest; i++) front[column + places[i]] += stack[k++];
    }
  }

  private allocate(length: number): Float64Array {
    this.fill += length;
    if (this.used + length > this.chunk.length)
      [this.chunk, this.used] = [new Float64Array(Math.max(length, Math.min(this.fill, CHUNK))), 0];
    this.used += length;
    return this.chunk.subarray(this.used - length, this.used);
  }

  /** Moves the factors into `piece`, and the remainder onto the stack. */
  private takeApart({ rows: { length: size }, pivots, values }: Piece): void {
    const end = this.top + (size - pivots) * (size - pivots);
    if (end > this.stack.length) {
      const larger = new Float64Array(2 * end);
      larger.set(this.stack);
      this.stack = larger;
    }
    const { front, stack } = this;
    let from = 0;
    for (; from < pivots * size; from++) values[from] = front[from];
    for (let j = pivots, kept = from, left = this.top; j < size; j++) {
      for (let i = 0; i < pivots; i++) values[kept++] = front[from++];
      for (let i = pivots; i < size; i++) stack[left++] = front[from++];
    }
    this.top = end;
  }
}

/** Null if a column has no pivot. */
export function factor(pattern: Pattern, analysis: Analysis, values: Float64Array): Factors | null {
  const factoring = new Factoring(pattern, analysis, values);
  for (let node = 0; node < analysis.fronts.length; node++) factoring.run(node);
  return factoring.remainders[0].delayed > 0 ? null : factoring.pieces;
}

export function leastPivot(factors: Factors): number {
  let least = Infinity;
  for (const { rows, pivots, values } of factors)
    for (let p = 0; p < pivots; p++) least = Math.min(least, Math.abs(values[p * rows.length + p]));
  return least;
}

/** Where the pivots' rows of column `j` start. */
const startOf = ({ rows: { length }, pivots }: Piece, j: number): number =>
  j < pivots ? j * length : pivots * (length + j - pivots);

/** The x for which L U x = b. It uses `b` up. */
export function substitute(factors: Factors, b: Float64Array): Float64Array {
  for (const { rows, pivots, values } of factors)
    for (let p = 0; p < pivots; p++) {
      const y = b[rows[p]];
      for (let i = p + 1, k = p * rows.length + i; i < rows.length; i++) b[rows[i]] -= values[k++] * y;
    }
  const x = new Float64Array(b.length);
  for (let index = factors.length - 1; index >= 0; index--) {
    const piece = factors[index];
    const { rows, columns, pivots, values } = piece;
    for (let j = columns.length - 1; j >= 0; j--) {
      const start = startOf(piece, j);
      if (j < pivots) x[columns[j]] = b[rows[j]] / values[start + j];
      const known = x[columns[j]];
      for (let i = Math.min(j, pivots) - 1; i >= 0; i--) b[rows[i]] -= values[start + i] * known;
    }
  }
  return x;
}

/** The x for which Uᵀ Lᵀ x = b. It uses `b` up. */
export function substituteTransposed(factors: Factors, b: Float64Array): Float64Array {
  const x = new Float64Array(b.length);
  for (const piece of factors) {
    const { rows, columns, pivots, values } = piece;
    for (let j = 0; j < columns.length; j++) {
      const start = startOf(piece, j);
      let rest = b[columns[j]];
      for (let i = Math.min(j, pivots) - 1; i >= 0; i--) rest -= values[start + i] * x[rows[i]];
      if (j < pivots) x[rows[j]] = rest / values[start + j];
      else b[columns[j]] = rest;
    }
  }
  for (let index = factors.length - 1; index >= 0; index--) {
    const { rows, pivots, values } = factors[index];
    for (let p = pivots - 1; p >= 0; p--) {
      let rest = x[rows[p]];
      for (let i = p + 1, k = p * rows.length + i; i < rows.length; i++) rest -= values[k++] * x[rows[i]];
      x[rows[p]] = rest;
    }
  }
  return x;
}
