/** A loop whose length depends on values. */

import { pushForward } from "../ad/accumulator.js";
import { guarded } from "../ad/boundary.js";
import { pullBack } from "../ad/tape.js";
import { Transposition } from "../ad/transpose.js";
import { checkFunction, checkInteger, checkOptions, synchronous } from "../core/checks.js";
import { closeOverCarries, countOf, cut, pick, presence, unpick } from "../core/marks.js";
import { isFilled, operateOnPlanes } from "../core/planes.js";
import type { BatchContext } from "../core/primitive.js";
import { hasLayer } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import type { Tensors } from "../core/tree-types.js";
import { SCALAR } from "../core/type.js";
import { nestedPlan } from "../jit/lower.js";
import { add, mul } from "../primitives/arithmetic.js";
import { unless } from "../primitives/check.js";
import { less } from "../primitives/logic.js";
import { batchAll, castLike, ensureShape, orZeros, sumOver } from "../primitives/structural.js";
import { sin } from "../primitives/trigonometric.js";
import { register } from "../registry/table.js";
import { dependentOutputs, typesOf } from "../staging/program.js";
import { stagedSample } from "../staging/samples.js";
import { stage } from "../staging/stage.js";
import { rescopeBody, Subprogram } from "../staging/subprogram.js";
import { mapFlat } from "../vmap/batcher.js";
import { changedCarry, commonType, flattenCarry, leavesLike, stageBody } from "./carry.js";
import { anyOf, condFlat, toPredicate, truthOf } from "./cond.js";
import { MAX_STEPS, scanFlat } from "./scan.js";

/** Inputs are the carries, then constants. Both programs take all of them. */
interface WhileParams {
  readonly test: Subprogram;
  readonly body: Subprogram;
  readonly maxSteps: number | null;
}

type Test = (state: readonly Tensor[]) => Tensor;
type Body = (state: readonly Tensor[]) => readonly Tensor[];

const ranOut = (maxSteps: number): string =>
  `whileLoop: the test still holds after maxSteps (${maxSteps}) steps; raise maxSteps, or check that the loop ends`;

/** Stops without a word after `maxSteps`. */
function loopFlat(
  test: Test,
  body: Body,
  init: readonly Tensor[],
  maxSteps: number | null,
  paths?: () => string[],
): Tensor[] {
  const [closedBody, start] = stageBody("whileLoop", body, init, [], paths);
  const closedTest = stage("whileLoop", (state) => [test(state)], typesOf(start));
  const constants = [...new Set([...closedBody.captured, ...closedTest.captured])];
  const shared = constants.map(({ id, type }) => ({ id, type, literal: null }));
  const [testProgram, bodyProgram] = [closedTest, closedBody].map(
    ({ program }) => new Subprogram({ ...program, inputs: [...program.inputs.slice(0, init.length), ...shared] }),
  );
  return whilePrimitive.apply([...start, ...constants], { test: testProgram, body: bodyProgram, maxSteps });
}

/** The loop's functions of its carries alone. */
function opened({ test, body }: WhileParams, constants: readonly Tensor[]): { test: Test; body: Body; guarded: Body } {
  const holds: Test = (state) => test.call([...state, ...constants])[0];
  const step: Body = (state) => body.call([...state, ...constants]);
  return { test: holds, body: step, guarded: (state) => condFlat(holds(state), [() => step(state), () => state]) };
}

const carriesOf = ({ body }: WhileParams): number => body.program.outputs.length;

/** The inputs whose values, at some step, depend on the marked ones. */
const reachedBy = (marks: readonly boolean[], params: WhileParams): boolean[] =>
  closeOverCarries(marks, carriesOf(params), (current) => dependentOutputs(params.body.program, current, false));

function whileBatch(inputs: readonly Tensor[], params: WhileParams, context: BatchContext): Tensor[] {
  const { size } = context;
  const carries = carriesOf(params);
  const reached = reachedBy(context.batched, params);
  // If examples stop at different times, all their state differs, and the loop goes on while any has work left.
  const [isRagged] = dependentOutputs(params.test.program, reached, false);
  const batched = reached.map((isBatched, i) => isBatched || (isRagged && i < carries));
  const [init, constants] = cut(inputs, carries);
  const mapped =
    (f: (loop: ReturnType<typeof opened>, state: readonly Tensor[]) => readonly Tensor[], forced: readonly boolean[]) =>
    (state: readonly Tensor[]): Tensor[] =>
      mapFlat(
        (all) => f(opened(params, all.slice(carries)), all.slice(0, carries)),
        [...state, ...constants],
        { size, batched },
        forced,
      );
  const tests = mapped((loop, state) => [loop.test(state)], [isRagged]);
  const test: Test = (state) => (isRagged ? anyOf(tests(state)[0]) : tests(state)[0]);
  const start = batchAll(init, { size, batched: init.map((_, i) => context.batched[i] || !batched[i]) });
  const outputs = loopFlat(
    test,
    mapped((loop, state) => (isRagged ? loop.guarded(state) : loop.body(state)), batched),
    start,
    params.maxSteps,
  );
  return outputs.map((output, i) => (batched[i] ? output : context.unbatched(output)));
}

const whilePrimitive = register<WhileParams>({
  name: "While",
  setsWeakness: true,
  shape: (_, { body }) => typesOf(body.program.outputs),
  storageKernel(inputs, { test, body, maxSteps }, outputs, types) {
    const [carries, constants] = cut(types.map(isFilled), outputs.length).map(countOf);
    const [testPlan, bodyPlan] = [test, body].map(({ simplified }) => {
      const plan = nestedPlan(simplified);
      return { ...plan, inputs: cut(plan.inputs, carries).reverse().flat() };
    });
    return operateOnPlanes(
      { kind: "while", test: testPlan, body: bodyPlan, constants, maxSteps },
      cut(inputs, outputs.length).reverse().flat(),
      outputs,
    );
  },
  rescope: rescopeBody,
  saves: { inputs: "all" },
  unusedGradients: "all",
  // The same loop as a scan of fixed length, whose spare steps do nothing.
  backward:
    ({ inputs, params }) =>
    (cotangents, wanted) => {
      const { maxSteps } = params;
      const transposition = Transposition.pulling();
      if (transposition && dependentOutputs(params.test.program, reachedBy(wanted, params), false)[0])
        throw transposition.refusal("loops on a test of them");
      if (maxSteps === null)
        throw new Error(
          "whileLoop: reverse mode under jit or vmap must save every step, so it needs a bound; pass { maxSteps }, or use scan",
        );
      const asScan = (all: readonly Tensor[]): Tensor[] => {
        const [init, constants] = cut(all, carriesOf(params));
        return scanFlat(opened(params, constants).guarded, init, [], { length: maxSteps, reverse: false });
      };
      return pullBack(asScan, inputs, wanted, cotangents);
    },
  forward(tangents, { inputs, params }) {
    const carries = carriesOf(params);
    const moves = closeOverCarries(presence(tangents), carries, (marks) =>
      dependentOutputs(params.body.program, marks, true),
    ).slice(0, carries);
    const [init, constants] = cut(inputs, carries);
    const withTangents = (values: readonly Tensor[], derivatives: readonly (Tensor | null)[]): Tensor[] => [
      ...values,
      ...pick(
        values.map((value, i) => orZeros(derivatives[i], value.type)),
        moves,
      ),
    ];
    const step: Body = (state) =>
      withTangents(
        ...pushForward(
          params.body.call,
          [...state.slice(0, carries), ...constants],
          [...unpick(state.slice(carries), moves), ...tangents.slice(carries)],
        ),
      );
    const { test } = opened(params, constants);
    return unpick(
      loopFlat((state) => test(state.slice(0, carries)), step, withTangents(init, tangents), params.maxSteps).slice(
        carries,
      ),
      moves,
    );
  },
  batch: (inputs, params, context): Tensor[] => whileBatch(inputs, params, context),
  samples: [
    stagedSample([{ shape: [3], range: [0, 0.25] }, { shape: [3] }], (staged) => ({
      test: staged(2, ([x]) => [less(ensureShape(sumOver(x, { axes: [0] }), SCALAR), 5)]),
      body: staged(2, ([x, w]) => [add(add(x, 1), mul(sin(mul(x, w)), 0.01))]),
      maxSteps: 4,
    })),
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
  for (; !hasLayer("stages"); steps++) {
    const truth = truthOf(holds(state));
    if (truth === false) return structure.build(state) as Tensors<State>;
    if (truth === null) break;
    if (steps === maxSteps) throw new RangeError(ranOut(maxSteps));
    const before = state;
    state = step(state).map((value, i) => {
      const common = commonType(before[i].type, value.type, [before[i], value]);
      if (!common) throw changedCarry("whileLoop", paths()[i], before[i].type, value.type);
      return castLike(value, common);
    });
  }
  const final = loopFlat(
    holds,
    step,
    state,
    maxSteps === undefined ? null : Math.min(maxSteps - steps, MAX_STEPS),
    paths,
  );
  if (maxSteps === undefined) return structure.build(final) as Tensors<State>;
  const goesOn = holds(final);
  return structure.build(final.map((value) => unless(goesOn, value, ranOut(maxSteps)))) as Tensors<State>;
}
