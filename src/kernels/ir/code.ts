/**
 * The loop IR: functions of loops, branches, memory and vector registers. Schedules are written in it once, for any vector
 * width, and WebAssembly and C render it. Integer arithmetic on known numbers folds at once.
 */

import type { ElementType } from "../dtype.js";

export type LaneType = "f32" | "f64" | "i32" | "u32";

/** An "int" is signed, and as wide as an address. */
export type NumberType = "int" | "i64" | "f64";

/** Where another lane type is expected, a register's bits are read as that. A mask has all ones or all zeros in each lane. */
export interface VectorType {
  readonly lane: LaneType;
  readonly bytes: number;
}

export type Type = NumberType | VectorType;

/** These take operands of the code's `element` type. A comparison gives 0 or 1, or for vectors a mask. */
export type ArithmeticOp =
  | "add"
  | "sub"
  | "mul"
  /** Of ints: for operands that are not negative. */
  | "div"
  | "rem"
  | "neg"
  | "abs"
  | "sqrt"
  | "floor"
  | "ceil"
  | "trunc"
  | "nearest"
  | "min"
  | "max"
  | "atMost"
  | "atLeast"
  | "copySign"
  | "eq"
  | "ne"
  | "lt"
  | "le"
  | "ltUnsigned"
  | "and"
  | "or"
  | "xor"
  | "not"
  /** `a & ~b` */
  | "andNot"
  /** By the second operand, a number. `shr` extends the sign of a signed type. */
  | "shl"
  | "shr"
  | "shrUnsigned"
  /** `a * b + c`. It rounds alike on every back end of one engine, so a value that is computed again has the same bits. */
  | "mulAdd"
  /** `a * b + c` for a running total `c`, in whichever way is fastest. */
  | "accumulate"
  /** `c ? a : b`, lane by lane if `c` is a mask. */
  | "select"
  /** To the code's type, by value. Of lanes that widen it takes the low half, and those that narrow fill the low half. */
  | "convert"
  | "bitcast";

/** Memory holds the code's `element` type, at the first operand plus `value` bytes. No alignment is assumed. */
export type MemoryOp =
  | "load"
  | "store"
  /** Takes a count and a mask of the lanes to load, which come first. The others are zero, and their memory need not exist. */
  | "loadFirst"
  /** Takes a count. Gives that many bools or u16s, or as many as fit, in 32-bit lanes. The other lanes hold anything. */
  | "loadNarrow"
  /** Stores each 32-bit lane as a bool or a u16, which its value must fit. */
  | "storeNarrow"
  /** Takes a mask of the lanes to store, which come first. It narrows as `storeNarrow` does. */
  | "storeFirst"
  /** One address for all lanes, or one for each. A bool or a u16 has any bits above it in its lane. */
  | "loadLanes"
  /** Stores the bytes of a vector from `values[0]` to `values[1]`: a power of two of them, at a multiple of that. */
  | "storeBytes";

export type Op =
  | ArithmeticOp
  | MemoryOp
  /** The variable numbered `value`. */
  | "local"
  /** `value`, or the lanes `values`. */
  | "constant"
  | "splat"
  /** The lane numbered `value`. */
  | "lane"
  /** Picks the lanes `values` from the first operand followed by the second. */
  | "shuffle"
  /** Whether a mask has a true lane. */
  | "anyTrue"
  /** The addresses of 64 zero bytes, and of the calling thread's scratch memory. */
  | "zeros"
  | "scratch";

export type Element = ElementType | NumberType;

/** An int known while generating code, or computed while running it. */
export type Int = Code | number;

const NONE: readonly never[] = [];

export class Code {
  constructor(
    readonly op: Op,
    readonly type: Type,
    readonly element: Element,
    readonly args: readonly Int[] = NONE,
    readonly value: number = 0,
    readonly values: readonly number[] = NONE,
  ) {}
}

export const typeOfCode = (value: Int): Type => (typeof value === "number" ? "int" : value.type);

export const ZEROS: Code = new Code("zeros", "int", "int");
export const SCRATCH: Code = new Code("scratch", "int", "int");

function folding(op: ArithmeticOp, fold: (a: number, b: number) => number, neutral?: number) {
  return (a: Int, b: Int): Int => {
    if (typeof a === "number" && typeof b === "number") return fold(a, b);
    return b === neutral ? a : new Code(op, "int", "int", [a, b]);
  };
}

/** Both sides may be computed. */
export function choose(condition: Int, onTrue: Int, onFalse: Int): Int {
  if (typeof condition === "number") return condition ? onTrue : onFalse;
  const type = typeOfCode(onTrue) as NumberType;
  return new Code("select", type, type, [onTrue, onFalse, condition]);
}

const plus = folding("add", (a, b) => a + b, 0);
const times = folding("mul", (a, b) => a * b, 1);

export const add = (...terms: Int[]): Int => terms.reduce((a, b) => (a === 0 ? b : plus(a, b)));
export const sub = folding("sub", (a, b) => a - b, 0);
export const mul = (a: Int, b: Int): Int => (a === 0 || b === 0 ? 0 : times(a, b));
export const div = folding("div", (a, b) => Math.floor(a / b), 1);
export const rem = folding("rem", (a, b) => a % b);
export const and = folding("and", (a, b) => a & b);
export const or = folding("or", (a, b) => a | b, 0);
export const eq = folding("eq", (a, b) => +(a === b));
export const ne = folding("ne", (a, b) => +(a !== b));
export const lt = folding("lt", (a, b) => +(a < b));
export const le = folding("le", (a, b) => +(a <= b));
/** Whether `a` is from 0 to below `b`. */
export const isBelow = folding("ltUnsigned", (a, b) => +(a >= 0 && a < b));
export const not = (a: Int): Int => eq(a, 0);
/** Evaluates its operands twice. */
export const min = (a: Int, b: Int): Int => choose(lt(a, b), a, b);

export const isComparison = (op: Op): boolean => op === "eq" || op === "ne" || op === "lt" || op === "le";

export const literal = (type: "i64" | "f64", value: number): Code => new Code("constant", type, type, NONE, value);

/** Arithmetic on i64s or f64s. */
export function scalar(op: ArithmeticOp, ...args: Code[]): Code {
  const type = args[0].type as NumberType;
  return new Code(op, isComparison(op) ? "int" : type, type, args);
}

/** Between an i64 and an f64. */
export const bitcast = (x: Code): Code =>
  new Code("bitcast", x.type === "f64" ? "i64" : "f64", x.type as NumberType, [x]);

/** A bool or an i32 is loaded as an int. */
export const load = (element: NumberType | "bool" | "i32", address: Int, offset = 0): Code =>
  new Code("load", element === "bool" || element === "i32" ? "int" : element, element, [address], offset);

export const store = (element: NumberType | "i32", address: Int, value: Int, offset = 0): Code =>
  new Code("store", "int", element, [address, value], offset);

/** An element of any type but u16, as an f64. */
export function loadReal(element: ElementType, address: Int): Code {
  const value = new Code("load", element === "f32" || element === "f64" ? "f64" : "int", element, [address]);
  return element === "f64" ? value : new Code("convert", "f64", element, [value]);
}
