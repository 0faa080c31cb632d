/** A call to a compiled program. A transform of it is a call to the transformed program, so it stays compiled. */

import { plainRules } from "../ad/compound.js";
import { pullThrough } from "../ad/pull-through.js";
import { typesOf } from "../core/type.js";
import { mul } from "../primitives/arithmetic.js";
import { sin } from "../primitives/trigonometric.js";
import { type Registered, register } from "../registry/table.js";
import type { Nested, Program } from "../staging/program.js";
import { stagedSample } from "../staging/samples.js";
import { simplify } from "../staging/simplify.js";
import { batchThrough } from "../vmap/batch-through.js";
import { execute } from "./execute.js";
import { lowerProgram } from "./lower.js";

export const callOf = (program: Program): Nested => ({ programs: [program], carries: 0, slices: 0 });

/** Inside another program it stays one equation, whose derivatives are staged once. Lowering inlines it. */
export const callPrimitive: Registered<Nested> = register<Nested>({
  name: "Jit",
  nests: "call",
  setsWeakness: true,
  shape: (_, { programs: [program] }) => typesOf(program.outputs),
  shortcut: (inputs, { programs: [program] }) => execute("jit", program, inputs),
  storageKernel: (inputs, { programs: [program] }, _, __, lowering) =>
    lowerProgram(simplify(program).program, inputs, lowering),
  vjp: (inputs, isTracked, params) => pullThrough(callPrimitive, inputs, isTracked, params),
  ...plainRules(() => callPrimitive),
  batch: (inputs, params, context) => batchThrough(callPrimitive, inputs, params, context),
  samples: [
    stagedSample([{ shape: [3] }, { shape: [3] }], [([x, y]) => [mul(sin(x), y), sin(y)]], { carries: 0, slices: 0 }),
  ],
});
