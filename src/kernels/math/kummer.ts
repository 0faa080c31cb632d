/** Kummer's function, of which the scaled Bessel functions and all their derivatives are cases. */

import { type Expr, scalarFunction, select } from "../expr.js";
import { exp } from "./exponential.js";
import { byType, horner, over } from "./float.js";

export interface KummerParams {
  /** Half an odd number. */
  readonly a: number;
  /** A whole number above `a`. */
  readonly b: number;
}

/** Of a whole number, or of half an odd one. */
const gammaOf = (x: number): number => (x === 1 ? 1 : x === 0.5 ? Math.sqrt(Math.PI) : (x - 1) * gammaOf(x - 1));

/** M(a, b, -2x) for x ≥ 0: e^-2x times a series of positive terms, and further out the asymptotic series. */
export const kummer = ({ a, b }: KummerParams): ((x: Expr) => Expr) =>
  scalarFunction(`kummer ${a} ${b}`, (x: Expr): Expr => {
    const [reach, precision] = [byType(x, 9, 19) + 2 * a, byType(x, 2 ** -27, 2 ** -56)];
    // The variable of each series is scaled by a power of two, so that its coefficients stay in range.
    const unit = byType(x, 8, 16);
    const rising = [1];
    for (let n = 0, term = 1, total = 1; term > precision * total; n++) {
      const ratio = (2 * (b - a + n)) / ((b + n) * (n + 1));
      rising.push(rising[n] * ratio * unit);
      term *= ratio * reach;
      total += term;
    }
    const falling = [gammaOf(b) / gammaOf(b - a) / 2 ** a];
    for (let n = 0, term = 1; Math.abs(term) > precision && n + a < 2 * reach; n++) {
      const ratio = ((a + n) * (a - b + 1 + n)) / (2 * (n + 1));
      falling.push((falling[n] * ratio) / unit);
      term *= ratio / reach;
    }
    const [near, far] = [x.atMost(reach), x.atLeast(reach)];
    let tail = horner(over(unit, far), falling).div(far.sqrt());
    for (let power = 1; power < a; power++) tail = tail.div(far);
    return select(x.lt(reach), horner(near.div(unit), rising).mul(exp(near.mul(-2))), tail);
  });
