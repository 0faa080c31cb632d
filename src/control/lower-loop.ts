/** What `scan` and `whileLoop` share on their way into a plan. */

import { countOf, cut } from "../core/marks.js";
import { isFilled, type Lowering, operateOnPlanes, type Planes } from "../core/planes.js";
import type { AnyPrimitive } from "../core/primitive.js";
import { isDifferentiable, type TensorType, typesOf } from "../core/type.js";
import { lowerProgram, nestedPlan } from "../jit/lower.js";
import { type Update, updating } from "../kernels/in-place.js";
import { range } from "../kernels/layout.js";
import type { Operation, Plan } from "../kernels/plan.js";
import { hasEffects } from "../staging/effects.js";
import { hoistInvariants } from "../staging/invariants.js";
import { type Equation, hasPredicate, type Nested } from "../staging/program.js";
import { isFree } from "../staging/residuals.js";

/** It checks nothing and always ends, so it does no harm before a loop that takes no step. */
const cannotFail = ({ primitive, inputs }: Equation): boolean =>
  primitive.isGenerator === true ||
  (!primitive.storageKernel &&
    (primitive.isElementwise === true || primitive.isView === true || typesOf(inputs).every(isDifferentiable)));

/** Hoists the invariants, and updates the carries in place. */
export function lowerLoop(
  call: { readonly primitive: AnyPrimitive; readonly params: Nested },
  inputs: readonly Planes[],
  outputs: readonly TensorType[],
  lowering: Lowering,
  operationOf: (loop: { body: Plan; constants: number }, carries: number) => Operation,
): Planes[] {
  const { carries, slices } = call.params;
  const hoisted = hoistInvariants(call.params, hasPredicate(call) ? cannotFail : () => true, ({ primitive }) =>
    isFree(primitive),
  );
  const [varying, given] = cut(inputs, carries + slices);
  const [program] = (hoisted ?? call).params.programs;
  const [carryCount, sliceCount, constants] = cut(typesOf(program.inputs).map(isFilled), carries, slices).map(countOf);
  const plan = nestedPlan(program, lowering);
  const updates = range(carryCount).map((i): Update => [constants + i, i]);
  const body = updating(
    {
      ...plan,
      inputs: cut(plan.inputs, carryCount + sliceCount)
        .reverse()
        .flat(),
    },
    updates,
  );
  return operateOnPlanes(
    operationOf({ body, constants }, carryCount),
    [...given, ...(hoisted ? lowerProgram(hoisted.before, given, lowering) : []), ...varying],
    outputs,
    hasEffects(call) ? lowering : undefined,
    updates,
  );
}
