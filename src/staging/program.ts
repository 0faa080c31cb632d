/** Recorded computations. A program holds the ids and types of its tensors, and the values of literals alone. */

import type { AnyPrimitive, Derivative, Scope } from "../core/primitive.js";
import { apply, type Layer, withLayer } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { isDifferentiable, type ValueType } from "../core/type.js";

export interface Variable {
  readonly id: number;
  readonly type: ValueType;
  /** Set if the variable is a constant of the program. */
  readonly literal: Tensor | null;
}

export interface Equation {
  readonly primitive: AnyPrimitive;
  readonly params: unknown;
  readonly inputs: readonly Variable[];
  readonly outputs: readonly Variable[];
}

/** Nothing is removed from a program, because the closures of custom rules may refer to any of its tensors. */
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

export const typesOf = (values: readonly { type: ValueType }[]): ValueType[] => values.map(({ type }) => type);

/** Collects the equations of a function as it runs. */
export class Recording {
  readonly captured: Tensor[] = [];
  private readonly inputs: Variable[] = [];
  private readonly equations: Equation[] = [];
  private readonly variables = new Map<number, Variable>();

  private define(tensor: Tensor): Variable {
    const variable = { id: tensor.id, type: tensor.type, literal: null };
    this.variables.set(tensor.id, variable);
    return variable;
  }

  /** Arguments come before anything is captured. */
  addArgument(tensor: Tensor): void {
    this.inputs.push(this.define(tensor));
  }

  /** A tensor from outside becomes an input, so that enclosing transforms see it go in. */
  variableOf(tensor: Tensor): Variable {
    if (tensor.isLiteral) return { id: tensor.id, type: tensor.type, literal: tensor };
    const known = this.variables.get(tensor.id);
    if (known) return known;
    this.captured.push(tensor);
    this.addArgument(tensor);
    return this.inputs[this.inputs.length - 1];
  }

  addEquation(primitive: AnyPrimitive, params: unknown, inputs: readonly Tensor[], outputs: readonly Tensor[]): void {
    this.equations.push({
      primitive,
      params,
      inputs: inputs.map((input) => this.variableOf(input)),
      outputs: outputs.map((output) => this.define(output)),
    });
  }

  finish(results: readonly Tensor[]): ClosedProgram {
    const outputs = results.map((result) => this.variableOf(result));
    return { program: { inputs: this.inputs, equations: this.equations, outputs }, captured: this.captured };
  }
}

/** The scope in which each tensor whose id is in `replacements` stands for its replacement. */
export function substitution(replacements: ReadonlyMap<number, Tensor>): Scope {
  const replace = (tensor: Tensor): Tensor => replacements.get(tensor.id) ?? tensor;
  const scope: Scope = (lists, run) =>
    withLayer(layer, () => run(lists as Derivative[][])).map((result) => result && replace(result));
  const layer: Layer = {
    role: "other",
    process: (primitive, inputs, params) =>
      apply(primitive, inputs.map(replace), primitive.rescope?.(params, scope) ?? params),
  };
  return scope;
}

/** Runs a program's equations under the active transforms. */
export function replay(program: Program, inputs: readonly Tensor[]): Tensor[] {
  const values = new Map(program.inputs.map(({ id }, i) => [id, inputs[i]]));
  const lookUp = ({ id, literal }: Variable): Tensor => literal ?? (values.get(id) as Tensor);
  const scope = substitution(values);
  for (const { primitive, params, inputs: operands, outputs } of program.equations) {
    const results = apply(primitive, operands.map(lookUp), primitive.rescope?.(params, scope) ?? params);
    for (let i = 0; i < outputs.length; i++) values.set(outputs[i].id, results[i]);
  }
  return program.outputs.map(lookUp);
}

export function rescopeProgram(program: Program, scope: Scope): Program {
  const equations = program.equations.map((equation) => {
    const params = equation.primitive.rescope?.(equation.params, scope) ?? equation.params;
    return params === equation.params ? equation : { ...equation, params };
  });
  return equations.every((equation, i) => equation === program.equations[i]) ? program : { ...program, equations };
}

/** The inputs and outputs of an equation between which values, or only derivatives, pass. */
function links(
  { primitive, params, inputs, outputs }: Equation,
  derivatives: boolean,
): [readonly Variable[], readonly Variable[]] {
  if (!derivatives) return [inputs, outputs];
  if (primitive.differentiable === false) return [[], []];
  return [
    inputs.filter((_, i) => !primitive.ignoresInput?.(i, params)),
    outputs.filter(({ type }) => isDifferentiable(type)),
  ];
}

function spread(
  seeds: readonly Variable[],
  marks: readonly boolean[],
  edges: readonly (readonly (readonly Variable[])[])[],
  ends: readonly Variable[],
): boolean[] {
  const reached = new Set(seeds.filter((_, i) => marks[i]).map(({ id }) => id));
  for (const [from, to] of edges) {
    if (from.some(({ id }) => reached.has(id))) for (const { id } of to) reached.add(id);
  }
  return ends.map(({ id }) => reached.has(id));
}

/** Which outputs may depend on the marked inputs, in their values or only in their derivatives. */
export function dependentOutputs(program: Program, marked: readonly boolean[], derivatives: boolean): boolean[] {
  return spread(
    program.inputs,
    marked,
    program.equations.map((equation) => links(equation, derivatives)),
    program.outputs,
  );
}

/** Which inputs may get a cotangent from the marked outputs. */
export function influentialInputs(program: Program, marked: readonly boolean[]): boolean[] {
  return spread(
    program.outputs,
    marked,
    program.equations.map((equation) => links(equation, true).reverse()).reverse(),
    program.inputs,
  );
}
