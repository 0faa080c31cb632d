/** A bare number reaches a shader as an f32. Where it stands for an integer, rounding it would be a wrong answer. */

import type { Elements } from "../device.js";
import type { Expr } from "../expr.js";
import type { Kernel, Plan, Slot } from "../plan.js";

function addConverted({ reads, writes }: Kernel, slots: Set<Slot>): void {
  // Iterating a Set also visits what is added on the way.
  const exprs = new Set<Expr>(writes.map(({ value }) => value));
  for (const { op, type, args } of exprs) {
    for (const arg of args) exprs.add(arg);
    const isToInteger = op === "convert" && (type === "i32" || type === "u32");
    const read = isToInteger && args[0].op === "input" && args[0].type === "f64" ? reads[args[0].value] : null;
    if (read?.kind === "memory") slots.add(read.slot);
  }
}

/** The indices of those inputs. */
export function numbersReadAsIntegers({ inputs, steps }: Plan): number[] {
  if (!inputs.some(({ type }) => type === "f64")) return [];
  const slots = new Set<Slot>();
  for (const step of steps) {
    const kernel = "operation" in step ? step.epilogue : step;
    if (kernel) addConverted(kernel, slots);
  }
  return inputs.flatMap((slot, index) => (slots.has(slot) ? [index] : []));
}

export function checkExact(name: string, value: Elements): void {
  if (typeof value !== "number" || !Number.isInteger(value) || Math.fround(value) === value) return;
  throw new RangeError(
    `${name}: the number ${value} is used as an integer, but webgpu would round it to float32; pass it as an int32 or uint32 tensor`,
  );
}
