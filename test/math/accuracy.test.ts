/**
 * Errors in ulps. MATH_REPORT=1 prints them; MATH_POINTS and MATH_REFERENCE give a denser sweep and a larger table.
 */

import { readFileSync } from "node:fs";
import { afterAll, expect, test } from "vitest";
import type { FloatType } from "../../src/kernels/expr.js";
import { anyFloat, arityOf, compiled, edgeValues, FLOAT_TYPES, roundTo, seeded, ulp } from "./support.js";

const POINTS = Number(process.env.MATH_POINTS ?? 40_000);
const REFERENCE: Record<string, string> = JSON.parse(
  readFileSync(process.env.MATH_REFERENCE ?? new URL("../fixtures/math/reference.json", import.meta.url), "utf8"),
);

const ELEMENTARY_BOUND = 4;
const SPECIAL_BOUNDS: Record<string, number> = {
  erfc: 8,
  normalCdf: 8,
  erfinv: 8,
  lgamma: 8,
  digamma: 8,
  "lgamma, x < 0": 4,
  "digamma, x < 0": 16,
  polygamma1: 8,
  polygamma2: 8,
  polygamma5: 16,
  polygamma40: 64,
  "polygamma1, x < 0": 8,
  "polygamma2, x < 0": 16,
};

/** These are differences that pass through 0, so a result below 1 is measured in ulps of 1. */
const CANCELLING = new Set(["logAddExp", "lgamma, x < 0", "digamma, x < 0", "polygamma2, x < 0"]);

const FROM_MATH =
  "exp expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh atan2 hypot";

/** `Math`, where it has the function. JavaScript's `**` differs from C99 only in giving NaN for these powers of ±1. */
const NATIVE: Record<string, (...args: number[]) => number> = {
  ...Object.fromEntries(FROM_MATH.split(" ").map((name) => [name, Math[name as "hypot"]])),
  pow: (x, y) => (x === 1 || (x === -1 && Math.abs(y) === Infinity) ? 1 : x ** y),
  rsqrt: (x) => 1 / Math.sqrt(x),
};

/** Too loose to judge float64 by, but far better than float32. */
const COMPOSED: typeof NATIVE = {
  sech2: (x) => Math.cosh(x) ** -2,
  sigmoid: (x) => 1 / (1 + Math.exp(-x)),
  softplus: (x) => Math.max(x, 0) + Math.log1p(Math.exp(-Math.abs(x))),
  normalPdf: (x) => Math.exp((-x * x) / 2) / Math.sqrt(2 * Math.PI),
};

const report: Record<string, Record<string, number>> = {};
afterAll(() => {
  if (process.env.MATH_REPORT) console.table(report);
});

class WorstError {
  private error = 0;
  private args: readonly number[] = [];
  private readonly kernel: (...args: number[]) => number;

  constructor(
    private readonly label: string,
    private readonly type: FloatType,
  ) {
    this.kernel = compiled(label.split(",")[0], type);
  }

  /** The true result is `expected` plus `lost` ulps. NaN, infinities and the signs of zeros must match exactly. */
  add(args: readonly number[], expected: number, lost = 0): void {
    const actual = this.kernel(...args);
    const nearest = roundTo(this.type, expected);
    const own = ulp(this.type, expected);
    const unit = CANCELLING.has(this.label) ? Math.max(own, ulp(this.type, 1)) : own;
    let error = Math.abs((actual - expected) / own - lost) * (own / unit);
    if (!Number.isFinite(error) || (actual === 0 && nearest === 0)) error = Object.is(actual, nearest) ? 0 : Infinity;
    if (error > this.error) [this.error, this.args] = [error, args];
  }

  check(column: string): void {
    report[this.label] = { ...report[this.label], [column]: Math.ceil(this.error * 10) / 10 };
    const bound = SPECIAL_BOUNDS[this.label] ?? ELEMENTARY_BOUND;
    expect(this.error, `${this.label} at ${this.args}`).toBeLessThanOrEqual(bound);
  }
}

function sweep(label: string, type: FloatType, reference: (...args: number[]) => number): WorstError {
  const [name, side] = label.split(", ");
  const worst = new WorstError(label, type);
  const fold = (x: number): number => (side ? -Math.abs(x) : name.includes("gamma") ? Math.abs(x) : x);
  const visit = (...args: number[]): void => worst.add(args, reference(...args));
  const binary = arityOf(name) === 2;
  for (const x of edgeValues(type)) {
    if (binary) for (const y of edgeValues(type)) visit(x, y);
    else visit(fold(x));
  }
  const random = seeded(1);
  for (let i = 0; i < POINTS; i++) {
    const x = fold(anyFloat(type, random));
    if (binary) visit(x, anyFloat(type, random));
    else visit(x);
    // Results near overflow and underflow magnify the error of the logarithm most.
    if (name === "pow" && type === "f32")
      visit(Math.abs(x), Math.fround((192 * random() - 104) / Math.log(Math.abs(x))));
  }
  return worst;
}

const LABELS = Object.keys(REFERENCE);

test.each(LABELS)("f32 %s against float64", (label) => {
  const name = label.split(",")[0];
  sweep(label, "f32", NATIVE[name] ?? COMPOSED[name] ?? compiled(name, "f64")).check("f32");
});

test.each(LABELS)("f64 %s against mpmath", (label) => {
  const numbers = new Float64Array(Uint8Array.from(Buffer.from(REFERENCE[label], "base64")).buffer);
  const arity = arityOf(label);
  const worst = new WorstError(label, "f64");
  for (let i = 0; i < numbers.length; i += arity + 2) {
    worst.add([...numbers.subarray(i, i + arity)], numbers[i + arity], numbers[i + arity + 1]);
  }
  worst.check("f64");
});

test.each(Object.keys(NATIVE))("f64 %s against Math", (name) => {
  sweep(name, "f64", NATIVE[name]).check("f64 against Math");
});

test.each(FLOAT_TYPES.flatMap((type) => ["sin", "cos", "tan"].map((name) => [type, name] as const)))(
  "%s %s beside multiples of π/2",
  (type, name) => {
    const worst = new WorstError(name, type);
    const visit = (x: number): void => worst.add([x], NATIVE[name](x));
    for (let k = 1; k < 20_000; k++) visit(roundTo(type, (k * Math.PI) / 2));
    // The floats that come closest of all.
    visit(type === "f32" ? 16367173 * 2 ** 72 : 6381956970095103 * 2 ** 797);
    worst.check(`${type} at π/2`);
  },
);
