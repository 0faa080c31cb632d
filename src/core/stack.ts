/**
 * The interpreter stack. Tapes, accumulators, `vmap`, staging and `intercept` are its layers. A primitive goes to the
 * top layer, which handles it with only the layers beneath it active. So an outer transform sees all the work of an
 * inner one, never the reverse, and perturbations cannot be confused.
 */

import { evaluate } from "./evaluate.js";
import type { AnyPrimitive } from "./primitive.js";
import type { Tensor } from "./tensor.js";

export interface Layer {
  /** What the layer does, for those that must know what surrounds them. */
  readonly role: "differentiates" | "batches" | "stages" | "records" | "inspects" | "other";
  /** Whether it takes one derivative, and nothing can ever ask it for a second. */
  readonly isFirstOrder?: boolean;
  /** Outputs must be new tensors, because layers know tensors by identity. */
  process(primitive: AnyPrimitive, inputs: readonly Tensor[], params: unknown): Tensor[];
  /** Whether it is following this tensor. */
  follows?(tensor: Tensor): boolean;
}

interface Frame {
  readonly layer: Layer;
  readonly below: Frame | null;
}

let top: Frame | null = null;

export function apply<Params>(primitive: AnyPrimitive<Params>, inputs: readonly Tensor[], params: Params): Tensor[] {
  const frame = top;
  if (frame === null) return evaluate(primitive as AnyPrimitive, inputs, params);
  top = frame.below;
  try {
    return frame.layer.process(primitive as AnyPrimitive, inputs, params);
  } finally {
    top = frame;
  }
}

function withStack<T>(frame: Frame | null, run: () => T): T {
  const saved = top;
  top = frame;
  try {
    return run();
  } finally {
    top = saved;
  }
}

export function withLayer<T>(layer: Layer, run: () => T): T {
  return withStack({ layer, below: top }, run);
}

/** Runs with no transform active. */
export function withoutLayers<T>(run: () => T): T {
  return withStack(null, run);
}

export const topLayer = (): Layer | undefined => top?.layer;

export const hasLayers = (): boolean => top !== null;

/** From the top down. */
export function activeLayers(): Layer[] {
  const layers: Layer[] = [];
  for (let frame = top; frame; frame = frame.below) layers.push(frame.layer);
  return layers;
}

export function hasLayer(role: Layer["role"]): boolean {
  for (let frame = top; frame; frame = frame.below) if (frame.layer.role === role) return true;
  return false;
}
