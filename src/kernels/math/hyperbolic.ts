/** Hyperbolic functions and their inverses. */

import { type Expr, scalarFunction, select } from "../expr.js";
import { clampExponent, expm1, reduceDecay, reduceExp, scale, scaleDown, smallPowerOfTwo } from "./exponential.js";
import { flipSign, minus, over, square } from "./float.js";
import { log1p } from "./logarithm.js";

/** e^|x| / 2, which is finite for a little longer than e^|x|. */
function halfExp(x: Expr): Expr {
  const { k, q } = reduceExp(clampExponent(x.abs()));
  return scale(q.add(1), k, -1);
}

export const sinh = scalarFunction("sinh", (x: Expr): Expr => {
  const m = expm1(x.abs());
  const moderate = m.add(m.div(m.add(1))).mul(0.5);
  return flipSign(select(x.abs().lt(20), moderate, halfExp(x)), x);
});

export const cosh = scalarFunction("cosh", (x: Expr): Expr => {
  const half = halfExp(x);
  return half.add(over(0.25, half));
});

export const tanh = scalarFunction("tanh", (x: Expr): Expr => {
  const { k, q } = reduceDecay(x);
  const power = smallPowerOfTwo(k);
  // 1 - e^(-2|x|), without cancellation near 0.
  const rise = minus(1, power).sub(power.mul(q));
  return flipSign(rise.div(minus(2, rise)), x);
});

/** 1 / cosh(x)² = 4e / (1 + e)² with e = e^(-2|x|), the exponential that `tanh` uses. */
export const sech2 = scalarFunction("sech2", (x: Expr): Expr => {
  const { k, q } = reduceDecay(x);
  const e = scaleDown(q.add(1), k);
  return scaleDown(q.add(1), k, 2).div(e.mulAdd(e.add(2), 1));
});

/** Past this, asinh(x) and acosh(x) are log(x) + ln 2, and squaring x is not safe. */
const LARGE = 2 ** 60;

function logOfSum(x: Expr, sumMinusOne: Expr): Expr {
  const large = x.gt(LARGE);
  return log1p(select(large, x, sumMinusOne)).add(select(large, x.like(Math.LN2), 0));
}

export const asinh = scalarFunction("asinh", (x: Expr): Expr => {
  const z = square(x);
  return flipSign(logOfSum(x.abs(), x.abs().add(z.div(z.add(1).sqrt().add(1)))), x);
});

export const acosh = scalarFunction("acosh", (x: Expr): Expr => {
  const t = x.atLeast(0).sub(1);
  return logOfSum(x, t.add(square(t).add(t.add(t)).sqrt()));
});

export const atanh = scalarFunction("atanh", (x: Expr): Expr => {
  const a = x.abs();
  const ratio = select(a.lt(0.5), a.add(square(a).div(minus(1, a))), a.div(minus(1, a)));
  return flipSign(log1p(ratio.mul(2)).mul(0.5), x);
});
