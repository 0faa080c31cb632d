/** Forward mode: each tangent is computed with its primal, and dies with it. */

import type { AnyPrimitive, Derivative } from "../core/primitive.js";
import { apply, type Layer, withLayer } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { isDifferentiable } from "../core/type.js";
import { identity } from "../primitives/structural.js";
import { typesOf } from "../staging/program.js";
import { blame, blaming, originOf } from "./blame.js";
import { checkRuleCount, checkRuleResult, missingRule } from "./boundary.js";
import type { FlatFunction } from "./tape.js";

export class Accumulator implements Layer {
  readonly role = "differentiates";
  /** A missing rule is an error only if the tangent is asked for, so that a custom rule can cover for it. */
  private readonly tangents = new WeakMap<Tensor, Tensor | Error>();

  constructor(readonly isFirstOrder: boolean) {}

  watch(primal: Tensor, tangent: Tensor): void {
    primal.isLiteral = false;
    this.tangents.set(primal, tangent);
  }

  follows(tensor: Tensor): boolean {
    return this.tangents.has(tensor);
  }

  tangentOf(primal: Tensor): Derivative {
    const tangent = this.tangents.get(primal) ?? null;
    if (tangent instanceof Error) throw tangent;
    return tangent;
  }

  process(primitive: AnyPrimitive, inputs: readonly Tensor[], params: unknown): Tensor[] {
    const outputs = apply(primitive, inputs, params);
    if (primitive.differentiable === false) return outputs;
    const tangents = inputs.map((input, i) =>
      primitive.ignoresInput?.(i, params) ? null : (this.tangents.get(input) ?? null),
    );
    if (!tangents.some((tangent) => tangent !== null) || !outputs.some(isDifferentiable)) return outputs;

    const { name, forward } = primitive;
    const failure = forward ? tangents.find((tangent) => tangent instanceof Error) : missingRule(name, "forward");
    const call = { inputs, outputs, params, inputTypes: typesOf(inputs), outputTypes: typesOf(outputs) };
    const run = (): readonly (Derivative | Error)[] =>
      failure || !forward ? outputs.map(() => failure ?? null) : forward(tangents as Derivative[], call);
    const results = blame.isOn ? blaming({ origin: originOf(name), pass: "forward", isMasked: false }, run) : run();
    checkRuleCount(name, "forward", results, outputs.length);
    for (const [i, output] of outputs.entries()) {
      const result = results[i];
      if (result === null || !isDifferentiable(output)) continue;
      if (!failure) checkRuleResult(name, "forward", i, result, output.type);
      this.tangents.set(output, result);
    }
    return outputs;
  }
}

/** The outputs of `f` and their tangents. Each moving input gets a fresh handle, in case it is passed twice or also captured. */
export function pushForward(
  f: FlatFunction,
  inputs: readonly Tensor[],
  tangents: readonly Derivative[],
): [outputs: readonly Tensor[], tangents: Derivative[]] {
  const accumulator = new Accumulator(true);
  const handles = inputs.map((input, i) => {
    const tangent = tangents[i];
    if (!tangent) return input;
    const handle = identity(input);
    accumulator.watch(handle, tangent);
    return handle;
  });
  const outputs = withLayer(accumulator, () => f(handles));
  return [outputs, outputs.map((output) => accumulator.tangentOf(output))];
}
