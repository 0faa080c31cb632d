/** What a tensor's storage looks like to a back end. */

import { BoundedCache } from "../kernels/cache.js";
import type { Backend, DeviceBuffer, Elements } from "../kernels/device.js";
import { ARRAYS, DTYPES, type DType, type ElementArray } from "../kernels/dtype.js";
import type { Layout } from "../kernels/layout.js";
import { schedule } from "../kernels/schedule.js";
import { HALF_FORMATS } from "./half.js";
import { Placeholder } from "./placeholder.js";
import { backendKey } from "./placement.js";
import { pack, sourcePlanes } from "./planes.js";
import type { ValueType } from "./type.js";

/** A tensor's values, without its identity. */
export interface Stored {
  readonly type: ValueType;
  storage: Elements | Placeholder;
  layout: Layout | null;
}

/** The elements of `count` copies of a real `value`. */
export function encodeFill(dtype: DType, value: number, count: number): ElementArray {
  const { element, planes } = DTYPES[dtype];
  const array = new ARRAYS[element](count * planes);
  if (planes === 1) return array.fill(HALF_FORMATS[dtype]?.encode(value) ?? value);
  for (let i = 0; i < count; i++) array[2 * i] = value;
  return array;
}

export function elementsOf(tensor: Stored, operation: string): Elements {
  const { storage } = tensor;
  if (storage instanceof Placeholder) throw storage.unavailable(operation);
  if (typeof storage !== "number") storage.loan?.(operation);
  return storage;
}

export const isBorrowed = ({ storage }: Stored): boolean =>
  typeof storage !== "number" && (storage as DeviceBuffer).loan !== undefined;

/** Elements for a result to share. Borrowed ones are copied, so no tensor but the one from `borrow` ever changes. */
export function lasting(elements: Elements): Elements {
  if (typeof elements === "number" || !elements.loan) return elements;
  return elements.backend.upload((elements.array as ElementArray).slice(), elements.type);
}

export function layoutKey({ layout, storage }: Stored): string {
  if (typeof storage === "number") return "#";
  return layout ? `${layout.strides}+${layout.offset}/${(storage as DeviceBuffer).size}` : "";
}

const densifiers = new BoundedCache<string, ReturnType<Backend["compile"]>>(128);

/** The tensor's elements in row-major order. A view is copied, and keeps the copy on the CPU. On a GPU, copying may yet fail. */
export function denseElements(tensor: Stored, operation: string): Elements {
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
  if (!buffer.backend.usesHostMemory) return copy;
  buffer.holders--;
  if (typeof copy !== "number") {
    copy.holders++;
    copy.isUncommitted = buffer.isUncommitted;
  }
  tensor.storage = copy;
  tensor.layout = null;
  return copy;
}

/** The elements in row-major order, if they can be read at once. They may be the tensor's own. No transform is told. */
export function hostElements(tensor: Stored, operation: string): ElementArray | undefined {
  const elements = denseElements(tensor, operation);
  return typeof elements === "number" ? encodeFill(tensor.type.dtype, elements, tensor.type.size) : elements.array;
}
