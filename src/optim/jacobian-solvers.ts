/** The ways to solve with a Jacobian, for Newton's steps and for derivatives, and the choice among them. */

import { jacfwd } from "../ad/jacobians.js";
import type { Tensor } from "../core/tensor.js";
import { arange } from "../library/creation.js";
import { solve } from "../linalg/index.js";
import { where } from "../primitives/logic.js";
import { castLike, detach, flipMatrix } from "../primitives/structural.js";
import { ALWAYS_DENSE, ifSparse, jacobianWith, patternOfProgram } from "../sparse/for-solvers.js";
import type { Pattern } from "../sparse/pattern.js";
import { sparseSolve } from "../sparse/solve.js";
import type { ClosedProgram } from "../staging/program.js";
import { type LinearSolver, productWith, solverBy } from "./implicit.js";
import type { NewtonStep } from "./iterations.js";
import { type KrylovName, krylov, krylovFailure } from "./krylov.js";
import { EPSILON, type Precision, type VectorFunction } from "./unknowns.js";

/**
 * How {@link root} solves with the Jacobian: by a dense or a sparse factorisation, or with no matrix.
 * @group Solvers
 */
export type LinearSolverName = "dense" | "sparse" | "cg" | "gmres";

export const LINEAR_SOLVERS: readonly LinearSolverName[] = ["dense", "sparse", "cg", "gmres"];

/** The most unknowns for which a square Jacobian is built. */
export const MOST_DENSE = 4096;

/** The residual that a step with no matrix leaves. Newton's next step removes it. */
const FORCING = { float64: 1e-6, float32: 1e-3 };

export interface Request {
  readonly name: string;
  readonly size: number;
  readonly precision: Precision;
  readonly givesNaN: boolean;
  readonly linearSolver?: LinearSolverName;
  /** Whether the Jacobian is a Hessian at a minimum. */
  readonly isDefinite?: boolean;
}

export function checkDense(name: string, unknowns: number): void {
  if (unknowns > MOST_DENSE)
    throw new RangeError(
      `${name}: ${unknowns} unknowns are past the limit of ${MOST_DENSE} for a dense Jacobian; leave linearSolver out, or give "sparse", "cg" or "gmres"`,
    );
}

/** A pattern stands for the sparse solver. */
function choose({ size, linearSolver, isDefinite }: Request, find: () => Pattern): Pattern | "dense" | KrylovName {
  if (linearSolver) return linearSolver === "sparse" ? find() : linearSolver;
  if (size <= ALWAYS_DENSE) return "dense";
  return ifSparse(find) ?? (size <= MOST_DENSE ? "dense" : isDefinite ? "cg" : "gmres");
}

/**
 * Rounding leaves a singular matrix a tiny pivot, and so one plausible solution among many. This estimates the spectral radius of
 * |A⁻¹| |A|, which no scaling changes, by two steps of the power method.
 */
function isSingular(matrix: Tensor): Tensor {
  const [sizes, irregular] = [matrix.abs(), castLike(arange(matrix.shape[0]), matrix.type).square().cos()];
  const grown = (x: Tensor): Tensor => sizes.matmul(solve(matrix, x.mul(irregular).div(x.max())).abs());
  return grown(grown(sizes.sum(1)))
    .max()
    .greater(1 / (8 * EPSILON[matrix.dtype as Precision]));
}

export const denseSolver: LinearSolver = ({ residual, x }, b, isTransposed) => {
  const jacobian = jacfwd(residual)(x) as Tensor;
  const matrix = isTransposed ? flipMatrix(jacobian) : jacobian;
  const solution = solve(matrix, b);
  return x.size < 2 ? solution : solution.mul(castLike(where(isSingular(detach(matrix)), Number.NaN, 1), b.type));
};

/** For the derivatives of a solution. */
export const solverFor =
  (request: Request) =>
  (recorded: ClosedProgram): LinearSolver => {
    const { name, precision, givesNaN } = request;
    const kind = choose(request, () => patternOfProgram(name, recorded, true));
    if (kind === "dense") return denseSolver;
    if (typeof kind !== "string")
      return ({ residual, x }, b, isTransposed) => {
        const jacobian = jacobianWith(name, kind, residual, x);
        return sparseSolve(isTransposed ? jacobian.transpose() : jacobian, b);
      };
    const fix = `the Jacobian at the solution is singular, or too badly conditioned for ${kind}, so rescale the problem or use a direct linearSolver`;
    const failure = krylovFailure(name, "the linear solve for a derivative", givesNaN, fix);
    return solverBy({ failure: () => failure, solve: (matvec, b) => krylov(name, { kind, precision }, matvec, b) });
  };

/** Newton's step if it is finite. Where the Jacobian is singular, the best step down the residual's slope. */
function orDownhill(full: Tensor, slope: Tensor, times: VectorFunction): ReturnType<NewtonStep> {
  const downhill = slope.mul(slope.norm().div(times(slope).norm()).square().neg());
  const isNewton = full.isFinite().all();
  return { step: where(isNewton, full, downhill), isNewton };
}

/** @param staged Stages the residual, if a pattern is needed. */
export function newtonStepFor(request: Request, staged: () => ClosedProgram): NewtonStep {
  const { name, precision } = request;
  const kind = choose(request, () => patternOfProgram(name, staged(), false));
  return (f, x, residual) => {
    if (kind === "dense") {
      const jacobian = jacfwd(f)(x) as Tensor;
      return orDownhill(solve(jacobian, residual.neg()), residual.matmul(jacobian), (v) => jacobian.matmul(v));
    }
    if (typeof kind !== "string") {
      const jacobian = jacobianWith(name, kind, f, x);
      return orDownhill(sparseSolve(jacobian, residual.neg()), jacobian.transpose().matmul(residual), (v) =>
        jacobian.matmul(v),
      );
    }
    const settings = { kind, precision, tolerance: FORCING[precision] };
    const { x: step, evidence } = krylov(name, settings, productWith(f, x, false), residual.neg());
    return { step, isNewton: evidence[0].logicalNot() };
  };
}
