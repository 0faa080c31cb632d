/**
 * The cotangent of a weight in a recurrent step is a product of two thin factors. Adding it to a total at each step would pass
 * over the whole weight each time, so the factors are stacked instead, and multiplied once after the loop.
 */

import type { Variable } from "../core/primitive.js";
import type { Tensor } from "../core/tensor.js";
import { ensureBroadcast, widened } from "../primitives/structural.js";
import type { Equation, Program } from "../staging/program.js";
import { environmentOf, replayInto } from "../staging/replay.js";

/** The factors of one step may take this share of their product, and those of all steps this many elements. */
const [FACTOR_SHARE, MOST_STACKED] = [1 / 4, 2 ** 24];

export interface DeferredProduct {
  /** What each step must give. */
  readonly factors: readonly Variable[];
  /** The sum over all steps, from the stacks of those. For half precision it is float32. */
  total(stacks: readonly Tensor[]): Tensor;
}

/** Null unless `result` is a view of a product that is worth deferring. */
export function deferredProduct({ equations }: Program, result: Variable, length: number): DeferredProduct | null {
  const views: Equation[] = [];
  let source = result;
  for (const equation of equations.toReversed()) {
    const { primitive, inputs, outputs } = equation;
    if (outputs[0]?.id !== source.id) continue;
    if ((primitive.isView || primitive.keepsOrder) && inputs[0].type.size === source.type.size) {
      views.unshift(equation);
      [source] = inputs;
      continue;
    }
    const { sumOverSteps } = primitive;
    const size = inputs.reduce((sum, { type }) => sum + (type.dtype === "bool" ? 0 : type.size), 0);
    if (!sumOverSteps || size >= FACTOR_SHARE * source.type.size || length * size > MOST_STACKED) return null;
    const factors = inputs.filter(({ literal }) => !literal);
    const total = (stacks: readonly Tensor[]): Tensor => {
      let next = 0;
      const operands = inputs.map(({ literal }) =>
        literal ? ensureBroadcast(literal, [length, ...literal.shape]) : stacks[next++],
      );
      const values = environmentOf([source], [sumOverSteps(operands.map(widened))]);
      replayInto(values, views);
      return values.get(result.id) as Tensor;
    };
    return { factors, total };
  }
  return null;
}
