import { showShape, showType } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import { broadcastsTo, type Shape } from "../kernels/layout.js";

/** For an argument, such as a mask or a scale, that may vary over a result but not widen it. */
export function checkFits(name: string, what: string, value: Tensor, shape: Shape): Tensor {
  if (broadcastsTo(value.shape, shape)) return value;
  throw new RangeError(`${name}: ${what} is ${showType(value)}, which does not broadcast to ${showShape(shape)}`);
}
