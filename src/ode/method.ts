/** What a one-step method gives. */

import type { Tensor } from "../core/tensor.js";
import { castLike } from "../primitives/structural.js";

export type Slope = (t: Tensor, y: Tensor) => Tensor;

export interface Step {
  readonly y: Tensor;
  /** The slope at the end. */
  readonly slope: Tensor;
  /** Estimates of the error, each of which must be within the tolerance. */
  readonly errors: readonly Tensor[];
  /** For {@link interpolate}. */
  readonly curve: readonly Tensor[];
  /** Whether stability is what limits a step of this size. Only explicit methods tell. */
  readonly isStiff?: Tensor;
}

export interface Method {
  /** The power of the step size with which the error estimates grow. */
  readonly order: number;
  readonly mostGrowth: number;
  /** The length of a step's `curve`. */
  readonly curveTerms: number;
  /** @param first The slope at the start. */
  readonly step: (f: Slope, t: Tensor, y: Tensor, first: Tensor, h: Tensor) => Step;
}

export const weighted = (weights: readonly number[], terms: readonly Tensor[]): Tensor =>
  weights.flatMap((weight, i) => (weight === 0 ? [] : [terms[i].mul(weight)])).reduce((sum, term) => sum.add(term));

/** y + θ (c₀ + (1 - θ) (c₁ + θ (c₂ + (1 - θ) c₃))), at the share θ of a step. */
export function interpolate(y: Tensor, curve: readonly Tensor[], share: Tensor): Tensor {
  const factors = [share, share.neg().add(1)].map((factor) => castLike(factor, y.type));
  return y.add(curve.reduceRight((inner, term, i) => term.add(inner.mul(factors[(i + 1) % 2]))).mul(factors[0]));
}
