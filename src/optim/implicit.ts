/**
 * Derivatives of a solution. If r(x, θ) = 0, then dx = -(∂r/∂x)⁻¹ (∂r/∂θ) dθ, whatever way x was found. Here θ is
 * every tensor that r captures.
 */

import { pushForward } from "../ad/accumulator.js";
import { withRules } from "../ad/custom-rule.js";
import { jacfwd } from "../ad/jacobians.js";
import { pullBack } from "../ad/tape.js";
import type { AnyPrimitive, Derivative } from "../core/primitive.js";
import { apply, hasLayers, withLayer } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { solve } from "../linalg/index.js";
import { neg } from "../primitives/arithmetic.js";
import { detach, flipMatrix, orZeros } from "../primitives/structural.js";
import { type ClosedProgram, type Program, Recording, replay } from "../staging/program.js";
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

/** Unlike staging, this lets `f` read values. The program takes the branches that `f` took at `x`. */
function record(f: VectorFunction, x: Tensor): ClosedProgram {
  const recording = new Recording();
  recording.addArgument(x);
  const process = (primitive: AnyPrimitive, inputs: readonly Tensor[], params: unknown): Tensor[] => {
    const outputs = apply(primitive, inputs, params);
    recording.addEquation(primitive, params, inputs, outputs);
    return outputs;
  };
  return recording.finish([withLayer({ role: "records", process }, () => f(x))]);
}

/** @param operands The solution, then what the program captured. */
function attach(program: Program, solver: LinearSolver, operands: readonly Tensor[]): Tensor {
  const run = (inputs: readonly Tensor[]): Tensor[] => replay(program, inputs);
  // Each rule starts from the solution with these same rules, which makes every higher order right.
  const linearised = (inputs: readonly Tensor[]): [Tensor[], (b: Derivative, isTransposed: boolean) => Tensor] => {
    const [x, captured] = [attach(program, solver, inputs), inputs.slice(1)];
    const residual: VectorFunction = (at) => run([at, ...captured])[0];
    return [[x, ...captured], (b, isTransposed) => solver(residual, x, neg(orZeros(b, x.type)), isTransposed)];
  };
  return withRules(operands, false, ([solution]) => [
    [detach(solution)],
    {
      forward(inputs, [, ...tangents]) {
        const [point, solveFor] = linearised(inputs);
        return [solveFor(pushForward(run, point, [null, ...tangents])[1][0], false)];
      },
      backward(inputs, [cotangent], [, ...wanted]) {
        const [point, solveFor] = linearised(inputs);
        return pullBack(run, point, [false, ...wanted], [solveFor(cotangent, true)]);
      },
    },
  ])[0];
}

/** `solution`, at which `residual` is zero, as a differentiable function of what `residual` captures. */
export function implicitly(residual: VectorFunction, solution: Tensor, solver: LinearSolver): Tensor {
  if (!hasLayers()) return solution;
  const x = detach(solution);
  const { program, captured } = record(residual, x);
  return attach(program, solver, [x, ...captured]);
}
