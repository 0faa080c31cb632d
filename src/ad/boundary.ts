/** Checks and converts what crosses between a user's function and a transform. */

import { synchronous } from "../core/checks.js";
import { filled, fromValues, type TensorValues } from "../core/create.js";
import type { Derivative } from "../core/primitive.js";
import { show, showType } from "../core/show.js";
import { hasLayer } from "../core/stack.js";
import { isHost } from "../core/storage.js";
import { reads, Tensor } from "../core/tensor.js";
import { flattenLeaves, flattenTensors, type TreeStructure } from "../core/tree.js";
import type { TensorLike } from "../core/tree-types.js";
import { isDifferentiable, sameType, type TensorType, type ValueType } from "../core/type.js";
import type { Backend } from "../kernels/device.js";
import { sameShape } from "../kernels/layout.js";
import { holdsTensor, toTensor } from "../primitives/operands.js";
import { castLike, identity } from "../primitives/structural.js";

/** The leaves of a tree to differentiate by. */
export function flattenDifferentiable(name: string, root: string, tree: unknown): [Tensor[], TreeStructure] {
  const [leaves, structure] = flattenTensors(name, root, tree);
  const index = leaves.findIndex((leaf) => !isDifferentiable(leaf));
  if (index < 0) return [leaves, structure];
  const path = structure.paths(root)[index];
  throw new TypeError(
    `${name}: cannot differentiate by ${path}, which is ${showType(leaves[index])}; cast it to a floating-point dtype, or leave it out`,
  );
}

/** Runs a user's function, and refuses a plain number in its result if that may have been computed from a value that it read. */
export function guarded(name: string, run: () => unknown): unknown {
  const readsBefore = reads.count;
  const result = synchronous(name, run());
  if (reads.count === readsBefore || !hasLayer("differentiates")) return result;
  const [leaves, structure] = flattenLeaves(name, "the result", result);
  const index = leaves.findIndex((leaf) => !(leaf instanceof Tensor));
  if (index < 0) return result;
  throw new TypeError(
    `${name}: ${structure.paths("the result")[index]} is ${show(leaves[index])}, not a tensor, and a value that was read out carries no derivative; ` +
      "compute it with tensor operations, or wrap it in tensor() if it is a constant",
  );
}

export function flattenResult(name: string, run: () => unknown): [Tensor[], TreeStructure] {
  return flattenTensors(name, "the result", guarded(name, run));
}

/** Adds `check` to those in force while `run` runs. Null lifts them all. */
export function withReadCheck<T>(check: typeof reads.check, run: () => T): T {
  const outer = reads.check;
  reads.check =
    check &&
    ((tensor) => {
      check(tensor);
      outer?.(tensor);
    });
  try {
    return run();
  } finally {
    reads.check = outer;
  }
}

function conform(name: string, path: () => string, value: unknown, type: ValueType): Derivative {
  if (value === null) return null;
  const isData =
    !holdsTensor(value) && (typeof value === "number" || Array.isArray(value) || ArrayBuffer.isView(value));
  if (!isData && !holdsTensor(value))
    throw new TypeError(`${name}: ${path()} is ${show(value)}; give a ${showType(type)} tensor, or null for zero`);
  const given = isData
    ? fromValues(name, value as TensorValues, { dtype: type.dtype })
    : toTensor(name, value as TensorLike);
  const adapts = given.type.weak || (type.weak && isDifferentiable(given));
  if (sameType(given.type, type) || (adapts && sameShape(given.shape, type.shape)))
    return isDifferentiable(type) ? castLike(given, type) : null;
  throw new TypeError(
    `${name}: ${path()} is ${showType(given)}, but must be ${showType(type)} like the value that it belongs to`,
  );
}

/** Tangents or cotangents for the leaves of `structure`. Numbers take the leaf's dtype; null is zero, for a leaf or a subtree. */
export function matchDerivatives(
  name: string,
  root: string,
  tree: unknown,
  structure: TreeStructure,
  types: readonly ValueType[],
): Derivative[] {
  const values = structure.match(name, root, tree, (value) => value === null);
  return values.map((value, i) => conform(name, () => structure.paths(root)[i], value, types[i]));
}

/** A derivative as users get it: a handle of its own, with the type and on the device of `like`. */
export function publish(derivative: Derivative, like: Tensor): Tensor {
  const device = like.device as Backend;
  if (!derivative) return filled("grad", like.type, 0, device);
  const result = castLike(derivative, like.type);
  // One that was computed from constants alone is not on a GPU yet.
  return isHost(device) || result.device === device ? identity(result) : result.to(device);
}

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

export function missingRule(primitive: string, rule: "backward" | "forward" | "batch"): Error {
  const transform = { backward: "reverse mode (grad, vjp)", forward: "forward mode (jvp)", batch: "vmap" }[rule];
  return new Error(
    `${primitive}: the primitive has no ${rule} rule, which ${transform} needs; add "${rule}" to its declaration`,
  );
}
