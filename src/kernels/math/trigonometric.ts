/** Circular functions and their inverses. */

import { type Expr, rarely, type ScalarFunction, scalarFunction, select } from "../expr.js";
import { constantPair } from "./double-word.js";
import { flipSign, minus, polynomial, square } from "./float.js";
import { type Angle, moderateLimit, reduceHuge, reduceModerate, roundTo } from "./quarter-turns.js";
import { ATAN, COS, HALF_PI, SIN } from "./tables.js";

interface SinCos {
  readonly sine: Expr;
  readonly cosine: Expr;
}

export function sinCos({ k, r }: Angle): SinCos {
  const z = square(r);
  const sine = r.mul(z).mulAdd(polynomial(z, SIN), r);
  const cosine = z.mulAdd(polynomial(z, COS), 1);
  // Rotating by factors of 0 and ±1 is exact, and cheaper than selects and sign bits.
  const quadrant = k.sub(roundTo(k, 4));
  const along = minus(1, quadrant.abs());
  const across = quadrant.mul(along.add(1));
  return { sine: along.mulAdd(sine, across.mul(cosine)), cosine: along.mul(cosine).sub(across.mul(sine)) };
}

/** sin(πx) and cos(πx), whose reduction is exact. */
export function sinCosPi(x: Expr): SinCos {
  const k = x.add(x).nearest();
  return sinCos({ k, r: x.sub(k.mul(0.5)).mul(Math.PI) });
}

/** One function for both, since it is long, and a program with either usually has the other as a derivative. */
const hugeSinOrCos: ScalarFunction = {
  name: "hugeSinOrCos",
  body(x, isSine) {
    const { sine, cosine } = sinCos(reduceHuge(x));
    return select(isSine.ne(0), sine, cosine);
  },
};

/** Of |x|. */
function circular(x: Expr, part: keyof SinCos): Expr {
  const [size, isSine] = [x.abs(), x.like(part === "sine" ? 1 : 0)];
  return rarely(size.gt(moderateLimit(x)), hugeSinOrCos, [size, isSine], sinCos(reduceModerate(size))[part]);
}

export const sin = scalarFunction("sin", (x: Expr): Expr => flipSign(circular(x, "sine"), x));
export const cos = scalarFunction("cos", (x: Expr): Expr => circular(x, "cosine"));
export const tan = scalarFunction(
  "tan",
  (x: Expr): Expr => flipSign(circular(x, "sine").div(circular(x, "cosine")), x),
);

/** The angle of the point (run, rise) for run, rise ≥ 0, or of (-run, rise) where `mirrored`. */
function angleOf(rise: Expr, run: Expr, mirrored?: Expr): Expr {
  const steep = run.lt(rise);
  const slope = select(steep, run, rise).div(select(steep, rise, run));
  const diagonal = slope.gt(0.5);
  const t = select(diagonal, slope.sub(1).div(slope.add(1)), slope);
  const z = square(t);
  // The result is `turns` quarter turns plus `rest`.
  let rest = t.add(t.mul(z).mul(polynomial(z, ATAN)));
  let turns = select(diagonal, t.like(0.5), 0);
  const reflect = (condition: Expr, about: number): void => {
    turns = select(condition, minus(about, turns), turns);
    rest = select(condition, rest.neg(), rest);
  };
  reflect(steep, 1);
  if (mirrored) reflect(mirrored, 2);
  const [high, low] = constantPair(t, HALF_PI);
  return turns.mul(high).add(turns.mul(low).add(rest));
}

/** √(1 - x²) */
function otherLeg(x: Expr): Expr {
  return select(x.abs().lt(0.7), minus(1, square(x)), minus(1, x).mul(x.add(1))).sqrt();
}

export const atan = scalarFunction("atan", (x: Expr): Expr => flipSign(angleOf(x.abs(), x.like(1)), x));
export const asin = scalarFunction("asin", (x: Expr): Expr => flipSign(angleOf(x.abs(), otherLeg(x)), x));
export const acos = scalarFunction("acos", (x: Expr): Expr => angleOf(otherLeg(x), x.abs(), x.lt(0)));

export const atan2 = scalarFunction("atan2", (y: Expr, x: Expr): Expr => {
  // Two infinities lie on the diagonal, and two zeros on the axis.
  const tied = y.abs().eq(x.abs());
  const rise = select(tied.and(y.ne(0)), 1, y.abs());
  return flipSign(angleOf(rise, select(tied, 1, x.abs()), flipSign(x.like(1), x).lt(0)), y);
});
