import type { AnyPrimitive, Variable } from "../core/primitive.js";
import { snapshotOf } from "../core/snapshot.js";
import { apply, type Layer, type Region } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { type ClosedProgram, type Equation, variableFor } from "./program.js";

/** Collects the equations of a function as it runs. As a layer it lets them run too, so the function may read values. */
export class Recording implements Layer {
  readonly captured: Tensor[] = [];
  readonly equations: Equation[] = [];
  private readonly inputs: Variable[] = [];
  private readonly variables = new Map<number, Variable>();
  private regions: readonly Region[] = [];

  /** @param args The tensors that are the program's first inputs. */
  constructor(args: readonly Tensor[] = []) {
    for (const arg of args) this.inputs.push(this.define(arg));
  }

  process(primitive: AnyPrimitive, inputs: readonly Tensor[], params: unknown): Tensor[] {
    return this.add(primitive, params, inputs, apply(primitive, inputs, params));
  }

  enter(region: Region): () => void {
    const outer = this.regions;
    this.regions = [...outer, region];
    return () => {
      this.regions = outer;
    };
  }

  /** Whether the tensor is the output of one of its equations. */
  made({ id }: Tensor): boolean {
    const variable = this.variables.get(id);
    return variable !== undefined && !this.inputs.includes(variable);
  }

  finish(results: readonly Tensor[]): ClosedProgram {
    const outputs = results.map((result) => this.variableOf(result));
    return { program: { inputs: this.inputs, equations: this.equations, outputs }, captured: this.captured };
  }

  protected add(primitive: AnyPrimitive, params: unknown, inputs: readonly Tensor[], outputs: Tensor[]): Tensor[] {
    this.equations.push({
      primitive,
      params,
      inputs: inputs.map((input) => this.variableOf(input)),
      outputs: outputs.map((output) => this.define(output)),
      regions: this.regions,
    });
    return outputs;
  }

  /** What is held of a tensor from outside, to run the equations again. */
  protected keep(tensor: Tensor): Tensor {
    return snapshotOf(tensor);
  }

  private define(tensor: Tensor): Variable {
    const variable = variableFor(tensor);
    this.variables.set(tensor.id, variable);
    return variable;
  }

  /** A tensor from outside becomes an input, so that enclosing transforms see it go in. */
  private variableOf(tensor: Tensor): Variable {
    if (tensor.isLiteral) return { id: tensor.id, type: tensor.type, literal: tensor };
    const known = this.variables.get(tensor.id);
    if (known) return known;
    this.captured.push(this.keep(tensor));
    return this.inputs[this.inputs.push(this.define(tensor)) - 1];
  }
}
