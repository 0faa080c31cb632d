/** The logarithm of the gamma function, and its derivatives. Negative arguments are reflected, out of line. */

import { type Expr, rarely, type ScalarFunction, scalarFunction, select } from "../expr.js";
import { constantPair } from "./double-word.js";
import { expm1 } from "./exponential.js";
import { byType, flipSign, formatOf, horner, minus, NEGLIGIBLE, over, rational, square } from "./float.js";
import { log, log1p } from "./logarithm.js";
import { DIGAMMA_BOTTOM, DIGAMMA_ROOT, DIGAMMA_TOP, LGAMMA_BOTTOM, LGAMMA_TOP } from "./tables.js";
import { sinCosPi } from "./trigonometric.js";

/** B₂, B₄, ... */
const BERNOULLI = [1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510];

/** Where the fits end and the asymptotic series begin. */
const ASYMPTOTIC = 10;

/** The sum of weight(n) Bₙ / x^(n - 2) over even n ≥ 2. */
function bernoulliSeries(inverse: Expr, weight: (n: number) => number): Expr {
  const terms = BERNOULLI.slice(0, byType(inverse, 4, 8)).map((b, i) => b * weight(2 * i + 2));
  return horner(square(inverse), terms);
}

function lgammaPositive(x: Expr): Expr {
  const logX = log(x);
  const inverse = over(1, x);
  const series = inverse.mul(bernoulliSeries(inverse, (n) => 1 / (n * (n - 1))));
  const stirling = x.sub(0.5).mul(logX.sub(1)).add(series.add(0.4189385332046727));
  // Both roots are factored out, so they cost no accuracy. Below 1, Γ(x) = Γ(1 + x) / x.
  const small = x.lt(1);
  const t = select(small, x, x.sub(1));
  const fitted = t.mul(t.sub(1)).mul(rational(t, LGAMMA_TOP, LGAMMA_BOTTOM));
  // Adding 0 makes lgamma(1) a positive zero.
  return select(x.lt(ASYMPTOTIC), fitted.sub(select(small, logX, 0)).add(0), stirling);
}

/** Below minus this, no float is near a root of lgamma. */
const LAST_ROOT = 20;

const lgammaNegative: ScalarFunction = {
  name: "lgammaNegative",
  body: (x) => {
    const reflected = log(over(Math.PI, x.mul(sinCosPi(x).sine).abs())).sub(lgammaPositive(x.abs()));
    // Near its roots the two terms above cancel. There, Γ(x) = Γ(x + 1) / x is applied until the argument passes 1.
    let shifted = x;
    let product = x.like(1);
    for (let step = 0; step <= LAST_ROOT; step++) {
      product = select(shifted.lt(1), product.mul(shifted), product);
      shifted = select(shifted.lt(1), shifted.add(1), shifted);
    }
    const recurred = lgammaPositive(shifted.abs()).sub(log(product.abs()));
    return select(x.floor().eq(x), Infinity, select(x.gt(-LAST_ROOT), recurred, reflected));
  },
};

export const lgamma = scalarFunction(
  "lgamma",
  (x: Expr): Expr => rarely(x.lt(-NEGLIGIBLE), lgammaNegative, [x], lgammaPositive(x.abs())),
);

/** Also right just below 0. */
function digammaPositive(x: Expr): Expr {
  const inverse = over(1, x);
  const series = inverse.mul(inverse.mul(bernoulliSeries(inverse, (n) => 1 / n)).add(0.5));
  const [root, rootLow] = constantPair(x, DIGAMMA_ROOT);
  const fitted = x
    .sub(root)
    .sub(rootLow)
    .mul(rational(x, DIGAMMA_TOP, DIGAMMA_BOTTOM))
    .div(x);
  return select(x.lt(ASYMPTOTIC), fitted, log(x.atLeast(1)).sub(series));
}

const digammaNegative: ScalarFunction = {
  name: "digammaNegative",
  body: (x) => {
    // π cot(πx) = 1/d + ψ(1 - d) - ψ(1 + d), where d is the exact offset from the nearest pole.
    const d = x.sub(x.nearest());
    const smooth = digammaPositive(d.add(1)).sub(digammaPositive(minus(1, d)));
    return select(d.eq(0), Number.NaN, digammaPositive(minus(1, x)).sub(over(1, d)).add(smooth));
  },
};

export const digamma = scalarFunction(
  "digamma",
  (x: Expr): Expr => rarely(x.lt(-NEGLIGIBLE), digammaNegative, [x], digammaPositive(x)),
);

function wholePower(x: Expr, exponent: number): Expr {
  if (exponent === 1) return x;
  const even = square(wholePower(x, exponent >> 1));
  return exponent % 2 === 1 ? even.mul(x) : even;
}

/** order! times the sum of (x + k)^-(order + 1) over k ≥ 0: some terms directly, the rest by Euler and Maclaurin. */
function hurwitzSum(order: number, x: Expr): Expr {
  // The factorial goes inside the powers as its root, so that neither overflows while their product is finite.
  let logFactorial = 0;
  for (let i = 2; i <= order; i++) logFactorial += Math.log(i);
  const root = Math.fround(Math.exp(logFactorial / (order + 1)));
  let leftover = 1 / root;
  for (let low = 1, high = order; low <= high; ) leftover *= (leftover < 1 ? high-- : low++) / root;

  const direct = byType(x, 6, 12);
  const end = x.add(direct);
  const inverse = over(1, end);
  const series = bernoulliSeries(inverse, (n) => {
    let weight = 1 / n;
    for (let i = 1; i < n; i++) weight *= (order + i) / i;
    return weight;
  });
  const bracket = inverse.mul(inverse.mul(series).add(0.5)).add(1 / order);
  // The series diverges only where the tail is negligible, but a negative tail could still overflow into NaN.
  let sum = wholePower(over(root, end), order).mul(bracket.atLeast(2 ** -100).mul(root));
  for (let k = direct - 1; k >= 0; k--) sum = sum.add(wholePower(over(root, k === 0 ? x : x.add(k)), order + 1));
  return sum.mul(leftover);
}

/** The derivative of digamma of this order, which is at least 1. */
export function polygamma(order: number): (x: Expr) => Expr {
  if (!Number.isInteger(order) || order < 1) {
    throw new RangeError(`polygamma: the order must be a whole number of at least 1, not ${order}`);
  }
  const odd = order % 2 === 1;
  const negative: ScalarFunction = {
    name: `polygamma${order}Negative`,
    body: (x) => {
      // The sum over all whole k has period 1; the terms below x are then taken off it.
      const offset = x.sub(x.nearest());
      const gap = offset.abs();
      const nearest = hurwitzSum(order, gap);
      // Smaller sums are kept finite, so that an overflow of the nearest never meets another infinity.
      const lesser = (from: Expr): Expr => hurwitzSum(order, from).atMost(formatOf(x).largest);
      if (odd) return nearest.sub(lesser(minus(1, x))).add(hurwitzSum(order, minus(1, gap)));
      const next = lesser(gap.add(1));
      // The terms of the two nearest poles cancel halfway between them, so their difference is taken as a ratio.
      const share = expm1(log1p(gap.mul(2).sub(1).div(minus(1, gap))).mul(order + 1)).neg();
      const periodic = select(
        gap.eq(0.5),
        0,
        nearest
          .sub(next)
          .mul(share)
          .add(next.sub(lesser(minus(2, gap)))),
      );
      return select(
        gap.eq(0),
        Number.NaN,
        flipSign(periodic, offset)
          .add(lesser(minus(1, x)))
          .neg(),
      );
    },
  };
  return scalarFunction(`polygamma${order}`, (x: Expr): Expr => {
    const sum = hurwitzSum(order, x);
    return rarely(x.lt(0), negative, [x], odd ? sum : sum.neg());
  });
}
