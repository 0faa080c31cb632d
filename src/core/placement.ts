/** Where tensors live, and where work on them runs. No other module outside `kernels` asks which back end it has. */

import type { Backend, Device, Elements } from "../kernels/device.js";
import { DTYPES } from "../kernels/dtype.js";
import { cpu } from "../kernels/host.js";
import { identityKey } from "./key.js";
import { Placeholder } from "./placeholder.js";
import { show } from "./show.js";
import type { TensorType, ValueType } from "./type.js";

/** Where tensors go unless they are given a device. */
export const defaultBackend: Backend = cpu;

/** The device of a tracer, which is not known yet. What is made for it is uncommitted. */
export const anywhere: Backend = {
  ...cpu,
  name: "traced",
  upload: (array, type) => Object.assign(cpu.upload(array, type), { isUncommitted: true }),
};

export const usesHostMemory = (device: Device): boolean => (device as Backend).usesHostMemory;

export const isUncommitted = (elements: Elements): boolean =>
  typeof elements === "number" || elements.isUncommitted === true;

export function backendFor(name: string, device: Device | "cpu" = defaultBackend): Backend {
  if (device === "cpu") return cpu;
  if (typeof (device as Backend | null)?.upload === "function") return device as Backend;
  throw new TypeError(
    `${name}: ${show(device)} is not a device; use another tensor's device, or await webgpu() from "cotangent/webgpu"`,
  );
}

export const backendKey = (backend: Backend): string => (backend === defaultBackend ? "" : identityKey(backend));

export function checkSupported(operation: string, backend: Backend, type: TensorType): void {
  if (!backend.hasFloat64 && DTYPES[type.dtype].element === "f64" && !(type as ValueType).weak)
    throw new TypeError(
      `${operation}: ${backend.name} has no ${type.dtype}; cast to ${type.dtype === "float64" ? "float32" : "complex64"} first, or stay on the CPU`,
    );
}

/**
 * The back end that holds the inputs. Uncommitted ones go along.
 * @param target Where the work moves tensors to, if it does. Then all in host memory go along.
 */
export function backendOf(
  inputs: readonly { readonly storage: Elements | Placeholder }[],
  operation: string,
  target?: Backend,
): Backend {
  let found = target && !target.usesHostMemory ? target : null;
  for (const { storage } of inputs) {
    if (typeof storage === "number") continue;
    if (storage instanceof Placeholder) throw storage.unavailable(operation);
    const { backend } = storage;
    if (backend === found || storage.isUncommitted || (target && backend.usesHostMemory)) continue;
    if (found)
      throw new Error(
        `${operation}: one tensor is on ${found.name} and another on ${backend.name === found.name ? "a different " : ""}${backend.name}; move one with to(device)${found.usesHostMemory || backend.usesHostMemory ? "" : ", after await toCpu(x)"}`,
      );
    found = backend;
  }
  return found ?? defaultBackend;
}
