/** Staging: runs a function on tensors without values, and records it as a program. */

import { escaped, Placeholder } from "../core/placeholder.js";
import { type AnyPrimitive, outputTypes } from "../core/primitive.js";
import { activeLayers, type Layer, withLayer } from "../core/stack.js";
import { Tensor } from "../core/tensor.js";
import type { ValueType } from "../core/type.js";
import type { DType } from "../kernels/dtype.js";
import { type ClosedProgram, Recording } from "./program.js";

export type IntegerTest = (dtype: DType) => boolean;

class Staged extends Placeholder {
  isOpen = true;

  constructor(private readonly transform: string) {
    super();
  }

  override unavailable(operation: string): Error {
    if (!this.isOpen) return escaped(operation, this.transform);
    return new Error(
      `${operation}: cannot read a value inside ${this.transform}, which runs the function once without values; ` +
        "branch with cond or where, loop with scan or whileLoop, or list the argument in jit's staticArgnums",
    );
  }
}

class StagedNumber extends Placeholder {
  override readonly description = "a number that jit made a tensor (list it in staticArgnums)";

  constructor(
    private readonly staged: Staged,
    override readonly fitsIn: IntegerTest,
  ) {
    super();
  }

  override unavailable(operation: string): Error {
    return this.staged.unavailable(operation);
  }
}

/**
 * Nothing passes down the stack, not even work on constants: a tensor from outside becomes an input of the program,
 * or an enclosing transform would lose sight of it on the second call.
 * @param wholeness For each argument that is a bare number, whether an integer dtype holds it. Asking makes the program depend on the answer.
 */
export function stage(
  transform: string,
  f: (inputs: readonly Tensor[]) => readonly Tensor[],
  types: readonly ValueType[],
  wholeness: readonly (IntegerTest | null)[] = [],
): ClosedProgram {
  const staged = new Staged(transform);
  const recording = new Recording();
  const process = (primitive: AnyPrimitive, inputs: readonly Tensor[], params: unknown): Tensor[] => {
    const outputs = outputTypes(primitive, inputs, params).map((type) => new Tensor(type, staged));
    recording.addEquation(primitive, params, inputs, outputs);
    return outputs;
  };
  const inputs = types.map((type, i) => {
    const isWhole = wholeness[i];
    return new Tensor(type, isWhole ? new StagedNumber(staged, isWhole) : staged);
  });
  for (const input of inputs) recording.addArgument(input);
  try {
    return recording.finish(withLayer({ role: "stages", process } satisfies Layer, () => f(inputs)));
  } finally {
    staged.isOpen = false;
  }
}

/** A program that captured a tensor of a running transform must not outlive that run. */
export function isReusable({ captured }: ClosedProgram): boolean {
  const layers = activeLayers();
  return !captured.some(
    (tensor) => tensor.storage instanceof Placeholder || layers.some((layer) => layer.follows?.(tensor)),
  );
}
