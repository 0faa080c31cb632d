/** From simplified programs to plans. Fusion happens in `schedule`, across all of a program's kernels. */

import { Compiled } from "../core/compiled.js";
import { lowerPrimitive } from "../core/evaluate.js";
import { isFilled, literalPlanes, type Planes, pack, slotOf, sourcePlanes } from "../core/planes.js";
import type { Backend } from "../kernels/device.js";
import type { Plan } from "../kernels/plan.js";
import { schedule } from "../kernels/schedule.js";
import { type Program, typesOf, type Variable } from "../staging/program.js";

export function lowerProgram(program: Program, inputs: readonly Planes[]): Planes[] {
  const values = new Map(program.inputs.map(({ id }, i) => [id, inputs[i]]));
  const lookUp = ({ id, type, literal }: Variable): Planes =>
    values.get(id) ?? literalPlanes(type, literal?.storage as number);
  for (const { primitive, params, inputs: operands, outputs } of program.equations) {
    const results = lowerPrimitive(primitive, operands.map(lookUp), params, typesOf(operands), typesOf(outputs));
    for (const [i, { id }] of outputs.entries()) values.set(id, results[i]);
  }
  return program.outputs.map(lookUp);
}

export function compileProgram(name: string, program: Program, backend: Backend): Compiled {
  const examples = program.inputs.map(({ type }) => ({ type, storage: 0, layout: null }));
  return new Compiled(
    backend,
    name,
    examples,
    typesOf(program.outputs),
    (inputs) => lowerProgram(program, inputs),
    true,
  );
}

/** A plan for the body of a loop or a branch, over its inputs and outputs that are not empty. */
export function nestedPlan(program: Program): Plan {
  const slots = program.inputs.map(({ type }) => slotOf(type));
  const results = lowerProgram(
    program,
    program.inputs.map(({ type }, i) => sourcePlanes(slots[i], type)),
  );
  return schedule(
    slots.filter(({ size }) => size > 0),
    results.filter((_, i) => isFilled(program.outputs[i].type)).map(pack),
  );
}
