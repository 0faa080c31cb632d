/** Tensors that are laid out from several others. */

import { checkChoice, checkOptions, checkSize, checkSurplus } from "../core/checks.js";
import { roundTo, type TensorOptions } from "../core/create.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { range, type Shape } from "../kernels/layout.js";
import { mul } from "../primitives/arithmetic.js";
import { checkFits } from "../primitives/fits.js";
import { where } from "../primitives/logic.js";
import { broadcastShapes, promote, toTensor, toTensors } from "../primitives/operands.js";
import { concatAlong, embed } from "../primitives/slicing.js";
import { castLike, ensureBroadcast, ensureShape } from "../primitives/structural.js";
import { zerosLike } from "./creation.js";
import { broadcastTo } from "./layout.js";
import { variadic } from "./operands.js";

function spread(name: string, x: Tensor, shape: Shape): Tensor {
  checkSize(name, { shape, dtype: x.dtype });
  return broadcastTo(x, shape);
}

/**
 * Its arguments, each broadcast to their common shape.
 * @group Layout
 */
export function broadcastArrays(...tensors: TensorLike[]): Tensor[] {
  const [given, options] = variadic(tensors);
  checkSurplus("broadcastArrays", [options], 0);
  const parts = toTensors("broadcastArrays", given);
  const shape = broadcastShapes("broadcastArrays", parts);
  return parts.map((part) => spread("broadcastArrays", part, shape));
}

/**
 * Options of {@link meshgrid}.
 * @group Layout
 */
export interface MeshgridOptions {
  /** With `"xy"`, the default, the first two axes are swapped, as for a picture. With `"ij"` they are not. */
  readonly indexing?: "xy" | "ij";
}

/**
 * For vectors of coordinates, each one's value at every point of their grid.
 * @group Layout
 * @example
 * ```ts
 * import { meshgrid } from "cotangent";
 *
 * const [x, y] = meshgrid([1, 2, 3], [4, 5]);
 * console.log(x.shape, y.slice(1).toArray()); // [ 2, 3 ] [ 5, 5, 5 ]
 * ```
 */
export function meshgrid(...args: TensorLike[] | [...TensorLike[], MeshgridOptions]): Tensor[] {
  const name = "meshgrid";
  const [given, options] = variadic<MeshgridOptions>(args);
  const { indexing = "xy" } = checkOptions(name, options, ["indexing"]);
  checkChoice(name, "indexing", indexing, ["xy", "ij"]);
  const vectors = toTensors(name, given);
  const axisOf = (i: number): number => (indexing === "xy" && i < 2 && vectors.length > 1 ? 1 - i : i);
  const shape = vectors.map((_, i) => vectors[axisOf(i)].size);
  return vectors.map((vector, i) =>
    spread(
      name,
      ensureShape(
        vector,
        shape.map((size, axis) => (axis === axisOf(i) ? size : 1)),
      ),
      shape,
    ),
  );
}

/**
 * The Kronecker product: a copy of `b` for each element of `a`, scaled by it.
 * @group Products
 */
export function kron(a: TensorLike, b: TensorLike): Tensor {
  checkSurplus("kron", arguments, 2);
  const factors = promote("kron", [a, b], "number");
  const rank = Math.max(...factors.map(({ ndim }) => ndim));
  const sizes = factors.map(({ shape }) => range(rank).map((axis) => shape[axis - rank + shape.length] ?? 1));
  const shape = sizes[0].map((size, axis) => size * sizes[1][axis]);
  checkSize("kron", { shape, dtype: factors[0].dtype });
  const [left, right] = factors.map((x, i) =>
    ensureShape(
      x,
      sizes[i].flatMap((size) => (i === 0 ? [size, 1] : [1, size])),
    ),
  );
  return ensureShape(mul(left, right), shape);
}

/**
 * A matrix with these matrices along its diagonal. A vector counts as one row, and any batch axes broadcast.
 * @group Layout
 */
export function blockDiag(...matrices: TensorLike[]): Tensor {
  const name = "blockDiag";
  const [given, options] = variadic(matrices);
  checkSurplus(name, [options], 0);
  if (given.length === 0) throw new TypeError(`${name}: there are no matrices; give one or more`);
  const blocks = promote(name, given, "any").map((x) => (x.ndim < 2 ? ensureShape(x, [1, x.size]) : x));
  const batch = broadcastShapes(name, blocks, 2);
  const width = blocks.reduce((total, { shape }) => total + shape[shape.length - 1], 0);
  const height = blocks.reduce((total, { shape }) => total + shape[shape.length - 2], 0);
  checkSize(name, { shape: [...batch, height, width], dtype: blocks[0].dtype });
  let column = 0;
  const bands = blocks.map((block) => {
    const [rows, columns] = block.shape.slice(-2);
    const shape = [...batch, rows, width];
    const starts = shape.map(() => 0).with(-1, column);
    column += columns;
    return embed(ensureBroadcast(block, shape.with(-1, columns)), { starts, steps: shape.map(() => 1), shape });
  });
  return concatAlong(bands, batch.length);
}

/**
 * `value` in the shape, and by default the dtype and on the device, of `x`.
 * @group Tensors
 */
export function fullLike(x: TensorLike, value: number | boolean | Tensor, options: TensorOptions = {}): Tensor {
  const name = "fullLike";
  checkSurplus(name, arguments, 3);
  const like = zerosLike(toTensor(name, x), checkOptions(name, options, ["dtype", "device"]));
  const filler = typeof value === "number" ? roundTo(name, like.dtype, value) : value;
  return where(like, like, checkFits(name, "the value", castLike(toTensor(name, filler), like.type), like.shape));
}
