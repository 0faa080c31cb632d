/** The programs that transforms derive from a call, kept for as long as that call's parameters live. */

import { Placeholder } from "../core/placeholder.js";
import { activeLayers } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { BoundedCache } from "../kernels/cache.js";
import { memoised } from "./program.js";

const cacheOf = memoised((_: object) => new BoundedCache<string, unknown>(16));

/** A program that captured a tensor of a running transform must not outlive that run. */
export function isReusable(captured: readonly Tensor[]): boolean {
  const layers = captured.length > 0 ? activeLayers() : [];
  return !captured.some(
    (tensor) => tensor.storage instanceof Placeholder || layers.some((layer) => layer.tracks?.(tensor)),
  );
}

/** @param key Tells apart all that is derived from `source`. */
export function derived<Value extends object>(source: object, key: string, derive: () => Value): Value {
  const cache = cacheOf(source);
  const known = cache.get(key);
  if (known) return known as Value;
  const value: Value & { readonly captured?: readonly Tensor[] } = derive();
  if (isReusable(value.captured ?? [])) cache.set(key, value);
  return value;
}

/** Tensors whose values have shaped a program, as zeros shape a pattern. It does not hold for derivatives by them. */
export const takenAsConstant = new WeakSet<Tensor>();
