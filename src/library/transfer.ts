import { backendFor } from "../core/create.js";
import type { Tensor } from "../core/tensor.js";
import type { Device } from "../kernels/device.js";
import { identity } from "../registry/structural.js";

/** The same values on `device`. */
export function to(x: Tensor, device: Device | "cpu"): Tensor {
  if (backendFor("to", device) === x.device) return identity(x);
  throw new Error(`to: cannot move a tensor from ${x.device.name} to ${backendFor("to", device).name}`);
}
