/** Instructions on float64 scalars, and loops over runs of them. */

import { range } from "../../layout.js";
import { type Func, ints } from "../assembler.js";
import { add, type Code, F64, f64, f64x2, type Int, le, mul, simd, V128, v128 } from "../instructions.js";
import { Op, Simd } from "../opcodes.js";

/** A float64 known while generating code, or computed while running it. */
export type Real = Code | number;

export const real = (x: Real): Code => (typeof x === "number" ? f64.constant(x) : x);

const instruction =
  (opcode: Op) =>
  (...operands: Real[]): Code => [operands.map(real), opcode];

export const differs = instruction(Op.f64Ne);
export const exceeds = instruction(Op.f64Gt);
export const abs = instruction(Op.f64Abs);
export const negated = instruction(Op.f64Neg);
export const sqrt = instruction(Op.f64Sqrt);
export const plus = instruction(Op.f64Add);
export const minus = instruction(Op.f64Sub);
export const times = instruction(Op.f64Mul);
export const over = instruction(Op.f64Div);
export const larger = instruction(Op.f64Max);
export const withSignOf = instruction(Op.f64Copysign);
const commonBits = (a: Real, b: Real): Code => [
  real(a),
  Op.i64ReinterpretF64,
  real(b),
  Op.i64ReinterpretF64,
  Op.i64And,
  Op.f64ReinterpretI64,
];

/** The greatest normal power of two up to |x|, to scale by without rounding. It is infinite if `x` is not finite. */
export const powerOfTwo = (x: Real): Code => larger(commonBits(x, Infinity), 2 ** -1022);

/** The address of an element. */
export const at = (base: Int, index: Int): Int => add(base, mul(index, 8));
export const get = (base: Int, index: Int = 0): Code => f64.load(at(base, index));
export const put = (f: Func, base: Int, index: Int, x: Real): void => f.emit(f64.store(at(base, index), real(x)));

const UNROLL = 4;

/** Emits a call on `length` elements from each of two addresses. */
type Loop = (f: Func, length: Int, x: Int, y?: Int, a?: Real, b?: Real) => Code;

/** @param step The new values of x and y; or, with `fold`, one term of a total that starts at 0. */
function loop(name: string, step: (x: Code, y: Code, a: Code, b: Code) => Code[], fold?: Simd): Loop {
  const build = (f: Func): void => {
    const [length, x, y, ...factors] = f.params;
    const [a, b] = factors.map((factor) => f.local(V128, f64x2.splat(factor)));
    const totals = range(UNROLL).map(() => f.local(V128, f64x2.splat(real(0))));
    const end = f.once(at(x, length));
    const pass = (vectors: number, bytes: number): void =>
      f.while(le(add(x, bytes), end), () => {
        for (const i of range(vectors)) {
          const load = (from: Code): Code =>
            f.local(V128, bytes > 8 ? v128.load(from, 16 * i) : [simd(Simd.v128Load64Zero, from), 0, 0]);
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

export const dot = loop("dot", (x, y) => [simd(Simd.f64x2Mul, x, y)], Simd.f64x2Add);
/** The greatest |x|. */
export const largest = loop("largest", (x) => [simd(Simd.f64x2Abs, x)], Simd.f64x2Max);
/** x -= a y */
export const subtract = loop("subtract", (x, y, a) => [simd(Simd.f64x2Sub, x, simd(Simd.f64x2Mul, a, y))]);
/** x = y / a */
export const divide = loop("divide", (_x, y, a) => [simd(Simd.f64x2Div, y, a)]);
/** x = a */
export const fill = loop("fill", (_x, _y, a) => [a]);
export const swap = loop("swap", (x, y) => [y, x]);
/** Turns each pair (x, y) by the rotation whose cosine and sine are a and b. */
export const rotate = loop("rotate", (x, y, a, b) => [
  simd(Simd.f64x2Add, simd(Simd.f64x2Mul, a, x), simd(Simd.f64x2Mul, b, y)),
  simd(Simd.f64x2Sub, simd(Simd.f64x2Mul, a, y), simd(Simd.f64x2Mul, b, x)),
]);
