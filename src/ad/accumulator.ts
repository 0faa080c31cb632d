/** Forward mode: each tangent is computed with its primal, and dies with it. */

import { type DenseDerivative, type Derivative, Masked, type Tangent, valuesOf } from "../core/derivative.js";
import type { AnyPrimitive, FlatFunction } from "../core/primitive.js";
import { checkRuleCount, checkRuleResult, missingRule } from "../core/rule-checks.js";
import { activeInspector, apply, type Layer, type Region, suspendLayers, withLayer } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { isDifferentiable, typesOf } from "../core/type.js";
import { identity } from "../primitives/structural.js";
import { equationsFor } from "../staging/dependence.js";
import type { Nested } from "../staging/program.js";
import { type Environment, replayInto } from "../staging/replay.js";
import { type Form, flattenAs, formOf, joinForms, typesOfForm, unflatten } from "./forms.js";
import { propagateMasks } from "./masks.js";
import { type ForwardPass, pushThrough } from "./push-through.js";
import { Segment } from "./segment.js";
import { SmoothSquares } from "./smooth-squares.js";

type Pushed = [outputs: readonly Tensor[], tangents: readonly Tangent[]];

/** Computes the tangent of a tensor that was made in the body of a custom rule. Most are never asked for. */
type Deferred = (primal: Tensor) => Tangent;

export class Accumulator implements Layer {
  reads = 0;
  private readonly squares = new SmoothSquares({
    process: (primitive, inputs, params) => this.accumulate(primitive, inputs, params),
    tracks: (tensor) => this.tracks(tensor),
  });
  private readonly tangents = new WeakMap<Tensor, Tangent | Deferred>();
  private segment: Segment | null = null;

  watch(primal: Tensor, tangent: Tangent): void {
    primal.markVariable();
    this.tangents.set(primal, tangent);
  }

  tracks(tensor: Tensor): boolean {
    return this.tangents.has(tensor);
  }

  tangentOf(primal: Tensor): Tangent {
    const tangent = this.tangents.get(primal) ?? null;
    return typeof tangent === "function" ? tangent(primal) : tangent;
  }

  /** Forward mode saves nothing, so a checkpoint changes nothing. */
  enter(region: Region): (() => void) | undefined {
    if (this.segment) return this.segment.enter(region);
    if (region.kind === "checkpoint") return undefined;
    const resume = suspendLayers(this);
    const replayed: Environment = new Map();
    const deferred: Deferred = (primal) => {
      for (const x of segment.captured) replayed.set(x.id, x);
      const open = this.segment;
      this.segment = null;
      try {
        resume(() => replayInto(replayed, equationsFor(segment.equations, [primal], replayed)));
      } finally {
        this.segment = open;
      }
      return this.tangentOf(replayed.get(primal.id) as Tensor);
    };
    const segment = new Segment(
      region,
      (tensor) => this.tracks(tensor),
      (tensor) => this.tangents.set(tensor, deferred),
    );
    this.segment = segment;
    return () => {
      this.segment = null;
    };
  }

  process(primitive: AnyPrimitive, inputs: readonly Tensor[], params: unknown): Tensor[] {
    return this.squares.process(primitive, inputs, params);
  }

  private accumulate(primitive: AnyPrimitive, inputs: readonly Tensor[], params: unknown): Tensor[] {
    if (this.segment) return this.segment.process(primitive, inputs, params);
    if (primitive.differentiable === false) return apply(primitive, inputs, params);
    const tangents = inputs.map((input, i) => (primitive.ignoresInput?.(i, params) ? null : this.tangentOf(input)));
    if (!tangents.some(Boolean)) return apply(primitive, inputs, params);
    const [outputs, results] = primitive.nests
      ? pushThrough(TANGENTS, primitive, inputs, params as Nested, tangents)
      : push(primitive, inputs, tangents, params);
    for (const [i, output] of outputs.entries())
      if (results[i] && isDifferentiable(output)) this.tangents.set(output, results[i]);
    return outputs as Tensor[];
  }
}

function push(primitive: AnyPrimitive, inputs: readonly Tensor[], given: readonly Tangent[], params: unknown): Pushed {
  const { name, forward } = primitive;
  const failure = forward ? given.find((tangent) => tangent instanceof Error) : missingRule(name, "forward");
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

/** The outputs of `f` and their tangents. Each moving input gets a fresh handle, in case it is passed twice or also captured. */
export function pushForward(f: FlatFunction, inputs: readonly Tensor[], tangents: readonly Tangent[]): Pushed {
  const accumulator = new Accumulator();
  const handles = inputs.map((input, i) => {
    if (!tangents[i] || !isDifferentiable(input)) return input;
    const handle = identity(input);
    accumulator.watch(handle, tangents[i]);
    return handle;
  });
  const outputs = withLayer(accumulator, () => f(handles));
  return [outputs, outputs.map((output) => accumulator.tangentOf(output))];
}

/** A tangent as a rule gives it. */
export function plainTangent(tangent: Tangent): Derivative {
  if (tangent instanceof Error) throw tangent;
  return tangent && valuesOf(tangent);
}

const TANGENTS: ForwardPass<Tangent, Form | Error> = {
  key: "tangents",
  none: null,
  run: pushForward,
  formOf: (tangent, type) => (tangent instanceof Error ? tangent : formOf(tangent, type)),
  join: (a, b) => (a instanceof Error ? a : b instanceof Error ? b : joinForms(a, b)),
  typesOf: (form, type) => (form instanceof Error ? [] : typesOfForm(form, type)),
  flatten: (tangent, form, type) => (form instanceof Error ? [] : flattenAs(tangent as DenseDerivative, form, type)),
  unflatten: (tensors, form, type) => (form instanceof Error ? form : (unflatten(tensors, form, type) as Tangent)),
};
