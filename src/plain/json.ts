/** A trip through JSON is a common way to copy, so the text of tensors remembers them until the outermost traced call ends. */

import { hasLayers } from "../core/stack.js";
import { Tensor } from "../core/tensor.js";
import { state } from "./effects.js";
import { isOpaque, isScalar } from "./numbers.js";
import { text } from "./operators.js";
import { refuse, type Site } from "./refusals.js";

const MARK = "\0tensor";

/** Undefined where JavaScript's own function is to run. */
export function stringified([value, replacer, indent]: readonly unknown[]): string | undefined {
  if (replacer || !hasLayers()) return undefined;
  const tensors: Tensor[] = [];
  const { toJSON } = Tensor.prototype;
  let marked: string;
  try {
    // A replacer would see only what this method made of a tensor.
    Tensor.prototype.toJSON = function (this: Tensor) {
      return { [MARK]: tensors.push(this) } as never;
    };
    marked = JSON.stringify(value, null, indent as number);
  } finally {
    Tensor.prototype.toJSON = toJSON;
  }
  if (tensors.length === 0) return marked;
  const revive = (convert = (x: Tensor): unknown => x): unknown =>
    JSON.parse(marked, (_, each) => (each?.[MARK] ? convert(tensors[each[MARK] - 1]) : each));
  const shown = (x: Tensor): unknown => (isScalar(x) && !isOpaque(x) ? text(x) : `${x} ${x.id}`);
  const written = JSON.stringify(revive(shown), null, indent as number);
  state.json ??= new Map();
  const earlier = state.json.get(written);
  const isAmbiguous = earlier === null || earlier?.tensors.some((x, i) => x !== tensors[i]);
  state.json.set(written, isAmbiguous ? null : { tensors, revive });
  return written;
}

export function parsed([written, reviver]: readonly unknown[], site: Site): unknown {
  const known = state.json?.get(written);
  if (known === null || (known && reviver))
    refuse(site, "the numbers in this JSON would lose their derivatives; copy the object with a spread or a loop");
  return known?.revive();
}
