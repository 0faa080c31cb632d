/** Kernels and scatters of a few points, with no loops and with their buffers in registers. */

import { type Expr, input } from "../expr.js";
import { denseLayout, type Layout, range, type Shape, sizeOf } from "../layout.js";
import {
  type Access,
  boundsOf,
  combine,
  identityOf,
  type Kernel,
  type Read,
  type ReduceOp,
  type Slot,
  type StepOf,
  typeOfRead,
} from "../plan.js";
import type { Vector } from "./lanes.js";
import { vectorAxisOf, widened } from "./loops.js";
import { type Cell, type Element, type Registers, runsOf } from "./registers.js";

/** Where a plan's slot is: in a cell, from some position on. */
export type Locate = (slot: Slot) => { readonly cell: Cell; readonly start: number };

type Point = readonly number[];

function pointsOf(shape: Shape): Point[] {
  const { strides } = denseLayout(shape);
  return range(sizeOf(shape)).map((index) =>
    shape.map((size, axis) => (size === 1 ? 0 : Math.floor(index / strides[axis]) % size)),
  );
}

const positionAt = ({ strides, offset }: Layout, point: Point): number =>
  point.reduce((sum, coordinate, axis) => sum + coordinate * strides[axis], offset);

function placesOf(locate: Locate, access: Access, points: readonly Point[]): [Cell, number[]] {
  const { cell, start } = locate(access.slot);
  return [cell, points.map((point) => start + positionAt(access, point))];
}

function readAt(registers: Registers, locate: Locate, read: Read, points: readonly Point[], offsets?: Vector): Vector {
  const isInside = points.map((point) => boundsOf(read).every((bound) => positionAt(bound, point) >>> 0 < bound.limit));
  if (isInside.includes(false)) {
    const type = typeOfRead(read);
    if (!isInside.includes(true)) return registers.lanesFor(points.length).constant(type, 0);
    const alone = (point: Point, i: number): Vector =>
      isInside[i] ? readAt(registers, locate, read, [point]) : registers.lanesFor(1).constant(type, 0);
    return registers.pack(
      type,
      points.flatMap((point, i) => registers.unpack(alone(point, i), 1)),
    );
  }
  if (read.kind === "literal") return registers.lanesFor(points.length).constant(read.type, read.value);
  if (read.kind === "index") return registers.integers(points.map((point) => positionAt(read, point)));
  const [cell, positions] = placesOf(locate, read, points);
  if (!offsets) return registers.read(cell, positions);
  registers.spill(cell);
  return registers.load(cell, positions, offsets);
}

/**
 * Combines terms in the order that the loops of a kernel would, so that the bits are the same: one running total, or one
 * in each lane if the vector axis is reduced.
 */
function reduced(op: ReduceOp, terms: readonly Expr[], lanes: readonly number[], width: number): Expr {
  const join = (a: Expr | undefined, b: Expr | undefined): Expr | undefined => (a && b ? combine(op, a, b) : (a ?? b));
  const totals: (Expr | undefined)[] = [];
  for (const [i, term] of terms.entries()) totals[lanes[i]] = join(totals[lanes[i]], term);
  for (let distance = width / 2; distance >= 1; distance /= 2)
    for (const lane of range(distance)) totals[lane] = join(totals[lane], totals[lane + distance]);
  const total = totals[0] as Expr;
  // Starting from zero matters only to a sum of negative zeros.
  return op === "add" ? total.add(identityOf(op, total.type)) : total;
}

export function emitKernel(registers: Registers, locate: Locate, kernel: Kernel): void {
  const { shape, reads, writes } = kernel;
  const points = pointsOf(shape);
  const runs = runsOf(points, 4);
  // All loads come before all stores, since a kernel may update a buffer in place.
  const values = runs.map((run) =>
    registers.lanesFor(run.length).render(
      writes.map(({ value }) => value),
      (index, offsets) => readAt(registers, locate, reads[index], run, offsets),
    ),
  );
  for (const [w, write] of writes.entries()) {
    const op = write.reduce;
    if (!op) {
      for (const [r, run] of runs.entries()) registers.write(...placesOf(locate, write, run), values[r][w]);
      continue;
    }
    const { type } = write.value;
    const elements = runs.flatMap((run, r) => registers.unpack(values[r][w], run.length));
    const [cell, positions] = placesOf(locate, write, points);
    const termsOf = new Map<number, Element[]>(positions.map((position) => [position, []]));
    for (const [i, position] of positions.entries()) termsOf.get(position)?.push(elements[i]);
    const axis = vectorAxisOf(kernel, registers.target);
    const width = registers.target.vectorBytes / 4;
    const members = points.filter((_, i) => positions[i] === positions[0]);
    const order = range(members.length).sort((a, b) =>
      write.strides[axis] === 0 ? outerFirst(members[a], members[b], axis) : a - b,
    );
    const lanes = order.map((i) => (write.strides[axis] === 0 ? members[i][axis] % width : 0));
    const total = reduced(
      op,
      order.map((i) => widened(op, input(type, i))),
      lanes,
      width,
    ).to(type);
    for (const results of runsOf([...termsOf.keys()], 4)) {
      const termAt = (i: number): Vector =>
        registers.pack(
          type,
          results.map((position) => (termsOf.get(position) as Element[])[i]),
        );
      registers.write(cell, results, registers.lanesFor(results.length).render([total], termAt)[0]);
    }
  }
}

/** Orders points with the vector axis innermost. */
function outerFirst(a: Point, b: Point, vectorAxis: number): number {
  const axis = a.findIndex((coordinate, i) => i !== vectorAxis && coordinate !== b[i]);
  return axis < 0 ? a[vectorAxis] - b[vectorAxis] : a[axis] - b[axis];
}

export function emitScatter(
  registers: Registers,
  locate: Locate,
  { operation: { op, axis }, inputs }: StepOf<"scatter">,
): void {
  const [target, ...operands] = inputs;
  const points = pointsOf(target.shape);
  registers.spill(locate(target.slot).cell);
  for (const along of range(target.shape[axis])) {
    for (const run of runsOf(
      points.filter((point) => point[axis] === along),
      4,
    )) {
      const [offsets, updates] = operands.map((operand) => registers.read(...placesOf(locate, operand, run)));
      const [cell, positions] = placesOf(locate, target, run);
      const value =
        op === "set"
          ? updates
          : registers.lanesFor(run.length).apply((a, b) => a[op](b), registers.load(cell, positions, offsets), updates);
      registers.store(cell, positions, value, offsets);
    }
  }
}
