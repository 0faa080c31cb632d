/** Renders the loop IR's expressions and stores as WebAssembly instructions. */

import { ARRAYS, BYTES, type ElementType } from "../dtype.js";
import type { Code, Element, Int, Op as IrOp, LaneType } from "../ir/code.js";
import { threadScratch, ZEROS } from "./heap.js";
import { Op, Simd } from "./opcodes.js";

export function unsigned(bytes: number[], value: number): number[] {
  for (; value >= 0x80; value >>>= 7) bytes.push((value & 0x7f) | 0x80);
  bytes.push(value);
  return bytes;
}

function signed(bytes: number[], opcode: Op, value: number): void {
  bytes.push(opcode);
  for (; value < -64 || value >= 64; value >>= 7) bytes.push((value & 0x7f) | 0x80);
  bytes.push(value & 0x7f);
}

function simd(bytes: number[], opcode: Simd): void {
  bytes.push(Op.simdPrefix);
  unsigned(bytes, opcode);
}

/** The instructions for f32, f64, i32 and u32 lanes. Where there is no entry, the last one serves. */
const LANEWISE: Partial<Record<IrOp, readonly Simd[]>> = {
  add: [Simd.f32x4Add, Simd.f64x2Add, Simd.i32x4Add],
  sub: [Simd.f32x4Sub, Simd.f64x2Sub, Simd.i32x4Sub],
  mul: [Simd.f32x4Mul, Simd.f64x2Mul, Simd.i32x4Mul],
  div: [Simd.f32x4Div, Simd.f64x2Div],
  neg: [Simd.f32x4Neg, Simd.f64x2Neg, Simd.i32x4Neg],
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
  eq: [Simd.f32x4Eq, Simd.f64x2Eq, Simd.i32x4Eq],
  ne: [Simd.f32x4Ne, Simd.f64x2Ne, Simd.i32x4Ne],
  lt: [Simd.f32x4Lt, Simd.f64x2Lt, Simd.i32x4LtS, Simd.i32x4LtU],
  le: [Simd.f32x4Le, Simd.f64x2Le, Simd.i32x4LeS, Simd.i32x4LeU],
  mulAdd: [Simd.f32x4RelaxedMadd, Simd.f64x2RelaxedMadd],
  accumulate: [Simd.f32x4RelaxedMadd, Simd.f64x2RelaxedMadd],
  splat: [Simd.i32x4Splat, Simd.f64x2Splat, Simd.i32x4Splat],
  shl: [Simd.i32x4Shl],
  shr: [Simd.i32x4ShrS, Simd.i32x4ShrS, Simd.i32x4ShrS, Simd.i32x4ShrU],
  not: [Simd.v128Not],
  and: [Simd.v128And],
  andNot: [Simd.v128AndNot],
  or: [Simd.v128Or],
  xor: [Simd.v128Xor],
  select: [Simd.v128Bitselect],
};
const COLUMN: Partial<Record<Element, number>> = { f32: 0, f64: 1, i32: 2, u32: 3 };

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

/** By the type of the operands, or of the memory. */
const SCALAR: Partial<Record<Element, Partial<Record<IrOp, Op>>>> = {
  int: {
    add: Op.i32Add,
    sub: Op.i32Sub,
    mul: Op.i32Mul,
    div: Op.i32DivU,
    rem: Op.i32RemU,
    and: Op.i32And,
    or: Op.i32Or,
    eq: Op.i32Eq,
    ne: Op.i32Ne,
    lt: Op.i32LtS,
    le: Op.i32LeS,
    ltUnsigned: Op.i32LtU,
    select: Op.select,
    load: Op.i32Load,
    store: Op.i32Store,
  },
  i64: {
    and: Op.i64And,
    xor: Op.i64Xor,
    lt: Op.i64LtS,
    shr: Op.i64ShrS,
    shrUnsigned: Op.i64ShrU,
    bitcast: Op.f64ReinterpretI64,
    select: Op.select,
    load: Op.i64Load,
    store: Op.i64Store,
  },
  f64: {
    add: Op.f64Add,
    sub: Op.f64Sub,
    mul: Op.f64Mul,
    div: Op.f64Div,
    neg: Op.f64Neg,
    abs: Op.f64Abs,
    sqrt: Op.f64Sqrt,
    max: Op.f64Max,
    copySign: Op.f64Copysign,
    eq: Op.f64Eq,
    ne: Op.f64Ne,
    lt: Op.f64Lt,
    bitcast: Op.i64ReinterpretF64,
    load: Op.f64Load,
    store: Op.f64Store,
  },
  f32: { load: Op.f32Load, convert: Op.f64PromoteF32 },
  i32: { load: Op.i32Load, store: Op.i32Store, convert: Op.f64ConvertI32S },
  u32: { load: Op.i32Load, convert: Op.f64ConvertI32U },
  bool: { load: Op.i32Load8U, convert: Op.f64ConvertI32U },
};

function memory(bytes: number[], opcode: Simd, offset: number): void {
  simd(bytes, opcode);
  bytes.push(0);
  unsigned(bytes, offset);
}

function lanewise(bytes: number[], op: IrOp, lane: Element): void {
  const opcodes = LANEWISE[op] as readonly Simd[];
  simd(bytes, opcodes[Math.min(COLUMN[lane] as number, opcodes.length - 1)]);
}

/** @param fuses Whether the engine has relaxed SIMD, and so a multiply-add. */
export function encode(bytes: number[], code: Int, fuses: boolean): void {
  if (typeof code === "number") signed(bytes, Op.i32Const, code | 0);
  else if (code.op === "local") {
    bytes.push(Op.localGet);
    unsigned(bytes, code.value);
  } else if (typeof code.type === "string") encodeScalar(bytes, code, fuses);
  else encodeVector(bytes, code, fuses);
}

function encodeScalar(bytes: number[], { op, element, args, value }: Code, fuses: boolean): void {
  for (const arg of args) encode(bytes, arg, fuses);
  if (op === "zeros" || op === "scratch") signed(bytes, Op.i32Const, op === "zeros" ? ZEROS : threadScratch(0));
  else if (op === "anyTrue") simd(bytes, Simd.v128AnyTrue);
  else if (op === "lane")
    bytes.push(Op.simdPrefix, element === "f64" ? Simd.f64x2ExtractLane : Simd.i32x4ExtractLane, value);
  else if (op !== "constant") bytes.push(SCALAR[element]?.[op] as Op);
  else if (element === "i64") signed(bytes, Op.i64Const, value);
  else bytes.push(Op.f64Const, ...new Uint8Array(Float64Array.of(value).buffer));
  if (op === "load" || op === "store") {
    bytes.push(0);
    unsigned(bytes, value);
  }
}

function encodeVector(bytes: number[], { op, type, element, args, value, values }: Code, fuses: boolean): void {
  const width = BYTES[element as ElementType];
  const operand = (index: number): void => encode(bytes, args[index], fuses);
  const splat = (size: number): void => memory(bytes, Simd.v128Load8Splat + Math.log2(size), value);
  const lane = (first: Simd, size: number, index: number): void => {
    memory(bytes, first + Math.log2(size), value);
    bytes.push(index);
  };
  const shuffle = (size: number, lanes: readonly number[]): void => {
    simd(bytes, Simd.i8x16Shuffle);
    for (let byte = 0; byte < 16; byte++)
      bytes.push(lanes[Math.floor(byte / size) % lanes.length] * size + (byte % size));
  };
  switch (op) {
    case "constant":
      simd(bytes, Simd.v128Const);
      bytes.push(...new Uint8Array(new ARRAYS[element as LaneType](values).buffer));
      return;
    // The heap has room past every buffer, so these two load whole vectors.
    case "loadFirst":
      operand(0);
      memory(bytes, Simd.v128Load, value);
      operand(2);
      simd(bytes, Simd.v128And);
      return;
    case "loadNarrow":
      operand(0);
      splat(4 * width);
      if (width === 1) simd(bytes, Simd.i16x8ExtendLowI8x16U);
      simd(bytes, Simd.i32x4ExtendLowI16x8U);
      return;
    case "loadLanes":
      for (let i = args.length - 1; i >= 0; i--) operand(i);
      splat(width);
      for (let i = 1; i < args.length; i++) lane(Simd.v128Load8Lane, width, i * Math.max(1, 4 / width));
      return;
    case "storeNarrow":
      for (const index of [0, 1, 1]) operand(index);
      shuffle(width, [0, 4 / width, 8 / width, 12 / width]);
      lane(Simd.v128Store8Lane, 4 * width, 0);
      return;
    case "mulAdd":
    case "accumulate":
      if (fuses) break;
      for (const index of [2, 0, 1]) operand(index);
      lanewise(bytes, "mul", element);
      lanewise(bytes, "add", element);
      return;
  }
  for (let i = 0; i < args.length; i++) operand(i);
  if (op === "load" || op === "store") memory(bytes, op === "load" ? Simd.v128Load : Simd.v128Store, value);
  else if (op === "storeBytes") lane(Simd.v128Store8Lane, values[1] - values[0], values[0] / (values[1] - values[0]));
  else if (op === "shuffle") shuffle(width, values);
  else if (op === "convert") simd(bytes, CONVERT[element + (type as { lane: LaneType }).lane]);
  else lanewise(bytes, op, element);
}
