/** From simplified programs to plans. Fusion happens in `schedule`, across all of a program's kernels. */

import { Compiled } from "../core/compiled.js";
import { lowerPrimitive } from "../core/evaluate.js";
import { isFilled, type Lowering, literalPlanes, type Planes, pack, slotOf, sourcePlanes } from "../core/planes.js";
import type { Variable } from "../core/primitive.js";
import { typesOf } from "../core/type.js";
import type { Backend } from "../kernels/device.js";
import type { Plan } from "../kernels/plan.js";
import { schedule } from "../kernels/schedule.js";
import type { Program } from "../staging/program.js";

export function lowerProgram(program: Program, inputs: readonly Planes[], lowering: Lowering): Planes[] {
  const values = new Map(program.inputs.map(({ id }, i) => [id, inputs[i]]));
  const lookUp = ({ id, type, literal }: Variable): Planes =>
    values.get(id) ?? literalPlanes(type, literal?.storage as number);
  for (const { primitive, params, inputs: operands, outputs } of program.equations) {
    const results = lowerPrimitive(
      primitive,
      operands.map(lookUp),
      params,
      typesOf(operands),
      typesOf(outputs),
      lowering,
    );
    for (const [i, { id }] of outputs.entries()) values.set(id, results[i]);
  }
  return program.outputs.map(lookUp);
}

export function compileProgram(name: string, program: Program, backend: Backend): Compiled {
  const examples = program.inputs.map(({ type }) => ({ type, storage: 0, layout: null }));
  const lower = (inputs: readonly Planes[], lowering: Lowering): Planes[] => lowerProgram(program, inputs, lowering);
  return new Compiled(backend, name, examples, typesOf(program.outputs), lower, true);
}

/** A plan for the body of a loop or a branch, over its inputs and outputs that are not empty. */
export function nestedPlan(program: Program, { backend }: Lowering): Plan {
  const slots = program.inputs.map(({ type }) => slotOf(type));
  const lowering: Lowering = { backend, effects: [] };
  const sources = program.inputs.map(({ type }, i) => sourcePlanes(slots[i], type));
  const results = lowerProgram(program, sources, lowering);
  return schedule(
    slots.filter(({ size }) => size > 0),
    results.filter((_, i) => isFilled(program.outputs[i].type)).map(pack),
    lowering.effects,
    true,
  );
}
