/** One value from those of two branches. */

import { isTypedArray } from "../core/create.js";
import { show } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import { withFields } from "../core/tree.js";
import { isDifferentiable } from "../core/type.js";
import { where } from "../primitives/logic.js";
import { born, isNewSince, type Speculation, state } from "./effects.js";
import { isTensor, type Numeric, operand } from "./numbers.js";
import type { Site } from "./refusals.js";
import { elementsOf, typedFrom } from "./typed-arrays.js";

type Fields = Record<string, unknown>;

/** Objects nested deeper are taken for cycles. */
const MAX_DEPTH = 200;

/** Stands for a choice that no select can make. */
export class Unmergeable {
  readonly error: () => Error;

  constructor(a: unknown, b: unknown, site: Site) {
    this.error = () =>
      new TypeError(
        `${site}: this test cannot be read under jit or vmap, and no select can choose between ${show(a)} and ${show(b)}; give both branches numbers, or trees of one structure, as cond needs too`,
      );
  }
}

const isTruth = (value: unknown): value is boolean | Tensor =>
  typeof value === "boolean" || (isTensor(value) && value.dtype === "bool");
const isNumeric = (value: unknown): boolean =>
  typeof value === "number" || typeof value === "boolean" || isTensor(value);
const asFloat = (value: unknown): Numeric => (isTensor(value) && isDifferentiable(value) ? value : operand(value));

/** Whether they are of one class with the same fields, and the class keeps nothing elsewhere. */
function areAlike(a: unknown, b: unknown): boolean {
  if (typeof a !== "object" || typeof b !== "object" || !a || !b || isTensor(a)) return false;
  const isOpen = Array.isArray(a) || isTypedArray(a) || Object.prototype.toString.call(a) === "[object Object]";
  const names = Object.keys(a);
  return (
    isOpen &&
    Object.getPrototypeOf(a) === Object.getPrototypeOf(b) &&
    names.length === Object.keys(b).length &&
    names.every((name) => Object.hasOwn(b, name))
  );
}

/** @param origin Where the first branch began. */
export function select(test: Tensor, a: unknown, b: unknown, origin: Speculation, depth = 0): unknown {
  if (Object.is(a, b) || a instanceof Unmergeable) return a;
  if (b instanceof Unmergeable) return b;
  if (isTruth(a) && isTruth(b)) return where(test, a, b);
  if (isNumeric(a) && isNumeric(b)) return where(test, asFloat(a), asFloat(b));
  const { since, site } = origin;
  if (!areAlike(a, b) || depth > MAX_DEPTH) return new Unmergeable(a, b, site);
  const [first, second] = [a, b].map((x) => (isTypedArray(x) ? elementsOf(x) : x) as Fields);
  const names = Object.keys(first);
  const values: unknown[] = [];
  for (const name of names) {
    const value = select(test, first[name], second[name], origin, depth + 1);
    if (value instanceof Unmergeable) return value;
    values.push(value);
  }
  const merged = born(
    isTypedArray(a)
      ? typedFrom(a.constructor, values, site)
      : Array.isArray(a)
        ? Object.assign([], withFields(null, names, values))
        : withFields(Object.getPrototypeOf(a), names, values),
  );
  if (!isNewSince(since, a) || !isNewSince(since, b)) {
    state.merged ??= new WeakMap();
    for (const each of [a, b, merged]) state.merged.set(each as object, site);
  }
  return merged;
}
