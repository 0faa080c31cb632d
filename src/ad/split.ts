/**
 * Reverse mode on a program: a forward program that also gives residuals, and backward programs that take them. The tape
 * runs once, on tracers. Its closures then stage a backward program for each pattern of cotangents that is asked for.
 */

import type { Demand, DenseDerivative } from "../core/derivative.js";
import type { FlatFunction, Variable } from "../core/primitive.js";
import type { Tensor } from "../core/tensor.js";
import { typesOf } from "../core/type.js";
import { withRulesStaged } from "../staging/closures.js";
import { equationsFor } from "../staging/dependence.js";
import type { ClosedProgram, Program } from "../staging/program.js";
import { replaying } from "../staging/replay.js";
import { chooseResiduals } from "../staging/residuals.js";
import { stage } from "../staging/stage.js";
import { type Form, flattenAll, formOf, typesOfForms, unflattenAll, unmaskedForm } from "./forms.js";
import { TapedFunction } from "./tape.js";

/** Its inputs are the flattened cotangents. It also reads the forward program's inputs, the residuals, and `captured`. */
export interface Backward extends ClosedProgram {
  /** Of the cotangent of each input. Its outputs are those, flattened. */
  readonly forms: readonly Form[];
}

/**
 * Decides what passes to the backward programs, given the variables that they are likely to read. They compute the rest again.
 * It may add equations to the program, and may name variables that the caller will have by other means, as `known`.
 */
export type Keeping = (
  program: Program,
  saved: ReadonlySet<number>,
) => { readonly program: Program; readonly residuals: readonly Variable[]; readonly known: readonly Variable[] };

export class Split {
  /** Without the residuals among its outputs. */
  readonly forward: ClosedProgram;
  readonly residuals: readonly Variable[];
  /** Which outputs depend on the tracked inputs. */
  readonly isTracked: readonly boolean[];
  private readonly known: readonly Variable[];
  private taped!: TapedFunction;

  constructor(
    private readonly source: Program,
    isTracked: readonly boolean[],
    keep: Keeping = (program, saved) => ({ program, residuals: chooseResiduals(program, saved), known: [] }),
  ) {
    const saved = new Set<number>();
    const onSave = (residuals: readonly Tensor[]): void => {
      for (const { id } of residuals) saved.add(id);
    };
    const record: FlatFunction = (inputs) => {
      this.taped = new TapedFunction(replaying(source), inputs, isTracked, onSave);
      return this.taped.outputs;
    };
    const { program, captured } = withRulesStaged(stage("jit", record, typesOf(source.inputs)));
    this.isTracked = this.taped.outputs.map((output) => this.taped.tape.tracks(output));
    const kept = keep(program, saved);
    this.forward = { program: kept.program, captured };
    this.residuals = kept.residuals;
    this.known = kept.known;
  }

  /** @param seedForms Of the cotangent of each output. */
  backward(seedForms: readonly Form[], demand: Demand): Backward {
    const [inputTypes, outputTypes] = [typesOf(this.source.inputs), typesOf(this.source.outputs)];
    let forms: Form[] = [];
    const pull: FlatFunction = (seeds) => {
      const cotangents = this.taped.pullPartial(
        unflattenAll(seeds, seedForms, outputTypes) as DenseDerivative[],
        demand,
      );
      forms = cotangents.map((cotangent, i) => {
        const form = formOf(cotangent, inputTypes[i]);
        return demand.masks[i] ? form : unmaskedForm(form);
      });
      return flattenAll(cotangents, forms, inputTypes);
    };
    const seedTypes = typesOfForms(seedForms, outputTypes);
    const { program, captured } = withRulesStaged(stage("jit", pull, seedTypes));

    const { inputs, equations } = this.forward.program;
    const given = new Set([...inputs, ...this.residuals, ...this.known].map(({ id }) => id));
    const recomputed = equationsFor(equations, captured, given);
    for (const { outputs } of recomputed) for (const { id } of outputs) given.add(id);
    return {
      program: {
        inputs: program.inputs.slice(0, seedTypes.length),
        equations: [...recomputed, ...program.equations],
        outputs: program.outputs,
      },
      captured: captured.filter(({ id }) => !given.has(id)),
      forms,
    };
  }
}
