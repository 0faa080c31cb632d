/** The stretch of a loop over vectors in which no lane is past the end, and each bounded read is on its usual side of its bounds. */

import type { Func } from "../ir/builder.js";
import { add, and, choose, type Int, le, lt, sub } from "../ir/code.js";
import type { Shape } from "../layout.js";
import { type Bound, boundsOf, type Read } from "../plan.js";

/** A shorter loop does not repay a second copy of its body: one with bounds, and one without. */
const [LEAST_BOUNDED, LEAST_LENGTH] = [16, 64];

/** Keeps one of the nest's bounds, counted over all reads, from `least` to `most`. */
interface Constraint {
  readonly bound: number;
  readonly step: number;
  readonly least: number;
  readonly most: number;
}

interface Pace {
  readonly width: number;
  /** Whether the interior takes two vectors at a time, and whether the loop is then all pairs. */
  readonly isPaired: boolean;
  readonly isEven: boolean;
  /** Whether the body is so long that a test for the end costs it nothing. */
  readonly isLong: boolean;
}

export interface Interior extends Pace {
  /** For each read, whether it is within its bounds there. */
  readonly isInside: readonly boolean[];
  readonly constraints: readonly Constraint[];
}

/** Null where the plain loop is as good. What is usual is what holds at the centre. */
export function interiorOf(shape: Shape, reads: readonly Read[], vectorAxis: number, pace: Pace): Interior | null {
  const { width, isPaired, isLong } = pace;
  const bounds = reads.flatMap(boundsOf);
  const length = shape[vectorAxis];
  if (
    length < (bounds.length > 0 ? LEAST_BOUNDED : LEAST_LENGTH) ||
    (bounds.length === 0 && (isLong || length % width === 0) && !isPaired)
  )
    return null;
  if (bounds.some(({ strides }) => Math.abs(strides[vectorAxis]) > 1)) return null;
  const atCentre = ({ strides, offset }: Bound): number =>
    shape.reduce((sum, size, axis) => sum + (size >> 1) * strides[axis], offset);
  const constraints: Constraint[] = [];
  let first = 0;
  const isInside = reads.map(boundsOf).map((own) => {
    const broken = own.findIndex((bound) => atCentre(bound) >>> 0 >= bound.limit);
    for (const [i, bound] of own.entries()) {
      const [least, most] =
        broken < 0 ? [0, bound.limit - 1] : atCentre(bound) < 0 ? [-Infinity, -1] : [bound.limit, Infinity];
      if (broken < 0 || broken === i)
        constraints.push({ bound: first + i, step: bound.strides[vectorAxis], least, most });
    }
    first += own.length;
    return broken < 0;
  });
  return { ...pace, isInside, constraints };
}

/**
 * A loop over vectors, whose body is emitted twice.
 * @param positions Of each bound, at index 0.
 */
export function forVectors(
  f: Func,
  [from, to]: readonly [Int, Int],
  { constraints, isPaired, isEven, width }: Interior,
  positions: readonly Int[],
  body: (index: Int, isInterior: boolean) => void,
): void {
  if (isPaired && isEven && constraints.length === 0) {
    f.for(from, to, 2 * width, (index) => body(index, true));
    return;
  }
  const [first, last] = [f.local(0), f.local(sub(to, width))];
  const atLeast = (index: Int): void => f.set(first, choose(lt(first, index), index, first));
  const atMost = (index: Int): void => f.set(last, choose(lt(index, last), index, last));
  for (const { bound, step, least, most } of constraints) {
    const position = positions[bound];
    const [hasLeast, hasMost] = [least, most].map(Number.isFinite);
    if (step === 0) atMost(choose(and(hasLeast ? le(least, position) : 1, hasMost ? le(position, most) : 1), last, -1));
    if (step > 0 && hasLeast) atLeast(sub(least, position));
    if (step > 0 && hasMost) atMost(sub(most - width + 1, position));
    if (step < 0 && hasMost) atLeast(sub(position, most));
    if (step < 0 && hasLeast) atMost(sub(position, least + width - 1));
  }
  if (isPaired) f.set(last, sub(last, width));
  const index = f.local(from);
  const advance = (isInterior: boolean): Int => {
    body(index, isInterior);
    f.set(index, add(index, isInterior && isPaired ? 2 * width : width));
    return le(index, last);
  };
  f.while(lt(index, to), () =>
    f.if(
      and(le(first, index), le(index, last)),
      () => f.repeat(() => advance(true)),
      () => void advance(false),
    ),
  );
}
