/**
 * Takes a forward pass, such as forward-mode differentiation, through a call, a branch or a loop. The result is the same
 * primitive on programs that compute each value together with its companion, so every step runs once.
 */

import { keyOf } from "../core/key.js";
import { reader } from "../core/marks.js";
import type { AnyPrimitive, FlatFunction } from "../core/primitive.js";
import { apply } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import type { ValueType } from "../core/type.js";
import { callWithRulesStaged } from "../staging/closures.js";
import { derived } from "../staging/derived.js";
import { type Nested, shareCaptured } from "../staging/program.js";
import { replaying } from "../staging/replay.js";
import { stage } from "../staging/stage.js";

/**
 * An interpreter that gives each tensor a companion. A `Form` is what is known of a companion without values. Its tensors
 * have the shape of the one that it goes with, so that a loop can slice and stack them alike.
 */
export interface ForwardPass<Companion, Form> {
  /** Tells its programs from those of other passes. */
  readonly key: string;
  /** The companion of a tensor that the pass has nothing to say of. */
  readonly none: Companion;
  run(
    f: FlatFunction,
    inputs: readonly Tensor[],
    companions: readonly Companion[],
  ): [outputs: readonly Tensor[], companions: readonly Companion[]];
  formOf(companion: Companion, type: ValueType): Form;
  /** The least form that can hold both. */
  join(a: Form, b: Form): Form;
  typesOf(form: Form, type: ValueType): ValueType[];
  /** `form` can hold the companion. */
  flatten(companion: Companion, form: Form, type: ValueType): Tensor[];
  unflatten(tensors: readonly Tensor[], form: Form, type: ValueType): Companion;
}

/** Each value is followed by its companion's tensors, so carries, slices and a predicate all keep their order. */
function interleave<Companion, Form>(
  pass: ForwardPass<Companion, Form>,
  values: readonly Tensor[],
  companions: readonly Companion[],
  forms: readonly Form[],
): Tensor[] {
  return values.flatMap((value, i) => [value, ...pass.flatten(companions[i], forms[i], value.type)]);
}

function separate<Companion, Form>(
  pass: ForwardPass<Companion, Form>,
  tensors: readonly Tensor[],
  forms: readonly Form[],
): [Tensor[], Companion[]] {
  const next = reader(tensors);
  const values: Tensor[] = [];
  const companions = forms.map((form) => {
    const { type } = values[values.push(next(1)[0]) - 1];
    return pass.unflatten(next(pass.typesOf(form, type).length), form, type);
  });
  return [values, companions];
}

interface Pushed<Form> {
  readonly call: Nested;
  readonly captured: readonly Tensor[];
  readonly inputForms: readonly Form[];
  readonly outputForms: readonly Form[];
}

/** Stages the programs again until their outputs agree in form with each other, and with the carries that go in. */
function pushPrograms<Companion, Form>(
  pass: ForwardPass<Companion, Form>,
  params: Nested,
  given: readonly Form[],
): Pushed<Form> {
  const { programs, carries, slices } = params;
  const same = (a: Form, b: Form): boolean => keyOf(a) === keyOf(b);
  for (let expected = given.slice(0, carries); ; ) {
    const inputForms = [...expected.slice(0, carries), ...given.slice(carries)];
    const types = programs[0].inputs.map(({ type }, i) => [type, ...pass.typesOf(inputForms[i], type)]);
    const found: Form[][] = [];
    const staged = programs.map((program) => {
      const pushed: FlatFunction = (tensors) => {
        const [outputs, companions] = pass.run(replaying(program), ...separate(pass, tensors, inputForms));
        const forms = companions.map((companion, i) => {
          const own = pass.formOf(companion, outputs[i].type);
          return i < expected.length && same(pass.join(expected[i], own), expected[i]) ? expected[i] : own;
        });
        found.push(forms);
        return interleave(pass, outputs, companions, forms);
      };
      return stage("jit", pushed, types.flat());
    });
    const rivals = [...found, inputForms.slice(0, carries)];
    expected = found[0].map((_, i) => rivals.flatMap((forms) => forms.slice(i, i + 1)).reduce(pass.join));
    if (!rivals.every((forms) => forms.every((form, i) => same(form, expected[i])))) continue;
    const shared = shareCaptured(staged);
    const [newCarries, newSlices] = [types.slice(0, carries), types.slice(carries, carries + slices)];
    const call = {
      ...params,
      programs: shared.programs,
      carries: newCarries.flat().length,
      slices: newSlices.flat().length,
    };
    return { call, captured: shared.captured, inputForms, outputForms: expected };
  }
}

export function pushThrough<Companion, Form>(
  pass: ForwardPass<Companion, Form>,
  primitive: AnyPrimitive,
  operands: readonly Tensor[],
  settings: Nested,
  known: readonly Companion[],
): [outputs: Tensor[], companions: Companion[]] {
  const [params, inputs] = callWithRulesStaged(primitive, operands, settings);
  const companions = inputs.map((_, i) => (i < known.length ? known[i] : pass.none));
  const given = companions.map((companion, i) => pass.formOf(companion, inputs[i].type));
  const { call, captured, inputForms, outputForms } = derived(params, pass.key + keyOf(given), () =>
    pushPrograms(pass, params, given),
  );
  const results = apply(primitive, [...interleave(pass, inputs, companions, inputForms), ...captured], call);
  return separate(pass, results, outputForms);
}
