/** A tensor in the place of a JavaScript number. */

import { Placeholder } from "../core/placeholder.js";
import { usesHostMemory } from "../core/placement.js";
import { activeLayers } from "../core/stack.js";
import { Tensor } from "../core/tensor.js";
import { isComplex, isDifferentiable } from "../core/type.js";
import { castLike, detach } from "../primitives/structural.js";
import { isReusable } from "../staging/derived.js";

export type Numeric = Tensor | number;

export const isTensor = (value: unknown): value is Tensor => value instanceof Tensor;

export const isScalar = (value: unknown): value is Tensor => isTensor(value) && value.ndim === 0 && !isComplex(value);

export const isReadable = (value: unknown): value is Tensor =>
  isScalar(value) && !(value.storage instanceof Placeholder) && usesHostMemory(value.device);

export const hasDerivative = (x: Tensor): boolean => isDifferentiable(x) && !isReusable([x]);

export const isOpaque = (x: Tensor): boolean => isScalar(x) && !isReadable(x);

/** In float64. What had another dtype becomes like a bare number, which gives way to the dtype of any tensor that it meets. */
export const asDouble = (x: Tensor): Tensor =>
  x.dtype === "float64" || isComplex(x) ? x : castLike(x, x.type.with("float64", true));

export const isObject = (value: unknown): value is object =>
  typeof value === "function" || (typeof value === "object" && value !== null && !isTensor(value));

/** JavaScript's conversion to a primitive, except that a tensor counts as one: an object's `valueOf` may give it. */
export function primitive(value: unknown, hint: "number" | "default" = "number"): unknown {
  if (!isObject(value)) return value;
  const own = Reflect.get(value, Symbol.toPrimitive) ?? null;
  for (const name of own === null ? ["valueOf", "toString"] : [null]) {
    const method = name ? Reflect.get(value, name) : own;
    if (typeof method !== "function") continue;
    const result = Reflect.apply(method, value, name ? [] : [hint]);
    if (!isObject(result)) return result;
  }
  throw new TypeError("Cannot convert object to primitive value");
}

/** JavaScript's conversion to a number. */
export function operand(given: unknown): Numeric {
  const value = primitive(given);
  return isTensor(value) ? asDouble(value) : +(value as number);
}

/** A plain value, if it can be read. It is for what has no slope, so the read does not count as the loss of a derivative. */
export function settled(x: Tensor): Tensor | number | boolean {
  if (!isReadable(x)) return x;
  const layers = activeLayers();
  const counts = layers.map(({ reads }) => reads);
  const value = (layers.some(({ stages }) => stages) ? x : detach(x)).item();
  for (const [i, layer] of layers.entries()) if (counts[i] !== undefined) layer.reads = counts[i];
  return x.dtype === "bool" ? value !== 0 : value;
}
