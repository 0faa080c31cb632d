/** Instructions on float64 scalars, and loops over runs of them. */

import { range } from "../../layout.js";
import { type Func, ints } from "../assembler.js";
import { add, type Code, F64, f64, f64x2, type Int, le, mul, simd, V128, v128 } from "../instructions.js";

/** A float64 known while generating code, or computed while running it. */
export type Real = Code | number;

export const real = (x: Real): Code => (typeof x === "number" ? f64.constant(x) : x);

const instruction =
  (opcode: number) =>
  (...operands: Real[]): Code => [operands.map(real), opcode];

export const differs = instruction(0x62);
export const exceeds = instruction(0x64);
export const abs = instruction(0x99);
export const negated = instruction(0x9a);
export const sqrt = instruction(0x9f);
export const plus = instruction(0xa0);
export const minus = instruction(0xa1);
export const times = instruction(0xa2);
export const over = instruction(0xa3);
export const larger = instruction(0xa5);
export const withSignOf = instruction(0xa6);
const commonBits = (a: Real, b: Real): Code => [real(a), 0xbd, real(b), 0xbd, 0x83, 0xbf];

/** The greatest normal power of two up to |x|, to scale by without rounding. It is infinite if `x` is not finite. */
export const powerOfTwo = (x: Real): Code => larger(commonBits(x, Infinity), 2 ** -1022);

/** The address of an element. */
export const at = (base: Int, index: Int): Int => add(base, mul(index, 8));
export const get = (base: Int, index: Int = 0): Code => f64.load(at(base, index));
export const put = (f: Func, base: Int, index: Int, x: Real): void => f.emit(f64.store(at(base, index), real(x)));

const [ABS, ADD, SUB, MUL, DIV, MAX, LOAD_ONE] = [236, 240, 241, 242, 243, 245, 93];
const UNROLL = 4;

/** Emits a call on `length` elements from each of two addresses. */
type Loop = (f: Func, length: Int, x: Int, y?: Int, a?: Real, b?: Real) => Code;

/** @param step The new values of x and y; or, with `fold`, one term of a total that starts at 0. */
function loop(name: string, step: (x: Code, y: Code, a: Code, b: Code) => Code[], fold?: number): Loop {
  const build = (f: Func): void => {
    const [length, x, y, ...factors] = f.params;
    const [a, b] = factors.map((factor) => f.local(V128, f64x2.splat(factor)));
    const totals = range(UNROLL).map(() => f.local(V128, f64x2.splat(real(0))));
    const end = f.once(at(x, length));
    const pass = (vectors: number, bytes: number): void =>
      f.while(le(add(x, bytes), end), () => {
        for (const i of range(vectors)) {
          const load = (from: Code): Code =>
            f.local(V128, bytes > 8 ? v128.load(from, 16 * i) : [simd(LOAD_ONE, from), 0, 0]);
          for (const [j, value] of step(load(x), load(y), a, b).entries()) {
            if (fold) f.set(totals[i], simd(fold, totals[i], value));
            else f.emit(bytes > 8 ? v128.store([x, y][j], value, 16 * i) : v128.storeLane(8, [x, y][j], value, 0));
          }
        }
        for (const address of [x, y]) f.set(address, add(address, bytes));
      });
    pass(UNROLL, 16 * UNROLL);
    pass(1, 16);
    pass(1, 8);
    if (!fold) return;
    const combine = (p: Code, q: Code): Code => simd(fold, p, q);
    const total = f.local(V128, totals.reduce<Code>(combine, f64x2.splat(real(0))));
    f.emit(f64x2.lane(combine(total, f64x2.splat(f64x2.lane(total, 1))), 0));
  };
  return (f, length, x, y = x, a = 0, b = 0) => {
    const call = f.module.define(name, [...ints(3), F64, F64], fold ? [F64] : [], build)(
      length,
      x,
      y,
      real(a),
      real(b),
    );
    if (fold) return f.local(F64, call);
    f.emit(call);
    return [];
  };
}

export const dot = loop("dot", (x, y) => [simd(MUL, x, y)], ADD);
/** The greatest |x|. */
export const largest = loop("largest", (x) => [simd(ABS, x)], MAX);
/** x -= a y */
export const subtract = loop("subtract", (x, y, a) => [simd(SUB, x, simd(MUL, a, y))]);
/** x = y / a */
export const divide = loop("divide", (_x, y, a) => [simd(DIV, y, a)]);
/** x = a */
export const fill = loop("fill", (_x, _y, a) => [a]);
export const swap = loop("swap", (x, y) => [y, x]);
/** Turns each pair (x, y) by the rotation whose cosine and sine are a and b. */
export const rotate = loop("rotate", (x, y, a, b) => [
  simd(ADD, simd(MUL, a, x), simd(MUL, b, y)),
  simd(SUB, simd(MUL, a, y), simd(MUL, b, x)),
]);
