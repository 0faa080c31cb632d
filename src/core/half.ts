/** The two-byte floats: kernels compute on them in float32. */

import type { DType, ElementArray } from "../kernels/dtype.js";
import type { Expr } from "../kernels/expr.js";
import { fromBfloatBits, fromHalfBits, toBfloatBits, toHalfBits } from "../kernels/math/index.js";
import { compileScalar, type ScalarKernel } from "../kernels/wasm/scalar.js";
import type { TensorData } from "./type.js";

class HalfFormat {
  private decoder: ScalarKernel | undefined;
  private encoder: ScalarKernel | undefined;

  constructor(
    readonly fromBits: (bits: Expr) => Expr,
    readonly toBits: (value: Expr) => Expr,
  ) {}

  readonly decode = (bits: number): number => {
    this.decoder ??= compileScalar(this.fromBits, ["u32"]);
    return this.decoder(bits);
  };

  readonly encode = (value: number): number => {
    this.encoder ??= compileScalar(this.toBits, ["f32"]);
    return this.encoder(value);
  };
}

export const HALF_FORMATS: Partial<Record<string, HalfFormat>> = {
  float16: new HalfFormat(fromHalfBits, toHalfBits),
  bfloat16: new HalfFormat(fromBfloatBits, toBfloatBits),
};

/** Stored elements as numbers. For any dtype but the half-precision ones, that is `array` itself. */
export function decodeElements(array: ElementArray, dtype: DType): TensorData {
  const half = HALF_FORMATS[dtype];
  return half ? new Float32Array(array).map(half.decode) : (array as TensorData);
}
