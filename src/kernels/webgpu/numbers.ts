/** A bare number reaches a shader as an f32. Where it stands for an integer, rounding it would be a wrong answer. */

import type { Elements } from "../device.js";
import type { Expr } from "../expr.js";
import type { Kernel, Plan, Read } from "../plan.js";

/** The reads of bare numbers that end up converted to integers. Iterating a Set also visits what is added on the way. */
function convertedReads({ reads, writes }: Kernel): Read[] {
  const exprs = new Set<Expr>(writes.map(({ value }) => value));
  for (const { args } of exprs) for (const arg of args) exprs.add(arg);
  const converted = new Set([...exprs].filter(({ op, type }) => op === "convert" && /^[iu]32$/.test(type)));
  for (const { args } of converted) for (const arg of args) if (arg.type === "f64") converted.add(arg);
  return [...converted].filter(({ op }) => op === "input").map(({ value }) => reads[value]);
}

function checkExact(name: string, value: Elements): void {
  if (typeof value !== "number" || !Number.isInteger(value) || Math.fround(value) === value) return;
  throw new RangeError(
    `${name}: the number ${value} is used as an integer, but webgpu would round it to float32; pass it as an int32 or uint32 tensor`,
  );
}

/** Checks the plan's own numbers, and gives the check for its inputs. */
export function integerCheck(name: string, { inputs, steps }: Plan): (values: readonly Elements[]) => void {
  const reads = steps.flatMap((step) => {
    const kernel = "operation" in step ? step.epilogue : step;
    return kernel ? convertedReads(kernel) : [];
  });
  for (const read of reads) if (read.kind === "literal") checkExact(name, read.value);
  const slots = new Set(reads.map((read) => read.kind === "memory" && read.slot));
  const indices = inputs.flatMap((slot, index) => (slots.has(slot) ? [index] : []));
  return (values) => {
    for (const index of indices) checkExact(name, values[index]);
  };
}
