/** A backward pass on a device whose memory the garbage collector cannot see, and which cannot be left without waiting. */

import { type Cotangent, liveOf, SparseCotangent, valuesOf } from "../core/derivative.js";
import { Placeholder } from "../core/placeholder.js";
import { isUncommitted, usesHostMemory } from "../core/placement.js";
import type { AnyPrimitive } from "../core/primitive.js";
import { activeLayers, apply, type Layer, withLayer } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { to } from "../primitives/transfer.js";

export const isOffHost = (x: Cotangent | null): boolean => x !== null && !usesHostMemory(valuesOf(x).device);

/** A cotangent does not come back through `to`, so the values that were saved before it go where the cotangent is. */
const joining: Layer = {
  process(primitive, inputs, params) {
    const device = inputs.find(isOffHost)?.device;
    const mustMove = (x: Tensor): boolean =>
      usesHostMemory(x.device) && (x.storage instanceof Placeholder ? !!x.storage.device() : !isUncommitted(x.storage));
    return apply(primitive, device ? inputs.map((x) => (mustMove(x) ? to(x, device) : x)) : inputs, params);
  },
};

/**
 * Frees what a backward pass makes as soon as it is dead. A tensor that a built-in rule made is known to nothing but the
 * sweep, and so is dead once no cotangent is it.
 */
export class Temporaries implements Layer {
  /** How many cotangents hold each tensor that the sweep made. */
  private readonly holds = new Map<Tensor, number>();
  /** Those made, or let go of, since the last `release`. */
  private suspects: Tensor[] = [];
  private hasRunUserRule = false;

  process(primitive: AnyPrimitive, inputs: readonly Tensor[], params: unknown): Tensor[] {
    const outputs = apply(primitive, inputs, params);
    for (const output of outputs) {
      if (output.storage instanceof Placeholder || !isOffHost(output)) continue;
      this.holds.set(output, 0);
      this.suspects.push(output);
    }
    return outputs;
  }

  beforeUserRule(): void {
    this.hasRunUserRule = true;
  }

  hold(cotangent: Cotangent | null, change: 1 | -1): void {
    const indices = cotangent instanceof SparseCotangent ? cotangent.indices : null;
    for (const x of cotangent ? [valuesOf(cotangent), liveOf(cotangent), indices] : []) {
      const count = x && this.holds.get(x);
      if (!x || count === undefined) continue;
      this.holds.set(x, (count as number) + change);
      if (change < 0) this.suspects.push(x);
    }
  }

  /** Call it between rules. A user's rule may have kept what it was `given` or made, so that is left to the collector. */
  release(given: readonly (Cotangent | null)[]): void {
    if (this.hasRunUserRule) for (const x of [...given, ...this.suspects]) if (x) this.holds.delete(valuesOf(x));
    for (const x of this.suspects) if (this.holds.get(x) === 0 && this.holds.delete(x)) x.dispose();
    this.suspects = [];
    this.hasRunUserRule = false;
  }
}

export function sweepOffHost<T>(sweep: (temporaries?: Temporaries) => T): T {
  // An enclosing transform may save anything.
  if (!activeLayers().every((layer) => layer instanceof Temporaries || layer === joining))
    return withLayer(joining, sweep);
  const temporaries = new Temporaries();
  return withLayer(temporaries, () => withLayer(joining, () => sweep(temporaries)));
}
