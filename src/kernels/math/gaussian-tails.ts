/** The normal distribution far from its centre, where its probabilities underflow or cancel. */

import { type Expr, rarely, type ScalarFunction, scalarFunction, select } from "../expr.js";
import { widenedProduct } from "./double-word.js";
import { expm1, expOfPair } from "./exponential.js";
import { byType, horner, minus, over, rational, square } from "./float.js";
import { normalCdf } from "./gaussian.js";
import { log, log1p } from "./logarithm.js";
import { ERFINV_BOTTOM, ERFINV_TOP, NORMAL_TAIL_BOTTOM, NORMAL_TAIL_TOP } from "./tables.js";

const SQRT_PI = 1.772453850905516;

/** e^(x²) erfc(x) for x ≥ 0: the fit of the normal tail, and then the asymptotic series. */
function scaledTail(x: Expr): Expr {
  const limit = byType(x, 10, 27);
  const fitted = rational(x.atMost(limit).mul(Math.SQRT2), NORMAL_TAIL_TOP, NORMAL_TAIL_BOTTOM).mul(2);
  const inverse = over(1, x.atLeast(limit));
  const series = horner(
    square(inverse)
      .atLeast(2 ** -80)
      .mul(-0.5),
    [1, 1, 3, 15, 105, 945, 10395, 135135],
  );
  return select(x.lt(limit), fitted, series.div(SQRT_PI).mul(inverse));
}

const erfcx = scalarFunction("erfcx", (x: Expr): Expr => {
  const size = x.abs().atMost(30);
  const tail = scaledTail(x.abs());
  return select(x.lt(0), expOfPair(widenedProduct(size, size)).mul(2).sub(tail), tail);
});

/**
 * The derivative of this order of e^(x²) erfc(x). Successive ones obey y[n + 1] = 2x y[n] + 2n y[n - 1], which cancels for
 * x above 0. There their ratios come from running it backwards, as a continued fraction.
 */
export const scaledErfc = (order: number): ((x: Expr) => Expr) =>
  order === 0
    ? erfcx
    : scalarFunction(`erfcx${order}`, (x: Expr): Expr => {
        const [value, twice] = [erfcx(x), x.add(x)];
        let [before, near] = [value, twice.mul(value).sub(2 / SQRT_PI)];
        for (let n = 1; n < order; n++) [before, near] = [near, twice.mul(near).add(before.mul(2 * n))];
        const start = 1.5;
        const depth = Math.ceil((Math.sqrt(order) + byType(x, 12, 30) / (2 * Math.SQRT2 * start)) ** 2);
        const far = x.atLeast(start);
        // The fraction's tail is about its fixed point.
        let ratio = over(
          2 * depth,
          far.add(
            square(far.atMost(2 ** 40))
              .add(2 * depth)
              .sqrt(),
          ),
        );
        let product = value;
        for (let n = depth - 1; n >= 1; n--) {
          ratio = over(n, ratio.mul(0.5).add(far));
          if (n <= order) product = product.mul(ratio.neg());
        }
        return select(x.lt(start), near, product);
      });

export const logNormalCdf = scalarFunction("logNormalCdf", (x: Expr): Expr => {
  const left = log(scaledTail(x.abs().mul(Math.SQRT1_2)).mul(0.5)).sub(x.mul(0.5).mul(x));
  return select(x.lt(0), left, log1p(normalCdf(x.neg()).neg()));
});

/** Newton's method from the leading terms of the tail's expansion. */
const deepQuantile: ScalarFunction = {
  name: "deepQuantile",
  body(depth) {
    const w = depth.add(Math.LN2);
    let x = w.sub(log(w.mul(4 * Math.PI)).mul(0.5)).sqrt();
    for (let step = 0; step < 3; step++) {
      const tail = scaledTail(x);
      x = x.add(
        log(tail)
          .sub(square(x))
          .add(depth)
          .mul(tail)
          .mul(SQRT_PI / 2),
      );
    }
    // Past this, the first guess is exact, and its square could overflow.
    return select(w.gt(2 ** 70), w.sqrt(), x);
  },
};

/** The x ≥ 0 at which erfc(x) is e^-depth. */
function erfcInverse(depth: Expr): Expr {
  const limit = byType(depth, 17, 37);
  return rarely(
    depth.gt(limit),
    deepQuantile,
    [depth],
    depth.mul(rational(depth.atMost(limit), ERFINV_TOP, ERFINV_BOTTOM)),
  );
}

const signedQuantile = (depth: Expr, isLeft: Expr): Expr =>
  erfcInverse(depth).mul(select(isLeft, depth.like(-Math.SQRT2), Math.SQRT2));

export const normalQuantile = scalarFunction(
  "normalQuantile",
  (p: Expr): Expr => signedQuantile(minus(0, log(select(p.lt(0.5), p, minus(1, p)).mul(2))), p.lt(0.5)),
);

/** The quantile at e^x. */
export const normalQuantileOfLog = scalarFunction("normalQuantileOfLog", (x: Expr): Expr => {
  const isLeft = x.lt(-Math.LN2);
  return signedQuantile(minus(0, select(isLeft, x.add(Math.LN2), log(expm1(x).mul(-2)))), isLeft);
});
