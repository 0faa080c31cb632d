/** WebAssembly instructions as nested byte lists. Integer arithmetic on known numbers folds at once. */

import { Bulk, Op, Simd } from "./opcodes.js";

export type Code = readonly (number | Code)[];
/** An i32 known while generating code, or computed while running it. */
export type Int = Code | number;

export const I32 = 0x7f;
export const I64 = 0x7e;
export const F64 = 0x7c;
export const V128 = 0x7b;
export type WasmType = typeof I32 | typeof I64 | typeof F64 | typeof V128;

export function unsigned(value: number): Code {
  return value < 0x80 ? [value] : [(value & 0x7f) | 0x80, unsigned(value >>> 7)];
}

function signed(value: number): Code {
  return value >= -64 && value < 64 ? [value & 0x7f] : [(value & 0x7f) | 0x80, signed(value >> 7)];
}

export function code(value: Int): Code {
  return typeof value === "number" ? [Op.i32Const, signed(value | 0)] : value;
}

const unary =
  (opcode: Op) =>
  (a: Int): Code => [code(a), opcode];
const binary =
  (opcode: Op) =>
  (a: Int, b: Int): Code => [code(a), code(b), opcode];
const load =
  (opcode: Op) =>
  (address: Int, offset = 0): Code => [code(address), opcode, 0, unsigned(offset)];
const store =
  (opcode: Op) =>
  (address: Int, value: Int, offset = 0): Code => [code(address), code(value), opcode, 0, unsigned(offset)];

function folding(opcode: Op, fold: (a: number, b: number) => number, neutral?: number) {
  return (a: Int, b: Int): Int => {
    if (typeof a === "number" && typeof b === "number") return fold(a, b);
    return b === neutral ? a : [code(a), code(b), opcode];
  };
}

export function choose(condition: Int, onTrue: Int, onFalse: Int): Int {
  if (typeof condition === "number") return condition ? onTrue : onFalse;
  return [code(onTrue), code(onFalse), condition, Op.select];
}

const plus = folding(Op.i32Add, (a, b) => a + b, 0);
const times = folding(Op.i32Mul, (a, b) => a * b, 1);

export const add = (...terms: Int[]): Int => terms.reduce((a, b) => (a === 0 ? b : plus(a, b)));
export const sub = folding(Op.i32Sub, (a, b) => a - b, 0);
export const mul = (a: Int, b: Int): Int => (a === 0 || b === 0 ? 0 : times(a, b));
export const div = folding(Op.i32DivU, (a, b) => Math.floor(a / b), 1);
export const rem = folding(Op.i32RemU, (a, b) => a % b);
export const and = folding(Op.i32And, (a, b) => a & b);
export const or = folding(Op.i32Or, (a, b) => a | b, 0);
export const eq = folding(Op.i32Eq, (a, b) => +(a === b));
export const ne = folding(Op.i32Ne, (a, b) => +(a !== b));
export const lt = folding(Op.i32LtS, (a, b) => +(a < b));
export const le = folding(Op.i32LeS, (a, b) => +(a <= b));
/** Evaluates its operands twice. */
export const min = (a: Int, b: Int): Int => choose(lt(a, b), a, b);

export const i32 = {
  load: load(Op.i32Load),
  load8: load(Op.i32Load8U),
  store: store(Op.i32Store),
  isZero: unary(Op.i32Eqz),
  ltUnsigned: binary(Op.i32LtU),
  divSigned: binary(Op.i32DivS),
  remSigned: binary(Op.i32RemS),
};

export const i64 = {
  constant: (value: number): Code => [Op.i64Const, signed(value)],
  load: load(Op.i64Load),
  store: store(Op.i64Store),
  lt: binary(Op.i64LtS),
  xor: binary(Op.i64Xor),
  shrSigned: binary(Op.i64ShrS),
  shrUnsigned: binary(Op.i64ShrU),
  fromBits: unary(Op.i64ReinterpretF64),
};

export const f32 = {
  load: load(Op.f32Load),
  store: store(Op.f32Store),
  fromF64: unary(Op.f32DemoteF64),
  add: binary(Op.f32Add),
};

export const f64 = {
  constant: (value: number): Code => [Op.f64Const, [...new Uint8Array(Float64Array.of(value).buffer)]],
  load: load(Op.f64Load),
  store: store(Op.f64Store),
  eq: binary(Op.f64Eq),
  add: binary(Op.f64Add),
  fromI32: unary(Op.f64ConvertI32S),
  fromU32: unary(Op.f64ConvertI32U),
  fromF32: unary(Op.f64PromoteF32),
};

export function copyMemory(target: Int, source: Int, bytes: Int): Code {
  return [code(target), code(source), code(bytes), Op.bulkPrefix, Bulk.memoryCopy, 0, 0];
}

export function simd(opcode: Simd, ...operands: Code[]): Code {
  return [operands, Op.simdPrefix, unsigned(opcode)];
}

type Width = 1 | 2 | 4 | 8;

const vectorLoad = (opcode: Simd, address: Int, offset: number): Code => [
  simd(opcode, code(address)),
  0,
  unsigned(offset),
];

export const v128 = {
  constant: (elements: ArrayBufferView): Code => [simd(Simd.v128Const), [...new Uint8Array(elements.buffer)]],
  load: (address: Int, offset = 0): Code => vectorLoad(Simd.v128Load, address, offset),
  loadSplat: (width: Width, address: Int, offset = 0): Code =>
    vectorLoad(Simd.v128Load8Splat + Math.log2(width), address, offset),
  loadLane: (width: Width, address: Int, vector: Code, lane: number): Code => [
    simd(Simd.v128Load8Lane + Math.log2(width), code(address), vector),
    0,
    0,
    lane,
  ],
  store: (address: Int, vector: Code, offset = 0): Code => [
    simd(Simd.v128Store, code(address), vector),
    0,
    unsigned(offset),
  ],
  storeLane: (width: Width, address: Int, vector: Code, lane: number, offset = 0): Code => [
    simd(Simd.v128Store8Lane + Math.log2(width), code(address), vector),
    0,
    unsigned(offset),
    lane,
  ],
  /** Picks `lanes` of `width` bytes from `a` followed by `b`. */
  shuffle: (width: Width, a: Code, b: Code, lanes: readonly number[]): Code => [
    simd(Simd.i8x16Shuffle, a, b),
    lanes.map((lane) => Array.from({ length: width }, (_, byte) => lane * width + byte)),
  ],
  not: (a: Code): Code => simd(Simd.v128Not, a),
  and: (a: Code, b: Code): Code => simd(Simd.v128And, a, b),
  xor: (a: Code, b: Code): Code => simd(Simd.v128Xor, a, b),
  select: (mask: Code, onTrue: Code, onFalse: Code): Code => simd(Simd.v128Bitselect, onTrue, onFalse, mask),
  anyTrue: (a: Code): Code => simd(Simd.v128AnyTrue, a),
};

export const i32x4 = {
  splat: (value: Int): Code => simd(Simd.i32x4Splat, code(value)),
  lane: (vector: Code, lane: number): Code => [simd(Simd.i32x4ExtractLane, vector), lane],
  withLane: (vector: Code, lane: number, value: Int): Code => [simd(Simd.i32x4ReplaceLane, vector, code(value)), lane],
  add: (a: Code, b: Code): Code => simd(Simd.i32x4Add, a, b),
  lt: (a: Code, b: Code): Code => simd(Simd.i32x4LtS, a, b),
  fromBytes: (a: Code): Code => simd(Simd.i32x4ExtendLowI16x8U, simd(Simd.i16x8ExtendLowI8x16U, a)),
  fromShorts: (a: Code): Code => simd(Simd.i32x4ExtendLowI16x8U, a),
};

export const f64x2 = {
  splat: (value: Code): Code => simd(Simd.f64x2Splat, value),
  lane: (vector: Code, lane: number): Code => [simd(Simd.f64x2ExtractLane, vector), lane],
};
