/**
 * Reverse mode through a scan. The forward scan also stacks each step's carries and residuals, and the backward scan runs
 * the other way over those, carrying the cotangents of the carries and the running totals for the constants.
 */

import { sumOf } from "../ad/cotangents.js";
import {
  denseForm,
  type Form,
  flattenAll,
  formOf,
  joinForms,
  typesOfForms,
  unflattenAll,
  unmaskedForm,
} from "../ad/forms.js";
import { densify } from "../ad/masks.js";
import { type Backward, Split } from "../ad/split.js";
import type { Cotangent, Demand, DenseDerivative, Pullback, TapedCall } from "../core/derivative.js";
import { keyOf } from "../core/key.js";
import { cut } from "../core/marks.js";
import type { AnyPrimitive, FlatFunction, Variable } from "../core/primitive.js";
import { apply } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { isHalf, typesOf, ValueType } from "../core/type.js";
import { DTYPES } from "../kernels/dtype.js";
import { callWithRulesStaged } from "../staging/closures.js";
import { DERIVATIVES, dependenceOf } from "../staging/dependence.js";
import { derived } from "../staging/derived.js";
import type { Nested } from "../staging/program.js";
import { variableFor } from "../staging/program.js";
import { placeResiduals } from "../staging/residuals.js";
import { extend, freshVariable } from "../staging/stage.js";

export interface Steps {
  readonly length: number;
  readonly reverse: boolean;
}

export interface ScanParams extends Nested, Steps {}

export const sliceType = ({ shape, dtype, weak }: ValueType): ValueType => new ValueType(shape.slice(1), dtype, weak);

/**
 * Residuals are stacked if all steps' take up to `FREE_BYTES`, or up to `MOST_BYTES` and `RESIDUAL_RATIO` times what is
 * stacked anyway. Otherwise each backward step computes them again, which costs less than so much traffic to memory.
 */
const [FREE_BYTES, MOST_BYTES, RESIDUAL_RATIO] = [2 ** 22, 2 ** 28, 4];

/** The sparse cotangents of a constant are stacked, and added once, if together they list no more elements than this or it has. */
const MOST_LISTED = 2 ** 24;

const bytesOf = (variables: readonly Variable[]): number =>
  variables.reduce((total, { type }) => total + type.size * DTYPES[type.dtype].bytes, 0);

interface ScanHalves {
  readonly split: Split;
  readonly forward: ScanParams;
  readonly captured: readonly Tensor[];
  /** The positions, among the forward scan's outputs, of what the backward one reads. */
  readonly kept: readonly number[];
}

function splitScan(primitive: AnyPrimitive, params: ScanParams, isTracked: readonly boolean[]): ScanHalves {
  const { programs, carries, slices, length } = params;
  const stackedAnyway = bytesOf(programs[0].inputs.slice(0, carries + slices));
  const affords = (residuals: readonly Variable[]): boolean =>
    length * bytesOf(residuals) <= Math.max(FREE_BYTES, Math.min(MOST_BYTES, RESIDUAL_RATIO * length * stackedAnyway));
  const split = new Split(programs[0], dependenceOf(primitive, params, isTracked, DERIVATIVES).inputs, affords);
  const { program, captured } = split.forward;
  const outputs = [...program.outputs];
  const kept = placeResiduals(outputs, [...program.inputs.slice(0, carries), ...split.residuals], carries);
  return { split, forward: { ...params, programs: [{ ...program, outputs }] }, captured, kept };
}

/** Stages the backward step again until the cotangents of the carries come out in the form in which they go in. */
function settled(split: Split, carries: number, seedForms: readonly Form[], demand: Demand): [Backward, Form[]] {
  for (let forms = [...seedForms]; ; ) {
    const backward = split.backward(forms, demand);
    const next = forms.map((form, i) => (i < carries ? joinForms(form, denseForm(backward.forms[i])) : form));
    if (keyOf(next) === keyOf(forms)) return [backward, forms];
    forms = next;
  }
}

interface BackwardScan {
  readonly call: ScanParams;
  readonly captured: readonly Tensor[];
  /** Of the cotangents of the outputs, as they go in. */
  readonly seedForms: readonly Form[];
  /** For each input, the form of its cotangent: as a carry or a running total, or else as it is stacked. */
  readonly carried: readonly Form[];
  readonly stacked: readonly Form[];
}

function backwardScan(
  primitive: AnyPrimitive,
  params: ScanParams,
  halves: ScanHalves,
  given: readonly Form[],
  demand: Demand,
): BackwardScan {
  const { carries, slices, length, reverse } = params;
  const [body, forward] = [params.programs[0], halves.forward.programs[0]];
  const types = typesOf(body.inputs);
  const asked = types.map((_, i) => demand.wanted[i] === true);
  const wanted = dependenceOf(primitive, params, asked, DERIVATIVES).inputs;
  const masks = types.map((_, i) => i < carries || demand.masks[i] === true);
  const [{ program, captured, forms }, seedForms] = settled(halves.split, carries, given, { wanted, masks });

  const isStacked = (form: Form, i: number): boolean =>
    i < carries + slices
      ? i >= carries
      : !!form?.listed && length * form.listed <= Math.max(MOST_LISTED, types[i].size);
  const dense = (form: Form, i: number): Form => (masks[i] ? denseForm(form) : unmaskedForm(denseForm(form)));
  const stacked = forms.map((form, i) => (!isStacked(form, i) ? null : i < carries + slices ? dense(form, i) : form));
  const totals = forms.map((form, i): Form => {
    const total = i < carries || isStacked(form, i) ? null : dense(form, i);
    return total && { ...total, isWide: isHalf(types[i]) };
  });
  const carried = totals.map((total, i) => (i < carries ? seedForms[i] : total));

  const totalVariables = typesOfForms(totals, types).map(freshVariable);
  const accumulate: FlatFunction = (values) => {
    const [results, before] = cut(values, program.outputs.length);
    const [cotangents, sums] = [unflattenAll(results, forms, types), unflattenAll(before, totals, types)];
    const next = cotangents.map((cotangent, i) =>
      sums[i] ? sumOf(sums[i] as DenseDerivative, densify(cotangent as Cotangent, masks[i])) : cotangent,
    );
    return [...flattenAll(next, carried, types), ...flattenAll(cotangents, stacked, types)];
  };
  const [ofCarries, ofYs] = cut(program.inputs, typesOfForms(seedForms.slice(0, carries), types).length);
  const state = [...ofCarries, ...totalVariables];
  const [, xs, constants] = cut(forward.inputs, carries, slices);
  const sliced = [...ofYs, ...halves.kept.map((i) => forward.outputs[i]), ...xs];
  const inputs = [...state, ...sliced, ...constants, ...captured].map(variableFor);
  const programs = [{ ...extend(program, accumulate, totalVariables), inputs }];
  const call = { programs, carries: state.length, slices: sliced.length, length, reverse: !reverse };
  return { call, captured, seedForms, carried, stacked };
}

// Apart from `tapeScan`, so that the closure keeps alive only what is `saved`.
function pullbackOf(
  primitive: AnyPrimitive,
  params: ScanParams,
  halves: ScanHalves,
  outputTypes: readonly ValueType[],
  saved: readonly Tensor[],
): Pullback {
  const { carries, programs } = params;
  const types = typesOf(programs[0].inputs);
  return (cotangents, demand) => {
    const given = cotangents.map((cotangent, i) => formOf(cotangent, outputTypes[i]));
    const { call, captured, seedForms, carried, stacked } = derived(halves, keyOf([given, demand]), () =>
      backwardScan(primitive, params, halves, given, demand),
    );
    const start = flattenAll(cotangents.slice(0, carries), carried, types);
    const ofYs = flattenAll(cotangents.slice(carries), seedForms.slice(carries), outputTypes.slice(carries));
    const [final, stacks] = cut(apply(primitive, [...start, ...ofYs, ...saved, ...captured], call), call.carries);
    const [totals, pieces] = [unflattenAll(final, carried, types), unflattenAll(stacks, stacked, types)];
    return totals.map((total, i) => total ?? pieces[i]);
  };
}

export function tapeScan(
  primitive: AnyPrimitive,
  operands: readonly Tensor[],
  marks: readonly boolean[],
  settings: ScanParams,
): TapedCall {
  const [params, given] = callWithRulesStaged(primitive, operands, settings);
  const isTracked = given.map((_, i) => marks[i] === true);
  const halves = derived(params, `split ${isTracked.map(Number)}`, () => splitScan(primitive, params, isTracked));
  const inputs = [...given, ...halves.captured];
  const results = apply(primitive, inputs, halves.forward);
  const outputs = results.slice(0, params.programs[0].outputs.length);
  const residuals = [...halves.kept.map((i) => results[i]), ...inputs.slice(params.carries)];
  return {
    outputs,
    isTracked: dependenceOf(primitive, params, isTracked, DERIVATIVES).outputs,
    residuals,
    pullback: pullbackOf(primitive, params, halves, typesOf(outputs), residuals),
  };
}
