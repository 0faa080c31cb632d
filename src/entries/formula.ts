/**
 * Arithmetic on tensors in the usual notation, with no build step.
 * @module cotangent/formula
 */

import "./index.js";
import { show } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { type Program, parse } from "../formula/parser.js";
import { toTensor } from "../primitives/operands.js";

/** JavaScript gives a call site the same frozen strings each time. */
const programs = new WeakMap<object, Program>();

/**
 * A tagged template with `+ - * / % ** @`, comparisons, `? :`, and the elementwise functions and reductions by name.
 * Precedence is Python's. Each call site is parsed once. Nesting is limited to 200 levels.
 * @group Ordinary TypeScript
 * @example
 * ```ts
 * import { tensor } from "cotangent";
 * import { formula } from "cotangent/formula";
 *
 * const [x, w] = [tensor([[1, 2]]), tensor([3, -1])];
 * console.log(formula`sum(-(${x} @ ${w}) ** 2 / 2)`.item()); // -0.5
 * ```
 */
export function formula(parts: TemplateStringsArray, ...values: (TensorLike | object)[]): Tensor {
  let program = programs.get(parts);
  if (!program) {
    if (!Array.isArray(parts) || parts.length !== values.length + 1)
      throw new TypeError(
        `formula: it is a tag for a template, but was called with ${show(parts)}; write formula\`...\``,
      );
    program = parse(parts.raw ?? parts);
    if (Object.isFrozen(parts)) programs.set(parts, program);
  }
  const slots: unknown[] = values;
  for (const { f, inputs } of program.steps) slots.push(f(...(inputs.map((slot) => slots[slot]) as never[])));
  return toTensor("formula", slots[program.result] as TensorLike);
}
