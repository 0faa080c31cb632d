/**
 * Tensors in typed arrays. The element holds NaN, and the tensor is kept beside the buffer, where rewritten code looks when it reads
 * a NaN. Other code sees the NaN, and not a number that has lost its derivative.
 */

import { AS_TENSOR, isTypedArray, type TypedArray } from "../core/create.js";
import type { Tensor } from "../core/tensor.js";
import type { DType } from "../kernels/dtype.js";
import { toTensor } from "../primitives/operands.js";
import { roundedTo } from "./math.js";
import { asDouble, isScalar, isTensor, type Numeric, primitive } from "./numbers.js";
import { read, type Site } from "./refusals.js";

/** By byte offset, so that views of one buffer share them. */
const held = new WeakMap<ArrayBufferLike, Map<number, Tensor>>();

const offsetOf = (array: TypedArray, index: unknown): number =>
  array.byteOffset + Number(index) * array.BYTES_PER_ELEMENT;

export const holdsTensors = (value: unknown): value is TypedArray => isTypedArray(value) && held.has(value.buffer);

export const heldAt = (array: TypedArray, index: unknown): Numeric =>
  held.get(array.buffer)?.get(offsetOf(array, index)) ?? Number.NaN;

export const elementsOf = (array: TypedArray): Numeric[] =>
  Array.from({ length: array.length }, (_, i) => (Number.isNaN(array[i]) ? heldAt(array, i) : array[i]));

/** An array through which it is read and written, tensors included. */
export function asArray(array: TypedArray, site: Site): unknown[] {
  const isIndex = (name: string | symbol): name is string => typeof name === "string" && /^\d/.test(name);
  return new Proxy(new Array(array.length).fill(0), {
    get: (list, name) =>
      !isIndex(name) ? Reflect.get(list, name) : Number.isNaN(array[+name]) ? heldAt(array, name) : array[+name],
    set: (_, name, value) => !isIndex(name) || Reflect.set(array, name, holding(array, +name, value, site)),
  });
}

/** Lets iteration, and the library's own functions, see the tensors. */
export function exposed(array: TypedArray): TypedArray {
  if (AS_TENSOR in array || !Object.isExtensible(array)) return array;
  const asTensor = (): Tensor | null =>
    elementsOf(array).some(isTensor) ? toTensor("a typed array", elementsOf(array), true) : null;
  return Object.defineProperties(array, {
    [Symbol.iterator]: { value: () => asArray(array, "a typed array").values() },
    [AS_TENSOR]: { value: asTensor },
  });
}

/** What to write into the element in place of `value`. */
export function holding(array: TypedArray, index: unknown, given: unknown, site: Site): unknown {
  const value = typeof index === "number" ? primitive(given) : given;
  const dtype = array[Symbol.toStringTag].slice(0, -"Array".length).toLowerCase();
  if (!dtype.startsWith("float") || !isScalar(value)) {
    held.get(array.buffer)?.delete(offsetOf(array, index));
    return read(value, site, `an element of a ${array[Symbol.toStringTag]}`);
  }
  const tensors = held.get(array.buffer) ?? new Map();
  held.set(exposed(array).buffer, tensors);
  tensors.set(
    offsetOf(array, index),
    dtype === "float64" ? asDouble(value) : roundedTo(dtype as DType, asDouble(value)),
  );
  return Number.NaN;
}

export function filled(array: TypedArray, values: ArrayLike<unknown>, site: Site, start = 0): TypedArray {
  for (let i = 0; i < values.length; i++) array[start + i] = holding(array, start + i, values[i], site) as number;
  return array;
}

export const typedFrom = (kind: unknown, values: ArrayLike<unknown>, site: Site): TypedArray =>
  filled(new (kind as new (length: number) => TypedArray)(values.length), values, site);
