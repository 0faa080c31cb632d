/** What depends on what in a program, through its subprograms too. */

import { closeOverCarries, union } from "../core/marks.js";
import type { AnyPrimitive, Variable } from "../core/primitive.js";
import { isDifferentiable } from "../core/type.js";
import { derived } from "./derived.js";
import { pureEquation } from "./effects.js";
import { type Equation, hasPredicate, type Nested, type Program } from "./program.js";

/** What is followed through a program. */
export interface Flow {
  readonly name: string;
  /** Whether it passes from this input of a primitive to the outputs. */
  passes(primitive: AnyPrimitive, index: number, params: unknown): boolean;
  /** Whether only differentiable tensors carry it. Otherwise a predicate passes it to all that it decides. */
  readonly isDerivative?: boolean;
}

export const VALUES: Flow = { name: "values", passes: () => true };

export const DERIVATIVES: Flow = {
  name: "derivatives",
  passes: (primitive, index, params) => primitive.differentiable !== false && !primitive.ignoresInput?.(index, params),
  isDerivative: true,
};

/** Which outputs of a program may depend on the marked inputs. */
export function dependentOutputs(program: Program, marked: readonly boolean[], flow: Flow): readonly boolean[] {
  return derived(program, `${flow.name} ${marked.map(Number)}`, () => {
    const reached = new Set(program.inputs.filter((_, i) => marked[i]).map(({ id }) => id));
    for (const { primitive, params, inputs, outputs } of program.equations) {
      const marks = inputs.map(({ id }, i) => reached.has(id) && flow.passes(primitive, i, params));
      if (!marks.includes(true)) continue;
      const results = primitive.nests && dependenceOf(primitive, params as Nested, marks, flow).outputs;
      for (const [i, { id, type }] of outputs.entries())
        if ((results?.[i] ?? true) && (!flow.isDerivative || isDifferentiable(type))) reached.add(id);
    }
    return program.outputs.map(({ id }) => reached.has(id));
  });
}

/** For a call of programs: which of their inputs, at some step, and which of its outputs may depend on the marked inputs. */
export function dependenceOf(
  primitive: AnyPrimitive,
  params: Nested,
  marked: readonly boolean[],
  flow: Flow,
): { inputs: boolean[]; outputs: boolean[] } {
  const { programs, carries } = params;
  const step = (marks: readonly boolean[]): boolean[] =>
    hasPredicate({ primitive, params }) && marks[0] && !flow.isDerivative
      ? programs[0].outputs.map(() => true)
      : union(programs.map((program) => dependentOutputs(program, marks, flow)));
  const inputs = closeOverCarries(marked, carries, step);
  return { inputs, outputs: step(inputs).map((isMarked, i) => (i < carries ? inputs[i] : isMarked)) };
}

/** The equations that compute `wanted` from what is `known`, with no effects. */
export function equationsFor(
  equations: readonly Equation[],
  wanted: readonly Pick<Variable, "id">[],
  known: { has(id: number): boolean },
): Equation[] {
  const needed = new Set(wanted.map(({ id }) => id));
  const kept: Equation[] = [];
  for (let i = equations.length - 1; i >= 0; i--) {
    const equation = equations[i];
    if (!equation.outputs.some(({ id }) => needed.has(id) && !known.has(id))) continue;
    for (const { id } of equation.inputs) needed.add(id);
    kept.push(pureEquation(equation));
  }
  return kept.reverse();
}
