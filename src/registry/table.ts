import { checkInteger, checkOptions, checkSurplus } from "../core/checks.js";
import type { AnyPrimitive, Internals, Primitive } from "../core/primitive.js";
import { show } from "../core/show.js";
import { apply } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { ValueType } from "../core/type.js";
import { range } from "../kernels/layout.js";

export type Registered<Params> = Primitive<Params> & Internals<Params>;

const table = new Map<string, Primitive>();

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
  nests: undefined,
  selects: undefined,
  fills: undefined,
  squared: undefined,
  squares: undefined,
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
  if (table.has(declaration.name))
    throw new Error(`definePrimitive: the name "${declaration.name}" is taken; choose another`);
  const primitive: Registered<Params> = Object.assign(blank() as object, declaration, {
    apply: (inputs: readonly Tensor[], params?: Params) => apply(primitive, inputs, params as Params),
  });
  table.set(primitive.name, primitive as Primitive);
  return primitive;
}

/**
 * Every primitive's declaration: the built-in ones, and those made with {@link definePrimitive}.
 * @group Primitives
 * @example
 * ```ts
 * import { primitives } from "cotangent/registry";
 *
 * console.log(primitives().find(({ name }) => name === "Exp")?.saves); // { outputs: [ 0 ] }
 * ```
 */
export function primitives(): Primitive[] {
  checkSurplus("primitives", arguments, 0);
  return [...table.values()];
}

/**
 * The outputs of the named primitive for which the tape builds no zero cotangents.
 * `Scan`, `Cond`, `While`, `Jit` and `CustomRule` declare `"all"`, and have as many outputs as their function gives. For
 * them the list has every index below `outputCount`, which by default is that of the primitive's first sample.
 * @group Primitives
 * @example
 * ```ts
 * import { unusedGradients } from "cotangent/registry";
 *
 * console.log(unusedGradients("FusedBatchNorm")); // [ 1, 2, 3, 4 ]
 * console.log(unusedGradients("Scan", { outputCount: 3 })); // [ 0, 1, 2 ]
 * ```
 */
export function unusedGradients(name: string, options: { readonly outputCount?: number } | number = {}): number[] {
  checkSurplus("unusedGradients", arguments, 2);
  const primitive = table.get(name);
  if (!primitive)
    throw new RangeError(`unusedGradients: there is no primitive named ${show(name)}; primitives() lists them`);
  const { unusedGradients: unused = [] } = primitive;
  if (unused !== "all") return [...unused];
  // `map` passes an index here.
  const { outputCount } = checkOptions("unusedGradients", typeof options === "number" ? {} : options, ["outputCount"]);
  return range(checkInteger("unusedGradients", "outputCount", outputCount ?? outputsInSample(primitive), 0));
}

function outputsInSample(primitive: Primitive): number {
  const [sample] = primitive.samples;
  if (!sample) return 1;
  const types = sample.inputs.map(({ shape, dtype = "float64" }) => new ValueType(shape, dtype));
  return primitive.shape(types, sample.params).length;
}
