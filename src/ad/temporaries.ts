/** Frees a backward pass's temporaries on a GPU as soon as they are dead. Only `cotangent/webgpu` loads this. */

import { Placeholder } from "../core/placeholder.js";
import { apply, hasLayers, type Layer, withLayer } from "../core/stack.js";
import { placement } from "../core/storage.js";
import type { Tensor } from "../core/tensor.js";
import { cpu } from "../kernels/wasm/cpu.js";
import type { SweepWatcher } from "./tape.js";

const isOnGpu = (x: Tensor | null): x is Tensor =>
  x !== null && !(x.storage instanceof Placeholder) && x.device !== cpu;

/** A tensor that a built-in rule made is known to nothing but the sweep, and so is dead once no running sum is it. */
function reclaimer(): SweepWatcher {
  /** How many running sums each such tensor is. */
  const owned = new Map<Tensor, number>();
  const sums = new Map<number, Tensor | null>();
  const count = (x: Tensor | null | undefined, change: number): void => {
    if (x && owned.has(x)) owned.set(x, (owned.get(x) as number) + change);
  };
  return ({ primitive, inputs, firstOutput }, incoming, cotangents, propagate) => {
    const made: Tensor[] = [];
    const process: Layer["process"] = (...call) => {
      const outputs = apply(...call);
      made.push(...outputs.filter(isOnGpu));
      return outputs;
    };
    // Only primitives with kernels are sure to run no user's code, which could keep what it sees.
    const isTracked = primitive.kernel !== undefined && incoming.some(isOnGpu);
    if (!isTracked && owned.size === 0) return propagate();
    if (isTracked) withLayer({ role: "other", process }, propagate);
    else propagate();
    if (isTracked && !inputs.some((slot) => cotangents.isWaiting(slot))) for (const x of made) owned.set(x, 0);
    else for (const x of incoming) if (x) owned.delete(x);

    const candidates: (Tensor | null | undefined)[] = made;
    for (const slot of [...inputs, ...incoming.map((_, i) => firstOutput + i)]) {
      const [before, now] = [sums.get(slot), cotangents.peek(slot)];
      count(before, -1);
      count(now, 1);
      sums.set(slot, now);
      candidates.push(before);
    }
    for (const x of candidates) {
      if (x && owned.get(x) === 0 && owned.delete(x)) x.dispose();
    }
  };
}

/** Runs a sweep in which a cotangent on a GPU may meet values saved on the CPU, as it does behind `to`. */
export function sweepAcrossDevices<T>(sweep: (watcher?: SweepWatcher) => T): T {
  const { mayMix } = placement;
  placement.mayMix = true;
  try {
    // An enclosing transform may save anything.
    return sweep(hasLayers() ? undefined : reclaimer());
  } finally {
    placement.mayMix = mayMix;
  }
}
