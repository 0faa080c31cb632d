/** Derivatives as flat lists of tensors, so that masks, sparsity and float32 totals cross the edge of a program. */

import { type Cotangent, liveOf, SparseCotangent, valuesOf, withMask } from "../core/derivative.js";
import { reader } from "../core/marks.js";
import type { Tensor } from "../core/tensor.js";
import { ValueType } from "../core/type.js";
import { embed } from "../primitives/slicing.js";
import { castLike, constantLike } from "../primitives/structural.js";
import { densify, uniformMask } from "./masks.js";
import { flat, scattered } from "./sparse.js";

/** What is known of a derivative without its values. Null is a zero, which has no tensors. */
export type Form = {
  readonly isMasked: boolean;
  /** Whether it is float32, for a half-precision tensor. */
  readonly isWide: boolean;
  /** How many elements a sparse cotangent lists; 0 for a dense derivative. */
  readonly listed: number;
} | null;

export function formOf(derivative: Cotangent | null, type: ValueType): Form {
  if (!derivative) return null;
  const { dtype, size } = valuesOf(derivative);
  return {
    isMasked: liveOf(derivative) !== null,
    isWide: dtype !== type.dtype,
    listed: derivative instanceof SparseCotangent ? size : 0,
  };
}

/** The least form that holds both. Where one has a zero, or lists fewer elements, those are dead. */
export function joinForms(a: Form, b: Form): Form {
  if (!a || !b) return (a ?? b) && { ...((a ?? b) as NonNullable<Form>), isMasked: true };
  return {
    isMasked: a.isMasked || b.isMasked || a.listed !== b.listed,
    isWide: a.isWide || b.isWide,
    listed: a.listed > 0 && b.listed > 0 ? Math.max(a.listed, b.listed) : 0,
  };
}

export const denseForm = (form: Form): Form => form && joinForms(form, { ...form, listed: 0 });

export const unmaskedForm = (form: Form): Form => form && { ...form, isMasked: false };

/** The values, then the flat indices of a sparse cotangent, then the mask. */
export function typesOfForm(form: Form, type: ValueType): ValueType[] {
  if (!form) return [];
  const { isMasked, isWide, listed } = form;
  const own = listed > 0 ? new ValueType([listed], type.dtype, type.weak) : type;
  return [
    isWide ? own.with("float32") : own,
    ...(listed > 0 ? [own.with("int32")] : []),
    ...(isMasked ? [own.with("bool")] : []),
  ];
}

/** `form` must be able to hold the derivative, but may drop its mask. */
export function flattenAs(derivative: Cotangent | null, form: Form, type: ValueType): Tensor[] {
  const types = typesOfForm(form, type);
  if (!form || !derivative) return types.map((each) => constantLike(each, 0));
  const { isMasked, listed } = form;
  const source = listed > 0 ? derivative : densify(derivative, isMasked);
  const values = valuesOf(source);
  const parts = [
    castLike(values, types[0]),
    ...(source instanceof SparseCotangent ? [source.flatIndices()] : []),
    ...(isMasked ? [liveOf(source) ?? uniformMask(values.type, true)] : []),
  ];
  if (listed === 0) return parts;
  return parts
    .map(flat)
    .map((part) => (part.size < listed ? embed(part, { starts: [0], steps: [1], shape: [listed] }) : part));
}

export function unflatten(tensors: readonly Tensor[], form: Form, type: ValueType): Cotangent | null {
  if (!form) return null;
  const live = form.isMasked ? tensors[tensors.length - 1] : null;
  return form.listed > 0 ? scattered(tensors[0], tensors[1], live, type) : withMask(tensors[0], live);
}

export const flattenAll = (
  derivatives: readonly (Cotangent | null)[],
  forms: readonly Form[],
  types: readonly ValueType[],
): Tensor[] => forms.flatMap((form, i) => flattenAs(derivatives[i], form, types[i]));

export const typesOfForms = (forms: readonly Form[], types: readonly ValueType[]): ValueType[] =>
  forms.flatMap((form, i) => typesOfForm(form, types[i]));

export function unflattenAll(
  tensors: readonly Tensor[],
  forms: readonly Form[],
  types: readonly ValueType[],
): (Cotangent | null)[] {
  const next = reader(tensors);
  return forms.map((form, i) => unflatten(next(typesOfForm(form, types[i]).length), form, types[i]));
}
