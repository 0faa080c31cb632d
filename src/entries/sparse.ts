/**
 * Sparse Jacobians and Hessians, and a direct solve.
 * @module cotangent/sparse
 */

import "./index.js";

export {
  hessianSparsity,
  jacobianSparsity,
  type SparseDerivative,
  type SparseOptions,
  sparseHessian,
  sparseJacobian,
} from "../sparse/derivatives.js";
export { SparseMatrix } from "../sparse/matrix.js";
export type { SparsityPattern, SparsityPatternLike } from "../sparse/pattern.js";
export { sparseSolve } from "../sparse/solve.js";
