import { activeLayers } from "./stack.js";
import { elementsOf, hostElements, isBorrowed, lasting } from "./storage.js";
import { Tensor } from "./tensor.js";

const snapshots = new WeakSet<Tensor>();

/**
 * `x`, safe to keep for a later pass. Borrowed values are copied, under the same id, so that every transform takes the two for
 * one. While a program is staged nothing is: each of its runs must see the array anew.
 */
export function snapshotOf(x: Tensor): Tensor {
  if (!isBorrowed(x) || activeLayers().some(({ stages }) => stages)) return x;
  const snapshot = new Tensor(x.type, lasting(elementsOf(x, "a transform")), null, x.id);
  snapshots.add(snapshot);
  return snapshot;
}

export const isSnapshot = (x: Tensor): boolean => snapshots.has(x);

/** Whether a borrowed array was written to between two sights of it. */
export function hasChanged(before: Tensor, now: Tensor): boolean {
  const [a, b] = [before, now].map((x) => hostElements(x, "a transform") as Float64Array);
  return a !== b && a.some((value, i) => !Object.is(value, b[i]));
}
