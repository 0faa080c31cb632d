/** The residuals of a fit near a point, to first order, and the steps that are best for that model. */

import { dot, length, type Vector } from "./vectors.js";

/** A step that is damped by some λ, in scaled unknowns. */
export interface DampedStep {
  readonly step: Vector;
  /** The fall in the sum of squares that the model promises. */
  readonly promised: number;
  /** How fast the logarithm of its length falls as λ grows. */
  readonly shrinkage: () => number;
}

export type Model = (damping: number) => DampedStep;

export interface Jacobian {
  /** The norms of the columns. */
  readonly columns: Vector;
  readonly times: (step: Vector) => Vector;
  /** The transpose times `residuals`, with each column divided by its scale. A scale of 0 leaves the column out. */
  readonly slopes: (residuals: Vector, scale: Vector) => Vector;
  readonly model: (residuals: Vector, scale: Vector, slopes: Vector) => Model;
}

/** The step from a solver of the damped normal equations, (JᵀJ + λ) x = b. `estimate` is one that need give only a few digits. */
export function normalStep(
  solve: (b: Vector) => Vector,
  slopes: Vector,
  damping: number,
  estimate = solve,
): DampedStep {
  const step = solve(slopes.map((slope) => -slope));
  const size = length(step);
  const shrinkage = (): number => {
    const unit = step.map((part) => part / size);
    return dot(unit, estimate(unit));
  };
  return { step, promised: damping * size * size - dot(step, slopes), shrinkage };
}

/** The best step within `radius`, by Newton's method on 1 / length, which rises to its root from below. */
export function stepWithin(model: Model, full: DampedStep, radius: number): DampedStep {
  let [best, damping] = [full, 0];
  for (let i = 0, size = length(best.step); i < 50 && size > 1.01 * radius; i++, size = length(best.step)) {
    damping += (size / radius - 1) / best.shrinkage();
    best = model(damping);
  }
  return best;
}
