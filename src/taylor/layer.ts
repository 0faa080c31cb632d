/**
 * Taylor mode. A forward rule says y' = rule(x, y, x'). Run on series, it gives coefficient k of y from those before k, so it is a
 * recurrence. The calls that a rule makes get theirs in the same way, on demand. Equal calls are one, which closes circles such as
 * that of `sin` and `cos`, and so order n costs n².
 */

import { plainTangent, pushTangents, TANGENTS } from "../ad/accumulator.js";
import type { Form } from "../ad/forms.js";
import { ForwardLayer, type Pushed } from "../ad/forward-layer.js";
import { type ForwardPass, pushThrough } from "../ad/push-through.js";
import { type Derivative, liveOf, type Tangent, valuesOf, withMask } from "../core/derivative.js";
import { identityKey, keyOf } from "../core/key.js";
import type { AnyPrimitive } from "../core/primitive.js";
import { apply, withLayer } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { isDifferentiable, typesOf, type ValueType } from "../core/type.js";
import { range } from "../kernels/layout.js";
import { where } from "../primitives/logic.js";
import { castLike, identity, orZeros } from "../primitives/structural.js";
import { callWithRulesStaged } from "../staging/closures.js";
import type { Nested } from "../staging/program.js";
import { replaying } from "../staging/replay.js";
import { forwardOf, type MovingCall, type Recurrence, recurrenceOf, type Slope } from "./recurrences.js";
import { over, Series, times } from "./series.js";

/** As with tangents, a missing rule is an error only if the series is asked for. */
type Companion = Series | Error;

export function plainSeries(companion: Companion | null): Series | null {
  if (companion instanceof Error) throw companion;
  return companion;
}

const tangentOf = (companion: Companion | null, type: ValueType): Tangent =>
  companion instanceof Series ? withMask(orZeros(companion.at(1), type), companion.live) : companion;

function callKey(
  primitive: AnyPrimitive,
  inputs: readonly Tensor[],
  series: readonly unknown[],
  params: unknown,
): string {
  const operands = inputs.map((x, i) =>
    series[i] ? identityKey(series[i] as Series) : x.isLiteral ? `${x.type.key}=${keyOf(x.storage)}` : x.id,
  );
  const holdsPrograms = primitive.nests || primitive.stageRules;
  return `${identityKey(primitive)} ${operands} ${holdsPrograms ? identityKey(params as object) : keyOf(params)}`;
}

export class TaylorLayer extends ForwardLayer<Companion> {
  /** How many rules are running. The series of their calls are left for later, as they may depend on the rule's own result. */
  private depth = 0;
  /** The calls and the rates of change that the rules for one of the user's operations have made. */
  private readonly calls = new Map<string, Pushed<Series>>();
  private readonly rates = new Map<Series, Tensor>();

  /** @param collapse Takes each last coefficient. All later ones are linear in it, so it may be any average over a batch. */
  constructor(
    private readonly order: number,
    private readonly collapse?: (last: Tensor) => Tensor,
  ) {
    super();
  }

  protected push(
    primitive: AnyPrimitive,
    inputs: readonly Tensor[],
    companions: readonly (Companion | null)[],
    params: unknown,
  ): Pushed<Companion> {
    if (primitive.passes && !primitive.jvp) return [apply(primitive, inputs, params), companions];
    const expansion = this.expansionOf(primitive, inputs, params);
    if (expansion) {
      const outputs = withLayer(this, () => expansion().map(identity));
      return [outputs, outputs.map((output) => this.companionOf(output))];
    }
    if (this.depth > 0) return this.postponed(primitive, inputs, companions.map(plainSeries), params);
    if (!primitive.nests) return this.computed(primitive, inputs, companions, params);
    const [outputs, results] = pushThrough(seriesPass(this.order), primitive, inputs, params as Nested, companions);
    return [outputs, results.map((result) => (result instanceof Series ? this.finished(result, result.live) : result))];
  }

  /** A call is opened where its batch could not be averaged inside, or its series are not all there yet. */
  private expansionOf(
    primitive: AnyPrimitive,
    inputs: readonly Tensor[],
    params: unknown,
  ): (() => readonly Tensor[]) | null {
    const { expand, jvp, nests } = primitive;
    if (expand && jvp) return () => expand(inputs, params);
    if (nests !== "call" || !(this.collapse || this.depth > 0)) return null;
    const [{ programs }, operands] = callWithRulesStaged(primitive, inputs, params as Nested);
    return () => replaying(programs[0])(operands);
  }

  /** One of the user's operations. Its first coefficients and their masks are those of `jvp`. */
  private computed(
    primitive: AnyPrimitive,
    inputs: readonly Tensor[],
    companions: readonly (Companion | null)[],
    params: unknown,
  ): Pushed<Companion> {
    const given = companions.map((companion, i) => tangentOf(companion, inputs[i].type));
    const [outputs, tangents] = pushTangents(primitive, inputs, given, params);
    const failure = tangents.find((tangent) => tangent instanceof Error);
    if (failure || !tangents.some(Boolean)) return [outputs, outputs.map(() => failure ?? null)];
    try {
      const results = this.defined(
        primitive,
        inputs,
        companions.map(plainSeries),
        params,
        outputs,
        tangents.map(plainTangent),
      );
      return [
        outputs,
        results.map((result, i) => {
          const tangent = tangents[i] as Exclude<Tangent, Error>;
          return tangent && isDifferentiable(outputs[i]) ? this.finished(result, liveOf(tangent)) : null;
        }),
      ];
    } finally {
      this.calls.clear();
      this.rates.clear();
    }
  }

  /** With all its coefficients, and no hold on what they came from. */
  private finished(series: Series, live: Tensor | null): Series {
    const terms = series.upTo(this.order).map((term, k) => (term && live && k > 0 ? where(live, term, 0) : term));
    const last = terms[this.order - 1];
    return new Series(last && this.collapse ? terms.with(-1, this.collapse(last)) : terms, undefined, live);
  }

  /** A call that a rule makes. */
  private postponed(
    primitive: AnyPrimitive,
    inputs: readonly Tensor[],
    series: readonly (Series | null)[],
    params: unknown,
  ): Pushed<Series> {
    const known = this.calls.get(callKey(primitive, inputs, series, params));
    if (known) return [known[0].map(identity), known[1]];
    const outputs = apply(primitive, inputs, params);
    return [outputs, this.defined(primitive, inputs, series, params, outputs)];
  }

  /** @param first The outputs' first coefficients, if they are known. */
  private defined(
    primitive: AnyPrimitive,
    inputs: readonly Tensor[],
    series: readonly (Series | null)[],
    params: unknown,
    values: readonly Tensor[],
    first?: readonly Derivative[],
  ): Series[] {
    let recurrence: Recurrence | undefined;
    const found: (readonly Derivative[])[] = [];
    const coefficients = (k: number): readonly Derivative[] => {
      recurrence ??= this.recurrenceFor(primitive, inputs, series, params, values, results);
      found[k] ??= recurrence(k);
      return found[k];
    };
    const results = values.map(
      (_, i) => new Series(first ? [first[i] ?? null] : [], (k) => coefficients(k)[i] ?? null),
    );
    this.calls.set(callKey(primitive, inputs, series, params), [values, results]);
    return results;
  }

  private recurrenceFor(
    primitive: AnyPrimitive,
    inputs: readonly Tensor[],
    series: readonly (Series | null)[],
    params: unknown,
    outputs: readonly Tensor[],
    results: readonly Series[],
  ): Recurrence {
    // A loop in a rule cannot wait for coefficients, so it runs once for each order.
    if (primitive.nests)
      return (k) =>
        pushThrough(seriesPass(k), primitive, inputs, params as Nested, series)[1].map(
          (each) => plainSeries(each)?.at(k) ?? null,
        );
    const call = {
      primitive,
      inputs,
      outputs,
      params,
      series,
      results,
      inputTypes: typesOf(inputs),
      outputTypes: typesOf(outputs),
    };
    const integrate = (slope: Slope): Recurrence => this.integrated(call, slope);
    const { jvp } = primitive;
    return (
      recurrenceOf(call, integrate) ??
      integrate((tangents) => (jvp ? jvp(inputs, tangents, params)[1].map(plainTangent) : forwardOf(call, tangents)))
    );
  }

  private integrated({ inputs, outputs, series, results }: MovingCall, slope: Slope): Recurrence {
    for (const [i, output] of outputs.entries()) if (isDifferentiable(output)) this.watch(output, results[i]);
    const tangents = series.map((each, i) => each && this.rateOf(each, inputs[i].type));
    this.depth++;
    try {
      const rates = withLayer(this, () => slope(tangents));
      const ofRates = rates.map((rate) => rate && plainSeries(this.companionOf(rate)));
      return (k) => rates.map((rate, i) => (k === 1 ? rate : over(ofRates[i]?.at(k - 1) ?? null, k)));
    } finally {
      this.depth--;
    }
  }

  /** The derivative along the path, as a tensor with a series of its own. */
  private rateOf(series: Series, type: ValueType): Tensor {
    let rate = this.rates.get(series);
    if (!rate) {
      rate = identity(orZeros(series.at(1), type));
      this.watch(rate, new Series([], (k) => times(series.at(k + 1), k + 1)));
      this.rates.set(series, rate);
    }
    return rate;
  }
}

/** The form of the first coefficient, and the number of those up to the last that is not zero. */
type SeriesForm = readonly [first: Form | Error, degree: number];

/** Takes series through a call, a branch or a loop. */
function seriesPass(order: number): ForwardPass<Companion | null, SeriesForm> {
  const higher = (degree: number): number[] => range(Math.max(degree - 1, 0), 2);
  return {
    key: `series ${order} `,
    none: null,
    run: (f, inputs, companions) => new TaylorLayer(order).run(f, inputs, companions),
    formOf: (companion, type) => [
      TANGENTS.formOf(tangentOf(companion, type), type),
      companion instanceof Series ? companion.upTo(order).findLastIndex(Boolean) + 1 : 0,
    ],
    // A carry whose degree rises goes straight to the order, or the loop would be staged once for each degree.
    join: ([a, p], [b, q]) => [TANGENTS.join(a, b), p === q || p * q === 0 ? Math.max(p, q) : order],
    typesOf: ([first, degree], type) => [...TANGENTS.typesOf(first, type), ...higher(degree).map(() => type)],
    flatten: (companion, [first, degree], type) => [
      ...TANGENTS.flatten(tangentOf(companion, type), first, type),
      ...higher(degree).map((k) => castLike(orZeros(companion instanceof Series ? companion.at(k) : null, type), type)),
    ],
    unflatten(tensors, [first], type) {
      const count = TANGENTS.typesOf(first, type).length;
      const tangent = TANGENTS.unflatten(tensors.slice(0, count), first, type);
      if (!tangent || tangent instanceof Error) return tangent;
      return new Series([valuesOf(tangent), ...tensors.slice(count)], undefined, liveOf(tangent));
    },
  };
}
