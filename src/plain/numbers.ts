/** A tensor in the place of a JavaScript number. */

import { Placeholder } from "../core/placeholder.js";
import { usesHostMemory } from "../core/placement.js";
import { activeLayers } from "../core/stack.js";
import { Tensor } from "../core/tensor.js";
import { isComplex } from "../core/type.js";
import { castLike, detach } from "../primitives/structural.js";

export type Numeric = Tensor | number;

export const isTensor = (value: unknown): value is Tensor => value instanceof Tensor;

export const isScalar = (value: unknown): value is Tensor => isTensor(value) && value.ndim === 0 && !isComplex(value);

export const isReadable = (value: unknown): value is Tensor =>
  isScalar(value) && !(value.storage instanceof Placeholder) && usesHostMemory(value.device);

export const isOpaque = (x: Tensor): boolean => isScalar(x) && !isReadable(x);

/** In float64. What had another dtype becomes like a bare number, which gives way to the dtype of any tensor that it meets. */
export const asDouble = (x: Tensor): Tensor =>
  x.dtype === "float64" || isComplex(x) ? x : castLike(x, x.type.with("float64", true));

/** JavaScript's conversion to a number. */
export const operand = (value: unknown): Numeric => (isTensor(value) ? asDouble(value) : +(value as number));

/** A plain value, if it can be read. It is for what has no slope, so the read does not count as the loss of a derivative. */
export function settled(x: Tensor): Tensor | number | boolean {
  if (!isReadable(x)) return x;
  const layers = activeLayers();
  const counts = layers.map(({ reads }) => reads);
  const value = (layers.some(({ stages }) => stages) ? x : detach(x)).item();
  for (const [i, layer] of layers.entries()) if (counts[i] !== undefined) layer.reads = counts[i];
  return x.dtype === "bool" ? value !== 0 : value;
}
