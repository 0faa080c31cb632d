/** A branch on a value that is not known while staging. */

import { pushForward } from "../ad/accumulator.js";
import { guarded } from "../ad/boundary.js";
import { pullBack } from "../ad/tape.js";
import { Transposition } from "../ad/transpose.js";
import { checkFunction } from "../core/checks.js";
import { pick, presence, unpick } from "../core/marks.js";
import { Placeholder } from "../core/placeholder.js";
import { operateOnPlanes } from "../core/planes.js";
import type { BatchContext } from "../core/primitive.js";
import { show, showType } from "../core/show.js";
import { Tensor } from "../core/tensor.js";
import type { TreeStructure } from "../core/tree.js";
import type { ArgumentsLike, Tensors } from "../core/tree-types.js";
import { SCALAR, ValueType } from "../core/type.js";
import { nestedPlan } from "../jit/lower.js";
import { mul } from "../primitives/arithmetic.js";
import { gatherAlong, spreadIndices } from "../primitives/indexing.js";
import { logicalNot, where } from "../primitives/logic.js";
import { maxOver, minOver } from "../primitives/reductions.js";
import {
  castLike,
  constantLike,
  coordinates,
  detach,
  ensureDType,
  ensureShape,
  orZeros,
} from "../primitives/structural.js";
import { sin } from "../primitives/trigonometric.js";
import { register } from "../registry/table.js";
import { type ClosedProgram, dependentOutputs, influentialInputs, replay, typesOf } from "../staging/program.js";
import { stagedSample } from "../staging/samples.js";
import { stage } from "../staging/stage.js";
import { Subprogram } from "../staging/subprogram.js";
import { mapFlat } from "../vmap/batcher.js";
import { commonType, flattenCarry, leavesLike } from "./carry.js";

/** The true branch, then the false one. Both take all the inputs after the predicate. */
type Branches = readonly Subprogram[];
type Thunk = () => readonly Tensor[];

/** Null where the value cannot be read at once. */
export function truthOf(predicate: Tensor): boolean | null {
  return predicate.storage instanceof Placeholder || predicate.device.name !== "cpu" ? null : predicate.item() !== 0;
}

export function toPredicate(name: string, value: unknown): Tensor {
  if (typeof value === "boolean" || typeof value === "number")
    return constantLike({ shape: SCALAR, dtype: "bool" }, Number(value) === 0 ? 0 : 1);
  if (value instanceof Tensor && value.size === 1) return ensureShape(ensureDType(value, "bool"), SCALAR);
  throw new TypeError(
    `${name}: the condition is ${show(value)}; give one bool, reduced with any or all if need be, or use where for a choice per element`,
  );
}

/** The branches take nothing, and capture what they need. */
export function condFlat(predicate: Tensor, thunks: readonly Thunk[], paths: () => string[] = () => []): Tensor[] {
  let closed: ClosedProgram[] = thunks.map((thunk) => stage("cond", thunk, []));
  const [first, second] = closed.map(({ program }) => typesOf(program.outputs));
  const types = first.map((type, i) => {
    const common = commonType(
      type,
      second[i],
      closed.map(({ program }) => program.outputs[i].literal),
    );
    if (common) return common;
    throw new TypeError(
      `cond: ${paths()[i]} is ${showType(type)} in one branch and ${showType(second[i])} in the other; they must have one shape and dtype`,
    );
  });
  if (types.some((type, i) => type.key !== first[i].key || type.key !== second[i].key)) {
    closed = closed.map(({ program, captured }) =>
      stage("cond", () => replay(program, captured).map((output, i) => castLike(output, types[i])), []),
    );
  }
  const operands = [...new Set(closed.flatMap(({ captured }) => captured))];
  const inputs = operands.map(({ id, type }) => ({ id, type, literal: null }));
  return condPrimitive.apply(
    [predicate, ...operands],
    closed.map(({ program }) => new Subprogram({ ...program, inputs })),
  );
}

const union = (marks: readonly (readonly boolean[])[]): boolean[] =>
  marks[0].map((isMarked, i) => isMarked || marks[1][i]);
const alongBatch = (mask: Tensor, x: Tensor): Tensor =>
  ensureShape(
    mask,
    x.shape.map((size, axis) => (axis === 0 ? size : 1)),
  );

export const anyOf = (mask: Tensor): Tensor => ensureShape(maxOver(mask, { axes: [0] }), SCALAR);

/**
 * Runs a branch for the examples in `mask`. The others borrow the operands of one of those, with no derivative,
 * so the branch never meets an input that it was guarded from: no NaN, bad index or endless loop leaks out of it.
 */
function maskedBranch(
  branch: Subprogram,
  mask: Tensor,
  operands: readonly Tensor[],
  context: Pick<BatchContext, "batched" | "size">,
): Tensor[] {
  const { size, batched } = context;
  const zeros = (): Tensor[] =>
    branch.program.outputs.map(({ type: { shape, dtype, weak } }) =>
      constantLike(new ValueType([size, ...shape], dtype, weak), 0),
    );
  if (size === 0) return zeros();
  const run = (): Tensor[] => {
    const lender = minOver(where(mask, coordinates(mask, [size], 0), size - 1), { axes: [0] });
    const safe = operands.map((x, i) =>
      batched[i]
        ? where(
            alongBatch(mask, x),
            x,
            gatherAlong(detach(x), spreadIndices(lender, x.shape, 0), { axis: 0, checkedAs: null }),
          )
        : x,
    );
    return mapFlat(branch.call, safe, context);
  };
  return condFlat(anyOf(mask), [run, zeros]);
}

const condPrimitive = register<Branches>({
  name: "Cond",
  setsWeakness: true,
  shape: (_, [onTrue]) => typesOf(onTrue.program.outputs),
  storageKernel: (inputs, [onTrue, onFalse], outputs) =>
    operateOnPlanes(
      { kind: "branch", onTrue: nestedPlan(onTrue.simplified), onFalse: nestedPlan(onFalse.simplified) },
      inputs,
      outputs,
    ),
  rescope(branches, scope) {
    const rescoped = branches.map((branch) => branch.rescoped(scope));
    return rescoped.every((branch, i) => branch === branches[i]) ? branches : rescoped;
  },
  saves: { inputs: "all" },
  unusedGradients: "all",
  backward:
    ({ inputs: [predicate, ...operands], params: branches }) =>
    (cotangents, [, ...wanted]) => {
      Transposition.pulling()?.checkBranch(predicate);
      const active = union(branches.map(({ program }) => influentialInputs(program, presence(cotangents)))).map(
        (isActive, i) => isActive && wanted[i],
      );
      const pull = (branch: Subprogram) => (): Tensor[] =>
        pick(
          pullBack(branch.call, operands, active, cotangents).map((result, i) => orZeros(result, operands[i].type)),
          active,
        );
      return [null, ...unpick(condFlat(predicate, branches.map(pull)), active)];
    },
  forward([, ...tangents], { inputs: [predicate, ...operands], outputTypes, params: branches }) {
    const moves = union(branches.map(({ program }) => dependentOutputs(program, presence(tangents), true)));
    const push = (branch: Subprogram) => (): Tensor[] =>
      pick(
        pushForward(branch.call, operands, tangents)[1].map((result, i) => orZeros(result, outputTypes[i])),
        moves,
      );
    return unpick(condFlat(predicate, branches.map(push)), moves);
  },
  batch([predicate, ...operands], branches, { size, batched: [isBatched, ...batched], unbatched }): Tensor[] {
    if (isBatched) {
      const [onTrue, onFalse] = [predicate, logicalNot(predicate)].map((mask, i) =>
        maskedBranch(branches[i], mask, operands, { size, batched }),
      );
      return onTrue.map((output, i) => where(alongBatch(predicate, output), output, onFalse[i]));
    }
    const varies = union(branches.map(({ program }) => dependentOutputs(program, batched, false)));
    const outputs = condFlat(
      predicate,
      branches.map((branch) => () => mapFlat(branch.call, operands, { size, batched }, varies)),
    );
    return outputs.map((output, i) => (varies[i] ? output : unbatched(output)));
  },
  samples: [
    stagedSample([{ shape: [], dtype: "bool" }, { shape: [3] }, { shape: [3] }], (staged) => [
      staged(2, ([x, y]) => [mul(x, y)]),
      staged(2, ([x]) => [sin(x)]),
    ]),
  ],
});

/**
 * The result of `onTrue(...operands)` or of `onFalse(...operands)`, by a condition that may be a tensor under `jit` or
 * `vmap`. Both must give the same structure, shapes and dtypes.
 * @group Control flow
 * @example
 * ```ts
 * import { cond, jit, neg, sqrt, type Tensor } from "cotangent";
 *
 * const f = jit((x: Tensor) => cond(x.greater(0), sqrt, neg, x));
 * console.log(f(9).item(), f(-2).item()); // 3 2
 * ```
 */
export function cond<Args extends unknown[] = Tensor[], Result = unknown>(
  predicate: Tensor | boolean | number,
  onTrue: (...operands: Args) => Result,
  onFalse: (...operands: NoInfer<Args>) => unknown,
  ...operands: NoInfer<ArgumentsLike<Args>>
): Tensors<Result> {
  checkFunction("cond", onTrue);
  checkFunction("cond", onFalse);
  const condition = toPredicate("cond", predicate);
  const [leaves, structure] = flattenCarry("cond", "operands", operands);
  const run = (branch: (...operands: Args) => unknown): unknown =>
    guarded("cond", () => branch(...(structure.build(leaves) as Args)));
  let resultTree!: TreeStructure;
  const first = (branch: (...operands: Args) => unknown): Tensor[] => {
    const [outputs, tree] = flattenCarry("cond", "the result", run(branch));
    resultTree = tree;
    return outputs;
  };
  const truth = truthOf(condition);
  const second = (): Tensor[] => leavesLike("cond", "the false branch's result", resultTree, run(onFalse));
  const outputs =
    truth === null
      ? condFlat(condition, [() => first(onTrue), second], () => resultTree.paths("the result"))
      : first(truth ? onTrue : onFalse);
  return resultTree.build(outputs) as Tensors<Result>;
}
