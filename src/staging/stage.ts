/** Staging: runs a function on tracers, which are tensors without values, and records it as a program. */

import { escaped, Placeholder } from "../core/placeholder.js";
import { type AnyPrimitive, type FlatFunction, outputTypes, type Variable } from "../core/primitive.js";
import { activeLayers, withLayer } from "../core/stack.js";
import { isBorrowed } from "../core/storage.js";
import { freshId, Tensor } from "../core/tensor.js";
import type { ValueType } from "../core/type.js";
import type { DType } from "../kernels/dtype.js";
import { type ClosedProgram, type Program, variableFor } from "./program.js";
import { Recording } from "./recording.js";

export type IntegerTest = (dtype: DType) => boolean;

class Staged extends Placeholder {
  /** Null once staging has ended. */
  staging: Staging | null = null;

  constructor(private readonly transform: string) {
    super();
  }

  override get layer(): object | null {
    return this.staging;
  }

  override unavailable(operation: string): Error {
    if (!this.staging) return escaped(operation, this.transform);
    return new Error(
      `${operation}: cannot read a value inside ${this.transform}, which runs the function once without values; ` +
        "branch with cond or where, loop with scan or whileLoop, or list the argument in jit's staticArgnums",
    );
  }
}

/** A bare number that was passed to the function. */
class StagedNumber extends Placeholder {
  override readonly description = "a number that jit made a tensor (list it in staticArgnums)";

  constructor(
    private readonly staged: Staged,
    override readonly fitsIn: IntegerTest,
  ) {
    super();
  }

  override get layer(): object | null {
    return this.staged.layer;
  }

  override unavailable(operation: string): Error {
    return this.staged.unavailable(operation);
  }

  override asVariable(): Placeholder {
    return this.staged;
  }
}

/**
 * Nothing passes down the stack, not even work on constants: a tensor from outside becomes an input of the program,
 * or an enclosing transform would lose sight of it on the second call.
 */
export class Staging extends Recording {
  readonly stages: boolean = true;
  readonly isBoundary: boolean = true;

  constructor(
    args: readonly Tensor[],
    protected readonly staged: Placeholder,
  ) {
    super(args);
  }

  override process(primitive: AnyPrimitive, inputs: readonly Tensor[], params: unknown): Tensor[] {
    const outputs = outputTypes(primitive, inputs, params).map((type) => new Tensor(type, this.staged));
    return this.add(primitive, params, inputs, outputs);
  }

  checkRead(tensor: Tensor): void {
    if (isBorrowed(tensor))
      throw new Error(
        "borrow: cannot read a borrowed tensor inside a compiled function, whose later calls would keep the old values; use tensor operations, or read it outside",
      );
  }

  protected override keep(tensor: Tensor): Tensor {
    return tensor;
  }
}

export const isStaging = (): boolean => activeLayers().some(({ stages }) => stages);

export const freshVariable = (type: ValueType): Variable => variableFor({ id: freshId(), type });

/**
 * Stages `f` with `variables` for its inputs, so that the equations can join those of the program that they come from.
 * @param integerTests For each input that is a bare number, whether an integer dtype holds it. Asking makes the program depend on the answer.
 */
export function stageOn(
  transform: string,
  f: FlatFunction,
  variables: readonly Variable[],
  integerTests: readonly (IntegerTest | null)[] = [],
  Kind = Staging,
): ClosedProgram {
  const staged = new Staged(transform);
  const inputs = variables.map(({ id, type }, i) => {
    const test = integerTests[i];
    return new Tensor(type, test ? new StagedNumber(staged, test) : staged, null, id);
  });
  const staging = new Kind(inputs, staged);
  staged.staging = staging;
  try {
    return staging.finish(withLayer(staging, () => f(inputs.map((input, i) => variables[i].literal ?? input))));
  } finally {
    staged.staging = null;
  }
}

export function stage(
  transform: string,
  f: FlatFunction,
  types: readonly ValueType[],
  integerTests?: readonly (IntegerTest | null)[],
): ClosedProgram {
  return stageOn(transform, f, types.map(freshVariable), integerTests);
}

/**
 * `program`, followed by `f`, which captures nothing.
 * @param f Takes the program's outputs, then `others`.
 */
export function extend(program: Program, f: FlatFunction, others: readonly Variable[] = []): Program {
  const { equations, outputs } = stageOn("jit", f, [...program.outputs, ...others]).program;
  return { inputs: program.inputs, equations: [...program.equations, ...equations], outputs };
}
