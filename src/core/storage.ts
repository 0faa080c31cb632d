/** What a tensor's storage looks like to a back end. */

import { BoundedCache } from "../kernels/cache.js";
import type { Backend, DeviceBuffer, Elements } from "../kernels/device.js";
import { ARRAYS, DTYPES, type DType, type ElementArray } from "../kernels/dtype.js";
import { schedule } from "../kernels/schedule.js";
import { cpu } from "../kernels/wasm/cpu.js";
import { HALF_FORMATS } from "./half.js";
import { identityKey } from "./key.js";
import { Placeholder } from "./placeholder.js";
import { pack, sourcePlanes } from "./planes.js";
import type { Tensor } from "./tensor.js";

/** The elements of `count` copies of a real `value`. */
export function encodeFill(dtype: DType, value: number, count: number): ElementArray {
  const { element, planes } = DTYPES[dtype];
  const array = new ARRAYS[element](count * planes);
  if (planes === 1) return array.fill(HALF_FORMATS[dtype]?.encode(value) ?? value);
  for (let i = 0; i < count; i++) array[2 * i] = value;
  return array;
}

export function elementsOf(tensor: Tensor, operation: string): Elements {
  const { storage } = tensor;
  if (storage instanceof Placeholder) throw storage.unavailable(operation);
  return storage;
}

export function layoutKey({ layout, storage }: Tensor): string {
  if (typeof storage === "number") return "#";
  return layout ? `${layout.strides}+${layout.offset}/${(storage as DeviceBuffer).size}` : "";
}

const densifiers = new BoundedCache<string, ReturnType<Backend["compile"]>>(128);

/** The tensor's elements in row-major order. A view is copied once, and keeps the copy. */
export function denseElements(tensor: Tensor, operation: string): Elements {
  const buffer = elementsOf(tensor, operation);
  const { layout, type } = tensor;
  if (typeof buffer === "number" || !layout) return buffer;
  const key = `${backendKey(buffer.backend)}${type.key}${layoutKey(tensor)}`;
  let executable = densifiers.get(key);
  if (!executable) {
    const slot = { type: buffer.type, size: buffer.size };
    const plan = schedule([slot], [pack(sourcePlanes(slot, type, layout))]);
    executable = densifiers.set(key, buffer.backend.compile(plan, operation, false));
  }
  const [copy] = executable.run([buffer]);
  buffer.holders--;
  if (typeof copy !== "number") copy.holders++;
  tensor.storage = copy;
  tensor.layout = null;
  return copy;
}

export function backendKey(backend: Backend): string {
  return backend === cpu ? "" : identityKey(backend);
}

/** The device that holds the inputs. Numbers follow it. */
export function backendOf(inputs: readonly Tensor[], operation: string): Backend {
  let found: Backend | null = null;
  for (const input of inputs) {
    const elements = elementsOf(input, operation);
    if (typeof elements === "number" || elements.backend === found) continue;
    if (found)
      throw new Error(
        `${operation}: one tensor is on ${found.name} and another on ${elements.backend.name}; move one with to(device)`,
      );
    found = elements.backend;
  }
  return found ?? cpu;
}
