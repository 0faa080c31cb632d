/** The logistic family. All of it comes from e^-|x|, which cannot overflow and is computed once per kernel. */

import { type Expr, scalarFunction, select } from "../expr.js";
import { reduceDecay, scaleDown } from "./exponential.js";
import { log1pOfUnit } from "./logarithm.js";

function decay(x: Expr): Expr {
  // Halving first makes this the very exponential in sech2(x · 0.5), the slope of the sigmoid.
  const { k, q } = reduceDecay(x.mul(0.5));
  return scaleDown(q.add(1), k);
}

export const sigmoid = scalarFunction("sigmoid", (x: Expr): Expr => {
  const e = decay(x);
  return select(x.ge(0), 1, e).div(e.add(1));
});

export const softplus = scalarFunction("softplus", (x: Expr): Expr => x.atLeast(0).add(log1pOfUnit(decay(x))));

export const logAddExp = scalarFunction("logAddExp", (a: Expr, b: Expr): Expr => {
  // Equal infinities have no difference.
  const gap = select(a.eq(b), 0, a.sub(b));
  return a.atLeast(b).add(log1pOfUnit(decay(gap)));
});
