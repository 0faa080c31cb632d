/** Instructions on float64 scalars, and loops over runs of them. */

import { type Func, ints } from "../../ir/builder.js";
import {
  type ArithmeticOp,
  add,
  bitcast,
  type Code,
  type Int,
  le,
  literal,
  load,
  mul,
  scalar,
  store,
  type Type,
} from "../../ir/code.js";
import { vector, vectorOf } from "../../ir/vectors.js";
import { range } from "../../layout.js";

/** A float64 known while generating code, or computed while running it. */
export type Real = Code | number;

export const real = (x: Real): Code => (typeof x === "number" ? literal("f64", x) : x);

const instruction =
  (op: ArithmeticOp) =>
  (...operands: Real[]): Code =>
    scalar(op, ...operands.map(real));

export const differs = instruction("ne");
export const exceeds = (a: Real, b: Real): Code => instruction("lt")(b, a);
export const abs = instruction("abs");
export const negated = instruction("neg");
export const sqrt = instruction("sqrt");
export const plus = instruction("add");
export const minus = instruction("sub");
export const times = instruction("mul");
export const over = instruction("div");
export const larger = instruction("max");
export const withSignOf = instruction("copySign");
const commonBits = (a: Real, b: Real): Code => bitcast(scalar("and", bitcast(real(a)), bitcast(real(b))));

/** The greatest normal power of two up to |x|, to scale by without rounding. It is infinite if `x` is not finite. */
export const powerOfTwo = (x: Real): Code => larger(commonBits(x, Infinity), 2 ** -1022);

/** The address of an element. */
export const at = (base: Int, index: Int): Int => add(base, mul(index, 8));
export const get = (base: Int, index: Int = 0): Code => load("f64", at(base, index));
export const put = (f: Func, base: Int, index: Int, x: Real): void => f.emit(store("f64", at(base, index), real(x)));

const UNROLL = 4;

const lanewise = (op: ArithmeticOp, first: Code, ...rest: Code[]): Code => vector.apply(op, "f64", first, ...rest);

/** Emits a call on `length` elements from each of two addresses. */
type Loop<Result> = (f: Func, length: Int, x: Int, y?: Int, a?: Real, b?: Real) => Result;
type Step = (x: Code, y: Code, a: Code, b: Code) => Code[];

/** @param step The new values of x and y; or, with `fold`, one term of a total that starts at 0. */
function buildLoop(f: Func, step: Step, fold?: ArithmeticOp): void {
  const [length, x, y, ...factors] = f.params;
  const end = f.once(at(x, length));
  /** Takes what it can in registers of this size, and gives the fold of that. */
  const sweep = (bytes: number): Code => {
    const register = vectorOf("f64", bytes);
    const [a, b] = factors.map((factor) => f.local(vector.splat(register, factor)));
    const zero = vector.constant(register, 0);
    const totals = range(UNROLL).map(() => f.local(zero));
    const pass = (vectors: number, span: number): void =>
      f.while(le(add(x, span), end), () => {
        for (const i of range(vectors)) {
          const alone = (from: Code): Code =>
            vector.shuffle("f64", vector.loadLanes(register, "f64", [from]), zero, [0, 2]);
          const [p, q] = [x, y].map((from) => f.local(span > 8 ? vector.load(register, from, bytes * i) : alone(from)));
          for (const [j, value] of step(p, q, a, b).entries()) {
            if (fold) f.set(totals[i], lanewise(fold, totals[i], value));
            else
              f.emit(span > 8 ? vector.store([x, y][j], value, bytes * i) : vector.storeBytes([x, y][j], value, 0, 8));
          }
        }
        for (const address of [x, y]) f.set(address, add(address, span));
      });
    if (bytes === f.target.vectorBytes) pass(UNROLL, bytes * UNROLL);
    pass(1, bytes);
    if (bytes === 16) pass(1, 8);
    if (!fold) return real(0);
    const total = f.local(totals.reduce((p, q) => lanewise(fold, p, q), zero));
    return range(bytes / 8)
      .map((lane) => vector.lane("f64", total, lane))
      .reduce((p, q) => scalar(fold, p, q));
  };
  const { vectorBytes } = f.target;
  const head = f.local(real(0));
  f.if(vectorBytes > 16 ? le(vectorBytes / 4, length) : 0, () => f.set(head, sweep(vectorBytes)));
  const tail = sweep(16);
  if (fold) f.emit({ op: "return", results: [scalar(fold, head, tail)] });
}

const PARAMS: Type[] = [...ints(3), "f64", "f64"];

const loop =
  (name: string, step: Step): Loop<void> =>
  (f, length, x, y = x, a = 0, b = 0) =>
    f.emit(f.module.define(name, PARAMS, [], (g) => buildLoop(g, step))(length, x, y, real(a), real(b)));

const folding =
  (name: string, step: Step, fold: ArithmeticOp): Loop<Code> =>
  (f, length, x, y = x) =>
    f.results(
      f.module.define(name, PARAMS, ["f64"], (g) => buildLoop(g, step, fold))(length, x, y, real(0), real(0)),
    )[0];

export const dot = folding("dot", (x, y) => [lanewise("mul", x, y)], "add");
/** The greatest |x|. */
export const largest = folding("largest", (x) => [lanewise("abs", x)], "max");
/** x -= a y */
export const subtract = loop("subtract", (x, y, a) => [lanewise("sub", x, lanewise("mul", a, y))]);
/** x = y / a */
export const divide = loop("divide", (_x, y, a) => [lanewise("div", y, a)]);
/** x = a */
export const fill = loop("fill", (_x, _y, a) => [a]);
export const swap = loop("swap", (x, y) => [y, x]);
/** Turns each pair (x, y) by the rotation whose cosine and sine are a and b. */
export const rotate = loop("rotate", (x, y, a, b) => [
  lanewise("add", lanewise("mul", a, x), lanewise("mul", b, y)),
  lanewise("sub", lanewise("mul", a, y), lanewise("mul", b, x)),
]);
