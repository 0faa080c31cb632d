import type { ScalarType } from "./expr.js";

/**
 * The type of a tensor's elements.
 * @group Tensors
 */
export type DType =
  "bool" | "int32" | "uint32" | "float16" | "bfloat16" | "float32" | "float64" | "complex64" | "complex128";

/** What memory holds. A `u16` is the bits of a half-precision float, and reads as a `u32`. */
export type ElementType = ScalarType | "u16";

export type ElementArray = Uint8Array | Uint16Array | Int32Array | Uint32Array | Float32Array | Float64Array;

export interface ElementArrayConstructor {
  new (length: number): ElementArray;
  new (values: ArrayLike<number>): ElementArray;
  new (buffer: ArrayBufferLike, byteOffset?: number, length?: number): ElementArray;
}

export const ARRAYS: Record<ElementType, ElementArrayConstructor> = {
  bool: Uint8Array,
  u16: Uint16Array,
  i32: Int32Array,
  u32: Uint32Array,
  f32: Float32Array,
  f64: Float64Array,
};

export const BYTES: Record<ElementType, 1 | 2 | 4 | 8> = { bool: 1, u16: 2, i32: 4, u32: 4, f32: 4, f64: 8 };

export interface DTypeInfo {
  readonly kind: "bool" | "integer" | "float" | "complex";
  readonly element: ElementType;
  /** Elements per value: complex parts are interleaved. */
  readonly planes: 1 | 2;
  readonly bytes: number;
  readonly differentiable: boolean;
  /** Whether kernels compute on the stored element as it is, so that a JavaScript number can stand for one. */
  readonly plain: boolean;
}

function info(kind: DTypeInfo["kind"], element: ElementType): DTypeInfo {
  const planes = kind === "complex" ? 2 : 1;
  const differentiable = kind === "float" || kind === "complex";
  return {
    kind,
    element,
    planes,
    bytes: BYTES[element] * planes,
    differentiable,
    plain: planes === 1 && element !== "u16",
  };
}

export const DTYPES: Record<DType, DTypeInfo> = {
  bool: info("bool", "bool"),
  int32: info("integer", "i32"),
  uint32: info("integer", "u32"),
  float16: info("float", "u16"),
  bfloat16: info("float", "u16"),
  float32: info("float", "f32"),
  float64: info("float", "f64"),
  complex64: info("complex", "f32"),
  complex128: info("complex", "f64"),
};

export function scalarTypeOf(element: ElementType): ScalarType {
  return element === "u16" ? "u32" : element;
}

/** The dtype of a complex dtype's parts; any other dtype is its own. */
export function realDType(dtype: DType): DType {
  return dtype === "complex64" ? "float32" : dtype === "complex128" ? "float64" : dtype;
}
