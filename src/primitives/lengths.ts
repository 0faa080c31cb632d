/**
 * A length has a kink at 0, but its square is smooth, and the chain rule through the kink would lose the square's second
 * derivative. So under a transform a length remembers how to compute its square without the root.
 */

import { type Layer, topLayer } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";

// By layer, so that a length that outlives its transform keeps nothing alive.
const squares = new WeakMap<Layer, WeakMap<Tensor, () => Tensor>>();

export function withSquare(length: Tensor, square: () => Tensor): Tensor {
  const layer = topLayer();
  if (layer) squares.set(layer, (squares.get(layer) ?? new WeakMap()).set(length, square));
  return length;
}

export function squareOfLength(x: unknown): Tensor | undefined {
  const layer = topLayer();
  return layer && squares.get(layer)?.get(x as Tensor)?.();
}
