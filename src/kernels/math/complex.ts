/**
 * Complex functions, on pairs of real expressions. Branch cuts are those of C99: the sign of a zero part picks the side.
 * No step overflows unless the result does.
 */

import { type Expr, select } from "../expr.js";
import { copySign, hypot } from "./arithmetic.js";
import * as exponential from "./exponential.js";
import { flipSign, formatOf, minus, NEGLIGIBLE, square } from "./float.js";
import * as hyperbolic from "./hyperbolic.js";
import * as logarithm from "./logarithm.js";
import * as circular from "./trigonometric.js";

export type Complex = readonly [real: Expr, imaginary: Expr];
type ComplexFunction = (z: Complex) => Complex;

export const sum = ([a, b]: Complex, [c, d]: Complex): Complex => [a.add(c), b.add(d)];

export const product = ([a, b]: Complex, [c, d]: Complex): Complex => [a.mul(c).sub(b.mul(d)), a.mul(d).add(b.mul(c))];

const largerPart = ([a, b]: Complex): Expr => a.abs().max(b.abs());

/** Smith's method: dividing through by the divisor's larger part keeps its square from overflowing. */
export function quotient(z: Complex, w: Complex): Complex {
  const isHuge = largerPart(z)
    .max(largerPart(w))
    .gt(formatOf(z[0]).largest / 2);
  const [a, b, c, d] = [...z, ...w].map((part) => select(isHuge, part.mul(0.5), part));
  const isWide = d.abs().le(c.abs());
  const [large, small, p, q] = [
    [c, d],
    [d, c],
    [a, b],
    [b, a],
  ].map(([x, y]) => select(isWide, x, y));
  const ratio = select(small.eq(0), 0, small.div(large));
  const scale = large.add(small.mul(ratio));
  const imaginary = q.sub(p.mul(ratio)).div(scale);
  return [p.add(q.mul(ratio)).div(scale), select(isWide, imaginary, imaginary.neg())];
}

export const reciprocal: ComplexFunction = (z) => quotient([z[0].like(1), z[0].like(0)], z);

const finite = (x: Expr): Expr => x.atMost(formatOf(x).largest).atLeast(-formatOf(x).largest);

/** The modulus times `scale`, a power of 4 that keeps it from overflowing or being subnormal. */
function scaledModulus([a, b]: Complex): [modulus: Expr, scale: Expr] {
  const size = largerPart([a, b]);
  const scale = select(size.gt(2 ** 100), 1 / 4, select(size.lt(2 ** -100), a.like(2 ** 60), 1));
  return [hypot(a.mul(scale), b.mul(scale)), scale];
}

export const sqrt: ComplexFunction = ([a, b]) => {
  const [modulus, scale] = scaledModulus([a, b]);
  const isSteep = b.abs().eq(Infinity);
  const large = select(isSteep, Infinity, modulus.add(a.abs().mul(scale)).mul(0.5).sqrt().div(scale.sqrt()));
  const small = select(isSteep.or(large.eq(0)), b.abs(), b.abs().div(large.mul(2)));
  return [select(a.lt(0), small, large), flipSign(select(a.lt(0), large, small), b)];
};

export const rsqrt: ComplexFunction = (z) => reciprocal(sqrt(z));

/** `factor * e^x`, which may be finite where `e^x` is not. */
function timesExp(factor: Expr, x: Expr): Expr {
  const isLarge = x.gt(80);
  const power = exponential.exp(select(isLarge, x.mul(0.5), x));
  return select(factor.eq(0), factor, factor.mul(power).mul(select(isLarge, power, 1)));
}

export const exp: ComplexFunction = ([a, b]) => [timesExp(circular.cos(b), a), timesExp(circular.sin(b), a)];

export const expm1: ComplexFunction = ([a, b]) => {
  const [real, imaginary] = exp([a, b]);
  const versine = square(circular.sin(b.mul(0.5))).mul(2);
  return [select(a.lt(1), exponential.expm1(a).mul(circular.cos(b)).sub(versine), real.sub(1)), imaginary];
};

/** @param excess The squared modulus less 1, which keeps the digits of a logarithm near 0. */
function logWith([a, b]: Complex, excess: Expr): Complex {
  const [modulus, scale] = scaledModulus([a, b]);
  const far = logarithm.log(modulus).sub(logarithm.log(scale));
  return [select(excess.abs().lt(0.75), logarithm.log1p(excess).mul(0.5), far), circular.atan2(b, a)];
}

export const log: ComplexFunction = (z) => {
  const large = largerPart(z);
  return logWith(z, square(z[0].abs().min(z[1].abs())).add(large.sub(1).mul(large.add(1))));
};

export const log1p: ComplexFunction = ([a, b]) => logWith([a.add(1), b], a.mul(a.add(2)).add(square(b)));

export const scaledLog =
  (factor: number) =>
  (z: Complex): Expr[] =>
    log(z).map((part) => part.mul(factor));

export function pow(z: Complex, w: Complex): Complex {
  const isOne = largerPart(w).eq(0);
  const isExact = isOne.or(largerPart(z).eq(0).and(w[0].gt(0)));
  const [real, imaginary] = exp(product(w, log(z)));
  return [select(isExact, isOne.to(real.type), real), select(isExact, 0, imaginary)];
}

/** `factor * sinh(x)` and `other * cosh(x)`. Past 20, each function is half an exponential. */
function timesHyperbolic(x: Expr, factor: Expr, other: Expr): Complex {
  const pick = (far: Expr, near: Expr): Expr => select(x.abs().gt(20), timesExp(far.mul(0.5), x.abs()), near);
  return [pick(flipSign(factor, x), factor.mul(hyperbolic.sinh(x))), pick(other, other.mul(hyperbolic.cosh(x)))];
}

const swap: ComplexFunction = ([a, b]) => [b, a];

export const sinh: ComplexFunction = ([a, b]) => timesHyperbolic(a, circular.cos(b), circular.sin(b));
export const cosh: ComplexFunction = ([a, b]) => swap(timesHyperbolic(a, circular.sin(b), circular.cos(b)));

export const tanh: ComplexFunction = ([a, b]) => {
  const [rise, slope] = [hyperbolic.tanh(a), circular.tan(b)];
  const divisor = square(rise.mul(slope)).add(1);
  return [rise.mul(square(slope).add(1)).div(divisor), slope.mul(hyperbolic.sech2(a)).div(divisor)];
};

export const sech2: ComplexFunction = ([a, b]) => {
  const reduced: Complex = [circular.cos(b), hyperbolic.tanh(a).mul(circular.sin(b))];
  return quotient([hyperbolic.sech2(a), a.like(0)], product(reduced, reduced));
};

/** Kahan's forms, from √(1 - z) and √(1 + z). A huge `z` is quartered first, which only shifts the imaginary part. */
function arcs(z: Complex): { sine: Expr; cosine: Expr; height: Expr } {
  const size = largerPart(z);
  const isHuge = size.gt(2 ** 100);
  const [a, b] = z.map((part) => select(isHuge, finite(part).mul(0.25), part));
  const [p, q] = sqrt([minus(1, a), b.abs()]);
  const [r, s] = sqrt([a.add(1), b.abs()]);
  const shift = select(isHuge, select(size.eq(Infinity), size, Math.log(4)), 0);
  return {
    sine: circular.atan2(a, p.mul(r).add(q.mul(s))),
    cosine: circular.atan2(p, r).mul(2),
    height: hyperbolic.asinh(p.mul(s).add(q.mul(r))).add(shift),
  };
}

export const asin: ComplexFunction = (z) => {
  const { sine, height } = arcs(z);
  return [sine, copySign(height, z[1])];
};

export const acos: ComplexFunction = (z) => {
  const { cosine, height } = arcs(z);
  return [cosine, copySign(height, z[1].neg())];
};

export const acosh: ComplexFunction = (z) => {
  const { cosine, height } = arcs(z);
  return [height, copySign(cosine, z[1])];
};

export const atanh: ComplexFunction = (z) => {
  const [x, y] = [z[0].abs(), z[1]].map(finite);
  const gap = minus(1, x);
  const distance = hypot(gap, y);
  const twice = select(
    distance.lt(NEGLIGIBLE),
    minus(Math.LN2, logarithm.log(distance)),
    logarithm.log1p(x.div(distance).div(distance).mul(4)).mul(0.5),
  );
  const angle = circular.atan2(y, gap.mul(x.add(1)).sub(square(y)).mul(0.5));
  return [flipSign(twice.mul(0.5), z[0]), angle.mul(0.5)];
};

// Exchanging the parts turns an odd circular function into its hyperbolic twin, and back.
export const sin: ComplexFunction = (z) => swap(sinh(swap(z)));
export const tan: ComplexFunction = (z) => swap(tanh(swap(z)));
export const asinh: ComplexFunction = (z) => swap(asin(swap(z)));
export const atan: ComplexFunction = (z) => swap(atanh(swap(z)));
export const cos: ComplexFunction = ([a, b]) => cosh([b.neg(), a]);
