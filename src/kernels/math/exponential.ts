/** The exponential, and the reduction e^x = 2^k (1 + q) on which its relatives are built. */

import { type Expr, scalarFunction, select } from "../expr.js";
import { orderedSum, type Pair } from "./double-word.js";
import { entries, formatOf, fromExponent, lowBits, NEGLIGIBLE, polynomial, powerOfTwo, square } from "./float.js";
import { EXP, LN2 } from "./tables.js";

/** 2^k (1 + q), with k whole and 1 + q within a factor √2 of 1. */
interface Reduced {
  readonly k: Expr;
  readonly q: Expr;
}

/** x = k ln 2 + exact - excess. */
function splitArgument(x: Expr): { k: Expr; exact: Expr; excess: Expr } {
  const [high, low] = entries(x, LN2);
  const k = x.mul(Math.LOG2E).nearest();
  return { k, exact: k.mulAdd(-high, x), excess: k.mul(low) };
}

/** e^r - 1 - r */
function curvature(r: Expr): Expr {
  return square(r).mul(polynomial(r, EXP));
}

/** e^(x + correction), for a bounded `x` and a correction far below 1. */
export function reduceExp(x: Expr, correction?: Expr): Reduced {
  const { k, exact, excess } = splitArgument(x);
  const r = correction ? exact.sub(excess.sub(correction)) : k.mulAdd(-entries(x, LN2)[1], exact);
  return { k, q: square(r).mulAdd(polynomial(r, EXP), r) };
}

/** Bounds `x` for `scale`. At the lower bound a factor is exactly 0, so masked logits meet no slow underflow. */
export function clampExponent(x: Expr): Expr {
  const { bias } = formatOf(x);
  return x.atLeast(-2 * bias * Math.LN2).atMost((bias + 4) * Math.LN2);
}

/** value · 2^(k + offset). Two factors reach the subnormals and the last binade, with one rounding. */
export function scale(value: Expr, k: Expr, offset = 0): Expr {
  const both = lowBits(k, 2 * formatOf(k).bias + offset);
  const half = both.shr(1);
  return value.mul(fromExponent(k, half)).mul(fromExponent(k, both.sub(half)));
}

const HEADROOM = 64;

/** The least argument for `scaleDown`, where its factor is exactly 0. */
export function decayLimit(x: Expr): number {
  return -(formatOf(x).bias + HEADROOM) * Math.LN2;
}

/** value · 2^(k + offset) for k ≤ 0, which is cheaper than `scale`. */
export function scaleDown(value: Expr, k: Expr, offset = 0): Expr {
  return value.mul(powerOfTwo(k, HEADROOM)).mul(2 ** (offset - HEADROOM));
}

/** 2^k for k ≤ 0, from the factor that `scaleDown` uses. */
export function smallPowerOfTwo(k: Expr): Expr {
  return powerOfTwo(k, HEADROOM).mul(2 ** -HEADROOM);
}

/** e^(-2|x|). Functions that call this on the same `x` share the work within a kernel. */
export function reduceDecay(x: Expr): Reduced {
  return reduceExp(x.abs().mul(-2).atLeast(decayLimit(x)));
}

/** e^(high + low), within half an ulp before the last rounding, so that a representable result is exact. */
export function expOfPair([high, low]: Pair): Expr {
  const x = clampExponent(high);
  const { k, exact, excess } = splitArgument(x);
  const [r, rLow] = orderedSum(exact, select(x.eq(high), low, 0).sub(excess));
  const [sum, error] = orderedSum(x.like(1), r);
  return scale(sum.add(error.add(rLow.mul(sum)).add(curvature(r))), k);
}

export const exp = scalarFunction("exp", (x: Expr): Expr => {
  const { k, q } = reduceExp(clampExponent(x));
  return scale(q.add(1), k);
});

export const expm1 = scalarFunction("expm1", (x: Expr): Expr => {
  const { k, q } = reduceExp(x.atLeast(-40).atMost((formatOf(x).bias + 1.25) * Math.LN2));
  // Working at half size keeps the power of two finite in the last binade.
  const half = powerOfTwo(k, -1);
  return select(x.abs().lt(NEGLIGIBLE), x, half.mul(q).add(half.sub(0.5)).mul(2));
});
