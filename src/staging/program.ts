/**
 * Programs: recorded computations, as plain data. A program holds the ids and types of its tensors, and the values of
 * literals alone. It never changes, so what is derived from it can be kept beside it.
 */

import type { AnyPrimitive, Variable } from "../core/primitive.js";
import type { Region } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";

export interface Equation {
  readonly primitive: AnyPrimitive;
  readonly params: unknown;
  readonly inputs: readonly Variable[];
  readonly outputs: readonly Variable[];
  /** Those that it lies in, outermost first. */
  readonly regions: readonly Region[];
}

export interface Program {
  readonly inputs: readonly Variable[];
  readonly equations: readonly Equation[];
  readonly outputs: readonly Variable[];
}

/** A program, and the tensors from outside that its function used. Those are its last inputs. */
export interface ClosedProgram {
  readonly program: Program;
  readonly captured: readonly Tensor[];
}

/**
 * The parameters of every primitive that runs programs. Each program takes all the call's inputs and gives all its
 * outputs. The inputs are carries, arrays of which a step sees one slice, then constants; the outputs are the carries, then
 * other results, which a loop stacks. A call or a branch has no carries and no slices.
 */
export interface Nested {
  readonly programs: readonly Program[];
  readonly carries: number;
  readonly slices: number;
  /** For a "while": it stops without a word after this many steps. Null for no bound. */
  readonly maxSteps?: number | null;
  /** For a "scan": its first carry, an int32 that it passes on, is how many steps it takes. Its stacks mean nothing beyond those. */
  readonly isCounted?: boolean;
}

type Call = Pick<Equation, "primitive" | "params">;

export const subprogramsOf = ({ primitive, params }: Call): readonly Program[] =>
  primitive.nests ? (params as Nested).programs : [];

/** Whether its first input decides what runs. */
export const hasPredicate = ({ primitive: { nests }, params }: Call): boolean =>
  nests === "branch" || nests === "while" || (nests === "scan" && (params as Nested).isCounted === true);

export const variableFor = ({ id, type }: Pick<Variable, "id" | "type">): Variable => ({ id, type, literal: null });

/** Remembers what `compute` gives for each argument, for as long as that lives. */
export function memoised<Key extends object, Value>(compute: (key: Key) => Value): (key: Key) => Value {
  const known = new WeakMap<Key, Value>();
  return (key) => {
    if (!known.has(key)) known.set(key, compute(key));
    return known.get(key) as Value;
  };
}

/** Whether `test` holds for a call, or for any in its subprograms at any depth. */
export function anywhereIn(test: (call: Call) => boolean): (call: Call) => boolean {
  const inProgram = memoised(({ equations }: Program) => equations.some(inCall));
  const inCall = (call: Call): boolean => test(call) || subprogramsOf(call).some(inProgram);
  return inCall;
}

/** Gives programs that take the same arguments the same captured inputs too. */
export function shareCaptured(closed: readonly ClosedProgram[]): { programs: Program[]; captured: Tensor[] } {
  const captured = [...new Map(closed.flatMap((each) => each.captured).map((x) => [x.id, x])).values()];
  const programs = closed.map(({ program, captured: own }) =>
    own.length === captured.length && own.every((x, i) => x === captured[i])
      ? program
      : {
          ...program,
          inputs: [...program.inputs.slice(0, program.inputs.length - own.length), ...captured.map(variableFor)],
        },
  );
  return { programs, captured };
}
