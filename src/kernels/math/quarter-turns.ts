/** Reduces an angle to a whole number of quarter turns and a remainder of at most π/4. */

import { type Expr, select } from "../expr.js";
import { constantPair, halves, multiplyPairs, orderedSum, rounded } from "./double-word.js";
import { byType, entries, formatOf } from "./float.js";
import { HALF_PI, HALF_PI_PIECES, TWO_OVER_PI } from "./tables.js";

/** The angle k π/2 + r. Only k modulo 4 matters. */
export interface Angle {
  readonly k: Expr;
  readonly r: Expr;
}

/** The largest argument for `reduceModerate`. */
export function moderateLimit(x: Expr): number {
  return 1.5 * 2 ** byType(x, 12, 22);
}

/** Cody and Waite's method: subtracts π/2 in pieces so short that their multiples are exact. */
export function reduceModerate(x: Expr): Angle {
  const k = x.mul(2 / Math.PI).nearest();
  return { k, r: entries(x, HALF_PI_PIECES).reduce((r, piece) => k.mulAdd(-piece, r), x) };
}

/** The nearest multiple of a power of two. */
export function roundTo(x: Expr, unit: number): Expr {
  return x
    .mul(1 / unit)
    .nearest()
    .mul(unit);
}

/** Enough digits of 2/π for the float that comes closest to a multiple of π/2. */
const WINDOW = 8;

/**
 * Exact products whose sum is x · 2/π modulo 4. Leading digits of 2/π add only whole turns to a large x, and are
 * skipped. Lanes cannot index a table, so the window slides by selects, in halving steps.
 */
function turnTerms(x: Expr): Expr[] {
  const { precision } = formatOf(x);
  const width = precision >> 1;
  const longestStep = byType(x, 8, 32);
  let digits = Array.from({ length: 2 * longestStep + WINDOW }, (_, i) =>
    x.like(Number(BigInt.asUintN(width, TWO_OVER_PI >> BigInt(1200 - width * (i + 1))))),
  );
  let scaled = x;
  for (let step = longestStep; step >= 1; step /= 2) {
    const skip = scaled.ge(2 ** (width * step + precision + 1));
    scaled = select(skip, scaled.mul(2 ** (-width * step)), scaled);
    digits = digits.slice(step).map((later, i) => select(skip, later, digits[i]));
  }
  return digits
    .slice(0, WINDOW)
    .flatMap((digit, i) => halves(scaled).map((half) => half.mul(digit.mul(2 ** (-width * (i + 1))))));
}

/** Payne and Hanek's method, for any x ≥ 1. */
export function reduceHuge(x: Expr): Angle {
  // Each term is dealt out over fixed-point columns, whose sums are exact however much they cancel.
  const unit = 2 ** (5 - formatOf(x).precision);
  let rests = turnTerms(x);
  const [, coarse, fine] = [4, unit, unit * unit].map((grid) => {
    const column = rests.map((rest) => roundTo(rest, grid));
    rests = rests.map((rest, i) => rest.sub(column[i]));
    return total(column);
  });
  const k = coarse.nearest();
  const [high, low] = orderedSum(coarse.sub(k), fine);
  return { k, r: rounded(multiplyPairs(orderedSum(high, low.add(total(rests))), constantPair(x, HALF_PI))) };
}

function total(terms: readonly Expr[]): Expr {
  return terms.reduce((sum, term) => sum.add(term));
}
