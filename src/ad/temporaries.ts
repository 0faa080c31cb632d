/**
 * Frees what a backward pass makes on a GPU as soon as it is dead, because the garbage collector cannot see that memory.
 * A tensor that a built-in rule made is known to nothing but the sweep, and so is dead once no cotangent is it.
 */

import { Placeholder } from "../core/placeholder.js";
import { type AnyPrimitive, type Derivative, userRules } from "../core/primitive.js";
import { activeLayers, apply, type Layer, withLayer } from "../core/stack.js";
import { isHost, placement } from "../core/storage.js";
import type { Tensor } from "../core/tensor.js";

export const isOnGpu = (x: Derivative): boolean => Boolean(x && !isHost(x.device));

export class Temporaries implements Layer {
  readonly role = "other";
  /** How many cotangents hold each tensor that the sweep made. */
  private readonly holds = new Map<Derivative, number>();
  /** Those made, or let go of, since the last `release`. */
  private suspects: Derivative[] = [];
  private userCalls = userRules.calls;

  process(primitive: AnyPrimitive, inputs: readonly Tensor[], params: unknown): Tensor[] {
    const outputs = apply(primitive, inputs, params);
    for (const output of outputs) {
      if (output.storage instanceof Placeholder || !isOnGpu(output)) continue;
      this.holds.set(output, 0);
      this.suspects.push(output);
    }
    return outputs;
  }

  hold(x: Derivative, change: 1 | -1): void {
    const count = this.holds.get(x);
    if (count === undefined) return;
    this.holds.set(x, count + change);
    if (change < 0) this.suspects.push(x);
  }

  /** Call it between rules. A user's rule may have kept what it was `given` or made, so that is left to the collector. */
  release(given: readonly Derivative[]): void {
    if (this.userCalls !== userRules.calls) for (const x of [...given, ...this.suspects]) this.holds.delete(x);
    for (const x of this.suspects) if (this.holds.get(x) === 0 && this.holds.delete(x)) x?.dispose();
    this.suspects = [];
    this.userCalls = userRules.calls;
  }
}

/** Runs a sweep in which a cotangent on a GPU may meet values saved on the CPU, as it does behind `to`. */
export function sweepOnGpu<T>(sweep: (temporaries?: Temporaries) => T): T {
  const { mayMix } = placement;
  placement.mayMix = true;
  try {
    // An enclosing transform may save anything.
    if (!activeLayers().every((layer) => layer instanceof Temporaries)) return sweep();
    const temporaries = new Temporaries();
    return withLayer(temporaries, () => sweep(temporaries));
  } finally {
    placement.mayMix = mayMix;
  }
}
