/** A loop of known length. Reverse mode saves each step's carry, and recomputes the body from it. */

import { pushForward } from "../ad/accumulator.js";
import { guarded } from "../ad/boundary.js";
import { pullBack } from "../ad/tape.js";
import { checkFunction, checkInteger, checkOptions, checkSize } from "../core/checks.js";
import { closeOverCarries, countOf, cut, pick, presence, present, unpick } from "../core/marks.js";
import { isFilled, literalPlanes, operateOnPlanes } from "../core/planes.js";
import type { BatchContext, Derivative, RuleContext } from "../core/primitive.js";
import { show } from "../core/show.js";
import { hasLayer } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { flattenTensors, type TreeStructure } from "../core/tree.js";
import type { Tensors } from "../core/tree-types.js";
import { ValueType } from "../core/type.js";
import { nestedPlan } from "../jit/lower.js";
import { DTYPES } from "../kernels/dtype.js";
import { range } from "../kernels/layout.js";
import { add, mul } from "../primitives/arithmetic.js";
import { sumDerivatives } from "../primitives/elementwise.js";
import { stackAlong } from "../primitives/operands.js";
import { sliceAxis } from "../primitives/slicing.js";
import {
  batchAll,
  castLike,
  constantLike,
  ensureDType,
  ensureShape,
  moveAxis,
  orZeros,
} from "../primitives/structural.js";
import { sin } from "../primitives/trigonometric.js";
import { register } from "../registry/table.js";
import { dependentOutputs, influentialInputs, typesOf } from "../staging/program.js";
import { stagedSample } from "../staging/samples.js";
import { rescopeBody, Subprogram } from "../staging/subprogram.js";
import { mapFlat } from "../vmap/batcher.js";
import { flattenCarry, leavesLike, stageBody } from "./carry.js";

/** Compiled loops count in 32 bits. */
export const MAX_STEPS = 2 ** 31 - 1;

interface Steps {
  readonly length: number;
  readonly reverse: boolean;
}

/** Inputs are the carries, the arrays to slice, then constants. Outputs are the carries, then stacked results. */
interface ScanParams extends Steps {
  readonly body: Subprogram;
  readonly carries: number;
  readonly slices: number;
  /** Whether the last outputs are each step's incoming carries. */
  readonly hasHistory: boolean;
}

const sliceType = ({ shape, dtype, type }: Tensor): ValueType => new ValueType(shape.slice(1), dtype, type.weak);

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
  { length, reverse }: Steps,
  paths?: () => string[],
): Tensor[] {
  const [{ program, captured }, start] = stageBody(
    "scan",
    (inputs) => step(...(cut(inputs, init.length) as [Tensor[], Tensor[]])),
    init,
    xs.map(sliceType),
    paths,
  );
  const inputs = [...start, ...xs, ...captured];
  const params = {
    body: new Subprogram(program),
    carries: init.length,
    slices: xs.length,
    length,
    reverse,
    hasHistory: false,
  };
  return length > 0 && hasLayer("inspects") && !hasLayer("stages")
    ? unrolled(step, start, xs, params)
    : scanPrimitive.apply(inputs, params);
}

function scanForward(tangents: readonly Derivative[], { inputs, params }: RuleContext<ScanParams>): Derivative[] {
  const { body, carries, slices } = params;
  const moving = closeOverCarries(presence(tangents), carries, (marks) => dependentOutputs(body.program, marks, true));
  const [carryMoves, sliceMoves] = cut(moving, carries, slices);
  const outputMoves = [...carryMoves, ...dependentOutputs(body.program, moving, true).slice(carries)];
  const [init, xs, constants] = cut(inputs, carries, slices);
  const [dInit, dXs, dConstants] = cut(tangents, carries, slices);
  const step = (state: Tensor[], slice: Tensor[]): Tensor[] => {
    const [[carry, dCarry], [x, dX]] = [cut(state, carries), cut(slice, slices)];
    const [outputs, results] = pushForward(
      body.call,
      [...carry, ...x, ...constants],
      [...unpick(dCarry, carryMoves), ...unpick(dX, sliceMoves), ...dConstants],
    );
    return [
      ...outputs.slice(0, carries),
      ...pick(
        results.map((result, i) => orZeros(result, outputs[i].type)),
        outputMoves,
      ),
    ];
  };
  const start = pick(
    init.map((value, i) => orZeros(dInit[i], value.type)),
    carryMoves,
  );
  return unpick(scanFlat(step, [...init, ...start], [...xs, ...present(dXs)], params).slice(carries), outputMoves);
}

function scanBackward(
  cotangents: readonly Derivative[],
  wanted: readonly boolean[],
  { inputs, outputs, inputTypes, params }: RuleContext<ScanParams>,
): Derivative[] {
  const { body, carries, slices, length, reverse } = params;
  // A value takes part only if it both depends on a wanted input and leads to a cotangent. Zeros would risk 0 times infinity.
  const needed = closeOverCarries(wanted, carries, (marks) => dependentOutputs(body.program, marks, true));
  const seeded = closeOverCarries(presence(cotangents), carries, (marks) => influentialInputs(body.program, marks));
  const influential = influentialInputs(body.program, seeded);
  const active = needed.map((isNeeded, i) => isNeeded && (i < carries ? seeded[i] : influential[i]));
  const [carryIsActive, sliceIsActive, constantIsActive] = cut(active, carries, slices);
  const [, xs, constants] = cut(inputs, carries, slices);
  const [ofCarries, ofYs] = cut(cotangents, carries);
  const step = (state: Tensor[], slice: Tensor[]): Tensor[] => {
    const [ofCarry, totals] = cut(state, countOf(carryIsActive));
    const [primals, ofY] = cut(slice, carries + slices);
    const operands = [...primals, ...constants];
    const results = pullBack(body.call, operands, active, [
      ...unpick(ofCarry, carryIsActive),
      ...unpick(ofY, presence(ofYs)),
    ]);
    const [toCarry, toX] = cut(
      results.map((result, i) => orZeros(result, operands[i].type)),
      carries,
      slices,
    );
    const sums = pick(results.slice(carries + slices), constantIsActive).map(
      (result, i) => sumDerivatives(totals[i], result && ensureDType(result, totals[i].dtype)) as Tensor,
    );
    return [...pick(toCarry, carryIsActive), ...sums, ...pick(toX, sliceIsActive)];
  };
  const summed = pick(constants, constantIsActive);
  const start = [
    ...pick(
      ofCarries.map((cotangent, i) => orZeros(cotangent, inputTypes[i])),
      carryIsActive,
    ),
    // A half-precision total would stop growing after a few hundred steps.
    ...summed.map(({ type }) => constantLike(DTYPES[type.dtype].element === "u16" ? type.with("float32") : type, 0)),
  ];
  const history = outputs.slice(outputs.length - carries);
  const [toInit, toConstants, toXs] = cut(
    scanFlat(step, start, [...history, ...xs, ...present(ofYs)], { length, reverse: !reverse }),
    countOf(carryIsActive),
    countOf(constantIsActive),
  );
  return unpick([...toInit, ...toXs, ...toConstants.map((total, i) => castLike(total, summed[i]))], active);
}

function scanBatch(inputs: readonly Tensor[], params: ScanParams, context: BatchContext): Tensor[] {
  const { body, carries, slices } = params;
  const { size } = context;
  const batched = closeOverCarries(context.batched, carries, (marks) => dependentOutputs(body.program, marks, false));
  const varies = [...batched.slice(0, carries), ...dependentOutputs(body.program, batched, false).slice(carries)];
  const [init, xs, constants] = cut(inputs, carries, slices);
  const start = batchAll(init, { size, batched: init.map((_, i) => context.batched[i] || !batched[i]) });
  const timeFirst = xs.map((x, i) => (batched[carries + i] ? moveAxis(x, 0, 1) : x));
  const outputs = scanFlat(
    (carry, x) => mapFlat(body.call, [...carry, ...x, ...constants], { size, batched }, varies),
    start,
    timeFirst,
    params,
  );
  return outputs.map((output, i) =>
    !varies[i] ? context.unbatched(output) : i < carries ? output : moveAxis(output, 1, 0),
  );
}

const scanPrimitive = register<ScanParams>({
  name: "Scan",
  setsWeakness: true,
  shape: (_, { body, carries, length }) =>
    typesOf(body.program.outputs).map((type, i) => {
      const stacked = i < carries ? type : new ValueType([length, ...type.shape], type.dtype, type.weak);
      checkSize("scan", stacked);
      return stacked;
    }),
  storageKernel(inputs, { body, carries, slices, length, reverse }, outputs, types) {
    if (length === 0) return outputs.map((type, i) => (i < carries ? inputs[i] : literalPlanes(type, 0)));
    const [carryCount, sliceCount, constantCount] = cut(types.map(isFilled), carries, slices).map(countOf);
    const plan = nestedPlan(body.simplified);
    const constantsFirst = <T>(values: readonly T[], count: number): T[] => [
      ...values.slice(count),
      ...values.slice(0, count),
    ];
    const loop = { ...plan, inputs: constantsFirst(plan.inputs, carryCount + sliceCount) };
    return operateOnPlanes(
      { kind: "loop", body: loop, constants: constantCount, carries: carryCount, length, reverse },
      constantsFirst(inputs, carries + slices),
      outputs,
    );
  },
  rescope: rescopeBody,
  whenTaped(params) {
    const { program } = params.body;
    return params.hasHistory
      ? params
      : {
          ...params,
          hasHistory: true,
          body: new Subprogram({
            ...program,
            outputs: [...program.outputs, ...program.inputs.slice(0, params.carries)],
          }),
        };
  },
  savesFor: ({ body: { program }, carries }) => ({
    inputs: range(program.inputs.length - carries, carries),
    outputs: range(carries, program.outputs.length - carries),
  }),
  unusedGradients: "all",
  backward: (saved) => (cotangents, wanted) => scanBackward(cotangents, wanted, saved),
  forward: scanForward,
  batch: (inputs, params, context): Tensor[] => scanBatch(inputs, params, context),
  samples: [false, true].map((reverse) =>
    stagedSample([{ shape: [3] }, { shape: [2, 3] }, { shape: [3] }], (staged) => {
      const body = staged(3, ([carry, x, w]) => [sin(add(mul(carry, w), x)), mul(carry, x)]);
      return { body, carries: 1, slices: 1, length: 2, reverse, hasHistory: false };
    }),
  ),
});

/**
 * Options of {@link scan}.
 * @group Control flow
 */
export interface ScanOptions {
  /** The number of steps. Needed when `xs` has no tensors. */
  readonly length?: number;
  /** Whether to go from the last slice to the first. Results stay in the order of `xs`. */
  readonly reverse?: boolean;
}

/**
 * Loops over the first axis of `xs`, carrying a state: `f(carry, x)` gives `[carry, y]`, and the result is the last
 * carry and the stacked `y`s. `xs` and `y` may be `null`.
 * The body is compiled once, whatever the number of steps, so it cannot read values.
 * @group Control flow
 * @example
 * ```ts
 * import { scan, tensor } from "cotangent";
 *
 * const [total, running] = scan((carry, x) => [carry.add(x), carry], tensor(0), tensor([1, 2, 3]));
 * console.log(total.item()); // 6
 * console.log(running); // Tensor float32[3] [0, 1, 3]
 * ```
 */
export function scan<Carry, Xs, Y>(
  f: (carry: Tensors<Carry>, x: Tensors<Xs>) => readonly [NoInfer<Tensors<Carry> | Carry>, Y],
  init: Carry,
  xs: Xs,
  options: ScanOptions = {},
): [Tensors<Carry>, Tensors<Y>] {
  checkFunction("scan", f);
  const { length: given, reverse = false } = checkOptions("scan", options, ["length", "reverse"]);
  const [carries, carryTree] = flattenCarry("scan", "init", init);
  const [arrays, sliceTree] = flattenTensors("scan", "xs", xs);
  if (given === undefined && arrays.length === 0)
    throw new RangeError("scan: xs has no tensors to loop over; give { length }");
  const length = given === undefined ? arrays[0].shape[0] : checkInteger("scan", "length", given, 0);
  if (length > MAX_STEPS)
    throw new RangeError(`scan: ${length} steps are past the limit of ${MAX_STEPS}; nest one scan in another`);
  const odd = arrays.findIndex(({ shape }) => shape.length === 0 || shape[0] !== length);
  if (odd >= 0) {
    const fix =
      arrays[odd].ndim === 0
        ? "an array is a tree here, so make the steps one tensor"
        : `every first axis must have the length ${length}`;
    throw new RangeError(`scan: ${sliceTree.paths("xs")[odd]} is ${show(arrays[odd])}; ${fix}`);
  }
  let resultTree!: TreeStructure;
  const step = (carry: Tensor[], x: Tensor[]): Tensor[] => {
    const result = guarded("scan", () => f(carryTree.build(carry) as never, sliceTree.build(x) as never));
    if (!Array.isArray(result) || result.length !== 2)
      throw new TypeError(`scan: the function must return [carry, y], but it returned ${show(result)}; y may be null`);
    const [ys, tree] = flattenTensors("scan", "y", result[1]);
    resultTree = tree;
    return [...leavesLike("scan", "carry", carryTree, result[0]), ...ys];
  };
  const [final, ys] = cut(
    scanFlat(step, carries, arrays, { length, reverse }, () => carryTree.paths("carry")),
    carries.length,
  );
  return [carryTree.build(final), resultTree.build(ys)] as never;
}
