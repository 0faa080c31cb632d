import { showType } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { complexProduct } from "../kernels/complex-arrays.js";
import { contract } from "../kernels/contract.js";
import { sizeOf } from "../kernels/layout.js";
import type { Lazy } from "../kernels/lazy.js";
import { register } from "../registry/table.js";
import { conjugate } from "./complex-parts.js";
import { sumDerivatives } from "./elementwise.js";
import { broadcastShapes, promote } from "./operands.js";
import { ensureBroadcast, ensureShape, flipMatrix } from "./structural.js";

const multiply = (a: Lazy, b: Lazy): Lazy => contract(a, b, { batch: a.shape.length - 2, rows: 1, depth: 1 });

/** The conjugate transpose of each matrix. A transpose is a view, which the kernel packs straight from. */
export const adjoint = (x: Tensor): Tensor => conjugate(flipMatrix(x));

/** Both operands have the same batch axes. */
const matmulPrimitive = register({
  name: "MatMul",
  linear: [[0], [1]],
  shape: ([a, b]) => [{ shape: [...a.shape.slice(0, -1), b.shape[b.shape.length - 1]], dtype: a.dtype }],
  kernel: ([a, b]) => [multiply(a, b)],
  complexKernel: (inputs) => [complexProduct(multiply, inputs)],
  saves: { inputs: [0, 1] },
  backward:
    ({ inputs: [a, b] }) =>
    ([cotangent], wanted) => [
      wanted[0] ? product(cotangent as Tensor, adjoint(b)) : null,
      wanted[1] ? product(adjoint(a), cotangent as Tensor) : null,
    ],
  forward: ([da, db], { inputs: [a, b] }) => [sumDerivatives(da && product(da, b), db && product(a, db))],
  batch: ([a, b]) => [product(a, b)],
  samples: [
    { inputs: [{ shape: [2, 3] }, { shape: [3, 4] }] },
    { inputs: [{ shape: [2, 1, 3] }, { shape: [2, 3, 2] }] },
    { inputs: [{ shape: [2, 0] }, { shape: [0, 2] }] },
    {
      inputs: [
        { shape: [2, 2], dtype: "complex128" },
        { shape: [2, 2], dtype: "complex128" },
      ],
    },
  ],
});

/** Of matrices, or stacks of them that broadcast, of one dtype. */
export function product(a: Tensor, b: Tensor): Tensor {
  // One matrix for a whole stack is one tall product, and then its gradient is one product too.
  if (b.ndim === 2 && a.ndim > 2) {
    const rows = a.shape.slice(0, -1);
    return ensureShape(product(ensureShape(a, [sizeOf(rows), b.shape[0]]), b), [...rows, b.shape[1]]);
  }
  if (a.ndim === 2 && b.ndim > 2) return flipMatrix(product(flipMatrix(b), flipMatrix(a)));
  if (a.ndim === 2) return matmulPrimitive.apply([a, b])[0];
  const batch = broadcastShapes("matmul", [a, b], 2);
  return matmulPrimitive.apply([a, b].map((x) => ensureBroadcast(x, [...batch, ...x.shape.slice(-2)])))[0];
}

/**
 * The matrix product over the last two axes. Leading axes broadcast, and a vector counts as one row or column.
 * @group Products
 * @example
 * ```ts
 * import { matmul, ones } from "cotangent";
 *
 * console.log(matmul([[1, 2], [3, 4]], [1, 1])); // Tensor float32[2] [3, 7]
 * console.log(matmul(ones([8, 2, 3]), ones([3, 5])).shape); // [ 8, 2, 5 ]
 * ```
 */
export function matmul(a: TensorLike, b: TensorLike): Tensor {
  const [left, right] = promote("matmul", [a, b], "number");
  const refuse = (cause: string): Error =>
    new RangeError(`matmul: cannot multiply ${showType(left)} by ${showType(right)}: ${cause}`);
  if (left.ndim === 0 || right.ndim === 0) throw refuse("a scalar is not a matrix; use mul");
  const [inner, other] = [left.shape[left.ndim - 1], right.shape[Math.max(right.ndim - 2, 0)]];
  if (inner !== other) throw refuse(`inner sizes ${inner} and ${other} differ`);
  const result = product(
    left.ndim === 1 ? ensureShape(left, [1, inner]) : left,
    right.ndim === 1 ? ensureShape(right, [inner, 1]) : right,
  );
  const [rows, columns] = result.shape.slice(-2);
  return ensureShape(result, [
    ...result.shape.slice(0, -2),
    ...(left.ndim > 1 ? [rows] : []),
    ...(right.ndim > 1 ? [columns] : []),
  ]);
}
