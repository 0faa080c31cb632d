/** Reading and writing by index, where the list, the index or the value may be a tensor. */

import { isTypedArray } from "../core/create.js";
import { show } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import { unless } from "../primitives/check.js";
import { stackAlong } from "../primitives/operands.js";
import { changing, state } from "./effects.js";
import { isVaryingKey, refuseKey } from "./keys.js";
import { isOpaque, isTensor, type Numeric, operand } from "./numbers.js";
import { read, refuse, type Site } from "./refusals.js";
import { elementsOf, exposed, heldAt, holding, holdsTensors } from "./typed-arrays.js";

type Indexed = Record<PropertyKey, unknown>;

export const key = (index: unknown, site: Site): unknown => read(index, site, "this index");

/** A tensor with axes stands for an array, as when a transform is given a typed array. */
export const items = (list: unknown): unknown =>
  isTensor(list) && list.ndim > 0 ? list.unstack() : holdsTensors(list) ? exposed(list) : list;

function checkKey(list: unknown, index: unknown, site: Site): void {
  const isList = Array.isArray(list) || isTypedArray(list) || isTensor(list) || typeof list === "string";
  if (isVaryingKey(index) && !(isList && Number.isInteger(Number(key(index, site))))) refuseKey(site);
}

/** No result could be undefined, so an index that is not one of the list's is an error, if the program comes to it. */
function looked(values: readonly unknown[], index: Tensor, site: Site): Tensor {
  const isListed = index.equal(index.floor()).logicalAnd(index.greaterEqual(0)).logicalAnd(index.less(values.length));
  const fails = isListed.logicalNot().logicalAnd(state.speculation?.isReached() ?? true);
  const message = `${site}: this index is out of range for a list of ${values.length}; test it first, or clamp it`;
  return stackAlong(site, values.map(operand) as Numeric[], 0).take(
    unless(fails, isListed.where(index, 0), message).cast("int32"),
  );
}

/** What a loop, a spread or a pattern goes through. That uses up an iterator. */
export const iterated = (list: unknown, site: Site): unknown =>
  state.speculation && typeof (list as Iterator<unknown>)?.next === "function" ? changing(list, site) : items(list);

/** What `list[index]` means, given that JavaScript found undefined or NaN there. */
export function missing(list: unknown, index: unknown, found: unknown, site: Site): unknown {
  if (isTensor(index)) {
    const values = isTypedArray(list) ? elementsOf(list) : items(list);
    const isNumeric = Array.isArray(values) && values.every((each) => typeof each === "number" || isTensor(each));
    checkKey(list, index, site);
    return isNumeric && isOpaque(index) ? looked(values, index, site) : get(list, key(index, site), site);
  }
  if (isTypedArray(list)) return found === undefined ? found : heldAt(list, index);
  if (!isTensor(list) || list.ndim === 0) return found;
  if (index === "length") return list.shape[0];
  const at = typeof index === "symbol" ? Number.NaN : Number(index);
  return Number.isInteger(at) && at >= 0 && at < list.shape[0] ? list.slice(at) : found;
}

export function get(list: unknown, index: unknown, site: Site): unknown {
  if (state.texts) checkKey(list, index, site);
  const found = (list as Indexed)[index as PropertyKey];
  return found === undefined || Number.isNaN(found) ? missing(list, index, found, site) : found;
}

/** What to write in place of `value`. */
export function stored(list: unknown, index: unknown, value: unknown, site: Site): unknown {
  if (isTensor(list))
    refuse(site, `this writes into ${show(list)}, and a tensor never changes; copy it with [...x], or use scatter`);
  checkKey(changing(list, site), index, site);
  return isTypedArray(list) && typeof index !== "symbol" ? holding(list, key(index, site), value, site) : value;
}

/** Stands for an object whose element is a target in a pattern. */
export const into = (list: unknown, site: Site): unknown =>
  isTypedArray(list) || isTensor(list)
    ? new Proxy({}, { set: (_, index, value) => Reflect.set(list, index, stored(list, index, value, site)) })
    : changing(list, site);
