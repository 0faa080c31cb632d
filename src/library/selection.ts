/** Operations whose shapes depend on values. They read those, and so run eagerly on the CPU, and not under `jit` or `vmap`. */

import { checkAxis, checkFlags, checkOptions, checkReal, checkSurplus } from "../core/checks.js";
import { showType } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { sizeOf } from "../kernels/layout.js";
import { sub } from "../primitives/arithmetic.js";
import { equal, logicalAnd, logicalOr, notEqual } from "../primitives/logic.js";
import { broadcastShapes, toTensor } from "../primitives/operands.js";
import { previous } from "../primitives/scans.js";
import { detach, ensureBroadcast, ensureDType, ensureShape, iota } from "../primitives/structural.js";
import { argsort, cumsum } from "./along-axis.js";
import { tensor } from "./creation.js";
import { take } from "./indexing.js";
import { readNow } from "./operands.js";

/** Flat, and in order. */
function truePositions(name: string, x: Tensor): Int32Array {
  const flags = readNow(name, ensureDType(x, "bool")) as Uint8Array;
  const positions = new Int32Array(flags.reduce((count, flag) => count + flag, 0));
  for (let i = 0, found = 0; i < flags.length; i++) if (flags[i]) positions[found++] = i;
  return positions;
}

/**
 * The int32 coordinates of the elements that are not zero, as one vector for each axis. It is eager only.
 * @group Indexing
 */
export function nonzero(x: TensorLike): Tensor[] {
  checkSurplus("nonzero", arguments, 1);
  const source = toTensor("nonzero", x);
  checkAxis("nonzero", source, 0);
  const positions = truePositions("nonzero", source);
  return source.shape.map((size, axis) => {
    const stride = sizeOf(source.shape.slice(axis + 1));
    return tensor(positions.map((position) => Math.floor(position / stride) % size));
  });
}

/**
 * The elements where `mask` is true, as a vector. The two broadcast. It is differentiable, and the mask must be readable, so it
 * cannot be one that `jit` or `vmap` follows. There, use {@link where}.
 * @group Indexing
 * @example
 * ```ts
 * import { maskedSelect, tensor } from "cotangent";
 *
 * const x = tensor([3, -1, 4]);
 * console.log(maskedSelect(x, x.greater(0)).toArray()); // [ 3, 4 ]
 * ```
 */
export function maskedSelect(x: TensorLike, mask: TensorLike): Tensor {
  const name = "maskedSelect";
  checkSurplus(name, arguments, 2);
  const [source, flags] = [toTensor(name, x), toTensor(name, mask)];
  if (flags.dtype !== "bool")
    throw new TypeError(`${name}: the mask is ${showType(flags)}; give bools, or use take for indices`);
  const shape = broadcastShapes(name, [source, flags]);
  return take(
    ensureShape(ensureBroadcast(source, shape), [sizeOf(shape)]),
    truePositions(name, ensureBroadcast(flags, shape)),
  );
}

/**
 * Options of {@link unique}. Each adds an int32 result, in this order.
 * @group Indexing
 */
export interface UniqueOptions {
  /** Where each value first stands in the flattened `x`. */
  readonly returnIndex?: boolean;
  /** For each element of `x`, where its value stands in the result. */
  readonly returnInverse?: boolean;
  /** How often each value occurs. */
  readonly returnCounts?: boolean;
}

/**
 * The distinct values, in rising order, with at most one NaN. With any option, it gives a list that starts with those. It is
 * eager only.
 * @group Indexing
 * @example
 * ```ts
 * import { unique } from "cotangent";
 *
 * const [values, counts] = unique([3, 1, 3], { returnCounts: true });
 * console.log(values.toArray(), counts.toArray()); // [ 1, 3 ] [ 1, 2 ]
 * ```
 */
export function unique<const Options extends UniqueOptions = Record<never, never>>(
  x: TensorLike,
  options: Options = {} as Options,
): true extends Options[keyof Options] ? Tensor[] : Tensor {
  const name = "unique";
  checkSurplus(name, arguments, 2);
  checkFlags(name, checkOptions<UniqueOptions>(name, options, ["returnIndex", "returnInverse", "returnCounts"]));
  const source = checkReal(name, toTensor(name, x));
  const flat = ensureShape(source, [source.size]);
  const order = argsort(flat);
  const sorted = take(detach(flat), order);
  const before = previous(sorted, { axis: 0, reverse: false }, 0);
  const isFirst = logicalOr(
    equal(iota(flat, [flat.size], [1]), 0),
    logicalAnd(notEqual(sorted, before), equal(before, before)),
  );
  const starts = truePositions(name, isFirst);
  const firsts = take(order, starts);
  const results = [take(flat, firsts)];
  if (options.returnIndex) results.push(firsts);
  if (options.returnInverse) results.push(ensureShape(take(sub(cumsum(isFirst), 1), argsort(order)), source.shape));
  if (options.returnCounts) results.push(tensor(starts.map((start, i) => (starts[i + 1] ?? flat.size) - start)));
  return (results.length > 1 ? results : results[0]) as never;
}
