import { checkShape, checkSize } from "../core/checks.js";
import type { Tensor } from "../core/tensor.js";
import { checkKey } from "./keys.js";
import { type DrawParams, drawPrimitive } from "./primitives.js";

/** A standard draw, from which every distribution starts. */
export function draw(name: string, key: Tensor, params: DrawParams): Tensor {
  checkKey(name, key);
  checkShape(name, params.shape);
  checkSize(name, params);
  return drawPrimitive.apply([key], { ...params, shape: [...params.shape] })[0];
}
