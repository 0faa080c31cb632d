/** The types of elements that files hold, and the dtype that each is read as. */

import { HALF_FORMATS } from "../core/half.js";
import { ARRAYS, DTYPES, type DType, type ElementArray } from "../kernels/dtype.js";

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
