/** The error function and the normal distribution. */

import { type Expr, scalarFunction, select } from "../expr.js";
import { halves } from "./double-word.js";
import { decayLimit, reduceExp, scaleDown } from "./exponential.js";
import { byType, flipSign, minus, polynomial, rational, square } from "./float.js";
import { log1p } from "./logarithm.js";
import { ERF, ERFINV_BOTTOM, ERFINV_TOP, NORMAL_TAIL_BOTTOM, NORMAL_TAIL_TOP } from "./tables.js";

/** |x|, stopped where e^(-rate x²) has become exactly 0. */
function distance(x: Expr, rate: number): Expr {
  return x.abs().atMost(Math.sqrt((0.2 - decayLimit(x)) / rate));
}

/** factor · e^(-rate x²). The square is kept in two words, since the exponential magnifies its rounding x² times. */
function timesBell(factor: Expr, x: Expr, rate: number): Expr {
  const a = distance(x, rate);
  const [high, low] = halves(a);
  const { k, q } = reduceExp(square(high).mul(-rate), low.mul(a.add(high)).mul(-rate));
  return scaleDown(factor.mulAdd(q, factor), k);
}

export const normalPdf = scalarFunction("normalPdf", (x: Expr): Expr => timesBell(x.like(0.3989422804014327), x, 0.5));

export const normalCdf = scalarFunction("normalCdf", (x: Expr): Expr => {
  const tail = timesBell(rational(distance(x, 0.5), NORMAL_TAIL_TOP, NORMAL_TAIL_BOTTOM), x, 0.5);
  return select(x.lt(0), tail, minus(1, tail));
});

export const erfc = scalarFunction("erfc", (x: Expr): Expr => {
  const tail = timesBell(rational(distance(x, 1).mul(Math.SQRT2), NORMAL_TAIL_TOP, NORMAL_TAIL_BOTTOM).mul(2), x, 1);
  return select(x.lt(0), minus(2, tail), tail);
});

/** As u / √(1 + u²), which is odd, never passes 1, and lets one polynomial serve the whole line. */
export const erf = scalarFunction("erf", (x: Expr): Expr => {
  const limit = byType(x, 4.25, 6.125);
  const t = x.atLeast(-limit).atMost(limit);
  const u = t.add(t.mul(polynomial(square(t), ERF)));
  return u.div(square(u).add(1).sqrt());
});

export const erfinv = scalarFunction("erfinv", (x: Expr): Expr => {
  const w = log1p(x.abs().neg()).neg();
  return flipSign(w.mul(rational(w.atMost(byType(x, 17, 37)), ERFINV_TOP, ERFINV_BOTTOM)), x);
});
