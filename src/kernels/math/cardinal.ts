/** The cardinal sine and its derivatives. */

import { type Expr, scalarFunction, select } from "../expr.js";
import { byType, horner, square } from "./float.js";
import { sinCosPi } from "./trigonometric.js";

/** The derivative of this order of sin(πx) / (πx). */
export const sinc = (order: number): ((x: Expr) => Expr) =>
  scalarFunction(`sinc${order}`, (x: Expr): Expr => {
    const t = x.mul(Math.PI);
    const { sine, cosine } = sinCosPi(x);
    // Each step of the recurrence cancels for small t, so the series reaches further for higher orders.
    let far = sine.div(t);
    for (let k = 1; k <= order; k++) {
      const wave = k % 2 ? cosine : sine;
      far = (k % 4 < 2 ? wave : wave.neg()).sub(far.mul(k)).div(t);
    }
    const reach = 1 + order / 2;
    // The terms are ±t^n / (n! (n + order + 1)), for the n of the order's parity.
    const terms: number[] = [];
    for (let n = order % 2, factor = 1; factor * reach ** n > byType(x, 2 ** -28, 2 ** -57); n += 2) {
      terms.push((((n + order) % 4 ? -factor : factor) * reach ** (n - (order % 2))) / (n + order + 1));
      factor /= (n + 1) * (n + 2);
    }
    const even = horner(square(t).div(reach ** 2), terms);
    const value = select(t.abs().lt(reach), order % 2 ? even.mul(t) : even, far);
    return select(t.abs().eq(Infinity), 0, value.mul(Math.PI ** order));
  });
