/**
 * Derivatives of a solution. If r(x, θ) = 0, then dx = -(∂r/∂x)⁻¹ (∂r/∂θ) dθ, whatever way x was found. Here θ is
 * every tensor that r captures.
 */

import { plainTangent, pushForward } from "../ad/accumulator.js";
import { withRules } from "../ad/custom-call.js";
import { jacfwd } from "../ad/jacobians.js";
import { replayingRebound } from "../ad/rebound-replay.js";
import type { Rules } from "../ad/rules.js";
import { pullBack } from "../ad/tape.js";
import type { Derivative } from "../core/derivative.js";
import { hasLayers, withLayer } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { solve } from "../linalg/index.js";
import { neg } from "../primitives/arithmetic.js";
import { detach, flipMatrix, orZeros } from "../primitives/structural.js";
import { holdsClosures } from "../staging/closures.js";
import { withoutEffects } from "../staging/effects.js";
import type { Program } from "../staging/program.js";
import { Recording } from "../staging/recording.js";
import type { VectorFunction } from "./unknowns.js";

/** The most unknowns for which a square Jacobian is built. */
const MAX_DENSE = 4096;

/** The u for which J u = b, or Jᵀ u = b, where J is the Jacobian of `residual` at `x`. It must be differentiable. */
export type LinearSolver = (residual: VectorFunction, x: Tensor, b: Tensor, isTransposed: boolean) => Tensor;

export function checkDense(name: string, unknowns: number): void {
  if (unknowns > MAX_DENSE)
    throw new RangeError(
      `${name}: ${unknowns} unknowns are past the limit of ${MAX_DENSE} for a square Jacobian; vmap over independent problems, or use fixedPoint`,
    );
}

export const denseSolver =
  (name: string): LinearSolver =>
  (residual, x, b, isTransposed) => {
    checkDense(name, x.size);
    const jacobian = jacfwd(residual)(x) as Tensor;
    return solve(isTransposed ? flipMatrix(jacobian) : jacobian, b);
  };

/** `solution`, at which `residual` is zero, as a differentiable function of what `residual` captures. */
export function implicitly(residual: VectorFunction, solution: Tensor, solver: LinearSolver): Tensor {
  if (!hasLayers()) return solution;
  const x = detach(solution);
  // Unlike staging, this lets `residual` read values. The program takes the branches that it took at `x`.
  const recording = new Recording([x]);
  const { program, captured } = recording.finish([withLayer(recording, () => residual(x))]);
  const rules = rulesFor(withoutEffects(program), solver);
  return withRules([x, ...captured], ([at]) => [[detach(at)], rules])[0];
}

/** The operands are the solution and what the program captured. Each rule starts from the output, which has these same rules. */
function rulesFor(program: Program, solver: LinearSolver): Rules {
  const run = replayingRebound(program);
  const solveFor = ([x, ...captured]: readonly Tensor[], b: Derivative, isTransposed: boolean): Tensor =>
    solver((at) => run([at, ...captured])[0], x, neg(orZeros(b, x.type)), isTransposed);
  return {
    name: "an implicit solution",
    definition: program,
    isClosed: !program.equations.some(holdsClosures),
    forward([, ...tangents], [x], [, ...captured]) {
      const point = [x, ...captured];
      return [solveFor(point, plainTangent(pushForward(run, point, [null, ...tangents])[1][0]), false)];
    },
    backward([cotangent], [x], [, ...captured], [, ...wanted]) {
      const point = [x, ...captured];
      return pullBack(run, point, [false, ...wanted], [solveFor(point, cotangent, true)]);
    },
  };
}
