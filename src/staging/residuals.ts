/** Residuals: the values that pass from the first half of a split program to the second. */

import type { AnyPrimitive, Variable } from "../core/primitive.js";
import { literalOf } from "../core/tensor.js";
import type { Program } from "./program.js";

export const isFree = ({ isView, passes }: AnyPrimitive): boolean => isView === true || passes !== undefined;

/** It fuses with whatever reads it, so running it again costs less than storing its result. */
const isCheap = (primitive: AnyPrimitive): boolean =>
  isFree(primitive) || primitive.isElementwise === true || primitive.isGenerator === true;

/** The least that must be kept, besides the inputs, for the `needed` variables to be had again by operations that `mayRepeat`. */
export function chooseResiduals(
  { inputs, equations }: Program,
  needed: ReadonlySet<number>,
  mayRepeat = isCheap,
): Variable[] {
  // A view is kept as what it views, which may be much smaller.
  const wanted = new Set(needed);
  const available = new Set(inputs.map(({ id }) => id));
  for (const { primitive, inputs: operands, outputs } of equations.toReversed())
    if (isFree(primitive))
      for (const [i, { id }] of outputs.entries()) if (wanted.has(id) && !available.has(id)) wanted.add(operands[i].id);
  const residuals: Variable[] = [];
  for (const { primitive, inputs: operands, outputs } of equations) {
    const isRecomputed = mayRepeat(primitive) && operands.every(({ id, literal }) => literal || available.has(id));
    for (const output of outputs) {
      if (available.has(output.id) || (!isRecomputed && !wanted.has(output.id))) continue;
      available.add(output.id);
      if (!isRecomputed) residuals.push(output);
    }
  }
  return residuals;
}

/**
 * Adds to `outputs` those of `residuals` that are not there yet, and gives the position of each.
 * @param from The first position that may serve. A loop's carries cannot, since only the last of each comes out.
 */
export function placeResiduals(outputs: Variable[], residuals: readonly Variable[], from = 0): number[] {
  const positions = new Map(outputs.map(({ id }, i) => [id, i] as const).slice(from));
  return residuals.map((residual) => positions.get(residual.id) ?? outputs.push(residual) - 1);
}

/** Gives the branches of a call the same further outputs: the residuals of each, for which the others give zeros. */
export function withResiduals(
  programs: readonly Program[],
  residuals: readonly (readonly Variable[])[],
  carries = 0,
): [programs: Program[], positions: number[]] {
  const outputs = programs.map((program) => [...program.outputs]);
  const positions = outputs.flatMap((own, branch) => {
    const placed = placeResiduals(own, residuals[branch], carries);
    for (const other of outputs) other.push(...own.slice(other.length).map(zerosLike));
    return placed;
  });
  return [programs.map((program, i) => ({ ...program, outputs: outputs[i] })), [...new Set(positions)]];
}

function zerosLike({ type }: Variable): Variable {
  const literal = literalOf(type, 0);
  return { id: literal.id, type, literal };
}
