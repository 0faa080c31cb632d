/** Renders the loop IR's expressions and stores as C with vector extensions. Only numbers and fixed names reach the text. */

import { ARRAYS, BYTES, type ElementType } from "../dtype.js";
import type { ArithmeticOp, Code, Element, Int, LaneType, Op, Type, VectorType } from "../ir/code.js";
import { laneCount, vector, vectorOf } from "../ir/vectors.js";
import { range } from "../layout.js";
import type { Instruction, Processor } from "./processors.js";

const SCALARS: Record<Element, string> = {
  int: "long",
  i64: "long",
  f64: "double",
  f32: "float",
  i32: "int",
  u32: "unsigned",
  u16: "unsigned short",
  bool: "unsigned char",
};

export const typeName = (type: Type): string =>
  typeof type === "string" ? SCALARS[type] : `${type.lane}x${laneCount(type)}`;

/** Declares each vector type, and with the suffix `u` its twin that may lie at any address. */
export function prelude(vectorBytes: number): string {
  const sizes = [16, 32, 64].filter((bytes) => bytes <= vectorBytes);
  const types = sizes.flatMap((bytes) =>
    (["f32", "f64", "i32", "u32"] as const).map((lane) => {
      const [name, start] = [
        typeName(vectorOf(lane, bytes)),
        `typedef ${SCALARS[lane]} __attribute__((vector_size(${bytes})`,
      ];
      return `${start})) ${name};${start},aligned(1))) ${name}u;`;
    }),
  );
  const bits = sizes.map((bytes) => `typedef unsigned long __attribute__((vector_size(${bytes}))) bits${bytes};`);
  return `${[...types, ...bits].join("\n")}
#ifdef __clang__
#define SHUFFLE(lane,bytes,a,b,...) __builtin_shufflevector(a,b,__VA_ARGS__)
#else
#define SHUFFLE(lane,bytes,a,b,...) __builtin_shuffle(a,b,(lane __attribute__((vector_size(bytes)))){__VA_ARGS__})
#endif
#define BITS(from,to,x) ((union{from a;to b;}){x}.b)
`;
}

const OPERATORS: Partial<Record<Op, string>> = {
  add: "+",
  sub: "-",
  mul: "*",
  div: "/",
  rem: "%",
  eq: "==",
  ne: "!=",
  lt: "<",
  le: "<=",
  ltUnsigned: "<",
  and: "&",
  or: "|",
  xor: "^",
  andNot: "&~",
  shl: "<<",
  shr: ">>",
  shrUnsigned: ">>",
};

const FUNCTIONS: Partial<Record<Op, string>> = {
  abs: "fabs",
  sqrt: "sqrt",
  copySign: "copysign",
  floor: "floor",
  ceil: "ceil",
  trunc: "trunc",
  nearest: "rint",
  mulAdd: "fma",
};

/** The unsigned types of 1, 2, 4, 8, 16 and 32 bytes. */
const PIECES = ["unsigned char", "unsigned short", "unsigned", "unsigned long", "u32x4u", "u32x8u"];

function realLiteral(value: number): string {
  if (Number.isNaN(value)) return '__builtin_nan("")';
  const size = Number.isFinite(value) ? Math.abs(value).toExponential() : "__builtin_inf()";
  return value < 0 || Object.is(value, -0) ? `(-${size})` : size;
}

/** Saturates as WebAssembly does. C leaves a conversion that is out of range undefined, so none is given one. */
function clampedFor(to: LaneType, x: Code, { lane, bytes }: VectorType): Code {
  const type = vectorOf(lane, bytes);
  const number = vector.apply("and", lane, x, vector.apply("eq", lane, x, x));
  return vector.apply("atLeast", lane, number, vector.constant(type, to === "i32" ? -(2 ** 31) : 0));
}

export class Expressions {
  /** @param fuses Whether `mulAdd` rounds once. */
  constructor(
    private readonly processor: Processor,
    private readonly fuses: boolean,
  ) {}

  text(code: Int): string {
    if (typeof code === "number") return code < 0 ? `(${code}L)` : `${code}L`;
    if (code.op === "local") return `v${code.value}`;
    return typeof code.type === "string" ? this.scalar(code) : this.vector(code, code.type);
  }

  /** With its bits read as `type`. */
  as(type: Type, code: Int): string {
    const text = this.text(code);
    return typeof type === "string" || (code as Code).type === type ? text : `((${typeName(type)})${text})`;
  }

  private memory(type: string, address: Int, offset = 0): string {
    return `(*(${type}*)${offset === 0 ? this.text(address) : `(${this.text(address)}+${offset})`})`;
  }

  private assembled(
    result: Type,
    instruction: Instruction,
    type: VectorType,
    operands: string[],
    stored?: number,
  ): string | undefined {
    const statement = this.processor.assembly(instruction, type, operands, stored);
    return statement && `({${result === "int" ? "int" : typeName(result)} r_;${statement}r_;})`;
  }

  private scalar({ op, type, element, args, value }: Code): string {
    if (op === "lane" || op === "anyTrue") {
      const register = vectorOf(element as LaneType, ((args[0] as Code).type as VectorType).bytes);
      const lanes = this.as(register, args[0]);
      if (op === "lane") return `((${typeName(type)})${lanes}[${value}])`;
      const portable = (): string =>
        `(${range(laneCount(register))
          .map((i) => `${lanes}[${i}]`)
          .join("|")})`;
      return `__builtin_expect(${this.assembled(type, op, register, [lanes]) ?? portable()}!=0,0)`;
    }
    if (op === "load") return `((${typeName(type)})${this.memory(SCALARS[element], args[0], value)})`;
    if (op === "store") return `${this.memory(SCALARS[element], args[0], value)}=${this.text(args[1])}`;
    const [a, b, c] = args.map((arg) => this.text(arg));
    switch (op) {
      case "zeros":
        return "((long)zeros)";
      case "scratch":
        return "runtime->scratch";
      case "constant":
        return element === "f64" ? realLiteral(value) : this.text(value);
      case "select":
        return `(${c}?${a}:${b})`;
      case "convert":
        return `((double)${a})`;
      case "bitcast":
        return `BITS(${SCALARS[element]},${typeName(type)},${a})`;
      case "neg":
        return `(-${a})`;
      case "max":
        return `({double a_=${a},b_=${b};a_!=a_||b_<a_||(a_==b_&&__builtin_signbit(b_))?a_:b_;})`;
    }
    if (FUNCTIONS[op]) return `__builtin_${FUNCTIONS[op]}(${b ? [a, b] : a})`;
    const isUnsigned = element !== "f64" && (op === "div" || op === "rem" || op.endsWith("Unsigned"));
    return isUnsigned ? `((long)((unsigned long)${a}${OPERATORS[op]}${b}))` : `(${a}${OPERATORS[op]}${b})`;
  }

  private vector(code: Code, type: VectorType): string {
    const { op, element, args, value, values } = code;
    const name = typeName(type);
    const words = vectorOf("u32", type.bytes);
    const [address, second] = args as Code[];
    const build = (of: VectorType, lane: (i: number) => string): string =>
      `((${name})(${typeName(of)}){${range(laneCount(of)).map(lane)}})`;
    const splat = (of: VectorType, scalar: string): string =>
      `({${SCALARS[of.lane]} s_=${scalar};${build(of, () => "s_")};})`;
    const stored = BYTES[element as ElementType];
    const lanesAt = (): string => this.memory(`struct{char all[${laneCount(type) * stored}];}`, address, value);
    /** The first `second` elements at the address, lane by lane. */
    const guarded = (of: VectorType): string =>
      `({long n_=${this.text(second)};${SCALARS[element]}*p_=&${this.memory(SCALARS[element], address, value)};` +
      `${typeName(of)} r_={0};for(int i_=0;i_<${laneCount(of)}&&i_<n_;i_++)r_[i_]=p_[i_];(${name})r_;})`;
    switch (op) {
      case "constant": {
        const bits = new Uint32Array(new ARRAYS[type.lane](values).buffer);
        if (bits.some((word, i) => word !== bits[i % 2])) return build(words, (i) => `${bits[i]}u`);
        return `((${name})((bits${type.bytes}){0}+${new BigUint64Array(bits.buffer)[0]}ul))`;
      }
      case "splat":
        return splat(type.lane === "f64" ? type : words, this.text(address));
      case "shuffle":
        return `SHUFFLE(${type.lane === "f64" ? "long" : "int"},${type.bytes},${args.map((arg) => this.as(type, arg))},${values})`;
      case "convert":
        return this.conversion(address, vectorOf(element as LaneType, type.bytes), type);
      case "load":
        return `((${name})${this.memory(`${name}u`, address, value)})`;
      case "store":
        return `${this.memory(`${name}u`, address, value)}=${this.text(second)}`;
      case "loadFirst":
        return this.assembled(type, op, type, [lanesAt(), this.text(args[2])]) ?? guarded(type);
      case "loadNarrow": {
        const count = laneCount(words);
        const load = (...rest: string[]): string | undefined =>
          this.assembled(type, op, type, [lanesAt(), ...rest], stored);
        const whole = load() ?? build(words, (i) => this.memory(SCALARS[element], address, i * stored));
        const partial = load(this.text(second));
        if (typeof second === "number") return second >= count ? whole : (partial ?? guarded(words));
        return partial ?? `(__builtin_expect(${this.text(second)}>=${count},1)?${whole}:${guarded(words)})`;
      }
      case "storeFirst":
        return `{${this.processor.assembly(op, type, [lanesAt(), this.text(second), this.text(args[2])], stored)}}`;
      case "loadLanes": {
        const of = element === "bool" || element === "u16" ? words : vectorOf(element as LaneType, type.bytes);
        const lane = (i: number): string => this.memory(SCALARS[element], args[i] ?? address, value);
        return args.length === 1 ? splat(of, lane(0)) : build(of, lane);
      }
      case "storeNarrow": {
        const narrowed = (to: "u16" | "bool"): string =>
          `${SCALARS[to]} __attribute__((vector_size(${laneCount(words) * BYTES[to]}),aligned(1)))`;
        const halves = `__builtin_convertvector(${this.as(words, second)},${narrowed("u16")})`;
        return `{typedef ${narrowed(element as "bool")} n_;${this.memory("n_", address)}=__builtin_convertvector(${halves},n_);}`;
      }
      case "storeBytes": {
        const size = values[1] - values[0];
        const piece = PIECES[Math.log2(size)];
        const pieces = `(union{${name} whole;${piece} piece[${type.bytes / size}];}){${this.text(second)}}.piece`;
        const lanes = `((${piece} __attribute__((vector_size(${type.bytes}))))${this.text(second)})`;
        return `${this.memory(piece, address, value)}=${size > 8 ? pieces : lanes}[${values[0] / size}]`;
      }
      default:
        return this.arithmetic(code, type);
    }
  }

  private arithmetic({ op, element, args }: Code, type: VectorType): string {
    const lane = element as LaneType;
    const operands = vectorOf(lane, type.bytes);
    const [a, b, c] = args as Code[];
    const apply = (step: ArithmeticOp, first: Code, ...rest: Int[]): Code => vector.apply(step, lane, first, ...rest);
    const isFloat = lane[0] === "f";
    const words = vectorOf("u32", type.bytes);
    const infix = (of: VectorType): string => {
      const right = typeof b === "number" ? b : this.as(of, b);
      return `((${typeName(type)})(${this.as(of, a)}${OPERATORS[op]}${right}))`;
    };
    switch (op) {
      case "and":
      case "or":
      case "xor":
      case "andNot":
      case "shl":
        return infix(words);
      case "add":
      case "sub":
      case "mul":
        return infix(isFloat ? operands : words);
      case "not":
        return `((${typeName(type)})~${this.as(words, a)})`;
      case "neg":
        return `((${typeName(type)})-${this.as(isFloat ? type : words, a)})`;
      case "abs":
        if (isFloat) return this.text(apply("andNot", a, vector.constant(type, -0)));
        return this.text(vector.apply("atLeast", "i32", a, apply("neg", a)));
    }
    if (OPERATORS[op]) return infix(operands);
    if ((op === "min" || op === "max") && !isFloat) return this.text(apply(op === "min" ? "atMost" : "atLeast", a, b));
    const isApart = op === "mulAdd" && !this.fuses;
    const texts = args.map((arg) => this.as(type, arg));
    const assembled = isApart ? undefined : this.assembled(type, op as Instruction, type, texts);
    if (assembled) return assembled;
    if (isApart || op === "accumulate") return this.text(apply("add", c, apply("mul", a, b)));
    switch (op) {
      case "select":
        return this.text(apply("or", apply("and", a, c), apply("andNot", b, c)));
      case "atMost":
      case "atLeast":
        return this.text(apply("select", b, a, op === "atMost" ? apply("lt", b, a) : apply("lt", a, b)));
      // One order gives any NaN, or negative zero, and its bits survive the `or`.
      case "min":
        return this.text(apply("or", apply("atMost", a, b), apply("atMost", b, a)));
      case "max":
        return this.text(apply("neg", apply("min", apply("neg", a), apply("neg", b))));
    }
    const call = (i: number): string =>
      `__builtin_${FUNCTIONS[op]}${lane === "f32" ? "f" : ""}(${texts.map((text) => `${text}[${i}]`)})`;
    return `((${typeName(type)}){${range(laneCount(type)).map(call)}})`;
  }

  private conversion(x: Code, from: VectorType, to: VectorType): string {
    const { bytes } = from;
    const [words, reals] = [vectorOf("u32", bytes), vectorOf("f64", bytes)];
    const count = laneCount(words);
    const byValue = (source: Code): string => `__builtin_convertvector(${this.as(from, source)},${typeName(to)})`;
    const isSigned = from.lane === "i32" || to.lane === "i32";
    if (from.lane[0] === "f" && to.lane[0] === "f") {
      const source = this.as(from, x);
      return (
        this.assembled(to, to.lane === "f64" ? "widen" : "narrow", to, [source]) ??
        `((${typeName(to)}){${range(count / 2).map((i) => `${source}[${i}]`)}})`
      );
    }
    if (to.lane === "f32") return byValue(x);
    if (from.lane === "f32") {
      const clamped = clampedFor(to.lane, x, from);
      const isHuge = vector.apply("le", "f32", vector.constant(from, isSigned ? 2 ** 31 : 2 ** 32), clamped);
      const largest = vector.apply("shr", "u32", isHuge, isSigned ? 1 : 0);
      return `(${byValue(vector.apply("andNot", "f32", clamped, isHuge))}|${this.as(to, largest)})`;
    }
    // From 2^52 on, the low word of an f64 counts in ones.
    if (to.lane === "f64") {
      const unsigned = isSigned ? vector.apply("xor", "u32", x, vector.constant(words, 2 ** 31)) : x;
      const order = range(count).map((word) => (word & 1 ? count + word : word >> 1));
      const biased = vector.shuffle("u32", unsigned, vector.constant(reals, 2 ** 52), order);
      return this.text(vector.apply("sub", "f64", biased, vector.constant(reals, 2 ** 52 + (isSigned ? 2 ** 31 : 0))));
    }
    const largest = vector.constant(reals, (isSigned ? 2 ** 31 : 2 ** 32) - 1);
    const whole = vector.apply("trunc", "f64", vector.apply("atMost", "f64", clampedFor(to.lane, x, from), largest));
    const biased = vector.apply("add", "f64", whole, vector.constant(reals, 1.5 * 2 ** 52));
    const lowWords = range(count).map((lane) => 2 * lane);
    return this.text(vector.shuffle(to.lane, biased, vector.constant(words, 0), lowWords));
  }
}
