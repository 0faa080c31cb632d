/** Inlines calls, removes dead and repeated work, and folds constants. The result is for lowering only: it has lost its custom rules. */

import { evaluate } from "../core/evaluate.js";
import { identityKey, keyOf } from "../core/key.js";
import { pick } from "../core/marks.js";
import type { Variable } from "../core/primitive.js";
import { isBorrowed } from "../core/storage.js";
import type { Tensor } from "../core/tensor.js";
import { withoutDeadCode } from "./dead-code.js";
import { hasEffects } from "./effects.js";
import { type Equation, hasPredicate, memoised, type Nested, type Program, subprogramsOf } from "./program.js";
import { freshVariable } from "./stage.js";

/** Folding stores its results, so it is kept to small tensors. */
const MAX_FOLDED_SIZE = 65_536;

const isNumber = (tensor: Tensor | null): boolean => typeof tensor?.storage === "number";

const nameOf = ({ id, type, literal }: Variable): string =>
  isNumber(literal) ? `${type.key}=${keyOf(literal?.storage)}` : `${id}`;

/** Null if the equation is not worth running now. */
function fold({ primitive, params, outputs }: Equation, values: readonly Tensor[]): Tensor[] | null {
  if (values.every(isNumber)) {
    const results = primitive.isView
      ? evaluate(primitive, values, params)
      : primitive.isElementwise && !primitive.storageKernel
        ? (primitive.shortcut?.(values, params) ?? null)
        : null;
    // A result with memory would become an input, which a subprogram's caller does not pass.
    return results?.every(isNumber) ? results : null;
  }
  if (values.some(isBorrowed)) return null;
  const isSmall = [...values, ...outputs].every(({ type }) => type.size <= MAX_FOLDED_SIZE);
  // A view costs nothing in a kernel, where a folded one would be stored in full.
  return isSmall && primitive.kernel && primitive.structure !== "moves" ? evaluate(primitive, values, params) : null;
}

/** Simplifies the programs of a loop or a branch, with the constants that are numbers compiled in. */
function specialised(equation: Equation): Equation {
  const params = equation.params as Nested;
  const first = Math.max(params.carries + params.slices, hasPredicate(equation) ? 1 : 0);
  const known = equation.inputs.map(({ literal }, i) => (i >= first && isNumber(literal) ? literal : null));
  return {
    ...equation,
    params: { ...params, programs: params.programs.map((program) => simplify(program, known).program) },
    inputs: equation.inputs.filter((_, i) => !known[i]),
  };
}

/**
 * @param known The value of each input that will be the same on every run, and null for the others.
 * @returns A program of the other inputs and then of `constants`.
 */
export function simplify(
  source: Program,
  known: readonly (Tensor | null)[] = [],
): { program: Program; constants: Tensor[] } {
  const seen = new Map<string, readonly Variable[]>();
  const equations: Equation[] = [];

  const emit = (original: Equation, isInlined: boolean): readonly Variable[] => {
    const { primitive, inputs } = original;
    if (primitive.passes === "alias") return inputs;
    if (primitive.nests === "call") return inline(subprogramsOf(original)[0], inputs, true);
    // One program may be inlined many times, and each copy needs variables of its own.
    const outputs = isInlined ? original.outputs.map(({ type }) => freshVariable(type)) : original.outputs;
    const equation = primitive.nests ? specialised({ ...original, outputs }) : { ...original, outputs };
    if (primitive.passes !== "barrier" && !hasEffects(equation)) {
      const values = inputs.map(({ literal }) => literal);
      const folded = values.every((value) => value !== null) && fold(equation, values);
      if (folded) return folded.map((literal, i) => ({ ...outputs[i], literal }));
      const key = `${callKey(equation)} ${equation.inputs.map(nameOf)}`;
      const earlier = seen.get(key);
      if (earlier) return earlier;
      seen.set(key, outputs);
    }
    equations.push(equation);
    return outputs;
  };

  const inline = (program: Program, operands: readonly Variable[], isInlined: boolean): Variable[] => {
    const replacements = new Map(program.inputs.map(({ id }, i) => [id, operands[i]]));
    const resolve = (variable: Variable): Variable => replacements.get(variable.id) ?? variable;
    for (const equation of program.equations) {
      const results = emit({ ...equation, inputs: equation.inputs.map(resolve) }, isInlined);
      for (const [i, { id }] of equation.outputs.entries()) replacements.set(id, results[i]);
    }
    return program.outputs.map(resolve);
  };

  const operands = source.inputs.map((input, i) => (known[i] ? { ...input, literal: known[i] } : input));
  const outputs = inline(withoutDeadCode(source), operands, false);
  const inputs = pick(
    source.inputs,
    operands.map((_, i) => !known[i]),
  );
  const program = withoutDeadCode({ inputs, equations, outputs });
  // Constants that have memory go in as inputs; only numbers are compiled in.
  const stored = new Map<number, Variable>();
  for (const variable of [...program.equations.flatMap((equation) => equation.inputs), ...outputs])
    if (variable.literal && !isNumber(variable.literal)) stored.set(variable.id, variable);
  return {
    program: { ...program, inputs: [...inputs, ...stored.values()] },
    constants: [...stored.values()].map(({ literal }) => literal as Tensor),
  };
}

function callKey(equation: Equation): string {
  const { primitive, params } = equation;
  const settings = primitive.nests ? { ...(params as Nested), programs: null } : params;
  return `${identityKey(primitive)}${settings === undefined ? "" : keyOf(settings)}${subprogramsOf(equation).map(programKey)}`;
}

/** A text that is equal for simplified programs that compute the same. */
export const programKey = memoised(({ inputs, equations, outputs }: Program): string => {
  const numbers = new Map<number, number>();
  let count = 0;
  const define = ({ id, type }: Variable): string => {
    numbers.set(id, count++);
    return type.key;
  };
  const use = (variable: Variable): string => `${numbers.get(variable.id) ?? nameOf(variable)}`;
  const head = inputs.map(define);
  const body = equations.map(
    (equation) => `${callKey(equation)}(${equation.inputs.map(use)})${equation.outputs.map(define)}`,
  );
  return `{${head};${body};${outputs.map(use)}}`;
});
