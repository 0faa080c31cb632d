/** Loop-invariant code motion. */

import type { Variable } from "../core/primitive.js";
import { equationsFor } from "./dependence.js";
import { hasEffects } from "./effects.js";
import { type Equation, type Nested, type Program, variableFor } from "./program.js";

/** A tensor of no more elements is hoisted however cheap it is. */
const SMALL = 16;

export interface Hoisted<Params> {
  /** From the loop's constants to its further ones. */
  readonly before: Program;
  readonly params: Params;
}

/** Stored, its result would be larger than what it is made from. */
const expands = ({ primitive, inputs, outputs }: Equation): boolean =>
  primitive.isGenerator === true || (primitive.isView === true && outputs[0].type.size > inputs[0].type.size);

/**
 * Takes out of a loop's body what depends on its constants alone. Null if there is nothing.
 * @param mayMove Which equations may run once, before the loop, whatever the number of steps.
 * @param isFree Which of those gain nothing by it, and so move only for the sake of others.
 */
export function hoistInvariants<Params extends Nested>(
  params: Params,
  mayMove: (equation: Equation) => boolean,
  isFree: (equation: Equation) => boolean = () => false,
): Hoisted<Params> | null {
  const [{ inputs, equations, outputs }] = params.programs;
  const constants = inputs.slice(params.carries + params.slices);
  const invariant = new Set(constants.map(({ id }) => id));
  const expanded = new Set<number>();
  const moved = new Map<number, Variable>();
  for (const equation of equations) {
    const { primitive, inputs: operands, outputs: results } = equation;
    if (!operands.every(({ id, literal }) => literal || invariant.has(id))) continue;
    if (primitive.passes === "barrier" || hasEffects(equation) || !mayMove(equation)) continue;
    const isRepetitive =
      expands(equation) ||
      ((primitive.isElementwise || primitive.isView) &&
        operands.every(({ id, literal }) => literal || expanded.has(id)));
    for (const result of results) {
      invariant.add(result.id);
      if (isRepetitive && result.type.size > SMALL) expanded.add(result.id);
      else if (!isFree(equation)) moved.set(result.id, variableFor(result));
    }
  }
  const body = equations.filter(({ outputs: results }) => !results.some(({ id }) => invariant.has(id)));
  const read = [...body.flatMap((equation) => equation.inputs), ...outputs].filter(({ id }) => invariant.has(id));
  const repeated = equationsFor(equations, read, moved);
  const needed = new Set([...read, ...repeated.flatMap((equation) => equation.inputs)].map(({ id }) => id));
  const crossing = [...moved.values()].filter(({ id }) => needed.has(id));
  if (crossing.length === 0) return null;
  const program = { inputs: [...inputs, ...crossing], equations: [...repeated, ...body], outputs };
  return {
    before: { inputs: constants, equations: equationsFor(equations, crossing, new Set()), outputs: crossing },
    params: { ...params, programs: [program] },
  };
}
