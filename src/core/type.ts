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

export const SCALAR: Shape = Object.freeze([]);

/** Offsets are signed 32-bit integers, in bytes on the CPU. */
export const MAX_TENSOR_BYTES = 2 ** 31 - 1;

/** Shared between tensors wherever possible, so that comparing two is usually one pointer test. */
export class ValueType implements TensorType {
  readonly shape: Shape;
  readonly size: number;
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
export const isComplex = ({ dtype }: TensorType): boolean => DTYPES[dtype].planes === 2;

export function sameType(a: TensorType, b: TensorType): boolean {
  return a === b || (a.dtype === b.dtype && sameShape(a.shape, b.shape));
}

export const showShape = (shape: readonly unknown[]): string => `[${shape.join(", ")}]`;
export const showType = ({ dtype, shape }: TensorType): string => `${dtype}${showShape(shape)}`;

/** Names any value briefly, for an error. */
export function show(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value.slice(0, 40));
  if (typeof value === "function") return "a function";
  if (typeof value === "bigint") return `the BigInt ${value}n`;
  if (typeof value !== "object" || value === null) return String(value);
  if (Array.isArray(value))
    return value.length <= 8 && !value.some(Array.isArray) ? showShape(value.map(show)) : `an array of ${value.length}`;
  if ((value as { storage?: { isNumberArgument?: boolean } }).storage?.isNumberArgument)
    return "a number that jit made a tensor (list it in staticArgnums)";
  if ("dtype" in value && "shape" in value && Array.isArray(value.shape))
    return `a ${showType(value as TensorType)} tensor`;
  const name = value.constructor?.name || "Object";
  return name === "Object" ? "an object" : `${/^[AEIO]/.test(name) ? "an" : "a"} ${name}`;
}

/** The name that users know a primitive by. */
export const operationName = (primitive: string): string =>
  primitive === "MatMul" ? "matmul" : primitive[0].toLowerCase() + primitive.slice(1);

export function checkDType(name: string, dtype: DType): DType {
  if (typeof dtype === "string" && Object.hasOwn(DTYPES, dtype)) return dtype;
  throw new TypeError(`${name}: ${show(dtype)} is not a dtype; use one of ${Object.keys(DTYPES).join(", ")}`);
}

export function checkReal<T extends TensorType>(name: string, x: T): T {
  if (!isComplex(x)) return x;
  throw new TypeError(`${name}: ${x.dtype} is not supported; apply it to real(z), imag(z) or abs(z)`);
}

export function checkSize(name: string, type: TensorType): void {
  if (
    sizeOf(type.shape) * DTYPES[type.dtype].bytes <= MAX_TENSOR_BYTES &&
    type.shape.every((size) => size <= MAX_TENSOR_BYTES)
  )
    return;
  throw new RangeError(
    `${name}: ${showType(type)} is past the size limit of 2 GiB for one tensor; work on it in batches`,
  );
}

export function checkShape(name: string, shape: Shape): Shape {
  if (Array.isArray(shape) && Array.from(shape).every((size) => Number.isInteger(size) && size >= 0)) return shape;
  throw new RangeError(
    `${name}: ${show(shape)} is not a shape; give an array of whole numbers, 0 or more, such as [2, 3]`,
  );
}

export function checkInteger(name: string, what: string, value: number, least = -Infinity): number {
  if (Number.isInteger(value) && value >= least) return value;
  throw new RangeError(
    `${name}: ${what} is ${show(value)}; give a whole number${least > -Infinity ? `, ${least} or more` : ""}`,
  );
}

/** A misspelt option would otherwise be ignored, and change a result without a word. */
export function checkOptions<Options extends object>(
  name: string,
  options: Options,
  known: readonly (keyof Options & string)[],
): Options {
  if (typeof options !== "object" || options === null || Array.isArray(options)) {
    throw new TypeError(`${name}: the options are ${show(options)}; give an object such as { ${known.join(", ")} }`);
  }
  for (const key in options) {
    if (!known.includes(key))
      throw new TypeError(`${name}: there is no option "${key}"; the options are ${known.join(", ")}`);
  }
  return options;
}

/** An axis of `type`, counted from the front. `extra` allows for axes that the operation adds. */
export function checkAxis(name: string, type: TensorType, axis: number, extra = 0): number {
  const rank = type.shape.length + extra;
  if (Number.isInteger(axis) && axis >= -rank && axis < rank) return axis < 0 ? axis + rank : axis + 0;
  const mend = rank === 0 ? "a scalar has no axes" : `give a whole number from ${-rank} to ${rank - 1}`;
  throw new RangeError(`${name}: axis ${show(axis)} is out of range for ${showType(type)}; ${mend}`);
}

/**
 * One axis, several, or all of them when left out. Negative axes count from the end.
 * @group Tensors
 */
export type Axes = number | readonly number[] | null | undefined;

/** Distinct axes in rising order. */
export function checkAxes(name: string, type: TensorType, axes: Axes): number[] {
  if (axes === undefined || axes === null) return type.shape.map((_, axis) => axis);
  const list = (Array.isArray(axes) ? [...axes] : [axes])
    .map((axis) => checkAxis(name, type, axis))
    .sort((a, b) => a - b);
  if (new Set(list).size < list.length)
    throw new RangeError(`${name}: the axes ${show(axes)} name one axis of ${showType(type)} twice`);
  return list;
}
