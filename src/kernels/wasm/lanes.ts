/** Renders expressions as SIMD code. Scalars and loop tails run this same code, so a value's result never depends on its place. */

import { type Expr, type FloatType, input, type Opcode, type ScalarFunction, type ScalarType } from "../expr.js";
import type { Func, Local } from "./assembler.js";
import { type Code, choose, div, eq, I32, i32, i32x4, or, rem, simd, sub, V128, v128 } from "./instructions.js";
import { multiplyAdd } from "./multiply-add.js";
import { Op, Simd } from "./opcodes.js";

/** One value per lane. Four f64 lanes fill two registers. A bool is a mask of all ones or all zeros. */
export interface Vector {
  readonly id: number;
  readonly type: ScalarType;
  readonly parts: readonly Local[];
  /** Whether lanes are 64 bits wide: an f64, or the mask from comparing two. */
  readonly wide: boolean;
  /** Whether all lanes are known to be equal. */
  readonly uniform: boolean;
  /** The value in every lane, if it is known. */
  readonly known?: number;
}

type ReadInput = (index: number, gatherOffset?: Vector) => Vector;

/** The instructions for f32, f64, i32 and u32 lanes. */
const LANEWISE: Partial<Record<Opcode, readonly (Simd | null)[]>> = {
  add: [Simd.f32x4Add, Simd.f64x2Add, Simd.i32x4Add, Simd.i32x4Add],
  sub: [Simd.f32x4Sub, Simd.f64x2Sub, Simd.i32x4Sub, Simd.i32x4Sub],
  mul: [Simd.f32x4Mul, Simd.f64x2Mul, Simd.i32x4Mul, Simd.i32x4Mul],
  div: [Simd.f32x4Div, Simd.f64x2Div],
  neg: [Simd.f32x4Neg, Simd.f64x2Neg, Simd.i32x4Neg, Simd.i32x4Neg],
  abs: [Simd.f32x4Abs, Simd.f64x2Abs, Simd.i32x4Abs],
  sqrt: [Simd.f32x4Sqrt, Simd.f64x2Sqrt],
  ceil: [Simd.f32x4Ceil, Simd.f64x2Ceil],
  floor: [Simd.f32x4Floor, Simd.f64x2Floor],
  trunc: [Simd.f32x4Trunc, Simd.f64x2Trunc],
  nearest: [Simd.f32x4Nearest, Simd.f64x2Nearest],
  min: [Simd.f32x4Min, Simd.f64x2Min, Simd.i32x4MinS, Simd.i32x4MinU],
  max: [Simd.f32x4Max, Simd.f64x2Max, Simd.i32x4MaxS, Simd.i32x4MaxU],
  atMost: [Simd.f32x4Pmin, Simd.f64x2Pmin, Simd.i32x4MinS, Simd.i32x4MinU],
  atLeast: [Simd.f32x4Pmax, Simd.f64x2Pmax, Simd.i32x4MaxS, Simd.i32x4MaxU],
  eq: [Simd.f32x4Eq, Simd.f64x2Eq, Simd.i32x4Eq, Simd.i32x4Eq],
  ne: [Simd.f32x4Ne, Simd.f64x2Ne, Simd.i32x4Ne, Simd.i32x4Ne],
  lt: [Simd.f32x4Lt, Simd.f64x2Lt, Simd.i32x4LtS, Simd.i32x4LtU],
  le: [Simd.f32x4Le, Simd.f64x2Le, Simd.i32x4LeS, Simd.i32x4LeU],
  shl: [null, null, Simd.i32x4Shl, Simd.i32x4Shl],
  shr: [null, null, Simd.i32x4ShrS, Simd.i32x4ShrU],
};
const BITWISE: Partial<Record<Opcode, Simd>> = {
  not: Simd.v128Not,
  and: Simd.v128And,
  or: Simd.v128Or,
  xor: Simd.v128Xor,
};
// True is all ones, so bools order as unsigned integers do.
const COLUMN: Record<ScalarType, number> = { f32: 0, f64: 1, i32: 2, u32: 3, bool: 3 };
const CONVERT: Record<string, Simd> = {
  f32i32: Simd.i32x4TruncSatF32x4S,
  f32u32: Simd.i32x4TruncSatF32x4U,
  i32f32: Simd.f32x4ConvertI32x4S,
  u32f32: Simd.f32x4ConvertI32x4U,
  f64f32: Simd.f32x4DemoteF64x2Zero,
  f64i32: Simd.i32x4TruncSatF64x2SZero,
  f64u32: Simd.i32x4TruncSatF64x2UZero,
  f32f64: Simd.f64x2PromoteLowF32x4,
  i32f64: Simd.f64x2ConvertLowI32x4S,
  u32f64: Simd.f64x2ConvertLowI32x4U,
};

export class Lanes {
  /** Equal computations share one result, also across expanded calls. Valid in straight-line code only. */
  private known = new Map<string, Vector>();
  private readonly constants = new Map<string, Vector>();
  private count = 0;
  private readonly halves: readonly number[];

  /** @param expandsCalls Whether functions are expanded in place, which runs faster and compiles slower. The bits are the same. */
  constructor(
    private readonly f: Func,
    readonly width: 2 | 4,
    private readonly expandsCalls = true,
  ) {
    this.halves = width === 4 ? [0, 1] : [0];
  }

  /** Call on entering or leaving a loop or branch, or after assigning to a vector. */
  forget(): void {
    this.known = new Map();
  }

  /** Emits code that may not run, so that nothing later relies on it. */
  apart(emit: () => void): void {
    const outside = this.known;
    this.forget();
    emit();
    this.known = outside;
  }

  /** A new variable, whose register numbered `half` starts as `part(half)`. */
  vector(type: ScalarType, part: (half: number) => Code, uniform = false, wide = type === "f64"): Vector {
    const parts = (wide ? this.halves : [0]).map((half) => this.f.local(V128, part(half)));
    return { id: this.count++, type, parts, wide, uniform };
  }

  /** `bits` in every register, computed once on entry to the function. */
  invariant(type: ScalarType, bits: Code): Vector {
    const local = this.f.hoisted(V128, bits);
    const wide = type === "f64";
    return { id: this.count++, type, parts: wide ? this.halves.map(() => local) : [local], wide, uniform: true };
  }

  constant(type: ScalarType, value: number): Vector {
    const key = `${type}${Object.is(value, -0) ? "-0" : value}`;
    let vector = this.constants.get(key);
    if (!vector) {
      const lanes = type === "f64" ? new Float64Array(2) : type === "f32" ? new Float32Array(4) : new Int32Array(4);
      vector = { ...this.invariant(type, v128.constant(lanes.fill(type === "bool" ? -value : value))), known: value };
      this.constants.set(key, vector);
    }
    return vector;
  }

  assign(target: Vector, source: Vector): void {
    const { parts } = this.resized(source, target.wide);
    for (const [half, local] of target.parts.entries()) this.f.set(local, parts[half]);
  }

  /** A mask with lanes of 64 bits, or of 32. */
  resized(mask: Vector, wide: boolean): Vector {
    if (mask.wide === wide) return mask;
    if (mask.known !== undefined) return { ...mask, parts: (wide ? this.halves : [0]).map(() => mask.parts[0]), wide };
    return this.shared(`resize ${mask.id}`, () =>
      this.vector(
        "bool",
        (half) => (wide ? this.pick(mask, [0, 0, 1, 1], half) : this.words(mask, 0)),
        mask.uniform,
        wide,
      ),
    );
  }

  /** Renders `roots` in order, sharing their common subexpressions. */
  render(roots: readonly Expr[], read: ReadInput): Vector[] {
    const done = new Map<Expr, Vector>();
    const visit = (expr: Expr): Vector => {
      let vector = done.get(expr);
      if (!vector) {
        const args = expr.args.map(visit);
        if (expr.op === "const") vector = this.constant(expr.type, expr.value);
        else if (expr.op === "input") vector = read(expr.value, args[0]);
        else {
          const key = `${expr.op} ${expr.type} ${expr.callee?.name ?? expr.value} ${args.map(({ id }) => id)}`;
          vector = this.shared(key, () => this.compute(expr, args));
        }
        done.set(expr, vector);
      }
      return vector;
    };
    return roots.map(visit);
  }

  apply(body: (...args: Expr[]) => Expr, ...args: Vector[]): Vector {
    const root = body(...args.map(({ type }, index) => input(type, index)));
    return this.render([root], (index) => args[index])[0];
  }

  /** Leaves the combination of all lanes in the first. */
  combined(state: Vector, combine: (a: Expr, b: Expr) => Expr): Vector {
    const fold = (total: Vector, swapped: (half: number) => Code): Vector =>
      this.apply(combine, total, this.vector(total.type, swapped));
    const swapHalves = (bits: Code): Code => v128.shuffle(8, bits, bits, [1, 0]);
    const pairs =
      this.width === 2
        ? state
        : fold(state, (half) => (state.wide ? state.parts[1 - half] : swapHalves(state.parts[0])));
    const [bits] = pairs.parts;
    return fold(pairs, () => (pairs.wide ? swapHalves(bits) : v128.shuffle(4, bits, bits, [1, 0, 3, 2])));
  }

  private shared(key: string, create: () => Vector): Vector {
    let vector = this.known.get(key);
    if (!vector) {
      vector = create();
      this.known.set(key, vector);
    }
    return vector;
  }

  private pick({ parts: [bits] }: Vector, lanes: readonly number[], half: number): Code {
    return v128.shuffle(
      4,
      bits,
      bits,
      lanes.map((lane) => lane + 2 * half),
    );
  }

  /** The low (0) or high (1) word of each wide lane. */
  private words({ parts }: Vector, word: number): Code {
    return v128.shuffle(4, parts[0], parts[1] ?? parts[0], [word, word + 2, word + 4, word + 6]);
  }

  private compute({ op, type, value, callee }: Expr, args: Vector[]): Vector {
    const [a, b, c] = args;
    const uniform = args.every((arg) => arg.uniform);
    const result = (part: (half: number) => Code, wide?: boolean): Vector => this.vector(type, part, uniform, wide);
    switch (op) {
      case "call":
        return this.expandsCalls
          ? this.apply((callee as ScalarFunction).body, ...args)
          : this.callOutOfLine(callee as ScalarFunction, type, args);
      case "rarely":
        return this.rarely(callee as ScalarFunction, a, b, args.slice(2));
      case "converge":
        return this.converge(callee as ScalarFunction, a, args.slice(1));
      case "select": {
        if (a.known !== undefined) return a.known ? b : c;
        const [mask, onTrue, onFalse] = [a, b, c].map((arg) => this.resized(arg, type === "f64").parts);
        if (Object.is(c.known, 0)) return result((half) => v128.and(mask[half], onTrue[half]));
        if (Object.is(b.known, 0)) return result((half) => simd(Simd.v128AndNot, onFalse[half], mask[half]));
        return result((half) => v128.select(mask[half], onTrue[half], onFalse[half]));
      }
      case "mulAdd":
        return result((half) => multiplyAdd(type as FloatType, c.parts[half], a.parts[half], b.parts[half]));
      case "bitcast":
        return { ...a, id: this.count++, type, known: undefined };
      case "convert":
        return this.convert(a, type);
      case "lowWord":
      case "highWord":
        return result(() => this.words(a, op === "highWord" ? 1 : 0));
      case "fromWords":
        return result((half) =>
          v128.shuffle(
            4,
            b.parts[0],
            a.parts[0],
            [0, 4, 1, 5].map((lane) => lane + 2 * half),
          ),
        );
    }
    if (op === "or" && (Object.is(a.known, 0) || Object.is(b.known, 0))) return Object.is(a.known, 0) ? b : a;
    if ((op === "and" || op === "or") && type === "bool" && (a.known ?? b.known) !== undefined) {
      const [fixed, other] = a.known === undefined ? [b, a] : [a, b];
      return (op === "and") === (fixed.known !== 0) ? other : fixed;
    }
    const bitwise = BITWISE[op];
    if (bitwise) {
      const wide = args.every((arg) => arg.wide);
      const sides = args.map((arg) => this.resized(arg, wide));
      return result((half) => simd(bitwise, ...sides.map(({ parts }) => parts[half])), wide);
    }
    const opcode = LANEWISE[op]?.[COLUMN[a.type]];
    if (!opcode) {
      if (op === "div" || op === "rem") return result(() => this.divideIntegers(op, a, b));
      throw new TypeError(`kernel: ${op} is not defined for ${a.type}`);
    }
    const wide = a.type === "f64";
    const sides = args.map((arg) => this.resized(arg, wide));
    const shift: Code[] = op === "shl" || op === "shr" ? [[Op.i32Const, value]] : [];
    return result((half) => simd(opcode, ...sides.map(({ parts }) => parts[half]), ...shift), wide);
  }

  private convert(source: Vector, type: ScalarType): Vector {
    const result = (part: (half: number) => Code): Vector => this.vector(type, part, source.uniform);
    if (source.type === "bool") {
      const { parts } = this.resized(source, type === "f64");
      return result((half) => v128.and(parts[half], this.constant(type, 1).parts[0]));
    }
    const opcode = CONVERT[source.type + type];
    const [low, high = low] = source.parts;
    if (!opcode) return { ...source, id: this.count++, type, known: undefined };
    if (source.wide) return result(() => v128.shuffle(8, simd(opcode, low), simd(opcode, high), [0, 2]));
    return result((half) => simd(opcode, half ? v128.shuffle(8, low, low, [1, 1]) : low));
  }

  /** SIMD has no integer division, and the scalar one traps on a divisor of 0 and on overflow by -1. */
  private divideIntegers(op: "div" | "rem", a: Vector, b: Vector): Code {
    let quotients: Code = a.parts[0];
    for (let lane = 0; lane < this.width; lane++) {
      const [x, y] = [a, b].map(({ parts }) => this.f.local(I32, i32x4.lane(parts[0], lane)));
      const negates = a.type === "i32" ? eq(y, -1) : 0;
      const divisor = choose(or(i32.isZero(y), negates), 1, y);
      const divide = a.type === "i32" ? { div: i32.divSigned, rem: i32.remSigned } : { div, rem };
      const answer = choose(negates, op === "div" ? sub(0, x) : 0, divide[op](x, divisor));
      quotients = i32x4.withLane(quotients, lane, choose(y, answer, 0));
    }
    return quotients;
  }

  private anyBitSet(parts: readonly Code[]): Code {
    return v128.anyTrue(parts.reduce((a, b) => simd(Simd.v128Or, a, b)));
  }

  private callOutOfLine(callee: ScalarFunction, type: ScalarType, args: readonly Vector[]): Vector {
    const sides = args.map((arg) => this.resized(arg, arg.type === "f64"));
    const registers = sides.flatMap(({ parts }) => parts);
    const results = type === "f64" ? this.halves : [0];
    const name = `${callee.name} ${this.width} ${args.map((arg) => arg.type)}`;
    const call = this.f.module.define(
      name,
      registers.map(() => V128),
      results.map(() => V128),
      (f) => {
        const lanes = new Lanes(f, this.width);
        let next = 0;
        const params = sides.map((side) => lanes.vector(side.type, () => f.params[next++]));
        // Reversed, because the caller pops the first register first.
        f.emit([...lanes.resized(lanes.apply(callee.body, ...params), type === "f64").parts].reverse());
      },
    );
    this.f.emit(call(...registers));
    return this.vector(type, () => []);
  }

  private rarely(slowPath: ScalarFunction, condition: Vector, usual: Vector, args: readonly Vector[]): Vector {
    const wide = usual.type === "f64";
    const { parts } = this.resized(usual, wide);
    const result = this.vector(usual.type, (half) => parts[half]);
    const takeSlowPath = (): void => {
      const slow = this.callOutOfLine(slowPath, usual.type, args);
      const mask = this.resized(condition, wide);
      this.assign(
        result,
        this.vector(usual.type, (half) => v128.select(mask.parts[half], slow.parts[half], parts[half])),
      );
    };
    this.f.if(this.anyBitSet(condition.parts), () => this.apart(takeSlowPath));
    return result;
  }

  private converge(step: ScalarFunction, start: Vector, rest: readonly Vector[]): Vector {
    const state = this.vector(start.type, (half) => start.parts[half]);
    this.f.repeat(() => {
      const next = this.callOutOfLine(step, start.type, [state, ...rest]);
      const changed = this.f.local(
        I32,
        this.anyBitSet(next.parts.map((part, half) => v128.xor(part, state.parts[half]))),
      );
      this.assign(state, next);
      return changed;
    });
    return state;
  }
}
