/** The logarithm of the gamma function, and its derivatives. Negative arguments are reflected, out of line. */

import { type Expr, rarely, type ScalarFunction, scalarFunction, select } from "../expr.js";
import { constantPair } from "./double-word.js";
import { byType, flipSign, horner, minus, NEGLIGIBLE, over, rational, square } from "./float.js";
import { log } from "./logarithm.js";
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

const lgammaNegative: ScalarFunction = {
  name: "lgammaNegative",
  body: (x) => {
    const reflected = log(over(Math.PI, x.mul(sinCosPi(x).sine).abs())).sub(lgammaPositive(x.abs()));
    return select(x.floor().eq(x), Infinity, reflected);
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
    const { sine, cosine } = sinCosPi(x);
    return select(x.floor().eq(x), Number.NaN, digammaPositive(minus(1, x)).sub(cosine.mul(Math.PI).div(sine)));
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
  let sum = wholePower(over(root, end), order).mul(bracket.mul(root));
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
      const [near, far, below] = [offset.abs(), minus(1, offset.abs()), minus(1, x)].map((a) => hurwitzSum(order, a));
      if (odd) return near.add(far).sub(below);
      const periodic = select(offset.abs().eq(0.5), 0, flipSign(near.sub(far), offset));
      return select(offset.eq(0), Number.NaN, periodic.add(below).neg());
    },
  };
  return scalarFunction(`polygamma${order}`, (x: Expr): Expr => {
    const sum = hurwitzSum(order, x);
    return rarely(x.lt(0), negative, [x], odd ? sum : sum.neg());
  });
}
