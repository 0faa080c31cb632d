/** Facts about dtypes. */

import { checkChoice, checkDType, checkSurplus } from "../core/checks.js";
import { Tensor } from "../core/tensor.js";
import { DTYPES, type DType, realDType } from "../kernels/dtype.js";
import { joinDTypes, promote } from "../primitives/operands.js";
import { constantLike } from "../primitives/structural.js";

const dtypeOf = (name: string, value: DType | Tensor): DType =>
  checkDType(name, value instanceof Tensor ? value.dtype : value);

/**
 * What {@link finfo} gives.
 * @group Tensors
 */
export interface FloatInfo {
  /** The real dtype that this describes. */
  readonly dtype: DType;
  /** Its size. */
  readonly bits: number;
  /** The gap from 1 to the next number. */
  readonly eps: number;
  /** The greatest finite number. */
  readonly max: number;
  /** The least. */
  readonly min: number;
  /** The least positive number that has all its digits. */
  readonly smallestNormal: number;
  /** The same, by NumPy's older name. */
  readonly tiny: number;
  /** The least positive number. */
  readonly smallestSubnormal: number;
}

const FORMATS: Partial<Record<DType, readonly [fractionBits: number, greatestExponent: number]>> = {
  float16: [10, 15],
  bfloat16: [7, 127],
  float32: [23, 127],
  float64: [52, 1023],
};

/**
 * The limits of a floating-point dtype, or of a tensor's. For a complex one, those of its parts.
 * @group Tensors
 * @example
 * ```ts
 * import { finfo } from "cotangent";
 *
 * console.log(finfo("float16").max); // 65504
 * ```
 */
export function finfo(type: DType | Tensor): FloatInfo {
  checkSurplus("finfo", arguments, 1);
  const dtype = realDType(dtypeOf("finfo", type));
  const format = FORMATS[dtype];
  if (!format) throw new TypeError(`finfo: ${dtype} is not a floating-point dtype; use iinfo`);
  const [eps, tiny] = [2 ** -format[0], 2 ** (1 - format[1])];
  const max = (2 - eps) * 2 ** format[1];
  return {
    dtype,
    bits: 8 * DTYPES[dtype].bytes,
    eps,
    max,
    min: -max,
    smallestNormal: tiny,
    tiny,
    smallestSubnormal: tiny * eps,
  };
}

/**
 * The limits of an integer dtype, or of a tensor's.
 * @group Tensors
 */
export function iinfo(type: DType | Tensor): Pick<FloatInfo, "dtype" | "bits" | "max" | "min"> {
  checkSurplus("iinfo", arguments, 1);
  const dtype = dtypeOf("iinfo", type);
  if (DTYPES[dtype].kind !== "integer")
    throw new TypeError(`iinfo: ${dtype} is not an integer dtype; give int32 or uint32, or use finfo`);
  const min = dtype === "int32" ? -(2 ** 31) : 0;
  return { dtype, bits: 32, max: min + 2 ** 32 - 1, min };
}

/**
 * The dtype that these dtypes, tensors and bare numbers are promoted to together.
 * @group Tensors
 */
export function resultType(...operands: (DType | Tensor | number)[]): DType {
  const name = "resultType";
  if (operands.length === 0) throw new TypeError(`${name}: there is nothing to promote; give dtypes or tensors`);
  const values = operands.map((operand) =>
    typeof operand === "number" || (operand instanceof Tensor && operand.type.weak)
      ? operand
      : constantLike({ shape: [], dtype: dtypeOf(name, operand) }, 0),
  );
  return promote(name, values, "any")[0].dtype;
}

/**
 * Whether promotion takes `from` to `to`.
 * @group Tensors
 */
export function canCast(from: DType | Tensor, to: DType): boolean {
  checkSurplus("canCast", arguments, 2);
  return joinDTypes(dtypeOf("canCast", from), checkDType("canCast", to)) === to;
}

/**
 * The Array API standard's names for families of dtypes.
 * @group Tensors
 */
export type DTypeKind =
  "signed integer" | "unsigned integer" | "integral" | "real floating" | "complex floating" | "numeric";

const KINDS: Record<DTypeKind, RegExp> = {
  "signed integer": /^int/,
  "unsigned integer": /^uint/,
  integral: /int/,
  "real floating": /float/,
  "complex floating": /complex/,
  numeric: /\d/,
};

/**
 * Whether a dtype is, or belongs to, one of `kinds`.
 * @group Tensors
 */
export function isDType(type: DType | Tensor, kinds: DType | DTypeKind | readonly (DType | DTypeKind)[]): boolean {
  checkSurplus("isDType", arguments, 2);
  const dtype = dtypeOf("isDType", type);
  return [kinds]
    .flat()
    .map((kind) => checkChoice("isDType", "the kind", kind, Object.keys({ ...KINDS, ...DTYPES })))
    .some((kind) => KINDS[kind as DTypeKind]?.test(dtype) ?? kind === dtype);
}
