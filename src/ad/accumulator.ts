/** Forward mode, of the first order. */

import { type DenseDerivative, type Derivative, Masked, type Tangent, valuesOf } from "../core/derivative.js";
import type { AnyPrimitive, FlatFunction } from "../core/primitive.js";
import { checkRuleCount, checkRuleResult, MissingRule } from "../core/rule-checks.js";
import { activeInspector, apply } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { isDifferentiable, typesOf } from "../core/type.js";
import type { Nested } from "../staging/program.js";
import { type Form, flattenAs, formOf, joinForms, typesOfForm, unflatten } from "./forms.js";
import { ForwardLayer, type Pushed } from "./forward-layer.js";
import { propagateMasks } from "./masks.js";
import { type ForwardPass, pushThrough } from "./push-through.js";

type Moving = NonNullable<Tangent>;

export class Accumulator extends ForwardLayer<Moving> {
  protected push(
    primitive: AnyPrimitive,
    inputs: readonly Tensor[],
    tangents: readonly Tangent[],
    params: unknown,
  ): Pushed<Moving> {
    return primitive.nests
      ? pushThrough(TANGENTS, primitive, inputs, params as Nested, tangents)
      : pushTangents(primitive, inputs, tangents, params);
  }
}

/** Runs a call that holds no programs, and its forward rule. */
export function pushTangents(
  primitive: AnyPrimitive,
  inputs: readonly Tensor[],
  given: readonly Tangent[],
  params: unknown,
): Pushed<Moving> {
  const { name, forward } = primitive;
  const failure = forward ? given.find((tangent) => tangent instanceof Error) : new MissingRule(name, "forward");
  const tangents = given as readonly (DenseDerivative | null)[];
  if (!failure && primitive.jvp) return primitive.jvp(inputs, tangents, params);
  const outputs = apply(primitive, inputs, params);
  if (failure || !forward) return [outputs, outputs.map(() => failure ?? null)];
  if (primitive.passes) return [outputs, tangents];
  if (!outputs.some(isDifferentiable)) return [outputs, []];

  const call = { inputs, outputs, params, inputTypes: typesOf(inputs), outputTypes: typesOf(outputs) };
  const hasMasks =
    primitive.fills ||
    tangents.some(
      (tangent, i) => tangent instanceof Masked || (primitive.selects && !tangent && isDifferentiable(inputs[i])),
    );
  const rule = (values: readonly Derivative[]): readonly Derivative[] => forward(values, call);
  const run = (): readonly (DenseDerivative | null)[] => {
    const results = hasMasks ? propagateMasks(tangents, rule) : rule(tangents as Derivative[]);
    checkRuleCount(name, "forward", results, outputs.length);
    for (const [i, result] of results.entries())
      if (result !== null && isDifferentiable(outputs[i]))
        checkRuleResult(name, "forward", i, valuesOf(result), outputs[i].type);
    return results;
  };
  const inspector = activeInspector();
  const site = inspector?.callSite?.(primitive, inputs, outputs, params);
  return [
    outputs,
    (site && inspector?.blame?.({ site, pass: "forward", seeds: tangents, run, resultsOf: (found) => found })) ?? run(),
  ];
}

/** The outputs of `f` and their tangents. */
export function pushForward(f: FlatFunction, inputs: readonly Tensor[], tangents: readonly Tangent[]): Pushed<Moving> {
  return new Accumulator().run(f, inputs, tangents);
}

/** A tangent as a rule gives it. */
export function plainTangent(tangent: Tangent): Derivative {
  if (tangent instanceof Error) throw tangent;
  return tangent && valuesOf(tangent);
}

export const TANGENTS: ForwardPass<Tangent, Form | Error> = {
  key: "tangents",
  none: null,
  run: pushForward,
  formOf: (tangent, type) => (tangent instanceof Error ? tangent : formOf(tangent, type)),
  join: (a, b) => (a instanceof Error ? a : b instanceof Error ? b : joinForms(a, b)),
  typesOf: (form, type) => (form instanceof Error ? [] : typesOfForm(form, type)),
  flatten: (tangent, form, type) => (form instanceof Error ? [] : flattenAs(tangent as DenseDerivative, form, type)),
  unflatten: (tensors, form, type) => (form instanceof Error ? form : (unflatten(tensors, form, type) as Tangent)),
};
