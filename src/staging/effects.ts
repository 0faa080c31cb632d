/**
 * Effects in programs. After its own operands an effect has guards, which say whether it lies in a branch that is taken. One with
 * outputs is a collective, which must run wherever those are computed again.
 */

import type { Variable } from "../core/primitive.js";
import { anywhereIn, type Equation, memoised, type Nested, type Program } from "./program.js";

export const hasEffects = anywhereIn(({ primitive }) => primitive.isEffect === true);

const pureParams = memoised((params: Nested): Nested => ({ ...params, programs: params.programs.map(withoutEffects) }));

/** The call as it is run a second time, for its values alone. */
export const pureEquation = (equation: Equation): Equation =>
  equation.primitive.nests && hasEffects(equation)
    ? { ...equation, params: pureParams(equation.params as Nested) }
    : equation;

export function withoutEffects(program: Program): Program {
  if (!program.equations.some(hasEffects)) return program;
  return {
    ...program,
    equations: program.equations
      .filter(({ primitive, outputs }) => !primitive.isEffect || outputs.length > 0)
      .map(pureEquation),
  };
}

/** The program with one more input, a bool scalar. Its effects happen only if that is true. */
export function withEffectsGuarded(program: Program, guard: Variable): Program {
  const guarded = (equation: Equation): Equation => {
    const params = equation.params as Nested;
    return {
      ...equation,
      inputs: [...equation.inputs, guard],
      params: equation.primitive.nests
        ? { ...params, programs: params.programs.map((inner) => withEffectsGuarded(inner, guard)) }
        : params,
    };
  };
  return {
    inputs: [...program.inputs, guard],
    equations: program.equations.map((equation) => (hasEffects(equation) ? guarded(equation) : equation)),
    outputs: program.outputs,
  };
}
