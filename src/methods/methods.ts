/** Gives tensors every operation as a method. */

import { Tensor } from "../core/tensor.js";
import type { Device } from "../kernels/device.js";
import { matrixTranspose } from "../library/axes.js";
import type { PerAxis } from "../networks/geometry.js";
import type { MaxPoolOptions, Pooled } from "../networks/pooling.js";
import { to } from "../primitives/transfer.js";
import * as operations from "./operations.js";

/**
 * Every operation whose first argument is a tensor, with the tensor as `this`: `x.add(y)` is `add(x, y)`.
 * @group Tensors
 */
export type TensorMethods = {
  [Name in Exclude<keyof typeof operations, "stopGradient" | "maxPool2d">]: (typeof operations)[Name] extends (
    x: Tensor,
    ...rest: infer Rest
  ) => infer Result
    ? (...rest: Rest) => Result
    : never;
} & {
  /** {@link maxPool2d}, with this tensor as the first argument. */
  maxPool2d: <Indices extends boolean = false>(window: PerAxis, options?: MaxPoolOptions<Indices>) => Pooled<Indices>;
};

declare module "../core/tensor.js" {
  interface Tensor extends TensorMethods {
    /** The same values, as a constant to every derivative. */
    stopGradient(): Tensor;
    /** With its axes reversed. */
    readonly T: Tensor;
    /** With its last two axes swapped. */
    readonly mT: Tensor;
    /** The same values on another device. It is differentiable. */
    to(device: Device | "cpu"): Tensor;
  }
}

for (const [name, operation] of Object.entries({ ...operations, to })) {
  const method = function (this: Tensor, ...rest: unknown[]): unknown {
    return (operation as (...args: unknown[]) => unknown)(this, ...rest);
  };
  Object.defineProperty(method, "name", { value: name });
  Object.defineProperty(Tensor.prototype, name, { value: method, writable: true, configurable: true });
}

for (const [name, operation] of Object.entries({ T: operations.transpose, mT: matrixTranspose }))
  Object.defineProperty(Tensor.prototype, name, {
    get(this: Tensor): Tensor {
      return operation(this);
    },
    configurable: true,
  });
