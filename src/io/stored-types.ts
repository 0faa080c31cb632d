/** The types of elements that files hold, and the dtype that each is read as. */

import { HALF_FORMATS } from "../core/half.js";
import { ARRAYS, DTYPES, type DType, type ElementArray } from "../kernels/dtype.js";
import { range } from "../kernels/layout.js";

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

/** @param dtype One that holds all its values exactly. */
function eightBitFloat(safetensors: string, dtype: DType, decode: (byte: number) => number): StoredType {
  const Elements = ARRAYS[DTYPES[dtype].element];
  const convert = (buffer: ArrayBuffer): ElementArray => {
    const table = range(256).map((byte) => HALF_FORMATS[dtype]?.encode(decode(byte)) ?? decode(byte));
    const [bytes, result] = [new Uint8Array(buffer), new Elements(buffer.byteLength)];
    for (let i = 0; i < bytes.length; i++) result[i] = table[bytes[i]];
    return result;
  };
  return { dtype, bytes: 1, safetensors, convert };
}

/** A sign, an exponent and a fraction, with subnormal numbers. */
function finite(byte: number, fractionBits: number, bias: number): number {
  const [exponent, fraction] = [(byte & 127) >> fractionBits, (byte / 2 ** fractionBits) % 1];
  return (byte & 128 ? -1 : 1) * (exponent > 0 ? 1 + fraction : 2 * fraction) * 2 ** (exponent - bias);
}

const EIGHT_BIT_FLOATS = [
  eightBitFloat(
    "F8_E5M2",
    "float16",
    (byte) => finite(byte, 2, 15) * ((byte & 127) < 124 ? 1 : byte & 3 ? Number.NaN : Infinity),
  ),
  eightBitFloat("F8_E4M3", "float16", (byte) => ((byte & 127) === 127 ? Number.NaN : finite(byte, 3, 7))),
  // These two have their NaN in place of -0.
  eightBitFloat("F8_E5M2FNUZ", "float16", (byte) => (byte === 128 ? Number.NaN : finite(byte, 2, 16))),
  eightBitFloat("F8_E4M3FNUZ", "float16", (byte) => (byte === 128 ? Number.NaN : finite(byte, 3, 8))),
  eightBitFloat("F8_E8M0", "float32", (byte) => (byte === 255 ? Number.NaN : 2 ** (byte - 127))),
];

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
  ...EIGHT_BIT_FLOATS,
];

export const storedTypeOf = (dtype: DType): StoredType =>
  STORED_TYPES.find((stored) => stored.dtype === dtype) as StoredType;
