/**
 * How elements lie in GPU memory. Shaders address nothing smaller than a 32-bit word, and no float wider than one, so
 * half-precision elements go two to a word, the first in the low bits, and every other element takes one.
 */

import { ARRAYS, type ElementArray, type ElementType } from "../dtype.js";
import type { Slot } from "../plan.js";

const STORED = { ...ARRAYS, bool: Uint32Array, f64: Float32Array };

export const isPacked = (type: ElementType): boolean => type === "u16";

export const wordsIn = ({ type, size }: Slot): number => (isPacked(type) ? Math.ceil(size / 2) : size);

/** May share the memory of `array`. */
export function toWords(array: ElementArray, type: ElementType): ElementArray {
  const length = isPacked(type) ? array.length + (array.length % 2) : array.length;
  if (array instanceof STORED[type] && array.length === length) return array;
  const stored = new STORED[type](length);
  stored.set(array);
  return stored;
}

/** A copy, which outlives the mapping of `words`. */
export function fromWords(words: ArrayBuffer, { type, size }: Slot): ElementArray {
  return new ARRAYS[type](new STORED[type](words, 0, size));
}

/** A storage buffer of a shader. */
export interface Binding {
  readonly name: string;
  readonly type: ElementType;
  isWritten: boolean;
}

/**
 * Declares the buffer, and `get_NAME(i)` and `set_NAME(i, value)` for its elements if they are packed.
 * @param ownsWords Whether a thread that writes half a word is the only one to write that word. Otherwise it flips the
 * bits of its own half atomically, which gives the same word in any order.
 */
export function declareBinding({ name, type, isWritten }: Binding, index: number, ownsWords: boolean): string {
  const isAtomic = isPacked(type) && isWritten && !ownsWords;
  const access = isWritten ? "read_write" : "read";
  const buffer = `@group(0) @binding(${index}) var<storage, ${access}> ${name}: array<${isAtomic ? "atomic<u32>" : "u32"}>;\n`;
  if (!isPacked(type)) return buffer;
  const word = `${name}[i >> 1u]`;
  const shift = "((i & 1u) << 4u)";
  const get = `fn get_${name}(i: u32) -> u32 { return (${isAtomic ? `atomicLoad(&${word})` : word} >> ${shift}) & 0xffffu; }\n`;
  const change = `((get_${name}(i) ^ value) & 0xffffu) << ${shift}`;
  const set = `fn set_${name}(i: u32, value: u32) { ${isAtomic ? `atomicXor(&${word}, ${change})` : `${word} ^= ${change}`}; }\n`;
  return buffer + get + (isWritten ? set : "");
}
