/** A loop whose length depends on values. */

import { plainRules } from "../ad/compound.js";
import { differentiatedAs } from "../ad/tape.js";
import { checkFunction, checkInteger, checkOptions, checkSurplus, synchronous } from "../core/checks.js";
import { countOf, cut } from "../core/marks.js";
import { isFilled, operateOnPlanes } from "../core/planes.js";
import type { BatchContext, FlatFunction } from "../core/primitive.js";
import { guarded } from "../core/result-tree.js";
import type { Tensor } from "../core/tensor.js";
import type { Tensors } from "../core/tree-types.js";
import { SCALAR, typesOf } from "../core/type.js";
import { executeCall } from "../jit/execute.js";
import { nestedPlan } from "../jit/lower.js";
import { add, mul } from "../primitives/arithmetic.js";
import { unless } from "../primitives/check.js";
import { less } from "../primitives/logic.js";
import { batchAll, castLike, ensureShape, sumOver } from "../primitives/structural.js";
import { sin } from "../primitives/trigonometric.js";
import type { Registered } from "../registry/table.js";
import { register } from "../registry/table.js";
import { callWithRulesStaged } from "../staging/closures.js";
import { dependenceOf, VALUES } from "../staging/dependence.js";
import { hasEffects, withoutEffects } from "../staging/effects.js";
import type { Nested } from "../staging/program.js";
import { variableFor } from "../staging/program.js";
import { replaying } from "../staging/replay.js";
import { stagedSample } from "../staging/samples.js";
import { freshVariable, stageOn } from "../staging/stage.js";
import { batchThrough } from "../vmap/batch-through.js";
import { changedCarry, commonType, flattenCarry, leavesLike, stageBody } from "./carry.js";
import { anyOf, condFlat, toPredicate, truthOf } from "./cond.js";
import { MAX_STEPS, scanFlat } from "./scan-primitive.js";

/** The first carry says whether to take another step, so the one program is the body followed by the test. */
interface WhileParams extends Nested {
  readonly maxSteps: number | null;
}

type Test = (state: readonly Tensor[]) => Tensor;
type Body = (state: readonly Tensor[]) => readonly Tensor[];

const ranOut = (maxSteps: number): string =>
  `whileLoop: the test still holds after maxSteps (${maxSteps}) steps; raise maxSteps, or check that the loop ends`;

/** @param goesOn The outcome of the test for `init`. It is the first result too, for the final state. */
function loopFlat(
  test: Test,
  body: Body,
  [goesOn, ...init]: readonly Tensor[],
  maxSteps: number | null,
  paths?: () => string[],
): Tensor[] {
  const [step, start] = stageBody("whileLoop", body, init, [], paths);
  const check = stageOn("whileLoop", (state) => [test(state)], step.program.outputs);
  const captured = [...new Set([...step.captured, ...check.captured])];
  const program = {
    inputs: [freshVariable(goesOn.type), ...step.program.inputs.slice(0, init.length), ...captured.map(variableFor)],
    equations: [...step.program.equations, ...check.program.equations],
    outputs: [...check.program.outputs, ...step.program.outputs],
  };
  const params = { programs: [program], carries: init.length + 1, slices: 0, maxSteps };
  return whilePrimitive.apply([goesOn, ...start, ...captured], params);
}

/** One step if the test still holds, and else nothing. */
const guardedStep =
  ({ programs: [program], carries }: Nested): FlatFunction =>
  (inputs) =>
    condFlat(inputs[0], [() => replaying(program)(inputs), () => inputs.slice(0, carries)]);

/** The same loop as a scan of fixed length, whose spare steps do nothing. */
function asScan(operands: readonly Tensor[], settings: WhileParams): Tensor[] {
  const { maxSteps, carries } = settings;
  if (maxSteps === null)
    throw new Error(
      "whileLoop: reverse mode under jit or vmap must save every step, so it needs a bound; pass { maxSteps }, or use scan",
    );
  const [params, inputs] = callWithRulesStaged(whilePrimitive, operands, settings);
  const [init, constants] = cut(inputs, carries);
  return scanFlat((state) => guardedStep(params)([...state, ...constants]), init, [], {
    length: maxSteps,
    reverse: false,
  });
}

/** If examples stop at different times, all their state differs, and the loop goes on while any has work left. */
function raggedLoop(inputs: readonly Tensor[], params: WhileParams, context: BatchContext): Tensor[] {
  const [init, constants] = cut(inputs, params.carries);
  const batched = context.batched.map((isBatched, i) => isBatched || i < params.carries);
  const start = batchAll(init, context);
  const test: Test = ([goesOn]) => anyOf(goesOn);
  const step: Body = (state) => context.map(guardedStep(params), [...state, ...constants], batched);
  return loopFlat(test, step, [test(start), ...start], params.maxSteps).slice(1);
}

const whilePrimitive: Registered<WhileParams> = register<WhileParams>({
  name: "While",
  nests: "while",
  setsWeakness: true,
  shape: (_, { programs: [body] }) => typesOf(body.outputs),
  shortcut: (inputs, params) => executeCall(whilePrimitive, inputs, params),
  storageKernel(inputs, params, outputs, types, lowering) {
    const [carries, constants] = cut(types.map(isFilled), outputs.length).map(countOf);
    const plan = nestedPlan(params.programs[0], lowering);
    const body = { ...plan, inputs: cut(plan.inputs, carries).reverse().flat() };
    return operateOnPlanes(
      { kind: "while", body, constants, maxSteps: params.maxSteps },
      cut(inputs, outputs.length).reverse().flat(),
      outputs,
      hasEffects({ primitive: whilePrimitive, params }) ? lowering : undefined,
    );
  },
  expand: asScan,
  // The number of steps is not known until the loop has run, so there is nowhere to keep residuals the first time.
  vjp: (inputs, _, params) =>
    differentiatedAs(
      (values) => asScan(values, { ...params, programs: params.programs.map(withoutEffects) }),
      inputs,
      whilePrimitive.apply(inputs, params),
    ),
  ...plainRules(() => whilePrimitive),
  batch: (inputs, params, context): Tensor[] =>
    dependenceOf(whilePrimitive, params, context.batched, VALUES).inputs[0]
      ? raggedLoop(inputs, params, context)
      : batchThrough(whilePrimitive, inputs, params, context),
  samples: [
    stagedSample<WhileParams>(
      [{ shape: [], dtype: "bool", range: [1, 1] }, { shape: [3], range: [0, 0.25] }, { shape: [3] }],
      [
        ([, x, w]) => {
          const next = add(add(x, 1), mul(sin(mul(x, w)), 0.01));
          return [less(ensureShape(sumOver(next, { axes: [0] }), SCALAR), 5), next];
        },
      ],
      { carries: 2, slices: 0, maxSteps: 4 },
    ),
  ],
});

/**
 * Options of {@link whileLoop}.
 * @group Control flow
 */
export interface WhileOptions {
  /** A bound on the steps; needing more is an error. Reverse mode under `jit` or `vmap` requires it, and takes memory for that many. */
  readonly maxSteps?: number;
}

/**
 * Applies `body` to the state for as long as `test` holds, and gives the final state. Under `jit` the loop runs inside
 * the compiled code.
 * @group Control flow
 * @example
 * ```ts
 * import { grad, jit, type Tensor, tensor, whileLoop } from "cotangent";
 *
 * const doubled = (start: Tensor) => whileLoop((x) => x.less(100), (x) => x.mul(2), start, { maxSteps: 16 });
 * console.log(doubled(tensor(3)).item()); // 192
 * console.log(jit(grad(doubled))(3).item()); // 64
 * ```
 */
export function whileLoop<State>(
  test: (state: Tensors<State>) => Tensor | boolean,
  body: (state: Tensors<State>) => NoInfer<Tensors<State> | State>,
  init: State,
  options: WhileOptions = {},
): Tensors<State> {
  checkSurplus("whileLoop", arguments, 4);
  checkFunction("whileLoop", test);
  checkFunction("whileLoop", body);
  const { maxSteps } = checkOptions("whileLoop", options, ["maxSteps"]);
  if (maxSteps !== undefined) checkInteger("whileLoop", "maxSteps", maxSteps, 0);
  const [leaves, structure] = flattenCarry("whileLoop", "init", init);
  const paths = (): string[] => structure.paths("state");
  const holds: Test = (values) =>
    toPredicate("whileLoop", synchronous("whileLoop", test(structure.build(values) as never)));
  const step: Body = (values) =>
    leavesLike(
      "whileLoop",
      "state",
      structure,
      guarded("whileLoop", () => body(structure.build(values) as never)),
    );

  // While the test can be read this is a plain loop, which a tape records like any other code.
  let state: readonly Tensor[] = leaves;
  let steps = 0;
  let predicate = holds(state);
  for (; truthOf(predicate); steps++) {
    if (steps === maxSteps) throw new RangeError(ranOut(maxSteps));
    const before = state;
    state = step(state).map((value, i) => {
      const common = commonType(before[i].type, value.type, [before[i], value]);
      if (!common) throw changedCarry("whileLoop", paths()[i], before[i].type, value.type);
      return castLike(value, common);
    });
    predicate = holds(state);
  }
  if (truthOf(predicate) === false) return structure.build(state) as Tensors<State>;
  const [goesOn, ...final] = loopFlat(
    holds,
    step,
    [predicate, ...state],
    maxSteps === undefined ? null : Math.min(maxSteps - steps, MAX_STEPS),
    paths,
  );
  if (maxSteps === undefined) return structure.build(final) as Tensors<State>;
  return structure.build(final.map((value) => unless(goesOn, value, ranOut(maxSteps)))) as Tensors<State>;
}
