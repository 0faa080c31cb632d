/** WebAssembly instructions as nested byte lists. Integer arithmetic on known numbers folds at once. */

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
  return typeof value === "number" ? [0x41, signed(value | 0)] : value;
}

const unary =
  (opcode: number) =>
  (a: Int): Code => [code(a), opcode];
const binary =
  (opcode: number) =>
  (a: Int, b: Int): Code => [code(a), code(b), opcode];
const load =
  (opcode: number) =>
  (address: Int, offset = 0): Code => [code(address), opcode, 0, unsigned(offset)];
const store =
  (opcode: number) =>
  (address: Int, value: Int, offset = 0): Code => [code(address), code(value), opcode, 0, unsigned(offset)];

function folding(opcode: number, fold: (a: number, b: number) => number, neutral?: number) {
  return (a: Int, b: Int): Int => {
    if (typeof a === "number" && typeof b === "number") return fold(a, b);
    return b === neutral ? a : [code(a), code(b), opcode];
  };
}

export function choose(condition: Int, onTrue: Int, onFalse: Int): Int {
  if (typeof condition === "number") return condition ? onTrue : onFalse;
  return [code(onTrue), code(onFalse), condition, 0x1b];
}

const plus = folding(0x6a, (a, b) => a + b, 0);
const times = folding(0x6c, (a, b) => a * b, 1);

export const add = (...terms: Int[]): Int => terms.reduce((a, b) => (a === 0 ? b : plus(a, b)));
export const sub = folding(0x6b, (a, b) => a - b, 0);
export const mul = (a: Int, b: Int): Int => (a === 0 || b === 0 ? 0 : times(a, b));
export const div = folding(0x6e, (a, b) => Math.floor(a / b), 1);
export const rem = folding(0x70, (a, b) => a % b);
export const and = folding(0x71, (a, b) => a & b);
export const or = folding(0x72, (a, b) => a | b, 0);
export const eq = folding(0x46, (a, b) => +(a === b));
export const ne = folding(0x47, (a, b) => +(a !== b));
export const lt = folding(0x48, (a, b) => +(a < b));
export const le = folding(0x4c, (a, b) => +(a <= b));
/** Evaluates its operands twice. */
export const min = (a: Int, b: Int): Int => choose(lt(a, b), a, b);

export const i32 = {
  load: load(0x28),
  load8: load(0x2d),
  store: store(0x36),
  isZero: unary(0x45),
  ltUnsigned: binary(0x49),
  divSigned: binary(0x6d),
  remSigned: binary(0x6f),
};

export const i64 = {
  constant: (value: number): Code => [0x42, signed(value)],
  load: load(0x29),
  store: store(0x37),
  lt: binary(0x53),
  xor: binary(0x85),
  shrSigned: binary(0x87),
  shrUnsigned: binary(0x88),
  fromBits: unary(0xbd),
};

export const f32 = { load: load(0x2a), store: store(0x38), fromF64: unary(0xb6), add: binary(0x92) };

export const f64 = {
  constant: (value: number): Code => [0x44, [...new Uint8Array(Float64Array.of(value).buffer)]],
  load: load(0x2b),
  store: store(0x39),
  eq: binary(0x61),
  add: binary(0xa0),
  fromI32: unary(0xb7),
  fromU32: unary(0xb8),
  fromF32: unary(0xbb),
};

export function copyMemory(target: Int, source: Int, bytes: Int): Code {
  return [code(target), code(source), code(bytes), 0xfc, 10, 0, 0];
}

/** The SIMD instruction numbered `opcode` in the WebAssembly specification. */
export function simd(opcode: number, ...operands: Code[]): Code {
  return [operands, 0xfd, unsigned(opcode)];
}

type Width = 1 | 2 | 4 | 8;

const vectorLoad = (opcode: number, address: Int, offset: number): Code => [
  simd(opcode, code(address)),
  0,
  unsigned(offset),
];

export const v128 = {
  constant: (elements: ArrayBufferView): Code => [simd(12), [...new Uint8Array(elements.buffer)]],
  load: (address: Int, offset = 0): Code => vectorLoad(0, address, offset),
  loadSplat: (width: Width, address: Int, offset = 0): Code => vectorLoad(7 + Math.log2(width), address, offset),
  loadLane: (width: Width, address: Int, vector: Code, lane: number): Code => [
    simd(84 + Math.log2(width), code(address), vector),
    0,
    0,
    lane,
  ],
  store: (address: Int, vector: Code, offset = 0): Code => [simd(11, code(address), vector), 0, unsigned(offset)],
  storeLane: (width: Width, address: Int, vector: Code, lane: number, offset = 0): Code => [
    simd(88 + Math.log2(width), code(address), vector),
    0,
    unsigned(offset),
    lane,
  ],
  /** Picks `lanes` of `width` bytes from `a` followed by `b`. */
  shuffle: (width: Width, a: Code, b: Code, lanes: readonly number[]): Code => [
    simd(13, a, b),
    lanes.map((lane) => Array.from({ length: width }, (_, byte) => lane * width + byte)),
  ],
  not: (a: Code): Code => simd(77, a),
  and: (a: Code, b: Code): Code => simd(78, a, b),
  xor: (a: Code, b: Code): Code => simd(81, a, b),
  select: (mask: Code, onTrue: Code, onFalse: Code): Code => simd(82, onTrue, onFalse, mask),
  anyTrue: (a: Code): Code => simd(83, a),
};

export const i32x4 = {
  splat: (value: Int): Code => simd(17, code(value)),
  lane: (vector: Code, lane: number): Code => [simd(27, vector), lane],
  withLane: (vector: Code, lane: number, value: Int): Code => [simd(28, vector, code(value)), lane],
  add: (a: Code, b: Code): Code => simd(174, a, b),
  lt: (a: Code, b: Code): Code => simd(57, a, b),
  fromBytes: (a: Code): Code => simd(169, simd(137, a)),
  fromShorts: (a: Code): Code => simd(169, a),
};

export const f64x2 = {
  splat: (value: Code): Code => simd(20, value),
  lane: (vector: Code, lane: number): Code => [simd(33, vector), lane],
};
