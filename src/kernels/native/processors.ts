/** What C's vector extensions cannot say, or say slowly, for each family of processors. Headers of intrinsics take too long to compile. */

import type { LaneType, VectorType } from "../ir/code.js";
import type { Target } from "../ir/target.js";

/** An operation of the loop IR, or a step of one. `widen` and `narrow` are between f32 and f64. */
export type Instruction =
  | "sqrt"
  | "floor"
  | "ceil"
  | "trunc"
  | "nearest"
  | "min"
  | "max"
  | "atMost"
  | "atLeast"
  | "mulAdd"
  | "accumulate"
  | "select"
  | "widen"
  | "narrow"
  | "anyTrue"
  | "loadFirst"
  | "loadNarrow"
  | "storeFirst";

export interface Processor {
  readonly target: Target;
  /**
   * Statements that set `r_`, or that store, if it has the instruction. Memory is given as an lvalue, in place of its address.
   * @param type Of the result, or else of the vector operand.
   * @param stored The size of an element in memory.
   */
  assembly(
    instruction: Instruction,
    type: VectorType,
    operands: readonly string[],
    stored?: number,
  ): string | undefined;
}

const isFloat = (lane: LaneType): boolean => lane[0] === "f";

const ROUNDINGS = { nearest: 8, floor: 9, ceil: 10, trunc: 11 };

function x86(hasAvx512: boolean, isClang: boolean): Processor["assembly"] {
  const letter = hasAvx512 ? "v" : "x";
  // Given the choice of a register or memory, Clang always takes memory.
  const [register, output, source] = [`"${letter}"`, `"=${letter}"(r_)`, `"${letter}${isClang ? "" : "m"}"`];
  return (instruction, { lane, bytes }, [a, b, c], stored = 4) => {
    const suffix = lane === "f64" ? "pd" : "ps";
    /** Names the lower half of a register. */
    const half = bytes === 64 ? "t" : "x";
    const unary = (text: string): string => `__asm__("${text}":${output}:${register}(${a}));`;
    const binary = (name: string): string => `__asm__("${name} %1,%2,%0":${output}:${source}(${a}),${register}(${b}));`;
    const tied = (name: string, [first, second, third]: readonly string[]): string =>
      `__asm__("${name}%3,%2,%0":${output}:"0"(${first}),${register}(${second}),${source}(${third}));`;
    const lanesOf = (mask: string): string => `unsigned short k_;__asm__("vpmovd2m %1,%0":"=k"(k_):"v"(${mask}));`;
    const masked = (name: string): string => `__asm__("${name} %1,%0%{%2%}%{z%}":${output}:"m"(${a}),"Yk"(k_));`;
    const narrow = stored === 1 ? "b" : "w";
    const integer = lane === "i32" ? "sd" : "ud";
    switch (instruction) {
      case "sqrt":
        return unary(`vsqrt${suffix} %1,%0`);
      case "floor":
      case "ceil":
      case "trunc":
      case "nearest":
        return unary(`${hasAvx512 ? "vrndscale" : "vround"}${suffix} $${ROUNDINGS[instruction]},%1,%0`);
      case "atMost":
        return binary(isFloat(lane) ? `vmin${suffix}` : `vpmin${integer}`);
      case "atLeast":
        return binary(isFloat(lane) ? `vmax${suffix}` : `vpmax${integer}`);
      case "mulAdd":
      case "accumulate":
        // GCC spills totals that go round a loop through assembly. Its built-in functions keep their names, and Clang's do not.
        if (!isClang)
          return `r_=__builtin_ia32_vfmadd${suffix}${bytes === 64 ? `512_mask(${[a, b, c]},-1,4)` : `${bytes === 32 ? 256 : ""}(${[a, b, c]})`};`;
        return instruction === "mulAdd"
          ? tied(`vfmadd213${suffix} `, [a, b, c])
          : tied(`vfmadd231${suffix} `, [c, a, b]);
      case "select":
        return hasAvx512
          ? tied("vpternlogd $0xe4,", [a, b, c])
          : `__asm__("vblendvps %3,%1,%2,%0":${output}:${source}(${a}),"x"(${b}),"x"(${c}));`;
      case "widen":
        return unary(`vcvtps2pd %${half}1,%0`);
      case "narrow":
        return unary(`vcvtpd2ps %1,%${half}0`);
      case "anyTrue":
        return bytes === 64 ? `${lanesOf(a)}r_=k_;` : `__asm__("vmovmskps %1,%0":"=r"(r_):"x"(${a}));`;
      case "loadFirst":
        return hasAvx512
          ? lanesOf(b) + masked("vmovups")
          : `__asm__("vmaskmovps %1,%2,%0":${output}:"m"(${a}),"x"(${b}));`;
      case "loadNarrow":
        if (b === undefined) return `__asm__("vpmovzx${narrow}d %1,%0":${output}:"m"(${a}));`;
        return hasAvx512 ? `unsigned short k_=${b}<16?(1<<${b})-1:-1;${masked(`vpmovzx${narrow}d`)}` : undefined;
      case "storeFirst":
        return `${lanesOf(c)}__asm__("${stored < 4 ? `vpmovd${narrow}` : "vmovups"} %1,%0%{%2%}":"+m"(${a}):"v"(${b}),"Yk"(k_));`;
    }
  };
}

const NEON_NAMES: Partial<Record<Instruction, string>> = {
  sqrt: "fsqrt",
  floor: "frintm",
  ceil: "frintp",
  trunc: "frintz",
  nearest: "frintn",
};

const neon: Processor["assembly"] = (instruction, { lane }, [a, b, c]) => {
  const [r, x, y, z] = [0, 1, 2, 3].map((operand) => `%${operand}.${lane === "f64" ? "2d" : "4s"}`);
  const unary = (text: string): string => `__asm__("${text}":"=w"(r_):"w"(${a}));`;
  const binary = (name: string): string => `__asm__("${name} ${r},${x},${y}":"=w"(r_):"w"(${a}),"w"(${b}));`;
  const tied = (text: string): string => `__asm__("${text}":"=w"(r_):"0"(${c}),"w"(${a}),"w"(${b}));`;
  switch (instruction) {
    case "min":
    case "max":
      return binary(`f${instruction}`);
    case "atMost":
    case "atLeast":
      return isFloat(lane)
        ? undefined
        : binary((lane === "i32" ? "s" : "u") + (instruction === "atMost" ? "min" : "max"));
    case "mulAdd":
    case "accumulate":
      return tied(`fmla ${r},${y},${z}`);
    case "select":
      return tied("bsl %0.16b,%2.16b,%3.16b");
    case "widen":
      return unary("fcvtl %0.2d,%1.2s");
    case "narrow":
      return unary("fcvtn %0.2s,%1.2d");
    case "anyTrue":
      return `i32x4 m_;__asm__("umaxv %s0,%1.4s":"=w"(m_):"w"(${a}));r_=m_[0];`;
    default:
      return NEON_NAMES[instruction] && unary(`${NEON_NAMES[instruction]} ${r},${x}`);
  }
};

const targetWith = (vectorBytes: Target["vectorBytes"], heights: number[], vectors: number): Target => ({
  vectorBytes,
  intBytes: 8,
  masksStores: vectorBytes === 64,
  tile: { heights, vectors, indexesForFree: true },
});

/**
 * The processor that a compiler builds for, from its predefined macros. A tile takes three quarters of the registers: 32 with
 * AVX-512 and NEON, and 16 otherwise.
 */
export function processorOf(macros: string): Processor {
  const has = (...names: string[]): boolean => names.every((name) => macros.includes(`#define ${name} `));
  if (has("__AVX512F__", "__AVX512VL__", "__AVX512DQ__", "__AVX512BW__"))
    return { target: targetWith(64, [8, 4], 3), assembly: x86(true, has("__clang__")) };
  if (has("__AVX2__", "__FMA__"))
    return { target: targetWith(32, [6, 4, 2], 2), assembly: x86(false, has("__clang__")) };
  if (has("__aarch64__", "__ARM_NEON")) return { target: targetWith(16, [8, 4], 3), assembly: neon };
  return { target: targetWith(16, [4], 2), assembly: () => undefined };
}
