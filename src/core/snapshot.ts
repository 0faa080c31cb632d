import { activeLayers } from "./stack.js";
import { elementsOf, isBorrowed, lasting } from "./storage.js";
import { Tensor } from "./tensor.js";

/**
 * `x`, safe to keep for a later pass. Borrowed values are copied, under the same id, so that every transform takes the two for
 * one. While a program is staged nothing is: each of its runs must see the array anew.
 */
export function snapshotOf(x: Tensor): Tensor {
  if (!isBorrowed(x) || activeLayers().some(({ stages }) => stages)) return x;
  return new Tensor(x.type, lasting(elementsOf(x, "a transform")), null, x.id);
}
