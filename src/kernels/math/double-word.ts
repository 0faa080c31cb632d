/** Arithmetic on unevaluated sums of two floats, for the steps that need twice the precision. */

import { type Expr, fromWords } from "../expr.js";
import { entries, type Table } from "./float.js";

export type Pair = readonly [high: Expr, low: Expr];

export function constantPair(x: Expr, table: Table): Pair {
  const [high, low] = entries(x, table);
  return [x.like(high), x.like(low)];
}

/** `x` cut after 12 (f32) or 26 (f64) bits, so that products of halves are exact. A mask cannot overflow. */
export function halves(x: Expr): Pair {
  const high =
    x.type === "f32"
      ? x.bitcast("i32").and(0xfffff000).bitcast("f32")
      : fromWords(x.highWord(), x.lowWord().and(0xf8000000));
  return [high, x.sub(high)];
}

/** Exact if `large` is 0 or has the larger exponent. */
export function orderedSum(large: Expr, small: Expr): Pair {
  const sum = large.add(small);
  return [sum, large.sub(sum).add(small)];
}

export function widenedProduct(a: Expr, b: Expr): Pair {
  const [aHigh, aLow] = halves(a);
  const [bHigh, bLow] = halves(b);
  const product = a.mul(b);
  return [product, aLow.mulAdd(bLow, aHigh.mulAdd(bLow, aLow.mulAdd(bHigh, aHigh.mul(bHigh).sub(product))))];
}

export function addPairs(large: Pair, small: Pair): Pair {
  const [sum, error] = orderedSum(large[0], small[0]);
  return orderedSum(sum, error.add(large[1].add(small[1])));
}

export function multiplyPairs(a: Pair, b: Pair): Pair {
  const [product, error] = widenedProduct(a[0], b[0]);
  return [product, error.add(a[0].mulAdd(b[1], a[1].mul(b[0])))];
}

export function rounded([high, low]: Pair): Expr {
  return high.add(low);
}
