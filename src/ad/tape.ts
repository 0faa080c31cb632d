/** Reverse mode: a list of backward closures, and the sweep over it. The tape holds numbers for tensors, never the tensors. */

import {
  type AnyPrimitive,
  type BackwardFunction,
  type Derivative,
  outputTypes,
  type Saves,
  SparseCotangent,
} from "../core/primitive.js";
import { typesOf } from "../core/program.js";
import { apply, type Layer, withLayer } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { isDifferentiable, type ValueType } from "../core/type.js";
import { constantLike, identity } from "../registry/structural.js";
import { blame, blaming, type Origin, originOf } from "./blame.js";
import { checkRuleCount, checkRuleResult, missingRule } from "./boundary.js";
import { Cotangents } from "./cotangents.js";

const UNWATCHED = -1;
const NOTHING: readonly Tensor[] = [];

interface Entry {
  readonly primitive: AnyPrimitive;
  readonly backward: BackwardFunction | undefined;
  readonly inputs: readonly number[];
  /** The outputs have consecutive slots. */
  readonly firstOutput: number;
  readonly outputCount: number;
  readonly origin: Origin | null;
}

/** Runs one entry of a sweep, by calling `propagate`. */
export type SweepWatcher = (
  entry: Entry,
  incoming: Derivative[],
  cotangents: Cotangents,
  propagate: () => void,
) => void;

/** Replaced once there is a GPU. */
export const sweeps = { around: <T>(sweep: (watcher?: SweepWatcher) => T): T => sweep() };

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
    return sweeps.around((watcher) => this.watchedSweep(targets, seeds, sources, consume, watcher));
  }

  private watchedSweep(
    targets: readonly Tensor[],
    seeds: readonly Derivative[],
    sources: readonly Tensor[],
    consume: boolean,
    watcher?: SweepWatcher,
  ): Derivative[] {
    // A target is connected to itself, watched or not.
    const targetIds = new Set(targets.map(({ id }) => id));
    const sourceSlots = sources.map((source) =>
      targetIds.has(source.id) ? this.watch(source) : (this.slots.get(source.id) ?? UNWATCHED),
    );
    const targetSlots = targets.map(({ id }) => this.slots.get(id) ?? UNWATCHED);
    const { entries, types } = this;
    if (consume) [this.entries, this.types, this.slots] = [[], [], new Map()];

    const count = entries.length;
    const SOURCE = 2;
    const reached = new Uint8Array(types.length);
    for (const slot of sourceSlots) if (slot !== UNWATCHED) reached[slot] = SOURCE;
    const isReached = (slot: number): boolean => slot !== UNWATCHED && reached[slot] > 0;
    for (let i = 0; i < count; i++) {
      const { inputs, firstOutput, outputCount } = entries[i] as Entry;
      if (inputs.some(isReached))
        for (let slot = firstOutput; slot < firstOutput + outputCount; slot++) reached[slot] ||= 1;
    }

    const cotangents = new Cotangents(types);
    for (const [i, slot] of targetSlots.entries()) if (isReached(slot) && seeds[i]) cotangents.add(slot, seeds[i]);
    const masked = new Set<number>();
    for (let i = count - 1; i >= 0; i--) {
      const entry = entries[i] as Entry;
      if (consume) entries[i] = null;
      const incoming = new Array<Derivative>(entry.outputCount);
      let isLive = false;
      for (let j = 0; j < incoming.length; j++) {
        const slot = entry.firstOutput + j;
        incoming[j] = cotangents.get(slot);
        isLive ||= incoming[j] !== null;
        if (reached[slot] !== SOURCE) cotangents.drop(slot);
      }
      if (!isLive) continue;
      const wanted = entry.inputs.map(isReached);
      if (!wanted.includes(true)) continue;
      if (watcher && !blame.isOn) propagateUnder(watcher, entry, incoming, wanted, types, cotangents);
      else if (!blame.isOn) propagate(entry, incoming, wanted, types, cotangents);
      else {
        const isMasked = masked.has(entry.firstOutput);
        if (isMasked || entry.primitive.name === "Where") for (const slot of entry.inputs) masked.add(slot);
        const origin = entry.origin ?? { name: entry.primitive.name, trace: null };
        blaming({ origin, pass: "backward", isMasked }, () => propagate(entry, incoming, wanted, types, cotangents));
      }
    }
    return sourceSlots.map((slot) => (slot === UNWATCHED ? null : cotangents.get(slot)));
  }
}

function propagate(
  entry: Entry,
  incoming: Derivative[],
  wanted: readonly boolean[],
  types: readonly ValueType[],
  cotangents: Cotangents,
): void {
  const { primitive, backward, inputs, firstOutput } = entry;
  if (!backward) throw missingRule(primitive.name, "backward");
  const { unusedGradients: unused } = primitive;
  for (let j = 0; j < incoming.length && unused !== "all"; j++) {
    const type = types[firstOutput + j];
    if (incoming[j] === null && !unused?.includes(j) && isDifferentiable(type)) incoming[j] = constantLike(type, 0);
  }
  const results: readonly (Derivative | SparseCotangent)[] = backward(incoming, wanted);
  checkRuleCount(primitive.name, "backward", results, inputs.length);
  for (let i = 0; i < inputs.length; i++) {
    const result = results[i];
    if (!wanted[i] || result === null) continue;
    if (!(result instanceof SparseCotangent)) checkRuleResult(primitive.name, "backward", i, result, types[inputs[i]]);
    cotangents.add(inputs[i], result);
  }
}

function propagateUnder(watcher: SweepWatcher, ...args: Parameters<typeof propagate>): void {
  const [entry, incoming, , , cotangents] = args;
  watcher(entry, incoming, cotangents, () => propagate(...args));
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
