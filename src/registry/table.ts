import type { AnyPrimitive, Internals, Primitive } from "../core/primitive.js";
import { show } from "../core/show.js";
import { apply } from "../core/stack.js";

export type Registered<Params> = Primitive<Params> & Internals<Params>;

const table = new Map<string, Primitive>();

export function register<Params = undefined>(declaration: AnyPrimitive<Params>): Registered<Params> {
  if (table.has(declaration.name))
    throw new Error(`definePrimitive: the name "${declaration.name}" is taken; choose another`);
  const primitive: Registered<Params> = {
    ...declaration,
    apply: (inputs, params) => apply(primitive, inputs, params as Params),
  };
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
  return [...table.values()];
}

/**
 * The outputs of the named primitive for which the tape builds no zero cotangents.
 * It is empty for a primitive whose number of outputs varies; those accept `null` everywhere.
 * @group Primitives
 * @example
 * ```ts
 * import { unusedGradients } from "cotangent/registry";
 *
 * console.log(unusedGradients("FusedBatchNorm")); // [ 1, 2, 3, 4 ]
 * ```
 */
export function unusedGradients(name: string): number[] {
  const primitive = table.get(name);
  if (!primitive)
    throw new RangeError(`unusedGradients: there is no primitive named ${show(name)}; primitives() lists them`);
  const { unusedGradients: unused = [] } = primitive;
  return unused === "all" ? [] : [...unused];
}
