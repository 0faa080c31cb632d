import type { AnyPrimitive, Variable } from "../core/primitive.js";
import { hasChanged, isSnapshot, snapshotOf } from "../core/snapshot.js";
import { apply, type Layer, type Region } from "../core/stack.js";
import { Tensor } from "../core/tensor.js";
import { type ClosedProgram, type Equation, variableFor } from "./program.js";

/** Collects the equations of a function as it runs. As a layer it lets them run too, so the function may read values. */
export class Recording implements Layer {
  readonly captured: Tensor[] = [];
  readonly equations: Equation[] = [];
  private readonly inputs: Variable[] = [];
  private readonly variables = new Map<number, Variable>();
  /** What each borrowed array held when it was last used. */
  private readonly snapshots = new Map<number, Tensor>();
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

  /** The same, for a borrowed array that has been written to since. Its new values are another input. */
  protected keepChanged(tensor: Tensor): Tensor {
    return new Tensor(tensor.type, this.keep(tensor).storage);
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
    const seen = this.snapshots.size > 0 ? this.snapshots.get(tensor.id) : undefined;
    if (known && !(seen && hasChanged(seen, tensor))) return known;
    const kept = known ? this.keepChanged(tensor) : this.keep(tensor);
    if (seen || isSnapshot(kept)) this.snapshots.set(tensor.id, kept);
    const variable = variableFor(kept);
    this.variables.set(tensor.id, variable);
    this.captured.push(kept);
    this.inputs.push(variable);
    return variable;
  }
}
