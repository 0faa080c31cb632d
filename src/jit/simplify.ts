/** Removes dead and repeated work from a program, and folds its constants. The result is for lowering only: it has lost its custom rules. */

import { evaluate } from "../core/evaluate.js";
import { identityKey, keyOf } from "../core/key.js";
import type { Tensor } from "../core/tensor.js";
import { barrier } from "../primitives/structural.js";
import type { Equation, Program, Variable } from "../staging/program.js";

/** Folding stores its results, so it is kept to small tensors. */
const MAX_FOLDED_SIZE = 65_536;

function withoutDeadWork({ inputs, equations, outputs }: Program): Program {
  const live = new Set(outputs.map(({ id }) => id));
  const kept: Equation[] = [];
  for (let i = equations.length - 1; i >= 0; i--) {
    const equation = equations[i];
    if (!equation.outputs.some(({ id }) => live.has(id))) continue;
    for (const { id } of equation.inputs) live.add(id);
    kept.push(equation);
  }
  return { inputs, equations: kept.reverse(), outputs };
}

const nameOf = ({ id, type, literal }: Variable): string =>
  typeof literal?.storage === "number" ? `${type.key}=${keyOf(literal.storage)}` : `${id}`;

/** Null if the equation is not worth running now. */
function fold({ primitive, params, outputs }: Equation, values: readonly Tensor[]): Tensor[] | null {
  if (values.every(({ storage }) => typeof storage === "number")) {
    const results = primitive.isView
      ? evaluate(primitive, values, params)
      : primitive.setsWeakness && !primitive.storageKernel
        ? (primitive.shortcut?.(values, params) ?? null)
        : null;
    // A result with memory would become an input, which a subprogram's caller does not pass.
    return results?.every(({ storage }) => typeof storage === "number") ? results : null;
  }
  const isSmall = [...values, ...outputs].every(({ type }) => type.size <= MAX_FOLDED_SIZE);
  // A view costs nothing in a kernel, where a folded one would be stored in full.
  return isSmall && primitive.kernel && primitive.structure !== "moves" ? evaluate(primitive, values, params) : null;
}

/**
 * @param known The values of the last inputs, where they will be the same on every run.
 * @returns The program, and the values of the inputs that it has in place of those.
 */
export function simplify(source: Program, known: readonly Tensor[] = []): { program: Program; constants: Tensor[] } {
  const unknownCount = source.inputs.length - known.length;
  const replacements = new Map<number, Variable>(
    known.map((literal, i) => [source.inputs[unknownCount + i].id, { ...source.inputs[unknownCount + i], literal }]),
  );
  const resolve = (variable: Variable): Variable => replacements.get(variable.id) ?? variable;
  const seen = new Map<string, readonly Variable[]>();
  const equations: Equation[] = [];

  for (const original of withoutDeadWork(source).equations) {
    const { primitive, params, outputs } = original;
    const inputs = original.inputs.map(resolve);
    let results: readonly Variable[] | undefined = primitive.passesFrom && inputs.slice(primitive.passesFrom(params));
    if (!results && inputs.every(({ literal }) => literal)) {
      results = fold(
        original,
        inputs.map(({ literal }) => literal as Tensor),
      )?.map((literal, i) => ({ ...outputs[i], literal }));
    }
    if (!results && primitive !== barrier) {
      const key = `${identityKey(primitive)} ${params === undefined ? "" : keyOf(params)} ${inputs.map(nameOf)}`;
      results = seen.get(key);
      if (!results) seen.set(key, outputs);
    }
    if (results) for (const [i, result] of results.entries()) replacements.set(outputs[i].id, result);
    else equations.push({ primitive, params, inputs, outputs });
  }

  const program = withoutDeadWork({
    inputs: source.inputs.slice(0, unknownCount),
    equations,
    outputs: source.outputs.map(resolve),
  });
  // Constants that have memory go in as inputs; only numbers are compiled in.
  const stored = new Map<number, Variable>();
  for (const variable of [...program.equations.flatMap(({ inputs }) => inputs), ...program.outputs]) {
    if (variable.literal && typeof variable.literal.storage !== "number") stored.set(variable.id, variable);
  }
  return {
    program: { ...program, inputs: [...program.inputs, ...stored.values()] },
    constants: [...stored.values()].map(({ literal }) => literal as Tensor),
  };
}

/** A text that is equal for simplified programs that compute the same. */
export function programKey({ inputs, equations, outputs }: Program): string {
  const numbers = new Map<number, number>();
  const define = ({ id, type }: Variable): string => {
    numbers.set(id, numbers.size);
    return type.key;
  };
  const use = (variable: Variable): string => `${numbers.get(variable.id) ?? nameOf(variable)}`;
  const head = inputs.map(define);
  const body = equations.map(
    (equation) =>
      `${identityKey(equation.primitive)}${keyOf(equation.params)}(${equation.inputs.map(use)})${equation.outputs.map(define)}`,
  );
  return `{${head};${body};${outputs.map(use)}}`;
}
