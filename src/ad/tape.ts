/** Reverse mode: a list of backward closures. The tape holds numbers for tensors, never the tensors. */

import { type AnyPrimitive, type Derivative, outputTypes, type Saves } from "../core/primitive.js";
import { apply, type Layer, withLayer } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { isDifferentiable, type ValueType } from "../core/type.js";
import { identity } from "../primitives/structural.js";
import { typesOf } from "../staging/program.js";
import { blame, originOf } from "./blame.js";
import { type Entry, sweepBack, UNWATCHED } from "./sweep.js";
import { isOnGpu, sweepOnGpu } from "./temporaries.js";

const NOTHING: readonly Tensor[] = [];

/** A backward factory is handed only what it declared, because a closure keeps alive all that its siblings mention. */
function kept(tensors: readonly Tensor[], indices: Saves["inputs"]): readonly Tensor[] {
  if (!indices) return NOTHING;
  if (indices === "all" || indices.length === tensors.length) return tensors;
  const some = new Array<Tensor>(tensors.length);
  for (const index of indices) some[index] = tensors[index];
  return some;
}

export class Tape implements Layer {
  readonly role = "differentiates";
  isPaused = false;
  private slots = new Map<number, number>();
  private types: ValueType[] = [];
  private entries: (Entry | null)[] = [];

  constructor(readonly isFirstOrder: boolean) {}

  watch(tensor: Tensor): number {
    tensor.isLiteral = false;
    let slot = this.slots.get(tensor.id);
    if (slot === undefined) {
      slot = this.types.push(tensor.type) - 1;
      this.slots.set(tensor.id, slot);
    }
    return slot;
  }

  follows(tensor: Tensor): boolean {
    return this.slots.has(tensor.id);
  }

  process(primitive: AnyPrimitive, inputs: readonly Tensor[], params: unknown): Tensor[] {
    if (this.isPaused || primitive.differentiable === false) return apply(primitive, inputs, params);
    const slots = new Array<number>(inputs.length);
    let isWatched = false;
    for (let i = 0; i < inputs.length; i++) {
      const input = inputs[i];
      const slot = input.isLiteral || primitive.ignoresInput?.(i, params) ? undefined : this.slots.get(input.id);
      slots[i] = slot ?? UNWATCHED;
      isWatched ||= slot !== undefined;
    }
    if (!isWatched) return apply(primitive, inputs, params);
    if (!primitive.whenTaped) return this.record(primitive, inputs, params, slots);
    return this.record(primitive, inputs, primitive.whenTaped(params), slots).slice(
      0,
      outputTypes(primitive, inputs, params).length,
    );
  }

  private record(primitive: AnyPrimitive, inputs: readonly Tensor[], params: unknown, slots: number[]): Tensor[] {
    const outputs = apply(primitive, inputs, params);
    const firstOutput = this.types.length;
    for (const output of outputs) {
      if (isDifferentiable(output.type)) this.slots.set(output.id, this.types.length);
      this.types.push(output.type);
    }
    const saves = primitive.savesFor?.(params) ?? primitive.saves;
    const backward = primitive.backward?.({
      inputs: kept(inputs, saves?.inputs),
      outputs: kept(outputs, saves?.outputs),
      params,
      inputTypes: typesOf(inputs),
      outputTypes: typesOf(outputs),
    });
    const origin = blame.isOn ? originOf(primitive.name) : null;
    this.entries.push({ primitive, backward, inputs: slots, firstOutput, outputCount: outputs.length, origin });
    // The caller may keep this list, and the closure may hold it too.
    return saves?.outputs ? outputs.slice() : outputs;
  }

  /** @param consume Whether to drop each closure, and what it saved, as soon as it has run. The tape is then empty. */
  sweep(
    targets: readonly Tensor[],
    seeds: readonly Derivative[],
    sources: readonly Tensor[],
    consume: boolean,
  ): Derivative[] {
    // A target is connected to itself, watched or not.
    const targetIds = new Set(targets.map(({ id }) => id));
    const sourceSlots = sources.map((source) =>
      targetIds.has(source.id) ? this.watch(source) : (this.slots.get(source.id) ?? UNWATCHED),
    );
    const targetSlots = targets.map(({ id }) => this.slots.get(id) ?? UNWATCHED);
    const { entries, types } = this;
    if (consume) [this.entries, this.types, this.slots] = [[], [], new Map()];
    const sweep = { entries, types, targets: targetSlots, seeds, sources: sourceSlots, consume };
    return targets.some(isOnGpu) || seeds.some(isOnGpu)
      ? sweepOnGpu((temporaries) => sweepBack(sweep, temporaries))
      : sweepBack(sweep);
  }
}

export type FlatFunction = (inputs: readonly Tensor[]) => readonly Tensor[];

/** Runs `f` on a new tape. Each wanted input gets a fresh handle, in case it is passed twice or also captured. */
export function recordFlat(
  f: FlatFunction,
  inputs: readonly Tensor[],
  wanted?: readonly boolean[],
): [outputs: readonly Tensor[], pull: (seeds: readonly Derivative[], consume: boolean) => Derivative[]] {
  const tape = new Tape(true);
  const handles = inputs.map((input, i) => (wanted?.[i] === false ? input : identity(input)));
  const sources = handles.filter((_, i) => wanted?.[i] !== false);
  for (const source of sources) tape.watch(source);
  const outputs = withLayer(tape, () => f(handles));
  const pull = (seeds: readonly Derivative[], consume: boolean): Derivative[] => {
    const cotangents = tape.sweep(outputs, seeds, sources, consume).reverse();
    return handles.map((_, i) => (wanted?.[i] === false ? null : (cotangents.pop() as Derivative)));
  };
  return [outputs, pull];
}

/** The cotangents of the wanted inputs of `f`. */
export function pullBack(
  f: FlatFunction,
  inputs: readonly Tensor[],
  wanted: readonly boolean[],
  seeds: readonly Derivative[],
): Derivative[] {
  return recordFlat(f, inputs, wanted)[1](seeds, true);
}
