/** A loop of known length, on flat lists. */

import { plainRules } from "../ad/compound.js";
import { checkSize } from "../core/checks.js";
import { countOf, cut } from "../core/marks.js";
import { isFilled, literalPlanes, operateOnPlanes } from "../core/planes.js";
import type { FlatFunction } from "../core/primitive.js";
import { activeInspector } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { typesOf, ValueType } from "../core/type.js";
import { executeCall } from "../jit/execute.js";
import { nestedPlan } from "../jit/lower.js";
import { range } from "../kernels/layout.js";
import { add, mul } from "../primitives/arithmetic.js";
import { stackAlong } from "../primitives/operands.js";
import { sliceAxis } from "../primitives/slicing.js";
import { castLike, ensureShape } from "../primitives/structural.js";
import { sin } from "../primitives/trigonometric.js";
import { type Registered, register } from "../registry/table.js";
import { hasEffects } from "../staging/effects.js";
import { stagedSample } from "../staging/samples.js";
import { batchThrough } from "../vmap/batch-through.js";
import { stageBody } from "./carry.js";
import { type ScanParams, type Steps, sliceType, tapeScan } from "./scan-reverse.js";

/** Compiled loops count in 32 bits. */
export const MAX_STEPS = 2 ** 31 - 1;

type Step = (carry: Tensor[], x: Tensor[]) => readonly Tensor[];

/** Step by step, so that an inspecting layer sees every operation where the user called it. */
function unrolled(step: Step, init: Tensor[], xs: readonly Tensor[], { length, reverse }: Steps): Tensor[] {
  let carry = init;
  const ys: Tensor[][] = [];
  for (const index of reverse ? range(length).reverse() : range(length)) {
    [carry, ys[index]] = cut(
      step(
        carry,
        xs.map((x) => ensureShape(sliceAxis(x, 0, index, 1), x.shape.slice(1))),
      ),
      init.length,
    );
    carry = carry.map((value, i) => castLike(value, init[i]));
  }
  return [
    ...carry,
    ...ys[0].map((_, i) =>
      stackAlong(
        "scan",
        ys.map((y) => y[i]),
        0,
      ),
    ),
  ];
}

/** `step` maps the carries and a slice of each of `xs` to the carries and further results. It may capture tensors. */
export function scanFlat(
  step: Step,
  init: readonly Tensor[],
  xs: readonly Tensor[],
  steps: Steps,
  paths?: () => string[],
): Tensor[] {
  const body: FlatFunction = (inputs) => step(...(cut(inputs, init.length) as [Tensor[], Tensor[]]));
  const [{ program, captured }, start] = stageBody("scan", body, init, typesOf(xs).map(sliceType), paths);
  if (steps.length > 0 && activeInspector()) return unrolled(step, start, xs, steps);
  const params = { ...steps, programs: [program], carries: init.length, slices: xs.length };
  return scanPrimitive.apply([...start, ...xs, ...captured], params);
}

const scanPrimitive: Registered<ScanParams> = register<ScanParams>({
  name: "Scan",
  nests: "scan",
  setsWeakness: true,
  shape: (_, { programs: [body], carries, length }) =>
    typesOf(body.outputs).map((type, i) => {
      const stacked = i < carries ? type : new ValueType([length, ...type.shape], type.dtype, type.weak);
      checkSize("scan", stacked);
      return stacked;
    }),
  shortcut: (inputs, params) => executeCall(scanPrimitive, inputs, params),
  storageKernel(inputs, params, outputs, types, lowering) {
    const { programs, carries, slices, length, reverse } = params;
    if (length === 0) return outputs.map((type, i) => (i < carries ? inputs[i] : literalPlanes(type, 0)));
    const [carryCount, sliceCount, constantCount] = cut(types.map(isFilled), carries, slices).map(countOf);
    const plan = nestedPlan(programs[0], lowering);
    const constantsFirst = <T>(values: readonly T[], count: number): T[] => cut(values, count).reverse().flat();
    const body = { ...plan, inputs: constantsFirst(plan.inputs, carryCount + sliceCount) };
    return operateOnPlanes(
      { kind: "loop", body, constants: constantCount, carries: carryCount, length, reverse },
      constantsFirst(inputs, carries + slices),
      outputs,
      hasEffects({ primitive: scanPrimitive, params }) ? lowering : undefined,
    );
  },
  vjp: (inputs, isTracked, params) => tapeScan(scanPrimitive, inputs, isTracked, params),
  ...plainRules(() => scanPrimitive),
  batch: (inputs, params, context) => batchThrough(scanPrimitive, inputs, params, context),
  samples: [false, true].map((reverse) =>
    stagedSample<ScanParams>(
      [{ shape: [3] }, { shape: [2, 3] }, { shape: [3] }],
      [([carry, x, w]) => [sin(add(mul(carry, w), x)), mul(carry, x)]],
      { carries: 1, slices: 1, length: 2, reverse },
    ),
  ),
});
