/** A collective whose rows are a batch. This is what defines it: processes must give the same. */

import { fromValues } from "../core/create.js";
import type { Tensor } from "../core/tensor.js";
import { take } from "../library/indexing.js";
import { unless } from "../primitives/check.js";
import { notEqual, where } from "../primitives/logic.js";
import { maxOver, minOver } from "../primitives/reductions.js";
import { constantLike, ensureShape, identity, sumOver } from "../primitives/structural.js";
import type { Exchange, Pairs } from "./exchange.js";

const ROWS = { axes: [0] };

function permuted(rows: Tensor, pairs: Pairs): Tensor {
  const [size] = rows.shape;
  const [sources, receives] = [new Int32Array(size), new Uint8Array(size)];
  for (const [source, destination] of pairs) [sources[destination], receives[destination]] = [source, 1];
  const moved = take(rows, fromValues("ppermute", sources));
  if (pairs.length === size) return moved;
  const shape = rows.shape.map((length, axis) => (axis === 0 ? length : 1));
  return where(fromValues("ppermute", receives, { shape, dtype: "bool" }), moved, constantLike(moved.type, 0));
}

/** Only the result of a permutation still has the batch axis. */
export function overBatch(exchange: Exchange, rows: Tensor): Tensor {
  if (exchange.kind === "permute") return permuted(rows, exchange.pairs);
  if (exchange.kind === "gather") return identity(rows);
  return ensureShape((rows.dtype === "bool" ? maxOver : sumOver)(rows, ROWS), rows.shape.slice(1));
}

/** `result`, or an error if only some rows take the branch that `guard` stands for. */
export const ifAllAgree = (name: string, guard: Tensor, result: Tensor): Tensor =>
  unless(
    notEqual(maxOver(guard, ROWS), minOver(guard, ROWS)),
    result,
    `${name}: it lies in a branch or a loop that only some rows of its axis run; call it outside, or decide by a value that all share, such as a pmax`,
  );
