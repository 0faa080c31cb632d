import type { FloatType } from "../expr.js";
import { Assembler } from "./assembler.js";
import { type Code, simd, V128 } from "./instructions.js";
import { Simd } from "./opcodes.js";

const OPCODES = {
  f32: { add: Simd.f32x4Add, mul: Simd.f32x4Mul, fused: Simd.f32x4RelaxedMadd },
  f64: { add: Simd.f64x2Add, mul: Simd.f64x2Mul, fused: Simd.f64x2RelaxedMadd },
} as const;

let relaxedSimd: boolean | undefined;

function hasFusedMultiplyAdd(): boolean {
  if (relaxedSimd === undefined) {
    const probe = new Assembler();
    probe.define("probe", [V128], [V128], (f) =>
      f.emit(simd(OPCODES.f32.fused, f.params[0], f.params[0], f.params[0])),
    );
    relaxedSimd = WebAssembly.validate(probe.encode());
  }
  return relaxedSimd;
}

/** `total + a * b`, fused where the engine can. */
export function multiplyAdd(type: FloatType, total: Code, a: Code, b: Code): Code {
  const format = OPCODES[type];
  return hasFusedMultiplyAdd() ? simd(format.fused, a, b, total) : simd(format.add, total, simd(format.mul, a, b));
}
