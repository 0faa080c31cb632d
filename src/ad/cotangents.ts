import {
  type Cotangent,
  type DenseDerivative,
  liveOf,
  Masked,
  type SparseCotangent,
  valuesOf,
  withMask,
} from "../core/derivative.js";
import { Tensor } from "../core/tensor.js";
import type { ValueType } from "../core/type.js";
import { add } from "../primitives/elementwise.js";
import { castLike, widened } from "../primitives/structural.js";
import { densify, eitherLive } from "./masks.js";
import { addSparse, merged, reshaped } from "./sparse.js";
import type { Temporaries } from "./temporaries.js";

/** A sparse cotangent waits for others only if it covers less than this share of its tensor, and that is larger than this. */
const [SPARSE_SHARE, ALWAYS_DENSE] = [1 / 8, 32];

/** Half-precision terms are added in float32: a half-precision total would stop growing after a few hundred. */
export const sumOf = (a: DenseDerivative, b: DenseDerivative): DenseDerivative =>
  a instanceof Tensor && b instanceof Tensor
    ? add(widened(a), widened(b))
    : withMask(add(widened(valuesOf(a)), widened(valuesOf(b))), eitherLive(liveOf(a), liveOf(b)));

/** A total, rounded to the dtype of its tensor. */
export function rounded(total: DenseDerivative, type: ValueType): DenseDerivative {
  const values = valuesOf(total);
  return values.dtype === type.dtype ? total : withMask(castLike(values, type), liveOf(total));
}

/**
 * The running sums of a backward sweep. A contribution is added when it arrives, so fan-out costs no memory.
 * Sparse ones wait until together they are as large as their tensor, so the cost of each is its own size.
 */
export class Cotangents {
  private readonly totals: (DenseDerivative | null | undefined)[];
  /** Slots that have had a large piece padded with zeros. A small slice is padded too, so that the two fuse. */
  private readonly padded = new Set<number>();
  private readonly waiting = new Map<number, { pieces: SparseCotangent[]; size: number }>();

  /** @param needsMask For each slot, whether a mask is worth keeping. */
  constructor(
    private readonly types: readonly ValueType[],
    private readonly needsMask: Uint8Array,
    private readonly temporaries?: Temporaries,
  ) {
    this.totals = new Array(types.length);
  }

  add(slot: number, contribution: Cotangent): void {
    if (contribution instanceof Tensor || contribution instanceof Masked) {
      const term = this.needsMask[slot] ? contribution : valuesOf(contribution);
      const total = this.totals[slot];
      this.set(slot, total ? sumOf(total, term) : term);
      return;
    }
    const { size } = contribution.values;
    const whole = this.types[slot].size;
    if (size === 0 || size >= SPARSE_SHARE * whole || whole <= ALWAYS_DENSE) {
      this.add(slot, densify(contribution, this.needsMask[slot] > 0));
      if (whole > ALWAYS_DENSE) this.padded.add(slot);
      return;
    }
    const group = this.waiting.get(slot) ?? { pieces: [], size: 0 };
    this.waiting.set(slot, group);
    group.pieces.push(contribution);
    this.temporaries?.hold(contribution, 1);
    group.size += size;
    if (group.size >= whole) this.flush(slot);
  }

  /** It may be float32 for a half-precision tensor. */
  dense(slot: number): DenseDerivative | null {
    if (this.waiting.size > 0) this.flush(slot);
    return this.totals[slot] ?? null;
  }

  /** As it stands, for a caller that will go on adding to it. */
  partial(slot: number): Cotangent | null {
    const pieces = this.waiting.get(slot)?.pieces;
    return pieces && !this.totals[slot] ? merged(pieces, this.types[slot]) : this.dense(slot);
  }

  /** Hands all of a slot's cotangent to one with the same elements, if it is still sparse. */
  passOn(slot: number, to: number): void {
    const pieces = this.waiting.get(slot)?.pieces;
    if (!pieces || this.totals[slot]) return;
    this.waiting.delete(slot);
    for (const piece of pieces) {
      this.add(to, reshaped(piece, this.types[slot].shape, this.types[to].shape));
      this.temporaries?.hold(piece, -1);
    }
  }

  /** Puts `total` in place of all that the slot has had. */
  set(slot: number, total: DenseDerivative | null): void {
    this.temporaries?.hold(total, 1);
    this.temporaries?.hold(this.totals[slot] ?? null, -1);
    this.totals[slot] = total;
  }

  private flush(slot: number): void {
    const pieces = this.waiting.get(slot)?.pieces;
    if (!pieces) return;
    this.waiting.delete(slot);
    for (const piece of pieces) this.temporaries?.hold(piece, -1);
    for (const piece of pieces.length <= 2 ? pieces : [merged(pieces, this.types[slot])]) {
      const total = this.totals[slot];
      if (total && (piece.indices || !this.padded.has(slot))) this.set(slot, addSparse(total, piece, this.types[slot]));
      else this.add(slot, densify(piece, this.needsMask[slot] > 0));
    }
  }
}
