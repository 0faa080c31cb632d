/** Comparisons, logic and selection. */

import { checkSurplus } from "../core/checks.js";
import { withMask } from "../core/derivative.js";
import { apply } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { type Expr, isFloat, select } from "../kernels/expr.js";
import { type BinaryOperation, binary, elementwisePrimitive, type UnaryOperation, unary } from "./elementwise.js";
import { broadcastShapes, promote, toTensor } from "./operands.js";
import { ensureBroadcast, ensureDType } from "./structural.js";

const test = { domain: "any", isTest: true } as const;
const finite = (x: Expr): Expr => (isFloat(x.type) ? x.abs().lt(Infinity) : x.eq(x));

/**
 * Whether `a == b`.
 * @group Binary
 */
export const equal: BinaryOperation = binary("Equal", {
  ...test,
  kernel: (a, b) => a.eq(b),
  complex: ([a, b], [c, d]) => [a.eq(c).and(b.eq(d))],
});

/**
 * Whether `a != b`.
 * @group Binary
 */
export const notEqual: BinaryOperation = binary("NotEqual", {
  ...test,
  kernel: (a, b) => a.ne(b),
  complex: ([a, b], [c, d]) => [a.ne(c).or(b.ne(d))],
});

/**
 * Whether `a < b`.
 * @group Binary
 */
export const less: BinaryOperation = binary("Less", { ...test, kernel: (a, b) => a.lt(b) });

/**
 * Whether `a <= b`.
 * @group Binary
 */
export const lessEqual: BinaryOperation = binary("LessEqual", { ...test, kernel: (a, b) => a.le(b) });

/**
 * Whether `a > b`.
 * @group Binary
 */
export const greater: BinaryOperation = binary("Greater", { ...test, kernel: (a, b) => a.gt(b) });

/**
 * Whether `a >= b`.
 * @group Binary
 */
export const greaterEqual: BinaryOperation = binary("GreaterEqual", { ...test, kernel: (a, b) => a.ge(b) });

/**
 * Whether both are true. Any value but zero is true.
 * @group Binary
 */
export const logicalAnd: BinaryOperation = binary("LogicalAnd", {
  ...test,
  kernel: (a, b) => a.to("bool").and(b.to("bool")),
});

/**
 * Whether either is true. Any value but zero is true.
 * @group Binary
 */
export const logicalOr: BinaryOperation = binary("LogicalOr", {
  ...test,
  kernel: (a, b) => a.to("bool").or(b.to("bool")),
});

/**
 * Whether each element is false, or zero.
 * @group Unary
 */
export const logicalNot: UnaryOperation = unary("LogicalNot", { ...test, kernel: (x) => x.to("bool").not() });

/**
 * Whether each element is NaN.
 * @group Unary
 */
export const isNotANumber: UnaryOperation = unary("IsNaN", {
  ...test,
  kernel: (x) => x.isNaN(),
  complex: ([a, b]) => [a.isNaN().or(b.isNaN())],
});

/**
 * Whether each element is neither infinite nor NaN.
 * @group Unary
 */
export const isFiniteNumber: UnaryOperation = unary("IsFinite", {
  ...test,
  kernel: finite,
  complex: ([a, b]) => [finite(a).and(finite(b))],
});

function selectedMask(condition: Tensor, ofA: Tensor | null, ofB: Tensor | null): Tensor | null {
  if (ofB?.storage === 0) return ofA ? logicalAnd(condition, ofA) : condition;
  return ofA === ofB ? ofA : where(condition, ofA ?? true, ofB ?? true);
}

const wherePrimitive = elementwisePrimitive("Where", {
  kernel: () => select,
  linear: [[1, 2]],
  selects: true,
  masked: ([condition, a, b], [, ofA, ofB]) => withMask(where(condition, a, b), selectedMask(condition, ofA, ofB)),
  complex: ([condition], [a, b], [c, d]) => [select(condition, a, c), select(condition, b, d)],
  saves: { inputs: [0] },
  partials: [null, (t, [condition]) => where(condition, t, 0), (t, [condition]) => where(condition, 0, t)],
  forward: ([, da, db], { inputs: [condition] }) => [where(condition, da ?? 0, db ?? 0)],
  samples: [{ inputs: [{ shape: [5], dtype: "bool" }, { shape: [5] }, { shape: [5] }] }],
});

/**
 * `a` where `condition` is true, and `b` elsewhere.
 * Both sides are computed, but an element that is not taken has no part in any derivative, even if it is NaN or its slope
 * is infinite.
 * @group Binary
 * @example
 * ```ts
 * import { tensor, where } from "cotangent";
 *
 * const x = tensor([-1, 4]);
 * console.log(where(x.greater(0), x, 0)); // Tensor float32[2] [0, 4]
 * ```
 */
export function where(condition: TensorLike, a: TensorLike, b: TensorLike): Tensor {
  checkSurplus("where", arguments, 3);
  const operands = [ensureDType(toTensor("where", condition), "bool"), ...promote("where", [a, b], "any")];
  const shape = broadcastShapes("where", operands);
  return apply(
    wherePrimitive,
    operands.map((operand) => ensureBroadcast(operand, shape)),
    undefined,
  )[0];
}
