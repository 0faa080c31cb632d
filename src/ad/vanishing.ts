/** Terms of a Taylor series that cost nothing until a derivative of their order is taken. */

import { cut, pick, unpick } from "../core/marks.js";
import type { FlatFunction } from "../core/primitive.js";
import type { Tensor } from "../core/tensor.js";
import type { ValueType } from "../core/type.js";
import { typesOf } from "../core/type.js";
import { constantLike, orZeros } from "../primitives/structural.js";
import { plainTangent, pushForward } from "./accumulator.js";
import { withRules } from "./custom-call.js";
import type { RuleFunction, Rules } from "./rules.js";
import { pullBack } from "./tape.js";

/**
 * `f(inputs)`, where the first input is zero, and `f` vanishes there with all its derivatives by that input below `order`.
 * @param f Uses no tensor but its inputs.
 * @param types Of its results.
 */
export function vanishing(
  name: string,
  order: number,
  f: FlatFunction,
  inputs: readonly Tensor[],
  types: readonly ValueType[],
): readonly Tensor[] {
  if (order === 0) return f(inputs);
  const rules = rulesFor(name, order, f, types);
  return withRules(inputs, () => [types.map((type) => constantLike(type, 0)), rules]);
}

/** A derivative by the first input vanishes to one order less, and one by any other to the same order. */
function rulesFor(name: string, order: number, f: FlatFunction, types: readonly ValueType[]): Rules {
  const forward: RuleFunction = (tangents, _, inputs) => {
    const [count, moves] = [tangents.length, tangents.map(Boolean)];
    const pushed: FlatFunction = (values) => {
      const [primals, seeds] = cut(values, count);
      return pushForward(f, primals, unpick(seeds, moves))[1].map((tangent, i) =>
        orZeros(plainTangent(tangent), types[i]),
      );
    };
    return vanishing(
      name,
      moves[0] ? order - 1 : order,
      pushed,
      [...inputs.slice(0, count), ...pick(tangents, moves)] as Tensor[],
      types,
    );
  };
  const backward: RuleFunction = (cotangents, _, inputs, wanted) => {
    const [count, isSeeded] = [wanted.length, cotangents.map(Boolean)];
    const pulled: FlatFunction = (values) => {
      const [primals, seeds] = cut(values, count);
      const results = pullBack(f, primals, wanted, unpick(seeds, isSeeded));
      return pick(
        results.map((result, i) => orZeros(result, primals[i].type)),
        wanted,
      );
    };
    const operands = [...inputs.slice(0, count), ...pick(cotangents, isSeeded)] as Tensor[];
    return unpick(
      vanishing(name, wanted[0] ? order - 1 : order, pulled, operands, typesOf(pick(inputs, wanted))),
      wanted,
    );
  };
  return { name, definition: f, isClosed: true, forward, backward };
}
