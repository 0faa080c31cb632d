/** JavaScript's operators. With no tensor among its operands, each is the operator itself. */

import { noteRead } from "../core/frames.js";
import type { Tensor } from "../core/tensor.js";
import { div, mul, neg, sub } from "../primitives/arithmetic.js";
import { bitwiseAnd, bitwiseNot, bitwiseOr, bitwiseXor, shiftLeft, shiftRight } from "../primitives/bitwise.js";
import { add } from "../primitives/elementwise.js";
import { equal, greater, greaterEqual, less, lessEqual, where } from "../primitives/logic.js";
import { state } from "./effects.js";
import { power, remainder, toInt32, toUint32, whole } from "./math.js";
import {
  asDouble,
  hasDerivative,
  isObject,
  isReadable,
  isScalar,
  isTensor,
  type Numeric,
  operand,
  primitive,
  settled,
} from "./numbers.js";
import { read, type Site } from "./refusals.js";
import { choiceOf, unchosen } from "./select.js";

/** The operands may be anything. They are typed as numbers so that the operators compile. */
type Operator = (a: number, b: number) => unknown;
type OnTensors = (a: Numeric, b: Numeric) => Tensor;

export type Truth = boolean | Tensor;

const meet = (a: unknown, b: unknown): boolean => isTensor(a) || isTensor(b);

/** A plain boolean if it can be read, since code that was not rewritten would take any tensor for true. */
const compared = (f: OnTensors, ...pair: unknown[]): Truth =>
  settled(f(...(pair.map((x) => operand(typeof x === "bigint" ? Number(x) : x)) as [Numeric, Numeric]))) as Truth;

const onBits =
  (f: (a: Tensor, b: Tensor) => Tensor) =>
  (a: Numeric, b: Numeric): unknown =>
    whole(asDouble(f(toInt32(a), toInt32(b))));

const arithmetic =
  (native: Operator, onTensors: (a: Numeric, b: Numeric) => unknown): Operator =>
  (a, b) => {
    const left = primitive(a) as number;
    // A symbol throws before the other operand is converted.
    const right = typeof left === "symbol" ? b : (primitive(b) as number);
    return meet(left, right) ? onTensors(operand(left), operand(right)) : native(left, right);
  };

const ordering =
  (native: Operator, onTensors: OnTensors): Operator =>
  (a, b) => {
    const [left, right] = [primitive(a), primitive(b)] as number[];
    return meet(left, right) ? compared(onTensors, left, right) : native(left, right);
  };

const unary =
  (native: (a: number) => unknown, onTensor: (a: Tensor) => unknown) =>
  (a: number): unknown => {
    const value = primitive(a);
    return isTensor(value) ? onTensor(asDouble(value)) : native(value as number);
  };

const count = (bits: Tensor): Tensor => bitwiseAnd(bits, 31);

/** Text may be parsed again, so this read counts. */
export function text(value: unknown): unknown {
  if (!isReadable(value)) return value;
  noteRead(null);
  const number = settled(value);
  if (state.depth > 0 && hasDerivative(value)) state.texts = (state.texts ?? new Set()).add(`${number}`);
  return number;
}

function sum(a: unknown, b: unknown): unknown {
  const left = primitive(a, "default");
  const right = primitive(b, "default");
  if (!meet(left, right)) return (left as number) + (right as number);
  return typeof left === "string" || typeof right === "string"
    ? `${text(left)}${text(right)}`
    : add(operand(left), operand(right));
}

/** A tensor that stands for a number or a boolean says so. */
export const typeOf = (value: unknown): string => (isScalar(value) ? kindOf(unchosen(value, "typeof")) : typeof value);

const kindOf = (value: unknown): string =>
  isTensor(value) ? (value.dtype === "bool" ? "boolean" : "number") : typeof value;

/** What a select chose is the same as another value where the one that it took is. */
function isSame(a: unknown, b: unknown): Truth {
  const [choice, other] = choiceOf(a) ? [choiceOf(a), b] : [choiceOf(b), a];
  if (choice && (isTensor(a) || a !== b)) {
    const [first, second] = [isSame(choice.a, other), isSame(choice.b, other)];
    return first === second ? first : where(choice.test, first, second);
  }
  return meet(a, b) ? kindOf(a) === kindOf(b) && compared(equal, a, b) : a === b;
}

function isAlike(a: unknown, b: unknown): Truth {
  if (isObject(a) && isObject(b)) return isSame(a, b);
  const isAbsent = (x: unknown): boolean => x === null || x === undefined;
  const converts = isObject(a) !== isObject(b) && !isAbsent(a) && !isAbsent(b);
  const pair = converts ? [primitive(a, "default"), primitive(b, "default")] : [a, b];
  // biome-ignore lint/suspicious/noDoubleEquals: it is that operator
  if (!pair.some(isTensor)) return pair[0] == pair[1];
  return pair.every((x) => !isAbsent(x) && typeof x !== "symbol") && compared(equal, ...pair);
}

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
export const numeric = unary((value) => value++, asDouble);

export const stepped = (value: number | bigint, by: number): unknown =>
  typeof value === "bigint" ? value + BigInt(by) : BINARY.add(value, by);

export const BINARY = {
  add: sum,
  sub: arithmetic((a, b) => a - b, sub),
  mul: arithmetic((a, b) => a * b, mul),
  div: arithmetic((a, b) => a / b, div),
  rem: arithmetic((a, b) => a % b, remainder),
  pow: arithmetic((a, b) => a ** b, power),
  lt: ordering((a, b) => a < b, less),
  le: ordering((a, b) => a <= b, lessEqual),
  gt: ordering((a, b) => a > b, greater),
  ge: ordering((a, b) => a >= b, greaterEqual),
  same: isSame,
  notSame: (a, b) => not(isSame(a, b)),
  alike: isAlike,
  notAlike: (a, b) => not(isAlike(a, b)),
  and: arithmetic((a, b) => a & b, onBits(bitwiseAnd)),
  or: arithmetic((a, b) => a | b, onBits(bitwiseOr)),
  xor: arithmetic((a, b) => a ^ b, onBits(bitwiseXor)),
  shl: arithmetic(
    (a, b) => a << b,
    onBits((x, n) => shiftLeft(x, count(n))),
  ),
  sar: arithmetic(
    (a, b) => a >> b,
    onBits((x, n) => shiftRight(x, count(n))),
  ),
  shr: arithmetic(
    (a, b) => a >>> b,
    onBits((x, n) =>
      toUint32(x)
        .div(toUint32(shiftLeft(1, count(n))))
        .floor(),
    ),
  ),
} satisfies Record<string, Operator>;

export const UNARY = {
  neg: unary((a) => -a, neg),
  plus: operand,
  invert: unary(
    (a) => ~a,
    (a) => whole(asDouble(bitwiseNot(toInt32(a)))),
  ),
};
