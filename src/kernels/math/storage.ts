/** Conversions between f32 and the 16-bit formats, which are held in the low half of a u32. */

import { type Expr, select } from "../expr.js";

const INFINITY_BITS = 0x7f800000;
/** The difference between the exponent biases of f32 and float16, in place. */
const REBIAS = (127 - 15) << 23;

/** Drops the low `count` bits, rounding to nearest with ties to even. A carry moves into the exponent, as it should. */
function roundOff(bits: Expr, count: number): Expr {
  return bits
    .add(2 ** (count - 1) - 1)
    .add(bits.shr(count).and(1))
    .shr(count);
}

export function fromHalfBits(bits: Expr): Expr {
  // Biased twice, the greatest exponent becomes that of infinity, which scaling back leaves as it is.
  const normal = bits
    .and(0x7fff)
    .shl(13)
    .add(2 * REBIAS)
    .bitcast("f32")
    .mul(2 ** -112);
  // A subnormal has no leading one. For any other number, taking that off gives more.
  const magnitude = normal.atMost(normal.mulAdd(2, -(2 ** -14)));
  return magnitude.bitcast("u32").or(bits.and(0x8000).shl(16)).bitcast("f32");
}

export function toHalfBits(x: Expr): Expr {
  const magnitude = x.bitcast("i32").and(0x7fffffff);
  // Floats beside 0.5 are spaced as float16 subnormals are, so the addition does the rounding.
  const subnormal = x.abs().add(0.5).bitcast("i32").and(0x7ff);
  const normal = roundOff(magnitude.sub(REBIAS), 13).atMost(0x7c00);
  const number = select(magnitude.lt(REBIAS + (1 << 23)), subnormal, normal);
  return select(magnitude.gt(INFINITY_BITS), 0x7e00, number).bitcast("u32").or(x.bitcast("u32").shr(16).and(0x8000));
}

export function fromBfloatBits(bits: Expr): Expr {
  return bits.shl(16).bitcast("f32");
}

export function toBfloatBits(x: Expr): Expr {
  const bits = x.bitcast("u32");
  const isNan = x.bitcast("i32").and(0x7fffffff).gt(INFINITY_BITS);
  return select(isNan, bits.shr(16).or(0x40), roundOff(bits, 16));
}
