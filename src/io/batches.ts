/** Mini-batches. Each epoch's order is a function of the key and the epoch, so two numbers say where a run is. */

import { checkInteger, checkOptions, checkSurplus } from "../core/checks.js";
import { usesHostMemory } from "../core/placement.js";
import { show, showType } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import { flattenTensors } from "../core/tree.js";
import type { Tensors } from "../core/tree-types.js";
import { tensor } from "../library/creation.js";
import { slice, take } from "../library/indexing.js";
import { to } from "../primitives/transfer.js";
import { foldIn, permutation } from "../random/index.js";

/**
 * The place of the next batch. It is plain data, for {@link save} or JSON.
 * @group Batches
 */
export interface BatchPosition {
  /** The passes over the data that are complete. */
  readonly epoch: number;
  /** The examples of the current pass that have been given out. */
  readonly index: number;
}

/**
 * Options of {@link batches}.
 * @group Batches
 */
export interface BatchOptions {
  /** The examples in each batch. */
  readonly batchSize: number;
  /** A key from `random.key`, which shuffles each epoch anew. Without one the examples come in order. */
  readonly key?: Tensor;
  /** Where to resume: a position that came with an earlier batch. */
  readonly position?: BatchPosition | null;
  /** The passes over the data, counted from the start of the run and not from `position`. It may be `Infinity`. The default is 1. */
  readonly epochs?: number;
  /** Whether to leave out an epoch's last batch if it is short, so that all have one shape. */
  readonly dropLast?: boolean;
  /**
   * Gives only this process's part of each batch: pass the world of `mpi()`. The parts differ by at most one example, and may be
   * empty. `batchSize` and the positions still count the whole batch, so a run can resume with another number of processes.
   */
  readonly shard?: {
    /** This process's place, from 0. */
    readonly rank: number;
    /** The number of processes. */
    readonly size: number;
  };
}

function countExamples(leaves: readonly Tensor[], paths: () => string[]): number {
  if (leaves.length === 0) throw new TypeError("batches: the data holds no tensor; give a tensor or a tree of them");
  for (const [i, leaf] of leaves.entries()) {
    if (leaf.ndim === 0)
      throw new TypeError(
        `batches: ${paths()[i]} is a scalar, with no axis of examples; make a list of numbers a tensor with tensor()`,
      );
    if (leaf.shape[0] !== leaves[0].shape[0])
      throw new RangeError(
        `batches: ${paths()[0]} is ${showType(leaves[0])} but ${paths()[i]} is ${showType(leaf)}; their first axes count the examples, and must be equal`,
      );
  }
  return leaves[0].shape[0];
}

/** An epoch's indices, by range. They are data where possible, because a slice is planned anew for each offset. */
function orderOf(key: Tensor | null, count: number): (start: number, stop: number) => Tensor {
  const order = key && permutation(key, count);
  if (order && !usesHostMemory(order.device)) return (start, stop) => slice(order, [start, stop]);
  const indices = order?.data() ?? new Int32Array(count).map((_, i) => i);
  return (start, stop) => tensor(indices.subarray(start, stop));
}

/**
 * Cuts the first axis of a tensor, or of each tensor in a tree, into batches. It yields `[batch, position]`; passing
 * that position, with the same data and key, resumes after that batch.
 * @example
 * ```ts
 * import { arange, random } from "cotangent";
 * import { batches } from "cotangent/io";
 *
 * const [data, options] = [{ x: arange(10) }, { batchSize: 4, key: random.key(0), epochs: 2 }];
 * const [[first, position], [second]] = batches(data, options);
 * const [[resumed]] = batches(data, { ...options, position });
 * console.log(first.x.shape, position, resumed.x.allClose(second.x)); // [ 4 ] { epoch: 0, index: 4 } true
 * ```
 * @group Batches
 */
export function batches<Data>(
  data: Data,
  options: BatchOptions,
): Generator<[batch: Tensors<Data>, position: BatchPosition], void> {
  const name = "batches";
  checkSurplus(name, arguments, 2);
  checkOptions(name, options, ["batchSize", "key", "position", "epochs", "dropLast", "shard"]);
  const { batchSize, key, epochs = 1, dropLast = false, shard = { rank: 0, size: 1 } } = options;
  const { rank, size } = Object(shard);
  if (!Number.isInteger(rank) || !Number.isInteger(size) || rank < 0 || rank >= size)
    throw new RangeError(
      `${name}: shard has rank ${show(rank)} and size ${show(size)}; give whole numbers with 0 <= rank < size, as mpi() has them`,
    );
  checkInteger(name, "batchSize", batchSize, 1);
  if (epochs !== Infinity) checkInteger(name, "epochs", epochs, 0);
  const [leaves, structure] = flattenTensors(name, "data", data);
  const count = countExamples(leaves, () => structure.paths("data"));
  const fewest = dropLast ? batchSize : 1;
  if (count < fewest && (dropLast || epochs === Infinity))
    throw new RangeError(
      `${name}: ${count} examples make no batch of ${batchSize}; give more data, or a smaller batchSize`,
    );
  const { epoch: firstEpoch, index: firstIndex } = options.position ?? { epoch: 0, index: 0 };
  if (![firstEpoch, firstIndex].every((value) => Number.isInteger(value) && value >= 0))
    throw new TypeError(
      `${name}: the position is ${show(options.position)}; give the { epoch, index } that came with a batch`,
    );
  if (firstIndex > count || firstEpoch + Math.sign(firstIndex) > epochs)
    throw new RangeError(
      `${name}: the position (epoch ${firstEpoch}, index ${firstIndex}) is past the end of ${epochs} epochs of ${count} examples; resume with the same data and epochs`,
    );
  const keyFor = (epoch: number): Tensor | null => (key === undefined ? null : foldIn(key, epoch));
  // A bad key is refused now, and not at the first batch.
  keyFor(firstEpoch);

  return (function* () {
    for (let epoch = firstEpoch, index = firstIndex; epoch < epochs; epoch++, index = 0) {
      const rowsFor = orderOf(keyFor(epoch), count);
      while (count - index >= fewest) {
        const length = Math.min(count - index, batchSize);
        const [start, stop] = [rank, rank + 1].map((edge) => index + Math.floor((edge * length) / size));
        const rows = rowsFor(start, stop);
        const batch = leaves.map((leaf) => take(leaf, to(rows, leaf.device)));
        index += length;
        const position = count - index >= fewest ? { epoch, index } : { epoch: epoch + 1, index: 0 };
        yield [structure.build(batch) as Tensors<Data>, position];
      }
    }
  })();
}
