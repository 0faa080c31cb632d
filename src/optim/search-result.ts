/** What a search gives. */

import type { Tensor } from "../core/tensor.js";

/**
 * Why a search stopped. The first three are convergence.
 *
 * - `"gradient"`: the gradient is within the tolerance.
 * - `"step"`: the next step is within the tolerance.
 * - `"precision"`: the point is as near to stationary as rounding allows.
 * - `"maxIterations"`: the iterations ran out.
 * - `"stalled"`: the gradient leads nowhere, yet `x` is not stationary: a kink, an edge of the domain, a wrong derivative, or a start on a peak.
 * - `"plateau"`: the residuals have stopped depending on an unknown, so the fit says nothing of it.
 * - `"unbounded"`: the value falls without end.
 * - `"nonFinite"`: the value or its derivative is NaN or infinite at `x`.
 * @group Solvers
 */
export type StopReason =
  "gradient" | "step" | "precision" | "maxIterations" | "stalled" | "plateau" | "unbounded" | "nonFinite";

/**
 * The outcome of {@link minimize} or {@link leastSquares}.
 * @group Solvers
 */
export interface SearchResult<X> {
  /** The last point reached, as a tree like `x0`. */
  readonly x: X;
  /** The function at `x`, as a constant to derivatives. For `leastSquares` it is the sum of the squared residuals. */
  readonly value: number;
  /** Whether `x` is a stationary point, to the tolerance or to rounding. */
  readonly converged: boolean;
  /** The steps taken. */
  readonly iterations: number;
  /** Why it stopped. */
  readonly reason: StopReason;
}

/**
 * The outcome of a search with the option `tensors: true`, which `jit` and `vmap` can return.
 * @group Solvers
 */
export interface TensorSearchResult<X> {
  /** The last point reached, as a tree like `x0`. */
  readonly x: X;
  /** The function at `x`. It is differentiable. */
  readonly value: Tensor;
  /** A bool. */
  readonly converged: Tensor;
  /** An int32. */
  readonly iterations: Tensor;
}

/** A reason is its place here, as a tensor. */
export const REASONS: readonly StopReason[] = [
  "gradient",
  "step",
  "precision",
  "maxIterations",
  "stalled",
  "plateau",
  "unbounded",
  "nonFinite",
];

/** How many of the first reasons are convergence. */
export const CONVERGED = 3;

/** Reading anything but `x` is an error, since it is not known yet, or differs by example. */
export function unreadable<X>(name: string, x: X): SearchResult<X> {
  const refuse = (member: string): never => {
    throw new TypeError(
      `${name}: cannot read a value inside jit, vmap or a loop, and ${member} is a plain one; pass the option tensors: true, or use only x`,
    );
  };
  return {
    x,
    get value() {
      return refuse("value");
    },
    get converged() {
      return refuse("converged");
    },
    get iterations() {
      return refuse("iterations");
    },
    get reason() {
      return refuse("reason");
    },
  };
}
