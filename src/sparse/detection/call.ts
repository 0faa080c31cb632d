import type { AnyPrimitive } from "../../core/primitive.js";
import type { ValueType } from "../../core/type.js";
import { type Shape, sizeOf } from "../../kernels/layout.js";
import type { Facts } from "./facts.js";
import type { Unions } from "./index-sets.js";

/** An equation with one output, and the facts of its inputs. */
export interface Call {
  readonly primitive: AnyPrimitive;
  readonly params: unknown;
  readonly inputs: readonly Facts[];
  readonly types: readonly ValueType[];
  readonly output: ValueType;
  readonly unions: Unions;
  /** Kept from one step of a loop to the next. */
  readonly memo: { places?: Int32Array };
}

/** For each element, the number of its line: those of a line differ only along `axes`. */
export function linesOf(shape: Shape, axes: readonly number[]): Int32Array {
  const lines = new Int32Array(sizeOf(shape));
  let [filled, count] = [1, 1];
  for (let axis = shape.length - 1; axis >= 0 && lines.length > 0; axis--) {
    const step = axes.includes(axis) ? 0 : count;
    for (let i = filled; i < filled * shape[axis]; i++) lines[i] = lines[i - filled] + step;
    filled *= shape[axis];
    if (step > 0) count *= shape[axis];
  }
  return lines;
}
