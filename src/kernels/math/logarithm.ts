/** Logarithms, from x = 2^k (1 + f) and log(1 + f) = 2 atanh(s), where s = f / (2 + f). */

import { type Expr, rarely, type ScalarFunction, scalarFunction, select } from "../expr.js";
import {
  addPairs,
  constantPair,
  multiplyPairs,
  orderedSum,
  type Pair,
  rounded,
  widenedProduct,
} from "./double-word.js";
import {
  byType,
  formatOf,
  fromExponent,
  minus,
  polynomial,
  square,
  type Table,
  topWord,
  withTopWord,
} from "./float.js";
import { LN2, LOG, LOG_PRECISE, LOG_UNIT, LOG10_E, TWO_THIRDS } from "./tables.js";

/** 2^k (1 + f), with 1 + f within a factor √2 of 1. */
interface Factored {
  readonly k: Expr;
  readonly f: Expr;
}

/** The i32 k of a normal `x`. Subtracting the bits of √½ makes the exponent carry at √2. */
function nearestExponent(x: Expr): Expr {
  return topWord(x)
    .sub(byType(x, 0x3f3504f3, 0x3fe6a09e))
    .shr(formatOf(x).exponentShift);
}

function factorNormal(x: Expr): Factored {
  const k = nearestExponent(x);
  return { k: k.to(x.type), f: withTopWord(x, topWord(x).sub(k.shl(formatOf(x).exponentShift))).sub(1) };
}

function factorPositive(x: Expr): Factored {
  const tiny = x.lt(2 ** -64);
  const { k, f } = factorNormal(select(tiny, x.mul(2 ** 64), x));
  return { k: select(tiny, k.sub(64), k), f };
}

/** log(1 + f). As 2s = f - sf, the rounding of `s` touches only the smaller term. */
function logNearOne(f: Expr, table: Table = LOG, s: Expr = f.div(f.add(2))): Expr {
  const z = square(s);
  return f.sub(s.mul(f.sub(z.mul(polynomial(z, table)))));
}

/** Also true of NaN. */
function isOutside(x: Expr, low: number, high: number): Expr {
  return x.atLeast(low).atMost(high).ne(x);
}

function withLimits(x: Expr, value: Expr): Expr {
  const limit = select(x.eq(0), x.like(-Infinity), select(x.lt(0), Number.NaN, x));
  return select(x.gt(0).and(x.lt(Infinity)), value, limit);
}

function logarithm(name: string, combine: (parts: Factored) => Expr): (x: Expr) => Expr {
  const anyInput: ScalarFunction = { name: `${name}Unusual`, body: (x) => withLimits(x, combine(factorPositive(x))) };
  return scalarFunction(name, (x: Expr): Expr => {
    const { bias, largest } = formatOf(x);
    return rarely(isOutside(x, 2 ** (1 - bias), largest), anyInput, [x], combine(factorNormal(x)));
  });
}

function naturalLog({ k, f }: Factored): Expr {
  return k.mulAdd(Math.LN2, logNearOne(f));
}

/** log(x) for a finite x > 0, with about 10 bits more than one word holds. */
export function preciseLog(x: Expr): Pair {
  const { k, f } = factorPositive(x);
  const [divisor, divisorLow] = orderedSum(x.like(2), f);
  const high = f.div(divisor);
  const [product, productLow] = widenedProduct(high, divisor);
  const s: Pair = [high, f.sub(product).sub(productLow).sub(high.mul(divisorLow)).div(divisor)];
  const z = multiplyPairs(s, s);
  const series = addPairs(constantPair(x, TWO_THIRDS), [z[0].mul(polynomial(z[0], LOG_PRECISE)), x.like(0)]);
  const fraction = addPairs([s[0].mul(2), s[1].mul(2)], multiplyPairs(multiplyPairs(z, s), series));
  const [ln2, ln2Low] = constantPair(x, LN2);
  return addPairs(orderedSum(k.mul(ln2), k.mul(ln2Low)), fraction);
}

/** log(1 + x) for 0 ≤ x ≤ 1, which needs no reduction and no guard. */
export function log1pOfUnit(x: Expr): Expr {
  // Rounding a negligible x to 0 keeps its square from going subnormal, which is slow.
  const flushed = x.add(2 ** -30).sub(2 ** -30);
  return logNearOne(x, LOG_UNIT, flushed.div(x.add(2)));
}

export const log = logarithm("log", naturalLog);

export const log2 = logarithm("log2", ({ k, f }) => k.add(logNearOne(f).mul(Math.LOG2E)));

/** Two words make it exact at powers of ten. */
export const log10 = scalarFunction(
  "log10",
  (x: Expr): Expr => withLimits(x, rounded(multiplyPairs(preciseLog(x), constantPair(x, LOG10_E)))),
);

const log1pUnusual: ScalarFunction = {
  name: "log1pUnusual",
  body: (sum) => withLimits(sum, naturalLog(factorNormal(sum))),
};

export const log1p = scalarFunction("log1p", (x: Expr): Expr => {
  // The rounded sum gives only the exponent: f comes from x itself, and keeps all its bits.
  const sum = x.add(1);
  const negatedK = minus(0, nearestExponent(sum));
  const shrink = fromExponent(x, negatedK.add(formatOf(x).bias));
  const f = x.mul(shrink).sub(minus(1, shrink));
  // Subtracting, here and above, keeps the sign of -0.
  const usual = logNearOne(f).sub(negatedK.to(x.type).mul(Math.LN2));
  return rarely(isOutside(sum, 2 ** -100, 2 ** 100), log1pUnusual, [sum], usual);
});
