/** Primitives that users declare. */

import { checkDType, checkOptions, checkShape, checkSurplus } from "../core/checks.js";
import { decodeElements, HALF_FORMATS } from "../core/half.js";
import { pinned, snapshot } from "../core/key.js";
import { isFilled, operateOnPlanes } from "../core/planes.js";
import type { Primitive, PrimitiveRules } from "../core/primitive.js";
import { show, showType } from "../core/show.js";
import { apply, beforeUserRule, withoutLayers } from "../core/stack.js";
import { encodeFill } from "../core/storage.js";
import type { TensorData, TensorType } from "../core/type.js";
import { ARRAYS, DTYPES, type ElementArray } from "../kernels/dtype.js";
import { sizeOf } from "../kernels/layout.js";
import { checkNameIsFree } from "../registry/reserved-names.js";
import { register } from "../registry/table.js";
import { toTensor } from "./operands.js";

/**
 * What {@link definePrimitive} takes: how to compute the operation, and whichever rules it should have.
 * @group Primitives
 */
export interface PrimitiveDeclaration<Params>
  extends Omit<PrimitiveRules<Params>, "samples">,
    Partial<Pick<PrimitiveRules<Params>, "samples">> {
  /** The flat values of each output, from those of each input. It runs in JavaScript on the CPU, under `jit` too. */
  compute(
    inputs: readonly TensorData[],
    params: Params,
    types: { readonly inputs: readonly TensorType[]; readonly outputs: readonly TensorType[] },
  ): readonly ArrayLike<number>[];
}

const FIELDS = [
  "name",
  "shape",
  "compute",
  "saves",
  "unusedGradients",
  "differentiable",
  "linear",
  "backward",
  "forward",
  "batch",
  "samples",
] as const;

function encode(name: string, results: readonly ArrayLike<number>[], types: readonly TensorType[]): ElementArray[] {
  if (!Array.isArray(results) || results.length !== types.length)
    throw new TypeError(
      `${name}: compute gave ${show(results)}; give an array with the values of each of its ${types.length} outputs`,
    );
  return types.map((type, i) => {
    const { element, planes } = DTYPES[type.dtype];
    const length = sizeOf(type.shape) * planes;
    if (results[i]?.length !== length)
      throw new RangeError(
        `${name}: compute gave ${show(results[i])} for output ${i}, but ${showType(type)} takes ${length} numbers`,
      );
    const convert =
      HALF_FORMATS[type.dtype]?.encode ?? (element === "bool" ? (value: number) => (value ? 1 : 0) : null);
    return new ARRAYS[element](convert ? Array.from(results[i], convert) : results[i]);
  });
}

const originals = new WeakMap<object, () => unknown>();

/** Tapes, programs and caches outlive a call, so they get a copy of its parameters. */
function copied<Params>(params: Params): Params {
  const original = pinned(params);
  const copy = snapshot(params);
  if (copy !== params) originals.set(copy as object, original);
  return copy;
}

/** The user's own object, for as long as that is unchanged. */
const asGiven = <Params>(params: Params): Params => (originals.get(params as object)?.() as Params) ?? params;

function checkLinear(name: string, linear: unknown): void {
  const isGroup = (group: unknown): boolean =>
    Array.isArray(group) && group.every((i) => Number.isInteger(i) && i >= 0);
  if (linear === undefined || linear === "all" || (Array.isArray(linear) && linear.every(isGroup))) return;
  throw new TypeError(
    `definePrimitive: ${name} has ${show(linear)} for linear; give "all", or groups of input indices such as [[0], [1]]`,
  );
}

/**
 * Registers a new operation. It works under every transform for which it has a rule; the others say which rule is
 * missing.
 * @group Primitives
 * @example
 * ```ts
 * import { grad, type Tensor } from "cotangent";
 * import { definePrimitive } from "cotangent/registry";
 *
 * const cube = definePrimitive({
 *   name: "Cube",
 *   shape: ([x]) => [x],
 *   compute: ([x]) => [Array.from(x, (value) => value ** 3)],
 *   saves: { inputs: [0] },
 *   backward:
 *     ({ inputs: [x] }) =>
 *     ([cotangent]) => [cotangent?.mul(x.square()).mul(3) ?? null],
 * });
 * console.log(grad((x: Tensor) => cube.apply([x])[0])(2).item()); // 12
 * ```
 */
export function definePrimitive<Params = undefined>(declaration: PrimitiveDeclaration<Params>): Primitive<Params> {
  checkSurplus("definePrimitive", arguments, 1);
  const {
    name,
    shape,
    compute,
    backward,
    forward,
    batch,
    samples = [],
  } = checkOptions("definePrimitive", declaration, FIELDS);
  if (typeof name !== "string" || name === "")
    throw new TypeError(`definePrimitive: the name is ${show(name)}; give a string such as "Softsign"`);
  for (const [field, rule] of Object.entries({ shape, compute })) {
    if (typeof rule !== "function") throw new TypeError(`definePrimitive: ${name} has no ${field} function`);
  }
  checkLinear(name, declaration.linear);
  checkOptions(`definePrimitive: ${name}'s saves`, declaration.saves ?? {}, ["inputs", "outputs"]);
  checkNameIsFree(name);
  const primitive = register<Params>({
    ...declaration,
    samples,
    isUserDefined: true,
    backward:
      backward &&
      ((saved) => {
        beforeUserRule();
        // The closure runs later, so it keeps the copy.
        const rule = backward(saved);
        return (cotangents, wanted) => {
          beforeUserRule();
          return rule(cotangents, wanted);
        };
      }),
    forward: forward && ((tangents, call) => forward(tangents, { ...call, params: asGiven(call.params) })),
    batch: batch && ((inputs, params, context) => batch(inputs, asGiven(params), context)),
    shape(inputs, params) {
      const outputs = shape(inputs, asGiven(params));
      if (!Array.isArray(outputs))
        throw new TypeError(
          `${name}: its shape rule gave ${show(outputs)}; give an array with a { shape, dtype } for each output`,
        );
      return outputs.map((output) => ({
        shape: checkShape(name, output?.shape),
        dtype: checkDType(name, output.dtype),
      }));
    },
    storageKernel(planes, params, outputs, inputs) {
      const run = (arrays: ElementArray[]): ElementArray[] => {
        const values = inputs.map((type) =>
          decodeElements(isFilled(type) ? (arrays.shift() as ElementArray) : encodeFill(type.dtype, 0, 0), type.dtype),
        );
        return encode(
          name,
          withoutLayers(() => compute(values, asGiven(params), { inputs, outputs })),
          outputs,
        ).filter(({ length }) => length > 0);
      };
      return operateOnPlanes({ kind: "host", name, run }, planes, outputs);
    },
  });
  primitive.apply = (inputs, params) =>
    apply(
      primitive,
      inputs.map((input) => toTensor(name, input)),
      copied(params as Params),
    );
  return primitive;
}
