/** Runs programs operation by operation, under the active transforms. */

import type { FlatFunction, Variable } from "../core/primitive.js";
import { apply, withRegion } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import type { Equation, Program } from "./program.js";

/** Tensors by the ids of the variables that they stand for. */
export type Environment = Map<number, Tensor>;

export const valueIn = (values: Environment, { id, literal }: Variable): Tensor =>
  literal ?? (values.get(id) as Tensor);

export const environmentOf = (variables: readonly { id: number }[], values: readonly Tensor[]): Environment =>
  new Map(variables.map(({ id }, i) => [id, values[i]]));

/**
 * Adds the outputs of `equations` to `values`.
 * @param onValue Told of each as soon as it is there.
 */
export function replayInto(
  values: Environment,
  equations: readonly Equation[],
  onValue?: (id: number, value: Tensor) => void,
): void {
  const run = (from: number, to: number, depth: number): void => {
    for (let next = from; next < to; ) {
      const start = next++;
      const { primitive, params, inputs, outputs, regions } = equations[start];
      const region = regions[depth];
      if (region) {
        while (next < to && equations[next].regions[depth] === region) next++;
        withRegion(region.kind, () => run(start, next, depth + 1));
        continue;
      }
      const operands = inputs.map((input) => valueIn(values, input));
      for (const [i, result] of apply(primitive, operands, params).entries()) {
        values.set(outputs[i].id, result);
        onValue?.(outputs[i].id, result);
      }
    }
  };
  run(0, equations.length, 0);
}

/** The program as a function. A closure in it would go on seeing the tensors that it was made with: see `closures.ts`. */
export const replaying =
  (program: Program): FlatFunction =>
  (inputs) => {
    const values = environmentOf(program.inputs, inputs);
    replayInto(values, program.equations);
    return program.outputs.map((output) => valueIn(values, output));
  };
