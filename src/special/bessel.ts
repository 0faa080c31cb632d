/** The modified Bessel functions of the first kind, of orders 0 and 1. */

import { checkSurplus } from "../core/checks.js";
import type { AnyPrimitive } from "../core/primitive.js";
import { apply } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { fusedPrimitive } from "../jit/fused.js";
import { range } from "../kernels/layout.js";
import { type KummerParams, kummer } from "../kernels/math/kummer.js";
import { toReal } from "../library/pointwise.js";
import { abs, mul, sign, square } from "../primitives/arithmetic.js";
import { add, elementwisePrimitive, type UnaryOperation } from "../primitives/elementwise.js";
import { exp } from "../primitives/exponential.js";
import { isInf } from "../primitives/float-parts.js";
import { greater, less, where } from "../primitives/logic.js";
import { inFloat32 } from "../primitives/operands.js";
import { constantLike } from "../primitives/structural.js";

/** M(a, b, -2x), whose derivative is another of its kind. */
const kummerPrimitive: AnyPrimitive<KummerParams> = elementwisePrimitive<KummerParams>("Kummer", {
  kernel: kummer,
  saves: { inputs: [0] },
  partials: [(t, [x], _, { a, b }) => mul(t, mul(confluent(x, a + 1, b + 1), (-2 * a) / b))],
  samples: [
    { inputs: [{ shape: [5], range: [0.25, 30] }], params: { a: 0.5, b: 1 } },
    { inputs: [{ shape: [5], range: [0.25, 30] }], params: { a: 1.5, b: 3 } },
  ],
});

const confluent = (x: Tensor, a: number, b: number): Tensor => apply(kummerPrimitive, [x], { a, b })[0];

/** Past this, the two scaled functions are one, and the factors of the second would leave the range of floats. */
const SAME_BEYOND = 2 ** 60;

function scaled(x: Tensor, order: number): Tensor {
  const even = confluent(abs(x), 0.5, 1);
  if (order === 0) return even;
  return where(greater(abs(x), SAME_BEYOND), mul(sign(x), even), mul(mul(x, 0.5), confluent(abs(x), 1.5, 3)));
}

const SERIES_TERMS = 12;

/** The scaled function has a kink at 0, and this one has none, so near 0 it is its series. */
const unscaled = fusedPrimitive<number>({
  name: "BesselI",
  expand([x], order) {
    const quarter = mul(square(x), 0.25);
    const series = range(SERIES_TERMS, 1).reduceRight(
      (rest, n) => add(mul(mul(rest, quarter), 1 / (n * (n + order))), 1),
      constantLike(x, 1),
    );
    // In two halves, since the exponential overflows a little before the function does.
    const root = exp(mul(abs(x), 0.5));
    const far = where(isInf(x), order === 0 ? abs(x) : x, mul(mul(scaled(x, order), root), root));
    return [where(less(abs(x), 1), order === 0 ? series : mul(mul(x, 0.5), series), far)];
  },
  samples: [0, 1].map((params) => ({ inputs: [{ shape: [5], range: [-3, 3] }], params })),
});

const bessel = (name: string, compute: (x: Tensor) => Tensor): UnaryOperation =>
  function (x) {
    checkSurplus(name, arguments, 1);
    return inFloat32(toReal(name, x), compute);
  };

/**
 * The modified Bessel function of the first kind, of order 0.
 * @group Bessel functions
 */
export const i0: UnaryOperation = bessel("i0", (x) => unscaled.apply([x], 0)[0]);

/**
 * The same, of order 1.
 * @group Bessel functions
 */
export const i1: UnaryOperation = bessel("i1", (x) => unscaled.apply([x], 1)[0]);

/**
 * `exp(-abs(x)) * i0(x)`, which does not overflow.
 * @group Bessel functions
 */
export const i0e: UnaryOperation = bessel("i0e", (x) => scaled(x, 0));

/**
 * `exp(-abs(x)) * i1(x)`.
 * @group Bessel functions
 */
export const i1e: UnaryOperation = bessel("i1e", (x) => scaled(x, 1));
