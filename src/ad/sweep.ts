/** The backward sweep over a tape's entries: a loop, which visits only those between the sources and the targets. */

import { type AnyPrimitive, type BackwardFunction, type Derivative, SparseCotangent } from "../core/primitive.js";
import { isDifferentiable, type ValueType } from "../core/type.js";
import { constantLike } from "../primitives/structural.js";
import { blame, blaming, type Origin } from "./blame.js";
import { checkRuleCount, checkRuleResult, missingRule } from "./boundary.js";
import { Cotangents } from "./cotangents.js";
import type { Temporaries } from "./temporaries.js";

/** The slot of a tensor that the tape does not follow. */
export const UNWATCHED = -1;

export interface Entry {
  readonly primitive: AnyPrimitive;
  readonly backward: BackwardFunction | undefined;
  readonly inputs: readonly number[];
  /** The outputs have consecutive slots. */
  readonly firstOutput: number;
  readonly outputCount: number;
  readonly origin: Origin | null;
}

interface Sweep {
  readonly entries: (Entry | null)[];
  /** Of each slot. */
  readonly types: readonly ValueType[];
  readonly targets: readonly number[];
  readonly seeds: readonly Derivative[];
  readonly sources: readonly number[];
  /** Whether to drop each entry, and what it saved, as soon as it has run. */
  readonly consume: boolean;
}

const SOURCE = 2;

/** The cotangents of the sources. Entries that a tape adds meanwhile, because it is still recording, take no part. */
export function sweepBack(sweep: Sweep, temporaries?: Temporaries): Derivative[] {
  const { entries, types, targets, seeds, sources, consume } = sweep;
  const last = entries.length - 1;
  /** For each slot: `SOURCE`, 1 if it depends on a source, or 0. */
  const reached = new Uint8Array(types.length);
  const isReached = (slot: number): boolean => slot !== UNWATCHED && reached[slot] > 0;
  for (const slot of sources) if (slot !== UNWATCHED) reached[slot] = SOURCE;
  for (const { inputs, firstOutput, outputCount } of entries as Entry[]) {
    if (inputs.some(isReached))
      for (let slot = firstOutput; slot < firstOutput + outputCount; slot++) reached[slot] ||= 1;
  }

  const cotangents = new Cotangents(types, temporaries);
  for (const [i, slot] of targets.entries()) if (isReached(slot) && seeds[i]) cotangents.add(slot, seeds[i]);
  const masked = new Set<number>();
  for (let i = last; i >= 0; i--) {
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
    if (blame.isOn) propagateWithBlame(masked, entry, incoming, wanted, types, cotangents);
    else propagate(entry, incoming, wanted, types, cotangents);
    temporaries?.release(incoming);
  }
  const results = sources.map((slot) => (slot === UNWATCHED ? null : cotangents.get(slot)));
  temporaries?.release([]);
  return results;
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

/** @param masked The slots whose cotangents came through a rule that masks. */
function propagateWithBlame(masked: Set<number>, ...call: Parameters<typeof propagate>): void {
  const [{ primitive, origin, inputs, firstOutput }] = call;
  const isMasked = masked.has(firstOutput);
  if (isMasked || primitive.masks) for (const slot of inputs) masked.add(slot);
  blaming({ origin: origin ?? { name: primitive.name, trace: null }, pass: "backward", isMasked }, () =>
    propagate(...call),
  );
}
