/** Tensors over memory that stays the caller's. */

import { checkFunction, checkOptions, checkShape, checkSize, checkSurplus } from "../core/checks.js";
import { isTypedArray, type TypedArray } from "../core/create.js";
import { show, showShape } from "../core/show.js";
import { Tensor } from "../core/tensor.js";
import { ValueType } from "../core/type.js";
import type { Loan } from "../kernels/device.js";
import { ARRAYS, DTYPES, type DType, type ElementType } from "../kernels/dtype.js";
import { HostBuffer } from "../kernels/host.js";
import { type Shape, sizeOf } from "../kernels/layout.js";

/**
 * Options of {@link borrow}.
 * @group Tensors
 */
export interface BorrowOptions {
  /** The default is one axis. */
  readonly shape?: Shape;
  /** Runs once, when the tensor has been disposed or collected. The library never reads the array after that. */
  readonly onRelease?: () => void;
}

const DTYPE_OF_ARRAY: Partial<Record<string, DType>> = {
  Float16Array: "float16",
  Float32Array: "float32",
  Float64Array: "float64",
  Int32Array: "int32",
  Uint32Array: "uint32",
};

let finalizers: FinalizationRegistry<() => void> | undefined;

class BorrowedBuffer extends HostBuffer {
  override readonly loan: Loan;

  constructor(
    source: TypedArray,
    type: ElementType,
    private readonly onRelease?: () => void,
  ) {
    const { buffer, byteOffset, length } = source;
    super(new ARRAYS[type](buffer as ArrayBuffer, byteOffset, length), type);
    const { byteLength } = buffer;
    this.loan = (operation) => {
      if (buffer.byteLength !== byteLength)
        throw new Error(
          `${operation}: the buffer of a borrowed array was ${buffer.byteLength === 0 ? "detached" : "resized"}; borrow the array that holds the values now`,
        );
    };
    if (!onRelease) return;
    finalizers ??= new FinalizationRegistry((callback) => callback());
    finalizers.register(this, onRelease, this);
  }

  override release(): void {
    if (finalizers?.unregister(this)) this.onRelease?.();
  }
}

function isDetached({ buffer }: TypedArray): boolean {
  try {
    return !new Uint8Array(buffer, 0, 0);
  } catch {
    return true;
  }
}

/**
 * A tensor over `array`, with no copy. Each operation, and each call of a compiled function, sees what the array holds at that
 * time. Their results are ordinary tensors, and so is what a tape saves, so a later write changes neither.
 * @group Tensors
 * @example
 * ```ts
 * import { borrow } from "cotangent";
 *
 * const samples = new Float32Array([1, 2, 3]);
 * const x = borrow(samples);
 * const before = x.sum();
 * samples[0] = 10;
 * console.log(before.item(), x.sum().item()); // 6 15
 * ```
 */
export function borrow(array: TypedArray, options: BorrowOptions = {}): Tensor {
  checkSurplus("borrow", arguments, 2);
  const { shape: given, onRelease } = checkOptions("borrow", options, ["shape", "onRelease"]);
  if (!isTypedArray(array))
    throw new TypeError(`borrow: expected a typed array, got ${show(array)}; copy other values with tensor()`);
  const kind = array[Symbol.toStringTag];
  const dtype = DTYPE_OF_ARRAY[kind];
  if (!dtype)
    throw new TypeError(
      `borrow: no dtype is stored as a ${kind} is; give a ${Object.keys(DTYPE_OF_ARRAY).join(", ")}, or copy it with tensor()`,
    );
  if (onRelease !== undefined) checkFunction("borrow: onRelease", onRelease);
  if (isDetached(array))
    throw new Error("borrow: the array's buffer is detached; borrow the array that holds the values now");
  const shape = checkShape("borrow", given ?? [array.length]);
  checkSize("borrow", { shape, dtype });
  if (sizeOf(shape) !== array.length)
    throw new RangeError(
      `borrow: ${array.length} numbers do not fill ${dtype}${showShape(shape)}, which takes ${sizeOf(shape)}`,
    );
  return new Tensor(new ValueType(shape, dtype), new BorrowedBuffer(array, DTYPES[dtype].element, onRelease));
}
