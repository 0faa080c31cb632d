import type { AnyPrimitive, Internals, Primitive } from "../core/primitive.js";
import { apply } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";

export type Registered<Params> = Primitive<Params> & Internals<Params>;

export const table = new Map<string, Primitive & Pick<AnyPrimitive, "isUserDefined">>();

/** With every field, in one order, all primitives have one hidden class, and the layers read their traits at no cost. */
const blank = (): Record<keyof AnyPrimitive | "apply", undefined> => ({
  apply: undefined,
  name: undefined,
  shape: undefined,
  samples: undefined,
  saves: undefined,
  unusedGradients: undefined,
  differentiable: undefined,
  linear: undefined,
  backward: undefined,
  forward: undefined,
  batch: undefined,
  kernel: undefined,
  complexKernel: undefined,
  storageKernel: undefined,
  shortcut: undefined,
  setsWeakness: undefined,
  isElementwise: undefined,
  structure: undefined,
  isView: undefined,
  keepsOrder: undefined,
  isUpdate: undefined,
  sumOverSteps: undefined,
  isCast: undefined,
  kinks: undefined,
  isGenerator: undefined,
  passes: undefined,
  isEffect: undefined,
  sameAlong: undefined,
  nests: undefined,
  selects: undefined,
  fills: undefined,
  squared: undefined,
  squares: undefined,
  series: undefined,
  couples: undefined,
  isUserDefined: undefined,
  ignoresInput: undefined,
  movesTo: undefined,
  jvp: undefined,
  vjp: undefined,
  expand: undefined,
  stageRules: undefined,
  mixes: undefined,
  masked: undefined,
});

export function register<Params = undefined>(declaration: AnyPrimitive<Params>): Registered<Params> {
  const primitive: Registered<Params> = Object.assign(blank() as object, declaration, {
    apply: (inputs: readonly Tensor[], params?: Params) => apply(primitive, inputs, params as Params),
  });
  // A built-in one may load after the user's, which keeps its name.
  if (!table.get(primitive.name)?.isUserDefined) table.set(primitive.name, primitive as Primitive);
  return primitive;
}
