import type { Expr, FloatType } from "../../src/kernels/expr.js";
import * as math from "../../src/kernels/math/index.js";
import { compileScalar } from "../../src/kernels/wasm/scalar.js";

type NumberFunction = (...args: number[]) => number;
type Body = (...args: Expr[]) => Expr;

export const FLOAT_TYPES: readonly FloatType[] = ["f32", "f64"];
const BINARY = new Set(["pow", "atan2", "hypot", "logAddExp", "mod", "copySign"]);

export function arityOf(name: string): number {
  return BINARY.has(name) ? 2 : 1;
}

const EXPORTS: Record<string, unknown> = math;
const cache = new Map<string, NumberFunction>();

/** An export of the math folder as real SIMD code. `polygamma3` means `polygamma(3)`. */
export function compiled(name: string, type: FloatType): NumberFunction {
  const key = `${name} ${type}`;
  const order = /^polygamma(\d+)$/.exec(name)?.[1];
  const body = order ? math.polygamma(Number(order)) : (EXPORTS[name] as Body);
  const kernel = cache.get(key) ?? compileScalar(body, new Array(arityOf(name)).fill(type));
  cache.set(key, kernel);
  return kernel;
}

export function roundTo(type: FloatType, x: number): number {
  return type === "f32" ? Math.fround(x) : x;
}

const scratch = new DataView(new ArrayBuffer(8));
const POWERS_OF_TWO = [Number.MIN_VALUE];
while (POWERS_OF_TWO.length < 2098) POWERS_OF_TWO.push(2 * POWERS_OF_TWO[POWERS_OF_TWO.length - 1]);

export function ulp(type: FloatType, x: number): number {
  scratch.setFloat64(0, Math.abs(x));
  const exponent = (scratch.getUint32(0) >>> 20) - 1023;
  return POWERS_OF_TWO[1074 + (type === "f32" ? Math.max(exponent, -126) - 23 : Math.max(exponent, -1022) - 52)];
}

export function floatFromBits(bits: number): number {
  scratch.setUint32(0, bits);
  return scratch.getFloat32(0);
}

/** Uniform on [0, 1), with 53 random bits from a xorshift generator. */
export function seeded(seed: number): () => number {
  let state = Math.imul(seed, 0x9e3779b9);
  const word = (): number => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return Math.imul(state, 0x2c1b3c6d) >>> 0;
  };
  return () => (word() + (word() >>> 11) / 2 ** 21) / 2 ** 32;
}

const SCALES = [1, 1, 2, 4, 12, 40, 110, 750, 7000];

/** A mixture of every binade, even spreads at several scales, and the neighbourhoods of 0 and ±1. */
export function anyFloat(type: FloatType, random: () => number): number {
  const sign = random() < 0.5 ? -1 : 1;
  const kind = Math.floor(random() * (SCALES.length + 4));
  if (kind < SCALES.length) return roundTo(type, sign * random() * SCALES[kind]);
  const [lowest, binades, precision] = type === "f32" ? [1074 - 149, 277, 24] : [0, 2098, 53];
  const small = (2 * random() - 1) * POWERS_OF_TWO[1074 - Math.floor(random() * precision)];
  if (kind === SCALES.length) return roundTo(type, small);
  if (kind === SCALES.length + 1) return roundTo(type, sign + small);
  return roundTo(type, sign * (1 + random()) * POWERS_OF_TWO[lowest + Math.floor(random() * binades)]);
}

export function edgeValues(type: FloatType): number[] {
  const [tiniest, leastNormal, largest] =
    type === "f32" ? [2 ** -149, 2 ** -126, 2 ** 128 - 2 ** 104] : [Number.MIN_VALUE, 2 ** -1022, Number.MAX_VALUE];
  const overflows = [88.72283, 88.72284, 89.41598, 89.416, 709.782712893384, 709.7828, 710.4758, 710.476];
  return [0, tiniest, 3 * tiniest, leastNormal, 0.5, 1, 2, 2.5, 3, 1e22, 3e38, 1e300, largest, Infinity, ...overflows]
    .flatMap((x) => [roundTo(type, x), -roundTo(type, x)])
    .concat(Number.NaN);
}
