/**
 * The scalar half of the kernel IR: a pure expression graph over one element. Every back end
 * renders the same graph, so a function written here once runs in SIMD lanes and in shaders.
 */

export type FloatType = "f32" | "f64";
export type ScalarType = "bool" | "i32" | "u32" | FloatType;

export type Opcode =
  /** `value` is the constant. */
  | "const"
  /** `value` numbers a kernel's read, or a function's parameter. An argument, if any, is a gather's i32 element offset. */
  | "input"
  // IEEE 754 arithmetic, each step rounded. Integers wrap; `div` and `rem` truncate, and give 0 for a divisor of 0.
  | "add"
  | "sub"
  | "mul"
  | "div"
  | "rem"
  | "neg"
  | "abs"
  | "sqrt"
  | "floor"
  | "ceil"
  | "trunc"
  /** Ties go to even. */
  | "nearest"
  /** `args[0] * args[1] + args[2]`, rounded once or twice: the same way everywhere on one engine. */
  | "mulAdd"
  // NaN if either side is.
  | "min"
  | "max"
  // `b < a ? b : a` and `a < b ? b : a`: one instruction, and NaN only if `a` is.
  | "atMost"
  | "atLeast"
  | "eq"
  | "ne"
  | "lt"
  | "le"
  // Bitwise, on every type.
  | "and"
  | "or"
  | "xor"
  | "not"
  // By the constant `value`. Shifting right extends the sign of an i32.
  | "shl"
  | "shr"
  | "select"
  /** By value. Floats truncate and saturate to integers, with NaN as 0. */
  | "convert"
  /** Between the 32-bit types. */
  | "bitcast"
  | "highWord"
  | "lowWord"
  | "fromWords"
  /** `callee(...args)`, expanded in place by the renderer. */
  | "call"
  /** `args[0] ? callee(...args.slice(2)) : args[1]`, with the callee out of line and run only on need. */
  | "rarely"
  /** Replaces `args[0]` with `callee(...args)` until its bits stop changing. */
  | "converge";

/** A bare number takes the type of the expression that it meets. */
export type ExprLike = Expr | number;

/** A named function of scalars. Names are unique, because kernels are cached by them. */
export interface ScalarFunction {
  readonly name: string;
  readonly body: (...args: Expr[]) => Expr;
}

const NO_ARGS: readonly Expr[] = [];

export class Expr {
  constructor(
    readonly op: Opcode,
    readonly type: ScalarType,
    readonly args: readonly Expr[] = NO_ARGS,
    readonly value: number = 0,
    readonly callee: ScalarFunction | null = null,
  ) {}

  /** `operand` as an expression of this type. */
  like(operand: ExprLike): Expr {
    if (typeof operand === "number") return constant(this.type, operand);
    if (operand.type !== this.type) throw new TypeError(`kernel: ${this.type} meets ${operand.type}`);
    return operand;
  }

  private binary(op: Opcode, other: ExprLike, type: ScalarType = this.type): Expr {
    return new Expr(op, type, [this, this.like(other)]);
  }

  private unary(op: Opcode, type: ScalarType = this.type, value = 0): Expr {
    return new Expr(op, type, [this], value);
  }

  add(other: ExprLike): Expr {
    return this.binary("add", other);
  }
  sub(other: ExprLike): Expr {
    return this.binary("sub", other);
  }
  mul(other: ExprLike): Expr {
    return this.binary("mul", other);
  }
  /** Floats only. */
  mulAdd(factor: ExprLike, term: ExprLike): Expr {
    return new Expr("mulAdd", this.type, [this, this.like(factor), this.like(term)]);
  }
  div(other: ExprLike): Expr {
    return this.binary("div", other);
  }
  /** Integers only. */
  rem(other: ExprLike): Expr {
    return this.binary("rem", other);
  }
  min(other: ExprLike): Expr {
    return this.binary("min", other);
  }
  max(other: ExprLike): Expr {
    return this.binary("max", other);
  }
  atMost(bound: ExprLike): Expr {
    return this.binary("atMost", bound);
  }
  atLeast(bound: ExprLike): Expr {
    return this.binary("atLeast", bound);
  }
  eq(other: ExprLike): Expr {
    return this.binary("eq", other, "bool");
  }
  ne(other: ExprLike): Expr {
    return this.binary("ne", other, "bool");
  }
  lt(other: ExprLike): Expr {
    return this.binary("lt", other, "bool");
  }
  le(other: ExprLike): Expr {
    return this.binary("le", other, "bool");
  }
  gt(other: ExprLike): Expr {
    return this.like(other).lt(this);
  }
  ge(other: ExprLike): Expr {
    return this.like(other).le(this);
  }
  and(other: ExprLike): Expr {
    return this.binary("and", other);
  }
  or(other: ExprLike): Expr {
    return this.binary("or", other);
  }
  xor(other: ExprLike): Expr {
    return this.binary("xor", other);
  }
  not(): Expr {
    return this.unary("not");
  }
  shl(bits: number): Expr {
    return this.unary("shl", this.type, bits);
  }
  shr(bits: number): Expr {
    return this.unary("shr", this.type, bits);
  }
  neg(): Expr {
    return this.unary("neg");
  }
  abs(): Expr {
    return this.unary("abs");
  }
  sqrt(): Expr {
    return this.unary("sqrt");
  }
  floor(): Expr {
    return this.unary("floor");
  }
  ceil(): Expr {
    return this.unary("ceil");
  }
  trunc(): Expr {
    return this.unary("trunc");
  }
  nearest(): Expr {
    return this.unary("nearest");
  }
  isNaN(): Expr {
    return this.ne(this);
  }

  to(type: ScalarType): Expr {
    if (type === this.type) return this;
    return type === "bool" ? this.ne(0) : this.unary("convert", type);
  }

  bitcast(type: "i32" | "u32" | "f32"): Expr {
    return type === this.type ? this : this.unary("bitcast", type);
  }

  /** The sign, exponent and top 20 mantissa bits of an f64, as an i32. */
  highWord(): Expr {
    return this.unary("highWord", "i32");
  }
  lowWord(): Expr {
    return this.unary("lowWord", "i32");
  }
}

export function isFloat(type: ScalarType): type is FloatType {
  return type === "f32" || type === "f64";
}

export function constant(type: ScalarType, value: number): Expr {
  const exact: Record<ScalarType, number> = {
    f64: value,
    f32: Math.fround(value),
    i32: value | 0,
    u32: value >>> 0,
    bool: value === 0 ? 0 : 1,
  };
  return new Expr("const", type, NO_ARGS, exact[type]);
}

export function input(type: ScalarType, index: number, gatherOffset?: Expr): Expr {
  return new Expr("input", type, gatherOffset ? [gatherOffset] : NO_ARGS, index);
}

/** Both sides are computed. At least one of them must be an expression, to give the type. */
export function select(condition: Expr, onTrue: ExprLike, onFalse: ExprLike): Expr {
  const typed = (typeof onTrue === "number" ? onFalse : onTrue) as Expr;
  return new Expr("select", typed.type, [condition, typed.like(onTrue), typed.like(onFalse)]);
}

export function fromWords(high: Expr, low: ExprLike): Expr {
  return new Expr("fromWords", "f64", [high, high.like(low)]);
}

/** Keeps `body` as one node until rendering, which keeps cache keys short. The result has the first argument's type. */
export function scalarFunction<Args extends Expr[]>(
  name: string,
  body: (...args: Args) => Expr,
): (...args: Args) => Expr {
  const callee = { name, body } as unknown as ScalarFunction;
  return (...args) => new Expr("call", args[0].type, args, 0, callee);
}

/**
 * `condition ? slowPath(...args) : usual`, where the slow path costs nothing unless some lane takes it.
 * The slow path sees only `args`, and must be safe to run on any input.
 */
export function rarely(condition: Expr, slowPath: ScalarFunction, args: readonly Expr[], usual: Expr): Expr {
  return new Expr("rarely", usual.type, [condition, usual, ...args], 0, slowPath);
}

/** Iterates `x = step(x, ...rest)` to a fixed point, which `step` must reach from every input. */
export function converge(step: ScalarFunction, x: Expr, ...rest: Expr[]): Expr {
  return new Expr("converge", x.type, [x, ...rest], 0, step);
}
