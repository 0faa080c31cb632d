import type { AnyPrimitive, FlatFunction, PrimitiveRules } from "../core/primitive.js";
import { apply } from "../core/stack.js";
import { plainTangent, pushForward } from "./accumulator.js";
import { pullBack } from "./tape.js";

/**
 * The rules that the registry shows for a primitive that is made of others. They go through its `jvp` and `vjp`, which the
 * accumulator and the tape call directly.
 */
export function plainRules<Params>(
  primitive: () => AnyPrimitive<Params>,
): Pick<PrimitiveRules<Params>, "saves" | "unusedGradients" | "backward" | "forward"> {
  const call =
    (params: Params): FlatFunction =>
    (inputs) =>
      apply(primitive(), inputs, params);
  return {
    saves: { inputs: "all" },
    unusedGradients: "all",
    backward:
      ({ inputs, params }) =>
      (cotangents, wanted) =>
        pullBack(call(params), inputs, wanted, cotangents),
    forward: (tangents, { inputs, params }) => pushForward(call(params), inputs, tangents)[1].map(plainTangent),
  };
}
