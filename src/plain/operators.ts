/** JavaScript's operators. With no tensor among its operands, each is the operator itself. */

import { noteRead } from "../core/frames.js";
import type { Tensor } from "../core/tensor.js";
import { div, mul, neg, sub } from "../primitives/arithmetic.js";
import { bitwiseAnd, bitwiseNot, bitwiseOr, bitwiseXor, shiftLeft, shiftRight } from "../primitives/bitwise.js";
import { add } from "../primitives/elementwise.js";
import { equal, greater, greaterEqual, less, lessEqual, where } from "../primitives/logic.js";
import { power, remainder, toInt32, toUint32, whole } from "./math.js";
import { asDouble, isReadable, isScalar, isTensor, type Numeric, operand, settled } from "./numbers.js";
import { read, type Site } from "./refusals.js";

/** The operands may be anything. They are typed as numbers so that the operators compile. */
type Operator = (a: number, b: number) => unknown;
type OnTensors = (a: Numeric, b: Numeric) => Tensor;

export type Truth = boolean | Tensor;

const arithmetic = (f: OnTensors, a: unknown, b: unknown): Tensor => f(operand(a), operand(b));

/** A plain boolean if it can be read, since code that was not rewritten would take any tensor for true. */
const compared = (f: OnTensors, ...pair: unknown[]): Truth =>
  settled(f(...(pair.map((x) => operand(typeof x === "bigint" ? Number(x) : x)) as [Numeric, Numeric]))) as Truth;

const onBits = (f: (a: Tensor, b: Tensor) => Tensor, a: unknown, b: unknown): unknown =>
  whole(asDouble(f(toInt32(operand(a)), toInt32(operand(b)))));

const count = (bits: Tensor): Tensor => bitwiseAnd(bits, 31);

/** Text may be parsed again, so this read counts. */
export function text(value: unknown): unknown {
  if (!isReadable(value)) return value;
  noteRead(null);
  return settled(value);
}

function sum(a: unknown, b: unknown): unknown {
  // Adding -0 makes a primitive of the other operand, and changes no number.
  const [left, right] = [a, b].map((x) => (isTensor(x) || typeof x === "string" ? x : primitive(x)));
  return typeof left === "string" || typeof right === "string"
    ? `${text(left)}${text(right)}`
    : arithmetic(add, left, right);
}

function primitive(value: unknown): unknown {
  const result: unknown = (value as number) + -0;
  return typeof result === "string" ? result.slice(0, -1) : result;
}

/** A tensor that stands for a number or a boolean says so. */
export const typeOf = (value: unknown): string =>
  isScalar(value) ? (value.dtype === "bool" ? "boolean" : "number") : typeof value;

const kindOf = (value: unknown): string =>
  isTensor(value) ? (value.dtype === "bool" ? "boolean" : "number") : typeof value;

const isSame = (a: unknown, b: unknown): Truth => kindOf(a) === kindOf(b) && compared(equal, a, b);

const isAlike = (a: unknown, b: unknown): Truth =>
  [a, b].every((x) => x !== null && x !== undefined && typeof x !== "symbol") && compared(equal, a, b);

export function truth(value: unknown): Truth {
  if (!isTensor(value)) return Boolean(value);
  return settled(value.dtype === "bool" ? value : value.abs().greater(0)) as Truth;
}

export function not(value: unknown): Truth {
  const known = truth(value);
  return isTensor(known) ? known.logicalNot() : !known;
}

/** For a test that cannot become a select. */
export const decide = (value: unknown, site: Site): boolean =>
  Boolean(isTensor(value) ? read(isScalar(value) ? truth(value) : value, site, "this test") : value);

/** `value || 0`, which keeps its slope at 0. */
export const orZero = (value: unknown): unknown =>
  isTensor(value) ? where(value.isNaN(), 0, asDouble(value).add(0)) : value || 0;

/** What `++` and `--` make of their operand first. */
export const numeric = (value: number): unknown => (isTensor(value) ? asDouble(value) : value++);

export const stepped = (value: number | bigint, by: number): unknown =>
  typeof value === "bigint" ? value + BigInt(by) : BINARY.add(value, by);

const meet = (a: unknown, b: unknown): boolean => isTensor(a) || isTensor(b);

export const BINARY = {
  add: (a, b) => (meet(a, b) ? sum(a, b) : a + b),
  sub: (a, b) => (meet(a, b) ? arithmetic(sub, a, b) : a - b),
  mul: (a, b) => (meet(a, b) ? arithmetic(mul, a, b) : a * b),
  div: (a, b) => (meet(a, b) ? arithmetic(div, a, b) : a / b),
  rem: (a, b) => (meet(a, b) ? arithmetic(remainder, a, b) : a % b),
  pow: (a, b) => (meet(a, b) ? arithmetic(power, a, b) : a ** b),
  lt: (a, b) => (meet(a, b) ? compared(less, a, b) : a < b),
  le: (a, b) => (meet(a, b) ? compared(lessEqual, a, b) : a <= b),
  gt: (a, b) => (meet(a, b) ? compared(greater, a, b) : a > b),
  ge: (a, b) => (meet(a, b) ? compared(greaterEqual, a, b) : a >= b),
  same: (a, b) => (meet(a, b) ? isSame(a, b) : a === b),
  notSame: (a, b) => (meet(a, b) ? not(isSame(a, b)) : a !== b),
  // biome-ignore lint/suspicious/noDoubleEquals: it is that operator
  alike: (a, b) => (meet(a, b) ? isAlike(a, b) : a == b),
  // biome-ignore lint/suspicious/noDoubleEquals: it is that operator
  notAlike: (a, b) => (meet(a, b) ? not(isAlike(a, b)) : a != b),
  and: (a, b) => (meet(a, b) ? onBits(bitwiseAnd, a, b) : a & b),
  or: (a, b) => (meet(a, b) ? onBits(bitwiseOr, a, b) : a | b),
  xor: (a, b) => (meet(a, b) ? onBits(bitwiseXor, a, b) : a ^ b),
  shl: (a, b) => (meet(a, b) ? onBits((x, n) => shiftLeft(x, count(n)), a, b) : a << b),
  sar: (a, b) => (meet(a, b) ? onBits((x, n) => shiftRight(x, count(n)), a, b) : a >> b),
  shr: (a, b) =>
    meet(a, b)
      ? onBits(
          (x, n) =>
            toUint32(x)
              .div(toUint32(shiftLeft(1, count(n))))
              .floor(),
          a,
          b,
        )
      : a >>> b,
} satisfies Record<string, Operator>;

export const UNARY = {
  neg: (a) => (isTensor(a) ? neg(asDouble(a)) : -a),
  plus: (a) => operand(a),
  invert: (a) => (isTensor(a) ? onBits((x) => bitwiseNot(x), a, 0) : ~a),
} satisfies Record<string, (a: number) => unknown>;
