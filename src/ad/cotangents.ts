import { type Derivative, SparseCotangent } from "../core/primitive.js";
import { showType } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { ValueType } from "../core/type.js";
import { unless } from "../primitives/check.js";
import { add } from "../primitives/elementwise.js";
import { scatterAlong } from "../primitives/indexing.js";
import { equal } from "../primitives/logic.js";
import { concatAlong } from "../primitives/slicing.js";
import { ensureShape, orZeros } from "../primitives/structural.js";
import type { Temporaries } from "./temporaries.js";

/** A sparse cotangent waits for others only if it covers less than this share of its tensor. */
const SPARSE_SHARE = 1 / 8;

const flat = (x: Tensor): Tensor => ensureShape(x, [x.size]);

/**
 * The running sums of a backward sweep. A contribution is added when it arrives, so fan-out costs no memory.
 * Sparse ones wait until together they are as large as their tensor, so the cost of each is its own size.
 */
export class Cotangents {
  private readonly totals: (Derivative | undefined)[];
  private readonly waiting = new Map<number, { pieces: SparseCotangent[]; size: number }>();

  constructor(
    private readonly types: readonly ValueType[],
    private readonly temporaries?: Temporaries,
  ) {
    this.totals = new Array(types.length);
  }

  add(slot: number, contribution: Tensor | SparseCotangent): void {
    if (!(contribution instanceof SparseCotangent)) {
      const total = this.totals[slot];
      this.set(slot, total ? add(total, contribution) : contribution);
    } else if (contribution.values.size >= SPARSE_SHARE * this.types[slot].size) this.add(slot, contribution.toDense());
    else {
      const group = this.waiting.get(slot) ?? { pieces: [], size: 0 };
      this.waiting.set(slot, group);
      group.pieces.push(contribution);
      this.temporaries?.hold(contribution.values, 1);
      group.size += contribution.values.size;
      if (group.size >= this.types[slot].size) this.flush(slot);
    }
  }

  get(slot: number): Derivative {
    if (this.waiting.size > 0) this.flush(slot);
    return this.totals[slot] ?? null;
  }

  drop(slot: number): void {
    this.set(slot, null);
  }

  private set(slot: number, total: Derivative): void {
    this.temporaries?.hold(total, 1);
    this.temporaries?.hold(this.totals[slot] ?? null, -1);
    this.totals[slot] = total;
  }

  private flush(slot: number): void {
    const pieces = this.waiting.get(slot)?.pieces;
    if (!pieces) return;
    this.waiting.delete(slot);
    for (const { values } of pieces) this.temporaries?.hold(values, -1);
    if (pieces.length <= 2) {
      for (const piece of pieces) this.add(slot, piece.toDense());
      return;
    }
    const type = this.types[slot];
    const indices = concatAlong(
      pieces.map((piece) => flat(piece.flatIndices())),
      0,
    );
    const values = concatAlong(
      pieces.map((piece) => flat(piece.values)),
      0,
    );
    const total = flat(orZeros(this.totals[slot] ?? null, type));
    // The forward pass has its own check, but that may be dead code, or may fail only the results on a GPU.
    const checked = unless(
      equal(indices, type.size),
      indices,
      `take: an index is out of range for ${showType(type)}; call the function itself, with no grad, to see which`,
    );
    this.set(slot, ensureShape(scatterAlong(total, checked, values, { axis: 0, checkedAs: null }), type.shape));
  }
}
