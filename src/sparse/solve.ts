/** The direct solve, and its derivatives. */

import { checkReal, checkSurplus } from "../core/checks.js";
import { operateOnPlanes } from "../core/planes.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { NUMBER } from "../core/type.js";
import type { ElementArray } from "../kernels/dtype.js";
import { sizeOf } from "../kernels/layout.js";
import { take } from "../library/indexing.js";
import { mul, neg } from "../primitives/arithmetic.js";
import { sumDerivatives } from "../primitives/elementwise.js";
import { broadcastShapes, promote } from "../primitives/operands.js";
import { batchAll, castLike, ensureBroadcast, ensureShape, moveAxis, sumOver } from "../primitives/structural.js";
import { type Registered, register } from "../registry/table.js";
import { solverOf } from "./lu/solver.js";
import { partsOf, type SparseMatrix, withColumns } from "./matrix.js";
import { Pattern, transposed } from "./pattern.js";
import { atColumns, atRows, indexTensor, timesColumns } from "./product.js";

const name = "sparseSolve";

interface SolveParams {
  readonly pattern: Pattern;
  readonly isTransposed: boolean;
}

function solveAll(
  b: Float64Array,
  values: Float64Array,
  count: number,
  { pattern, isTransposed }: SolveParams,
): Float64Array {
  const { width: n, size } = pattern;
  const [x, side] = [new Float64Array(b.length).fill(Number.NaN), new Float64Array(n)];
  for (let start = 0, matrix = 0; start < b.length; start += n * count, matrix += size) {
    const solver = solverOf(pattern, values.subarray(matrix, matrix + size));
    for (let k = 0; solver && k < count; k++) {
      for (let i = 0; i < n; i++) side[i] = b[start + i * count + k];
      const solution = solver(side, isTransposed);
      for (let i = 0; i < n; i++) x[start + i * count + k] = solution[i];
    }
  }
  return x;
}

const SAMPLE = new Pattern(3, Int32Array.of(0, 2, 4, 6), Int32Array.of(0, 2, 0, 1, 1, 2));

/** Takes float64 right sides `[..., n, k]` and values `[..., entries]`, with the same batch axes. */
const solvePrimitive: Registered<SolveParams> = register<SolveParams>({
  name: "SparseSolve",
  linear: [[0]],
  series: "inverse",
  selects: true,
  mixes: (rank) => [rank - 2],
  shape: ([b]) => [b],
  storageKernel(planes, params, outputs) {
    const run = ([b, values = new Float64Array(0)]: ElementArray[]): ElementArray[] => [
      solveAll(b as Float64Array, values as Float64Array, outputs[0].shape.at(-1) as number, params),
    ];
    return operateOnPlanes({ kind: "host", name, run }, planes, outputs);
  },
  saves: { inputs: [1], outputs: [0] },
  backward:
    ({ inputs: [, values], outputs: [x], params: { pattern, isTransposed } }) =>
    ([cotangent], wanted) => {
      const ofB = solved(cotangent as Tensor, values, { pattern, isTransposed: !isTransposed });
      if (!wanted[1]) return [ofB, null];
      const terms = mul(atRows(pattern, isTransposed ? x : ofB), atColumns(pattern, isTransposed ? ofB : x));
      return [ofB, neg(ensureShape(sumOver(terms, { axes: [terms.ndim - 1] }), values.shape))];
    },
  forward([db, change], { inputs: [, values], outputs: [x], params }) {
    const [mirror, order] = params.isTransposed ? transposed(params.pattern) : [params.pattern, null];
    const moved = change && timesColumns(mirror, order ? take(change, indexTensor(order), -1) : change, x);
    return [solved(sumDerivatives(db, moved && neg(moved)) as Tensor, values, params)];
  },
  batch(inputs, params, context) {
    if (context.batched[1]) return solvePrimitive.apply(batchAll(inputs, context), params);
    // One matrix serves the whole batch, as further columns.
    const sides = moveAxis(inputs[0], 0, inputs[0].ndim - 2);
    const x = solved(
      ensureShape(sides, [...sides.shape.slice(0, -2), sizeOf(sides.shape.slice(-2))]),
      inputs[1],
      params,
    );
    return [moveAxis(ensureShape(x, sides.shape), sides.ndim - 2, 0)];
  },
  samples: [false, true].map((isTransposed) => ({
    inputs: [{ shape: [3, 2] }, { shape: [6], range: [1, 2] as const }],
    params: { pattern: SAMPLE, isTransposed },
  })),
});

const solved = (b: Tensor, values: Tensor, params: SolveParams): Tensor => solvePrimitive.apply([b, values], params)[0];

/**
 * The x for which a x = b, by a sparse LU factorisation with pivoting. `b` is one vector, or matrices. It is differentiable by
 * `a.values` and `b`, and runs on the CPU. The result is all NaN if `a` is singular.
 * @group Matrices
 * @example
 * ```ts
 * import { SparseMatrix, sparseSolve } from "cotangent/sparse";
 *
 * const a = new SparseMatrix({ shape: [2, 2], rows: [0, 1, 1], columns: [1, 0, 1] }, [2, 4, 1]);
 * console.log(sparseSolve(a, [6, 7]).toArray()); // [ 1, 3 ]
 * ```
 */
export function sparseSolve(a: SparseMatrix, b: TensorLike): Tensor {
  checkSurplus(name, arguments, 2);
  const [pattern, given] = partsOf(name, a);
  if (pattern.height !== pattern.width)
    throw new RangeError(`${name}: the matrix is [${a.shape.join(", ")}]; give a square one`);
  return withColumns(name, a, promote(name, [given, b], "float"), (values, columns) => {
    const { type } = checkReal(name, values.type.weak ? columns : values);
    const batch = broadcastShapes(name, [{ shape: [...values.shape, 1], dtype: type.dtype }, columns], 2);
    const wide = (x: Tensor, rank: number): Tensor =>
      ensureBroadcast(castLike(x, NUMBER), [...batch, ...x.shape.slice(-rank)]);
    return castLike(solved(wide(columns, 2), wide(values, 1), { pattern, isTransposed: false }), type);
  });
}
