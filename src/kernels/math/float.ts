/** What the functions in this folder share: the two formats, polynomials, signs and powers of two. */

import { type Expr, type ExprLike, type FloatType, fromWords } from "../expr.js";

export type Table = Readonly<Record<FloatType, readonly number[]>>;

interface Format {
  /** Significant bits, counting the implicit one. */
  readonly precision: number;
  readonly bias: number;
  /** Where the exponent starts in `topWord`. */
  readonly exponentShift: number;
  readonly largest: number;
}

const SINGLE: Format = { precision: 24, bias: 127, exponentShift: 23, largest: 2 ** 128 - 2 ** 104 };
const DOUBLE: Format = { precision: 53, bias: 1023, exponentShift: 20, largest: Number.MAX_VALUE };

/** Vanishes beside 1 in both formats, yet its square is normal. */
export const NEGLIGIBLE: number = 2 ** -60;

export function byType<T>(x: Expr, single: T, double: T): T {
  return x.type === "f32" ? single : double;
}

export function formatOf(x: Expr): Format {
  return byType(x, SINGLE, DOUBLE);
}

export function entries(x: Expr, table: Table): readonly number[] {
  return byType(x, table.f32, table.f64);
}

/** Horner's rule, with the constant term first. */
export function horner(x: Expr, coefficients: readonly number[]): Expr {
  return coefficients.map((c) => x.like(c)).reduceRight((sum, c) => sum.mulAdd(x, c));
}

export function polynomial(x: Expr, table: Table): Expr {
  return horner(x, entries(x, table));
}

export function rational(x: Expr, top: Table, bottom: Table): Expr {
  return polynomial(x, top).div(polynomial(x, bottom));
}

export function square(x: Expr): Expr {
  return x.mul(x);
}

/** `a - x` */
export function minus(a: ExprLike, x: Expr): Expr {
  return x.like(a).sub(x);
}

/** `a / x` */
export function over(a: ExprLike, x: Expr): Expr {
  return x.like(a).div(x);
}

/** Negates `value` where `x` has its sign bit set. */
export function flipSign(value: Expr, x: Expr): Expr {
  return value.xor(x.xor(x.abs()));
}

/** The i32 that holds the sign, the exponent and the leading mantissa bits. */
export function topWord(x: Expr): Expr {
  return x.type === "f32" ? x.bitcast("i32") : x.highWord();
}

export function withTopWord(x: Expr, word: Expr): Expr {
  return x.type === "f32" ? word.bitcast("f32") : fromWords(word, x.lowWord());
}

/** An i32 whose low bits are the whole number `k + offset ≥ 0`: adding a large power of two is cheaper than converting. */
export function lowBits(k: Expr, offset: number): Expr {
  const shifted = k.add(2 ** (formatOf(k).precision - 1) + offset);
  return k.type === "f32" ? shifted.bitcast("i32") : shifted.lowWord();
}

/** The power of two, typed like `x`, whose exponent field is the low bits of `biased`. A field of 0 gives 0. */
export function fromExponent(x: Expr, biased: Expr): Expr {
  const word = biased.shl(formatOf(x).exponentShift);
  return x.type === "f32" ? word.bitcast("f32") : fromWords(word, 0);
}

/** 2^(k + offset), for a normal result; one step below those it is exactly 0. */
export function powerOfTwo(k: Expr, offset = 0): Expr {
  return fromExponent(k, lowBits(k, formatOf(k).bias + offset));
}
