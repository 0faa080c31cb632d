/**
 * Steps from a sparse Jacobian, by conjugate gradients. The factored normal equations are only the preconditioner. So the digits that
 * squaring the Jacobian loses come back, and a costly factorisation serves many steps, or is never made.
 */

import { type Pattern, rowsOf } from "../sparse/pattern.js";
import { type Jacobian, type Model, normalStep } from "./linear-model.js";
import { normalCost, normalSolver } from "./normal-equations.js";
import { dot, length, type Vector } from "./vectors.js";

type LinearMap = (x: Vector) => Vector;

/** The preconditioner's least damping, which keeps it definite at any rank. The scaled columns have norms of up to 1. */
const FIRST_FLOOR = 1e-12;
/** A direction with less curvature is one that the residuals ignore, as when all unknowns can shift together. */
const FLAT = 1e-20;
/** The residuals to stop at, as shares: for a step, and for the estimate of how damping shortens it. */
const [EXACT, ROUGH] = [1e-9, 1e-2];
/** With fewer iterations to spend than the first, old factors are not worth a try. Fresh ones get the second. */
const [FEWEST_ITERATIONS, POLISHING_ITERATIONS] = [20, 200];
const MOST_ITERATIONS = 20_000;

/**
 * The last iterate, and whether its residual is within `allowed`.
 * @param isTrial Whether to give up once the digits come at under half the rate that is needed.
 */
function conjugateGradients(
  times: LinearMap,
  precondition: LinearMap,
  b: Vector,
  allowed: number,
  most: number,
  isTrial = false,
): [Vector, boolean] {
  const [x, direction, rest] = [new Float64Array(b.length), new Float64Array(b.length), b.slice()];
  const first = length(b);
  for (let step = 0, before = 1; length(rest) > allowed; step++) {
    const isBehind = isTrial && step > most / 8 && length(rest) > first * (allowed / first) ** (step / most / 2);
    if (step >= most || isBehind) return [x, false];
    const guess = precondition(rest);
    const now = dot(rest, guess);
    for (let j = 0; j < x.length; j++) direction[j] = guess[j] + (now / before) * direction[j];
    const image = times(direction);
    const [curvature, least] = [dot(direction, image), FLAT * dot(direction, direction)];
    const share = now / Math.max(curvature, least);
    if (!(share > 0 && share < Infinity) || (step > 0 && curvature < least)) return [x, false];
    for (let j = 0; j < x.length; j++) {
      x[j] += share * direction[j];
      rest[j] -= share * image[j];
    }
    before = now;
  }
  return [x, true];
}

/** Entry k takes element `from[k]` of `x` to element `to[k]`. */
function product(entries: Vector, to: Int32Array, from: Int32Array, size: number, x: Vector): Vector {
  const image = new Float64Array(size);
  for (let k = 0; k < entries.length; k++) image[to[k]] += entries[k] * x[from[k]];
  return image;
}

/** Makes the Jacobians of one search from their entries. */
export function sparseJacobians(pattern: Pattern, epsilon: number): (entries: Vector) => Jacobian {
  const [{ width: n, height: m, columns: columnOf }, rowOf] = [pattern, rowsOf(pattern)];
  const [factoring, solving] = normalCost(pattern);
  let floor = FIRST_FLOOR;
  let factors: LinearMap | null = null;

  const modelOf =
    (scaled: Vector, scale: Vector, slopes: Vector, noise: number): Model =>
    (damping) => {
      const times: LinearMap = (x) => {
        const image = product(scaled, columnOf, rowOf, n, product(scaled, rowOf, columnOf, m, x));
        for (let j = 0; j < n; j++) image[j] += damping * x[j];
        return image;
      };
      // Old factors may have had other unknowns held.
      const precondition: LinearMap = (b) => {
        const x = factors?.(b) ?? b;
        for (let j = 0; j < n; j++) if (!scale[j]) x[j] = 0;
        return x;
      };
      let isFresh = false;
      const solve = (b: Vector, allowed: number): Vector => {
        // Iterating goes on until it has cost as much as factoring would.
        const affordable = Math.min(factoring / (3 * pattern.size + (factors ? solving : 0)), MOST_ITERATIONS);
        if (!isFresh && affordable >= FEWEST_ITERATIONS) {
          const [x, isSolved] = conjugateGradients(times, precondition, b, allowed, affordable, factoring < Infinity);
          if (isSolved || factoring === Infinity) return x;
        }
        for (; ; floor *= 100, isFresh = false) {
          if (!isFresh)
            factors = normalSolver(
              pattern,
              scaled,
              scale.map((unit) => (unit ? damping + floor : 1)),
            );
          isFresh = true;
          const [x, isSolved] = conjugateGradients(times, precondition, b, allowed, POLISHING_ITERATIONS);
          // Factors that rounding has made indefinite give no step at all.
          if ((factors && (isSolved || x.some(Boolean))) || floor >= 1) return x;
        }
      };
      // Below the rounding of the slopes, a solve would only magnify that along directions which the residuals ignore.
      const allowed = Math.max(EXACT * length(slopes), noise);
      return normalStep(
        (b) => solve(b, allowed),
        slopes,
        damping,
        (unit) => solve(unit, ROUGH),
      );
    };

  return (entries) => {
    const [largest, squares] = [new Float64Array(n), new Float64Array(n)];
    for (let k = 0; k < entries.length; k++)
      largest[columnOf[k]] = Math.max(largest[columnOf[k]], Math.abs(entries[k]));
    for (let k = 0; k < entries.length; k++) squares[columnOf[k]] += (entries[k] / (largest[columnOf[k]] || 1)) ** 2;
    const scaledBy = (scale: Vector): Vector => {
      const scaled = new Float64Array(entries.length);
      for (let k = 0; k < entries.length; k++) if (scale[columnOf[k]]) scaled[k] = entries[k] / scale[columnOf[k]];
      return scaled;
    };
    return {
      columns: squares.map((square, j) => largest[j] * Math.sqrt(square)),
      times: (step) => product(entries, rowOf, columnOf, m, step),
      slopes: (residuals, scale) => product(scaledBy(scale), columnOf, rowOf, n, residuals),
      model: (residuals, scale, slopes) => modelOf(scaledBy(scale), scale, slopes, 32 * epsilon * length(residuals)),
    };
  };
}
