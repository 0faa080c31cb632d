/** What a tensor's storage looks like to a back end. */

import { BoundedCache } from "../kernels/cache.js";
import type { Backend, Device, DeviceBuffer, Elements } from "../kernels/device.js";
import { ARRAYS, DTYPES, type DType, type ElementArray } from "../kernels/dtype.js";
import { schedule } from "../kernels/schedule.js";
import { cpu } from "../kernels/wasm/cpu.js";
import { HALF_FORMATS } from "./half.js";
import { identityKey } from "./key.js";
import { Placeholder } from "./placeholder.js";
import { pack, sourcePlanes } from "./planes.js";
import type { Tensor } from "./tensor.js";
import type { TensorType, ValueType } from "./type.js";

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

/** The tensor's elements in row-major order. A view is copied, and keeps the copy on the CPU. On a GPU, copying may yet fail. */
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
  if (!isHost(buffer.backend)) return copy;
  buffer.holders--;
  if (typeof copy !== "number") {
    copy.holders++;
    copy.follows = buffer.follows;
  }
  tensor.storage = copy;
  tensor.layout = null;
  return copy;
}

export function backendKey(backend: Backend): string {
  return backend === cpu ? "" : identityKey(backend);
}

/** The device of a traced tensor, which is not known yet. What is made for it stays on the CPU, and follows its operands. */
export const anywhere: Backend = {
  ...cpu,
  name: "traced",
  upload: (array, type) => Object.assign(cpu.upload(array, type), { follows: true }),
};

export const isHost = (device: Device): boolean => device === cpu || device === anywhere;

export const placement = {
  /** The back end for which a plan is being made. */
  lowering: null as Backend | null,
  /** Whether all tensors on the CPU follow those on another device. */
  mayMix: false,
};

export function checkSupported(operation: string, backend: Backend, type: TensorType): void {
  if (backend.lacksFloat64 && DTYPES[type.dtype].element === "f64" && !(type as ValueType).weak)
    throw new TypeError(
      `${operation}: ${backend.name} has no ${type.dtype}; cast to ${type.dtype === "float64" ? "float32" : "complex64"} first, or stay on the CPU`,
    );
}

/**
 * The device that holds the inputs. Numbers and constants follow it.
 * @param target Where the work moves tensors to, if it does. Then those on the CPU follow too.
 */
export function backendOf(inputs: readonly Tensor[], operation: string, target?: Backend): Backend {
  let found = target && !isHost(target) ? target : null;
  for (const input of inputs) {
    const elements = elementsOf(input, operation);
    if (typeof elements === "number") continue;
    const { backend } = elements;
    if (backend === found || elements.follows || (backend === cpu && (target || placement.mayMix))) continue;
    if (found)
      throw new Error(
        `${operation}: one tensor is on ${found.name} and another on ${backend.name === found.name ? "a different " : ""}${backend.name}; move one with to(device)${isHost(found) || isHost(backend) ? "" : ", after await toCpu(x)"}`,
      );
    found = backend;
  }
  return found ?? cpu;
}
