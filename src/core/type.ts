import { DTYPES, type DType } from "../kernels/dtype.js";
import { type Shape, sameShape, sizeOf } from "../kernels/layout.js";

/**
 * A tensor without its values.
 * @group Tensors
 */
export interface TensorType {
  /** The size of each axis. */
  readonly shape: Shape;
  /** The type of the elements. */
  readonly dtype: DType;
}

/**
 * A flat copy of a tensor's values. Bools are bytes, half-precision floats widen to float32, and complex parts are interleaved.
 * @group Tensors
 */
export type TensorData = Uint8Array | Int32Array | Uint32Array | Float32Array | Float64Array;

export const SCALAR: Shape = Object.freeze([]);

/** Shared between tensors wherever possible, so that comparing two is usually one pointer test. */
export class ValueType implements TensorType {
  readonly shape: Shape;
  readonly size: number;
  /** Whether a transform made it for a typed array, whose methods rewritten code may expect. */
  isOfTypedArray = false;
  private cachedKey: string | null = null;

  /** @param weak Whether this is a float64 made of bare numbers only, which yields to the dtype it meets. */
  constructor(
    shape: Shape,
    readonly dtype: DType,
    readonly weak = false,
  ) {
    this.shape = shape.length === 0 ? SCALAR : Object.isFrozen(shape) ? shape : Object.freeze([...shape]);
    this.size = sizeOf(shape);
  }

  get key(): string {
    this.cachedKey ??= `${this.weak ? "~" : ""}${this.dtype}[${this.shape}]`;
    return this.cachedKey;
  }

  with(dtype: DType, weak = false): ValueType {
    return dtype === this.dtype && weak === this.weak ? this : new ValueType(this.shape, dtype, weak);
  }
}

export const NUMBER = new ValueType(SCALAR, "float64", true);

export const isDifferentiable = ({ dtype }: TensorType): boolean => DTYPES[dtype].differentiable;
export const isHalf = ({ dtype }: TensorType): boolean => dtype === "float16" || dtype === "bfloat16";
export const isComplex = ({ dtype }: TensorType): boolean => DTYPES[dtype].planes === 2;

export function sameType(a: TensorType, b: TensorType): boolean {
  return a === b || (a.dtype === b.dtype && sameShape(a.shape, b.shape));
}

export const typesOf = (values: readonly { type: ValueType }[]): ValueType[] => values.map(({ type }) => type);
