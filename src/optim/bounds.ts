/** Bounds on the unknowns of a search. */

import type { Tensor } from "../core/tensor.js";
import { isComplex } from "../core/type.js";
import { where } from "../primitives/logic.js";
import { detach } from "../primitives/structural.js";
import type { Unknowns, VectorFunction } from "./unknowns.js";
import type { Vector } from "./vectors.js";

/** The lower and the upper bounds as vectors, or nothing if there are none. */
export function packBounds(name: string, unknowns: Unknowns, lower: unknown, upper: unknown): Tensor[] {
  if (lower === undefined && upper === undefined) return [];
  if (unknowns.types.some(isComplex))
    throw new TypeError(`${name}: complex unknowns have no order, and so no bounds; split them with real and imag`);
  return [unknowns.spread("lower", lower, -Infinity), unknowns.spread("upper", upper, Infinity)];
}

export class Box {
  constructor(
    name: string,
    private readonly lower: Vector,
    private readonly upper: Vector,
  ) {
    const at = lower.findIndex((low, i) => !(low <= upper[i] && low < Infinity && upper[i] > -Infinity));
    if (at >= 0)
      throw new RangeError(
        `${name}: the lower bound of unknown ${at} is ${lower[at]} and its upper bound is ${upper[at]}, which leaves it no value; give lower ≤ upper`,
      );
  }

  clamp(x: Vector): Vector {
    return x.map((value, i) => Math.min(Math.max(value, this.lower[i]), this.upper[i]));
  }

  /** Whether a bound keeps unknown `i` from moving the way of `direction`. */
  blocks(x: Vector, i: number, direction: number): boolean {
    return (direction <= 0 && x[i] === this.lower[i]) || (direction >= 0 && x[i] === this.upper[i]);
  }
}

/**
 * The equations that a bounded minimum solves: an unknown that is on a bound follows it, and the others have no slope. The two
 * kinds do not mix in the Jacobian, which so stays symmetric.
 */
export function stationarity(
  gradient: VectorFunction,
  solution: Tensor,
  [lower, upper]: readonly Tensor[],
): VectorFunction {
  if (!lower) return gradient;
  const [isLow, isHigh] = [lower, upper].map((bound) => solution.equal(detach(bound)));
  const [isActive, bound] = [isLow.logicalOr(isHigh), where(isLow, lower, upper)];
  return (x) => where(isActive, x.sub(bound), gradient(where(isActive, bound, x)));
}
