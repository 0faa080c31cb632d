import { describe, expect, test } from "vitest";
import { fromBfloatBits, fromHalfBits, toBfloatBits, toHalfBits } from "../../src/kernels/math/index.js";
import { compileScalar } from "../../src/kernels/wasm/scalar.js";
import { floatFromBits, ulp } from "./support.js";

const FORMATS = [
  { name: "float16", from: fromHalfBits, to: toHalfBits, mantissaBits: 10, bias: 15, infinity: 0x7c00 },
  { name: "bfloat16", from: fromBfloatBits, to: toBfloatBits, mantissaBits: 7, bias: 127, infinity: 0x7f80 },
];

describe.each(FORMATS)("$name", ({ from, to, mantissaBits, bias, infinity }) => {
  const decode = compileScalar(from, ["u32"]);
  const encode = compileScalar(to, ["f32"]);
  const finite = Array.from({ length: infinity }, (_, bits) => bits);

  function magnitude(bits: number): number {
    const exponent = bits >> mantissaBits;
    const fraction = bits / 2 ** mantissaBits - exponent;
    return exponent === 0 ? fraction * 2 ** (1 - bias) : (1 + fraction) * 2 ** (exponent - bias);
  }

  function encodes(x: number, bits: number): boolean {
    return encode(x) === bits && encode(-x) === bits + 0x8000;
  }

  test("converts every finite value both ways", () => {
    const converts = (bits: number, x: number): boolean =>
      Object.is(decode(bits), x) && Object.is(decode(bits + 0x8000), -x) && encodes(x, bits);
    expect(finite.filter((bits) => !converts(bits, magnitude(bits)))).toEqual([]);
  });

  test("rounds every tie to even, and its neighbours to nearest", () => {
    const wrong = finite.filter((bits) => {
      const tie = (magnitude(bits) + magnitude(bits + 1)) / 2;
      const step = ulp("f32", tie);
      return !(encodes(tie, bits + (bits & 1)) && encodes(tie - step, bits) && encodes(tie + step, bits + 1));
    });
    expect(wrong).toEqual([]);
  });

  test("keeps infinities and NaN", () => {
    expect([decode(infinity), decode(infinity + 0x8000)]).toEqual([Infinity, -Infinity]);
    expect([encodes(Infinity, infinity), encodes(floatFromBits(0x7f7fffff), infinity)]).toEqual([true, true]);
    for (let bits = infinity + 1; bits < 0x8000; bits++) expect(decode(bits)).toBeNaN();
    const encodeBits = compileScalar((bits) => to(bits.bitcast("f32")), ["u32"]);
    for (const nan of [0x7f800001, 0x7fc00000, 0x7fffffff, 0xffffffff]) expect(decode(encodeBits(nan))).toBeNaN();
  });
});
