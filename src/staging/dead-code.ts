/** Dead-code elimination, through calls, branches and loops. The result is for lowering only: custom rules lose their inputs. */

import { countOf, pick, union } from "../core/marks.js";
import type { AnyPrimitive } from "../core/primitive.js";
import { derived } from "./derived.js";
import { hasEffects } from "./effects.js";
import { type Equation, hasPredicate, type Nested, type Program } from "./program.js";

interface Pruned {
  readonly params: Nested;
  /** Those that are left. */
  readonly inputs: readonly boolean[];
  readonly outputs: readonly boolean[];
}

/** A carry stays if it is used after the loop, or by anything that stays. */
function prune(primitive: AnyPrimitive, params: Nested, used: readonly boolean[]): Pruned {
  const { carries, slices } = params;
  const decides = hasPredicate({ primitive, params });
  let outputs = used.map((isUsed, i) => isUsed || (i === 0 && decides && carries > 0));
  for (;;) {
    const sweeps = params.programs.map((program) => sweep({ ...program, outputs: pick(program.outputs, outputs) }));
    const read = union(sweeps.map(([{ inputs }, live]) => inputs.map(({ id }) => live.has(id))));
    const next = outputs.map((isKept, i) => isKept || (i < carries && read[i]));
    if (countOf(next) > countOf(outputs)) {
      outputs = next;
      continue;
    }
    const inputs = read.map((isRead, i) => (i < carries ? outputs[i] : isRead || (i === 0 && decides)));
    const kept = {
      programs: sweeps.map(([program]) => ({ ...program, inputs: pick(program.inputs, inputs) })),
      carries: countOf(inputs.slice(0, carries)),
      slices: countOf(inputs.slice(carries, carries + slices)),
    };
    return { params: { ...params, ...kept }, inputs, outputs };
  }
}

/** What is left of an equation of which only the marked outputs are used. */
function narrowed(equation: Equation, used: readonly boolean[]): Equation {
  const { primitive, inputs, outputs } = equation;
  if (primitive.passes === "alias") return { ...equation, inputs: pick(inputs, used), outputs: pick(outputs, used) };
  if (!primitive.nests) return equation;
  const params = equation.params as Nested;
  const pruned = derived(params, `pruned ${used.map(Number)}`, () => prune(primitive, params, used));
  return {
    ...equation,
    params: pruned.params,
    inputs: pick(inputs, pruned.inputs),
    outputs: pick(outputs, pruned.outputs),
  };
}

function sweep({ inputs, equations, outputs }: Program): [Program, live: Set<number>] {
  const live = new Set(outputs.map(({ id }) => id));
  const kept: Equation[] = [];
  for (let i = equations.length - 1; i >= 0; i--) {
    const used = equations[i].outputs.map(({ id }) => live.has(id));
    if (!used.includes(true) && !hasEffects(equations[i])) continue;
    const equation = narrowed(equations[i], used);
    for (const { id } of equation.inputs) live.add(id);
    kept.push(equation);
  }
  return [{ inputs, equations: kept.reverse(), outputs }, live];
}

export const withoutDeadCode = (program: Program): Program => sweep(program)[0];
