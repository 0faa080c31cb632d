/** The whole parts, signs and neighbours of numbers. */

import { checkReal, checkSurplus } from "../core/checks.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { isHalf } from "../core/type.js";
import { constant, type Expr, fromWords, isFloat, select } from "../kernels/expr.js";
import { topWord } from "../kernels/math/float.js";
import * as math from "../kernels/math/index.js";
import { neg } from "./arithmetic.js";
import { type BinaryOperation, binary, type UnaryOperation, unary } from "./elementwise.js";
import { equal, where } from "./logic.js";
import { promote, promoteAndBroadcast } from "./operands.js";

/**
 * Rounds towards zero.
 * @group Unary
 */
export const trunc: UnaryOperation = unary("Trunc", {
  domain: "number",
  kernel: (x) => (isFloat(x.type) ? x.trunc() : x),
});

function flooredQuotient(a: Expr, b: Expr): Expr {
  if (!isFloat(a.type)) {
    const rest = a.rem(b);
    return a.div(b).sub(
      rest
        .ne(0)
        .and(rest.lt(0).xor(b.lt(0)))
        .to(a.type),
    );
  }
  // The quotient may have rounded up to a whole number, and the exact remainder tells.
  const [quotient, rest] = [a.div(b), math.mod(a, b)];
  // Only an infinite divisor of the other sign leaves an infinite remainder.
  const exact = select(rest.abs().eq(Infinity), -1, a.sub(rest).div(b).nearest());
  return select(
    exact.abs().lt(Infinity).and(exact.ne(0)),
    exact,
    select(exact.eq(0), math.copySign(exact, quotient), quotient.floor()),
  );
}

/**
 * `a / b` rounded down, so that it goes with {@link mod}. Integers stay integers, and give 0 for a divisor of 0.
 * @group Binary
 * @example
 * ```ts
 * import { floorDivide } from "cotangent";
 *
 * console.log(floorDivide([7, -7], 2).toArray()); // [ 3, -4 ]
 * ```
 */
export const floorDivide: BinaryOperation = binary("FloorDivide", {
  domain: "number",
  kernel: flooredQuotient,
  ranges: [
    [-6, 6],
    [1, 4],
  ],
});

/**
 * Whether the sign bit is set, as it is for -0.
 * @group Unary
 */
export const signbit: UnaryOperation = unary("Signbit", {
  domain: "any",
  isTest: true,
  kernel: (x) => (isFloat(x.type) ? topWord(x) : x).lt(0),
});

/**
 * The size of `a` with the sign of `b`. At an `a` of 0, the slope follows the sign of that zero.
 * @group Binary
 */
export function copysign(a: TensorLike, b: TensorLike): Tensor {
  checkSurplus("copysign", arguments, 2);
  const [value, other] = promoteAndBroadcast("copysign", [a, b], "float");
  return where(equal(signbit(checkReal("copysign", value)), signbit(other)), value, neg(value));
}

/**
 * Whether an element, or either part of a complex one, is infinite.
 * @group Unary
 */
export const isInf: UnaryOperation = unary("IsInf", {
  domain: "any",
  isTest: true,
  kernel: (x) => (isFloat(x.type) ? x.abs().eq(Infinity) : x.ne(x)),
  complex: ([a, b]) => [a.abs().eq(Infinity).or(b.abs().eq(Infinity))],
});

/** The next float from `x` towards `target`: their bits count up with their size. */
function neighbour(x: Expr, target: Expr): Expr {
  const grows = x.lt(target).eq(x.gt(0)).or(x.eq(0));
  const start = select(x.eq(0), math.copySign(x, target), x);
  const step = select(grows, constant("i32", 1), -1);
  const low = (x.type === "f32" ? start.bitcast("i32") : start.lowWord()).add(step);
  const carries = low.eq(select(grows, low.like(0), -1));
  const next = x.type === "f32" ? low.bitcast("f32") : fromWords(start.highWord().add(select(carries, step, 0)), low);
  return select(x.isNaN().or(target.isNaN()), Number.NaN, select(x.eq(target), target, next));
}

const stepTowards = binary("Nextafter", { kernel: neighbour, partials: [(t) => t, null] });

/**
 * The next float32 or float64 after `a` in the direction of `b`. Its slope by `a` is 1.
 * @group Binary
 */
export function nextafter(a: TensorLike, b: TensorLike): Tensor {
  checkSurplus("nextafter", arguments, 2);
  const [x, target] = promote("nextafter", [a, b], "float");
  if (isHalf(x)) throw new TypeError(`nextafter: ${x.dtype} is not supported; give float32 or float64`);
  return stepTowards(x, target);
}
