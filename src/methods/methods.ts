/** Gives tensors every operation as a method. */

import { Tensor } from "../core/tensor.js";
import type { Device } from "../kernels/device.js";
import { to } from "../primitives/transfer.js";
import * as operations from "./operations.js";

/**
 * Every operation whose first argument is a tensor, with the tensor as `this`: `x.add(y)` is `add(x, y)`.
 * @group Tensors
 */
export type TensorMethods = {
  [Name in Exclude<keyof typeof operations, "stopGradient">]: (typeof operations)[Name] extends (
    x: Tensor,
    ...rest: infer Rest
  ) => infer Result
    ? (...rest: Rest) => Result
    : never;
};

declare module "../core/tensor.js" {
  interface Tensor extends TensorMethods {
    /** The same values, as a constant to every derivative. */
    stopGradient(): Tensor;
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
