/** The functions that read the whole table of primitives. */

import { checkInteger, checkOptions, checkSurplus } from "../core/checks.js";
import type { Primitive } from "../core/primitive.js";
import { show } from "../core/show.js";
import { ValueType } from "../core/type.js";
import { callbackPrimitive } from "../inspect/debug.js";
import { range } from "../kernels/layout.js";
import { extremePrimitive } from "../primitives/scatter-extremes.js";
import { table } from "../registry/table.js";
import * as library from "./index.js";
import * as nn from "./nn.js";
import * as optim from "./optim.js";
import * as sparse from "./sparse.js";
import * as special from "./special.js";

/** It mentions every entry point, so a bundler that keeps this keeps all their primitives. */
function completeTable(_ = [library, nn, optim, sparse, special]): typeof table {
  callbackPrimitive();
  extremePrimitive("min");
  extremePrimitive("max");
  return table;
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
  return [...completeTable().values()];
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
  const primitive = completeTable().get(name);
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
