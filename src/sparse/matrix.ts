import { checkSize, checkSurplus } from "../core/checks.js";
import { show, showType } from "../core/show.js";
import { Tensor } from "../core/tensor.js";
import { registeredClasses } from "../core/tree.js";
import type { TensorLike } from "../core/tree-types.js";
import { ValueType } from "../core/type.js";
import { take } from "../library/indexing.js";
import { scatterAlong, spreadIndices } from "../primitives/indexing.js";
import { broadcastShapes, promote, toTensor } from "../primitives/operands.js";
import { constantLike, ensureShape } from "../primitives/structural.js";
import { memoised } from "../staging/program.js";
import {
  checkPattern,
  interned,
  type Pattern,
  published,
  rowsOf,
  type SparsityPatternLike,
  transposed,
} from "./pattern.js";
import { indexTensor, timesColumns } from "./product.js";

/** How a derivative was found. */
export interface EntryColours {
  readonly count: number;
  passes(): Int32Array;
}

const patterns = new WeakMap<SparseMatrix, Pattern>();
const colourings = new WeakMap<SparseMatrix, EntryColours | undefined>();
const shown = memoised(published);

/** Zeros with a last axis of `size`, and each of `values` added at its place there. */
function spread(values: Tensor, places: Int32Array, size: number): Tensor {
  const axis = values.ndim - 1;
  const zeros = constantLike(new ValueType(values.shape.with(axis, size), values.dtype, values.type.weak), 0);
  return scatterAlong(zeros, spreadIndices(indexTensor(places), values.shape, axis), values, { axis, checkedAs: null });
}

const flatPlaces = memoised((pattern: Pattern) =>
  rowsOf(pattern).map((row, k) => row * pattern.width + pattern.columns[k]),
);

const mirrored = memoised((pattern: Pattern) => interned(transposed(pattern)[0]));

/**
 * A matrix that stores only some of its entries. It is a tree node whose one leaf is `values`, so it passes through every transform,
 * and its gradient is a matrix with the same entries.
 * @group Matrices
 * @example
 * ```ts
 * import { SparseMatrix } from "cotangent/sparse";
 *
 * const a = new SparseMatrix({ shape: [2, 2], rows: [0, 1, 1], columns: [0, 0, 1] }, [2, 1, 3]);
 * console.log(a.matmul([1, 1]).toArray()); // [ 2, 4 ]
 * ```
 */
export class SparseMatrix {
  /** The entries, in row-major order. What `vmap` gives has its batch axes before that one. */
  declare readonly values: Tensor;

  /** The entries may come in any order. Those at one position are summed, as in the assembly of finite elements. */
  constructor(pattern: SparsityPatternLike, values: TensorLike) {
    const name = "SparseMatrix";
    checkSurplus(name, arguments, 2);
    const [[sorted, places], given] = [checkPattern(name, pattern), toTensor(name, values)];
    if (given.shape.at(-1) !== places.length)
      throw new RangeError(
        `${name}: the values are ${showType(given)}; give one for each of the ${places.length} entries`,
      );
    fill(this, sorted, places.every((place, k) => place === k) ? given : spread(given, places, sorted.size));
  }

  /** By this, the types of transforms know that its other members are no leaves. */
  get [Symbol.toStringTag](): "SparseMatrix" {
    return "SparseMatrix";
  }

  /** The numbers of rows and of columns. */
  get shape(): readonly [rows: number, columns: number] {
    return [patternOf(this).height, patternOf(this).width];
  }

  /** The row of each entry. Writing to it does not change the matrix. */
  get rows(): Int32Array {
    return shown(patternOf(this)).rows;
  }

  /** The column of each entry. */
  get columns(): Int32Array {
    return shown(patternOf(this)).columns;
  }

  /** For a derivative, the number of passes that it took. */
  get colors(): number | undefined {
    return colourings.get(this)?.count;
  }

  /** For a derivative, the pass that gave each entry, which is its colour. Forward passes come first. */
  get passes(): Int32Array | undefined {
    return colourings.get(this)?.passes();
  }

  /** The whole matrix. */
  toDense(): Tensor {
    checkSurplus("toDense", arguments, 0);
    const [pattern, values] = partsOf("toDense", this);
    const shape = [...values.shape.slice(0, -1), ...this.shape];
    checkSize("toDense", { shape, dtype: values.dtype });
    return ensureShape(spread(values, flatPlaces(pattern), pattern.height * pattern.width), shape);
  }

  /** Its product with a vector, or with dense matrices. */
  matmul(b: TensorLike): Tensor {
    checkSurplus("matmul", arguments, 1);
    const [pattern, values] = partsOf("matmul", this);
    return withColumns("matmul", this, promote("matmul", [values, b], "number"), (entries, x) =>
      timesColumns(pattern, entries, x),
    );
  }

  /** With rows and columns exchanged. It has no `colors`. */
  transpose(): SparseMatrix {
    checkSurplus("transpose", arguments, 0);
    const [pattern, values] = partsOf("transpose", this);
    return matrixOf(mirrored(pattern), take(values, indexTensor(transposed(pattern)[1]), -1));
  }
}

const patternOf = (matrix: SparseMatrix): Pattern => patterns.get(matrix) as Pattern;

function fill(matrix: SparseMatrix, pattern: Pattern, values: unknown, colours?: EntryColours): SparseMatrix {
  patterns.set(matrix, pattern);
  colourings.set(matrix, colours);
  return Object.assign(matrix, { values });
}

export const matrixOf = (pattern: Pattern, values: unknown, colours?: EntryColours): SparseMatrix =>
  fill(Object.create(SparseMatrix.prototype), pattern, values, colours);

registeredClasses.set(SparseMatrix.prototype, (instance) => {
  const matrix = instance as SparseMatrix;
  const [pattern, colours] = [patternOf(matrix), colourings.get(matrix)];
  return [
    [matrix.values],
    ["values"],
    [pattern, `${pattern.size} entries`],
    ([values]) => matrixOf(pattern, values, colours),
  ];
});

/** A function of trees may have put anything in the place of the values. */
export function partsOf(name: string, matrix: SparseMatrix): [Pattern, Tensor] {
  if (!(matrix instanceof SparseMatrix))
    throw new TypeError(`${name}: expected a SparseMatrix, got ${show(matrix)}; for a dense matrix use linalg`);
  const [pattern, { values }] = [patternOf(matrix), matrix];
  if (values instanceof Tensor && values.shape.at(-1) === pattern.size) return [pattern, values];
  throw new TypeError(
    `${name}: the matrix's values are ${show(values)}; give a tensor with one for each of its ${pattern.size} entries`,
  );
}

/** Runs a map of the columns of `b`, which may be one vector. Its batch axes broadcast with those of the values. */
export function withColumns(
  name: string,
  { shape }: SparseMatrix,
  [values, b]: readonly Tensor[],
  map: (values: Tensor, columns: Tensor) => Tensor,
): Tensor {
  const columns = b.ndim === 1 ? ensureShape(b, [b.size, 1]) : b;
  if (columns.shape.at(-2) !== shape[1])
    throw new RangeError(
      `${name}: the matrix is [${shape.join(", ")}] and b is ${showType(b)}; give b the shape [${shape[1]}] or [..., ${shape[1]}, columns]`,
    );
  broadcastShapes(name, [{ shape: [...values.shape, 1], dtype: values.dtype }, columns], 2);
  const result = map(values, columns);
  return b.ndim === 1 ? ensureShape(result, result.shape.slice(0, -1)) : result;
}
