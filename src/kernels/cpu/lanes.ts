/** Renders expressions in vector registers. Scalars and loop tails run this same code, so a value's result never depends on its place. */

import { type Expr, input, type ScalarFunction, type ScalarType, select } from "../expr.js";
import type { Func, Local } from "../ir/builder.js";
import type { ArithmeticOp, Code, LaneType, VectorType } from "../ir/code.js";
import { vector, vectorOf } from "../ir/vectors.js";
import { range } from "../layout.js";

/** One value per lane. f64 lanes may fill two registers. A bool is a mask of all ones or all zeros. */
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

// True is all ones, so bools order as unsigned integers do.
const laneOf = (type: ScalarType): LaneType => (type === "bool" ? "u32" : type);

/** No vector unit divides integers. In f64 the quotient of two 32-bit ones truncates to the right one. */
function quotient(a: Expr, b: Expr): Expr {
  const truncated = select(b.eq(0), 0, a.to("f64").div(b.to("f64")).to(a.type));
  return a.type === "i32" ? select(b.eq(-1), a.neg(), truncated) : truncated;
}

const remainder = (a: Expr, b: Expr): Expr => select(b.eq(0), 0, a.sub(quotient(a, b).mul(b)));

export class Lanes {
  /** Equal computations share one result, also across expanded calls. Valid in straight-line code only. */
  private known = new Map<string, Vector>();
  private readonly constants = new Map<string, Vector>();
  private count = 0;
  private readonly halves: readonly number[];

  private numbers: Vector | undefined;

  /**
   * @param width The lanes of a vector. They fill a register of `bytes` with 32-bit values, or else with 64-bit ones.
   * @param expandsCalls Whether functions are expanded in place, which runs faster and compiles slower. The bits are the same.
   */
  constructor(
    private readonly f: Func,
    readonly width: number,
    private readonly bytes: number = Math.max(16, 4 * width),
    private readonly expandsCalls = true,
  ) {
    this.halves = 8 * width > bytes ? [0, 1] : [0];
  }

  register(type: ScalarType): VectorType {
    return vectorOf(laneOf(type), this.bytes);
  }

  /** 0, 1, 2 and so on. */
  laneNumbers(): Vector {
    this.numbers ??= {
      ...this.invariant("i32", vector.constant(this.register("i32"), ...range(this.bytes / 4))),
      uniform: false,
    };
    return this.numbers;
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
    const parts = (wide ? this.halves : [0]).map((half) => this.f.local(part(half)));
    return { id: this.count++, type, parts, wide, uniform };
  }

  /** `bits` in every register, computed once on entry to the function. */
  invariant(type: ScalarType, bits: Code): Vector {
    const local = this.f.hoisted(bits);
    const wide = type === "f64";
    return { id: this.count++, type, parts: wide ? this.halves.map(() => local) : [local], wide, uniform: true };
  }

  constant(type: ScalarType, value: number): Vector {
    const key = `${type}${Object.is(value, -0) ? "-0" : value}`;
    let shared = this.constants.get(key);
    if (!shared) {
      const bits = vector.constant(this.register(type), type === "bool" ? -value : value);
      shared = { ...this.invariant(type, bits), known: value };
      this.constants.set(key, shared);
    }
    return shared;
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
      this.vector("bool", (half) => (wide ? this.paired(mask, mask, half) : this.words(mask, 0)), mask.uniform, wide),
    );
  }

  /** Renders `roots` in order, sharing their common subexpressions. */
  render(roots: readonly Expr[], read: ReadInput): Vector[] {
    const done = new Map<Expr, Vector>();
    const visit = (expr: Expr): Vector => {
      let result = done.get(expr);
      if (!result) {
        const args = expr.args.map(visit);
        if (expr.op === "const") result = this.constant(expr.type, expr.value);
        else if (expr.op === "input") result = read(expr.value, args[0]);
        else {
          const key = `${expr.op} ${expr.type} ${expr.callee?.name ?? expr.value} ${args.map(({ id }) => id)}`;
          result = this.shared(key, () => this.compute(expr, args));
        }
        done.set(expr, result);
      }
      return result;
    };
    return roots.map(visit);
  }

  apply(body: (...args: Expr[]) => Expr, ...args: Vector[]): Vector {
    const root = body(...args.map(({ type }, index) => input(type, index)));
    return this.render([root], (index) => args[index])[0];
  }

  /** Leaves the combination of all lanes in the first. */
  combined(state: Vector, combine: (a: Expr, b: Expr) => Expr): Vector {
    let total = state;
    for (let distance = this.width / 2; distance >= 1; distance /= 2) {
      const { type, parts, wide } = total;
      const count = this.bytes / (wide ? 8 : 4);
      const partners = range(count).map((lane) => lane ^ distance);
      const swapped = (half: number): Code =>
        distance === count ? parts[1 - half] : vector.shuffle(laneOf(type), parts[0], parts[0], partners);
      total = this.apply(combine, total, this.vector(type, swapped));
    }
    return total;
  }

  private shared(key: string, create: () => Vector): Vector {
    let result = this.known.get(key);
    if (!result) {
      result = create();
      this.known.set(key, result);
    }
    return result;
  }

  private shuffle(a: Code, b: Code, source: (lane: number, count: number) => number, type: ScalarType = "i32"): Code {
    const count = this.bytes / 4;
    const lanes = range(count).map((lane) => source(lane, count));
    return vector.shuffle(laneOf(type), a, b, lanes);
  }

  /** Wide lanes, from the low and the high words of one half of the lanes. */
  private paired(low: Vector, high: Vector, half: number): Code {
    const source = (word: number, count: number): number =>
      (word >> 1) + (half * count) / 2 + (low === high ? 0 : (word & 1) * count);
    return this.shuffle(low.parts[0], high.parts[0], source);
  }

  /** The low (0) or high (1) word of each wide lane. */
  private words({ parts }: Vector, word: number): Code {
    return this.shuffle(parts[0], parts[1] ?? parts[0], (lane) => 2 * lane + word);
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
        const lane = laneOf(type);
        if (Object.is(c.known, 0)) return result((half) => vector.apply("and", lane, mask[half], onTrue[half]));
        if (Object.is(b.known, 0)) return result((half) => vector.apply("andNot", lane, onFalse[half], mask[half]));
        return result((half) => vector.apply("select", lane, onTrue[half], onFalse[half], mask[half]));
      }
      case "bitcast":
        return { ...a, id: this.count++, type, known: undefined };
      case "convert":
        return this.convert(a, type);
      case "lowWord":
      case "highWord":
        return result(() => this.words(a, op === "highWord" ? 1 : 0));
      case "fromWords":
        return result((half) => this.paired(b, a, half));
    }
    if ((op === "div" || op === "rem") && type[0] !== "f") return this.apply(op === "div" ? quotient : remainder, a, b);
    if (op === "or" && (Object.is(a.known, 0) || Object.is(b.known, 0))) return Object.is(a.known, 0) ? b : a;
    if ((op === "and" || op === "or") && type === "bool" && (a.known ?? b.known) !== undefined) {
      const [fixed, other] = a.known === undefined ? [b, a] : [a, b];
      return (op === "and") === (fixed.known !== 0) ? other : fixed;
    }
    const isBitwise = op === "and" || op === "or" || op === "xor" || op === "not";
    const wide = isBitwise ? args.every((arg) => arg.wide) : a.type === "f64";
    const [first, ...rest] = args.map((arg) => this.resized(arg, wide).parts);
    const shift = op === "shl" || op === "shr" ? [value] : [];
    return result(
      (half) =>
        vector.apply(op as ArithmeticOp, laneOf(a.type), first[half], ...rest.map((parts) => parts[half]), ...shift),
      wide,
    );
  }

  private convert(source: Vector, type: ScalarType): Vector {
    const result = (part: (half: number) => Code): Vector => this.vector(type, part, source.uniform);
    const from = source.type;
    if (from === "bool") {
      const { parts } = this.resized(source, type === "f64");
      return result((half) => vector.apply("and", laneOf(type), parts[half], this.constant(type, 1).parts[0]));
    }
    if (from[0] !== "f" && type[0] !== "f") return { ...source, id: this.count++, type, known: undefined };
    const converted = (bits: Code): Code => vector.convert(from, laneOf(type), bits);
    const [low, high] = source.parts;
    const lowHalves = (lane: number, count: number): number => (lane < count / 2 ? lane : lane + count / 2);
    if (high) return result(() => this.shuffle(converted(low), converted(high), lowHalves, type));
    return result((half) => converted(half ? this.shuffle(low, low, (lane, count) => lane ^ (count / 2), from) : low));
  }

  private anyTrue(masks: readonly Code[]): Code {
    return vector.anyTrue(masks.reduce((a, b) => vector.apply("or", "i32", a, b)));
  }

  private callOutOfLine(callee: ScalarFunction, type: ScalarType, args: readonly Vector[]): Vector {
    const sides = args.map((arg) => this.resized(arg, arg.type === "f64"));
    const call = this.f.module.define(
      `${callee.name} ${this.width} ${this.bytes} ${args.map((arg) => arg.type)}`,
      sides.flatMap((side) => side.parts.map(() => this.register(side.type))),
      (type === "f64" ? this.halves : [0]).map(() => this.register(type)),
      (f) => {
        const lanes = new Lanes(f, this.width, this.bytes);
        let next = 0;
        const params = sides.map((side) => lanes.vector(side.type, () => f.params[next++]));
        f.emit({ op: "return", results: lanes.resized(lanes.apply(callee.body, ...params), type === "f64").parts });
      },
    );
    const parts = this.f.results(call(...sides.flatMap((side) => side.parts)));
    return { id: this.count++, type, parts, wide: type === "f64", uniform: false };
  }

  private rarely(slowPath: ScalarFunction, condition: Vector, usual: Vector, args: readonly Vector[]): Vector {
    const { parts } = this.resized(usual, usual.type === "f64");
    const result = this.vector(usual.type, (half) => parts[half]);
    const takeSlowPath = (): void =>
      this.assign(result, this.apply(select, condition, this.callOutOfLine(slowPath, usual.type, args), usual));
    this.f.if(this.anyTrue(condition.parts), () => this.apart(takeSlowPath));
    return result;
  }

  private converge(step: ScalarFunction, start: Vector, rest: readonly Vector[]): Vector {
    const state = this.vector(start.type, (half) => start.parts[half]);
    this.f.repeat(() => {
      const next = this.callOutOfLine(step, start.type, [state, ...rest]);
      const changes = next.parts.map((part, half) => vector.apply("ne", "i32", part, state.parts[half]));
      const changed = this.f.local(this.anyTrue(changes));
      this.assign(state, next);
      return changed;
    });
    return state;
  }
}
