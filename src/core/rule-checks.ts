/** Checks of what a primitive's rules give. */

import { show, showType } from "./show.js";
import { Tensor } from "./tensor.js";
import { sameType, type TensorType } from "./type.js";

/** Checks one derivative that a rule gave. */
export function checkRuleResult(
  primitive: string,
  rule: "backward" | "forward",
  index: number,
  result: unknown,
  type: TensorType,
): void {
  if (result instanceof Tensor && sameType(result.type, type)) return;
  const what = rule === "backward" ? `input ${index}` : `output ${index}`;
  throw new TypeError(
    `${primitive}: its ${rule} rule gave ${show(result)} for ${what}, which is ${showType(type)}; give a tensor of that type, or null for zero`,
  );
}

export function checkRuleCount(
  primitive: string,
  rule: "backward" | "forward" | "batch",
  results: unknown,
  count: number,
): void {
  if (Array.isArray(results) && results.length === count) return;
  throw new TypeError(
    `${primitive}: its ${rule} rule gave ${show(results)}; give an array with one entry for each of its ${count} ${rule === "backward" ? "inputs" : "outputs"}`,
  );
}

const NEEDED_BY = { backward: "reverse mode (grad, vjp)", forward: "forward mode (jvp)", batch: "vmap" };

export class MissingRule extends Error {
  constructor(
    primitive: string,
    readonly rule: keyof typeof NEEDED_BY,
  ) {
    super(
      `${primitive}: the primitive has no ${rule} rule, which ${NEEDED_BY[rule]} needs; add "${rule}" to its declaration`,
    );
  }
}
