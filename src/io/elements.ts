/** Tensors to and from the bytes that files hold. */

import { checkSize } from "../core/checks.js";
import { fromElements } from "../core/create.js";
import { HALF_FORMATS } from "../core/half.js";
import { isPlainObject } from "../core/key.js";
import { show, showShape } from "../core/show.js";
import { denseElements, encodeFill } from "../core/storage.js";
import { reads, type Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { ValueType } from "../core/type.js";
import type { Backend } from "../kernels/device.js";
import { ARRAYS, DTYPES, type DType, type ElementArray } from "../kernels/dtype.js";
import { type Shape, sizeOf } from "../kernels/layout.js";
import { HostBuffer } from "../kernels/wasm/cpu.js";
import { toTensor } from "../registry/operands.js";

/**
 * The contents of a file. A Node `Buffer` is one.
 * @group Files
 */
export type Bytes = ArrayBufferView | ArrayBufferLike;

/**
 * Tensors by name.
 * @group Files
 */
export type NamedTensors = Readonly<Record<string, TensorLike>> | ReadonlyMap<string, TensorLike>;

/** A type of element in a file. */
export interface StoredType {
  /** What it is read as. */
  readonly dtype: DType;
  /** The size of one value. */
  readonly bytes: number;
  /** Its code in a .npy file, without the byte order. */
  readonly npy?: string;
  readonly safetensors?: string;
  /** Absent if the bytes are the dtype's own. */
  readonly convert?: (buffer: ArrayBuffer, name: string) => ElementArray;
}

const MAX_RANK = 32;

const own = (dtype: DType, npy: string, safetensors?: string): StoredType => ({
  dtype,
  bytes: DTYPES[dtype].bytes,
  npy,
  safetensors,
});

function smallInteger(
  Stored: new (buffer: ArrayBuffer) => ArrayLike<number>,
  npy: string,
  safetensors: string,
): StoredType {
  return { dtype: "int32", bytes: +npy[1], npy, safetensors, convert: (buffer) => new Int32Array(new Stored(buffer)) };
}

function longInteger(dtype: "int32" | "uint32", npy: string, safetensors: string): StoredType {
  const isSigned = dtype === "int32";
  const convert = (buffer: ArrayBuffer, name: string): ElementArray => {
    const words = new Int32Array(buffer);
    const result = new ARRAYS[DTYPES[dtype].element](words.length / 2);
    for (let i = 0; i < result.length; i++) {
      if (words[2 * i + 1] !== (isSigned ? words[2 * i] >> 31 : 0))
        throw new RangeError(
          `${name}: the ${dtype.replace("32", "64")} value ${new (isSigned ? BigInt64Array : BigUint64Array)(buffer)[i]} at index ${i} does not fit in ${dtype}, and there is no 64-bit integer dtype; store the array as float64`,
        );
      result[i] = words[2 * i];
    }
    return result;
  };
  return { dtype, bytes: 8, npy, safetensors, convert };
}

/** Every 8-bit float is exact in float16. */
function eightBitFloat(safetensors: string, halfBits: (byte: number) => number): StoredType {
  const convert = (buffer: ArrayBuffer): ElementArray => {
    const table = Uint16Array.from({ length: 256 }, (_, byte) => halfBits(byte));
    return new Uint16Array(new Uint8Array(buffer)).map((byte) => table[byte]);
  };
  return { dtype: "float16", bytes: 1, safetensors, convert };
}

/** Placed in a float16's fields, its exponent's bias is 8 too high. It has one NaN, and no infinity. */
function e4m3ToHalf(byte: number): number {
  const { decode, encode } = HALF_FORMATS.float16 as NonNullable<typeof HALF_FORMATS.float16>;
  return encode((byte & 127) === 127 ? Number.NaN : decode(((byte & 128) << 8) | ((byte & 127) << 7)) * 256);
}

/** The first entry of each dtype is how it is written. */
export const STORED_TYPES: readonly StoredType[] = [
  { ...own("bool", "b1", "BOOL"), convert: (buffer) => new Uint8Array(buffer).map((byte) => (byte ? 1 : 0)) },
  own("int32", "i4", "I32"),
  own("uint32", "u4", "U32"),
  own("float16", "f2", "F16"),
  // NumPy has no bfloat16. JAX writes one as two raw bytes, and reads those as one.
  own("bfloat16", "V2", "BF16"),
  own("float32", "f4", "F32"),
  own("float64", "f8", "F64"),
  own("complex64", "c8", "C64"),
  own("complex128", "c16"),
  smallInteger(Int8Array, "i1", "I8"),
  smallInteger(Uint8Array, "u1", "U8"),
  smallInteger(Int16Array, "i2", "I16"),
  smallInteger(Uint16Array, "u2", "U16"),
  longInteger("int32", "i8", "I64"),
  longInteger("uint32", "u8", "U64"),
  eightBitFloat("F8_E5M2", (byte) => byte << 8),
  eightBitFloat("F8_E4M3", e4m3ToHalf),
];

export const storedTypeOf = (dtype: DType): StoredType =>
  STORED_TYPES.find((stored) => stored.dtype === dtype) as StoredType;

/** The bytes that an array of this shape takes in a file, if a tensor can have the shape. */
export function checkedLength(name: string, stored: StoredType, shape: unknown): number {
  if (!Array.isArray(shape) || !shape.every((size) => Number.isInteger(size) && size >= 0))
    throw new RangeError(`${name}: the shape is ${show(shape)}, not a list of whole numbers; the file is damaged`);
  if (shape.length > MAX_RANK)
    throw new RangeError(`${name}: the shape has ${shape.length} axes, past the limit of ${MAX_RANK}; reshape it`);
  checkSize(name, { shape, dtype: stored.dtype });
  return sizeOf(shape) * stored.bytes;
}

export function sizeMismatch(name: string, what: string, needed: number, found: number): Error {
  const cause = found < needed ? "truncated" : "inconsistent";
  return new RangeError(
    `${name}: the file is ${cause}: ${what} should take ${needed} bytes, but there are ${found}; copy or write it again`,
  );
}

export const showStored = (code: string, shape: Shape): string => `the values of ${code}${showShape(shape)}`;

/** Takes ownership of `bytes`, which are little-endian and fill their buffer. */
export function fromStored(
  name: string,
  stored: StoredType,
  shape: Shape,
  bytes: Uint8Array<ArrayBuffer>,
  backend?: Backend,
): Tensor {
  const { dtype, convert } = stored;
  const array = convert?.(bytes.buffer, name) ?? new ARRAYS[DTYPES[dtype].element](bytes.buffer);
  return fromElements(new ValueType(shape, dtype), array, backend);
}

export function toBytes(name: string, bytes: Bytes): Uint8Array {
  if (ArrayBuffer.isView(bytes)) return new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  if (typeof bytes?.byteLength === "number") return new Uint8Array(bytes);
  throw new TypeError(
    `${name}: expected the bytes of a file, got ${show(bytes)}; give a Uint8Array or an ArrayBuffer, such as await readFile(path)`,
  );
}

export const viewOf = (bytes: Uint8Array): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/** How a file starts, so that an error shows what it is instead: a web page, say, or a Git LFS pointer. */
export function showStart(bytes: Uint8Array): string {
  return bytes.length > 0 ? `it starts with ${show(String.fromCharCode(...bytes.subarray(0, 24)))}` : "it is empty";
}

/** The stored bytes of a tensor on the CPU. They may be the tensor's own. */
export function bytesOf(name: string, tensor: Tensor): Uint8Array {
  reads.count++;
  const elements = denseElements(tensor, name);
  if (typeof elements === "number") return toBytes(name, encodeFill(tensor.dtype, elements, tensor.size));
  if (elements instanceof HostBuffer) return toBytes(name, elements.array);
  throw new Error(
    `${name}: this tensor is on ${elements.backend.name}, which cannot be read at once; copy it with tensor(await x.read(), { shape: x.shape, dtype: x.dtype }), or use await save()`,
  );
}

export function joined(parts: readonly Uint8Array[]): Uint8Array<ArrayBuffer> {
  const result = new Uint8Array(parts.reduce((total, part) => total + part.length, 0));
  let at = 0;
  for (const part of parts) {
    result.set(part, at);
    at += part.length;
  }
  return result;
}

export function entriesOf(name: string, tensors: NamedTensors): [string, Tensor][] {
  if (!(tensors instanceof Map) && !isPlainObject(tensors))
    throw new TypeError(`${name}: expected tensors by name, got ${show(tensors)}; give an object such as { weight }`);
  return [...(tensors instanceof Map ? tensors : Object.entries(tensors))].map(([key, value]) => {
    if (typeof key !== "string" || /\p{Surrogate}/u.test(key))
      throw new TypeError(`${name}: the name ${show(key)} is not text that UTF-8 can hold; rename the tensor`);
    return [key, toTensor(within(name, key), value)];
  });
}

/** The start of an error about one tensor of a file. */
export const within = (name: string, key: string): string => `${name}: ${JSON.stringify(key.slice(0, 200))}`;
