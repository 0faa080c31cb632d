/** Cuts a fused kernel into kernels that each bind no more buffers than the adapter allows. */

import { Expr, input } from "../expr.js";
import { denseLayout, sizeOf } from "../layout.js";
import { type Kernel, type Slot, slotsRead, type Write } from "../plan.js";

export function slotsOf({ reads, writes }: Kernel): Set<Slot> {
  return new Set([...reads, ...writes].flatMap((access) => ("slot" in access ? [access.slot] : [])));
}

/** A subexpression that reads too many buffers is stored and read back. Work that two pieces share is done twice. */
export function splitKernel(kernel: Kernel, maxBindings: number): Kernel[] {
  if (slotsOf(kernel).size <= maxBindings) return [kernel];
  const { shape } = kernel;
  const reads = [...kernel.reads];
  const writes: Write[] = [];
  const needs = new Map<Expr, ReadonlySet<Slot>>();
  const rewritten = new Map<Expr, Expr>();
  const stored = new Map<Expr, Expr>();
  const needsOf = (expr: Expr): ReadonlySet<Slot> => needs.get(expr) as ReadonlySet<Slot>;

  const spill = (value: Expr): Expr => {
    const access = { slot: { type: value.type, size: sizeOf(shape) }, ...denseLayout(shape) };
    writes.push({ ...access, value });
    const loaded = input(value.type, reads.push({ kind: "memory", ...access }) - 1);
    needs.set(loaded, new Set([access.slot]));
    stored.set(value, loaded);
    return loaded;
  };

  const rewrite = (expr: Expr): Expr => {
    let result = rewritten.get(expr);
    if (!result) {
      const read = expr.op === "input" ? reads[expr.value] : null;
      const args = expr.args.map(rewrite);
      const needed = (): Set<Slot> =>
        new Set([...(read?.kind === "memory" ? [read.slot] : []), ...args.flatMap((arg) => [...needsOf(arg)])]);
      while (needed().size >= maxBindings) {
        const sizes = args.map((arg) => needsOf(arg).size);
        const largest = sizes.indexOf(Math.max(...sizes));
        args[largest] = stored.get(args[largest]) ?? spill(args[largest]);
      }
      result = new Expr(expr.op, expr.type, args, expr.value, expr.callee);
      needs.set(result, needed());
      rewritten.set(expr, result);
    }
    return result;
  };
  // An update in place waits until every piece has read the old values.
  const loaded = new Set(slotsRead(kernel));
  const updates: Write[] = [];
  for (const write of kernel.writes) {
    const value = rewrite(write.value);
    if (loaded.has(write.slot)) updates.push({ ...write, value: spill(value) });
    else writes.push({ ...write, value });
  }
  writes.push(...updates);

  const pieces: Write[][] = [];
  let bound = new Set<Slot>();
  for (const write of writes) {
    const needed = needsOf(write.value);
    const last = pieces.at(-1);
    bound = new Set([...bound, ...needed, write.slot]);
    if (last && bound.size <= maxBindings && !last.some(({ slot }) => needed.has(slot))) last.push(write);
    else {
      pieces.push([write]);
      bound = new Set([...needed, write.slot]);
    }
  }
  return pieces.map((piece) => ({ shape, reads, writes: piece }));
}
