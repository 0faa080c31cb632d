import { describe, expect, test } from "vitest";
import { polygamma } from "../../src/kernels/math/index.js";
import { anyFloat, compiled, edgeValues, FLOAT_TYPES, roundTo, seeded } from "./support.js";

const NAN = Number.NaN;

/** Values at -∞, -0, 0 and ∞. */
const LIMITS: Record<string, number[]> = {
  erf: [-1, -0, 0, 1],
  erfc: [2, 1, 1, 0],
  erfinv: [NAN, -0, 0, NAN],
  normalCdf: [0, 0.5, 0.5, 1],
  sigmoid: [0, 0.5, 0.5, 1],
  softplus: [0, Math.LN2, Math.LN2, Infinity],
  sech2: [0, 1, 1, 0],
  tanh: [-1, -0, 0, 1],
  exp: [0, 1, 1, Infinity],
  expm1: [-1, -0, 0, Infinity],
  cosh: [Infinity, 1, 1, Infinity],
  lgamma: [Infinity, Infinity, Infinity, Infinity],
  digamma: [NAN, Infinity, -Infinity, Infinity],
  polygamma1: [NAN, Infinity, Infinity, 0],
  polygamma2: [NAN, Infinity, -Infinity, -0],
};

const VALUES: [name: string, args: number[], expected: number][] = [
  ["erfinv", [1], Infinity],
  ["erfinv", [-1], -Infinity],
  ["erfinv", [1.5], NAN],
  ["normalPdf", [-Infinity], 0],
  ["lgamma", [1], 0],
  ["lgamma", [2], 0],
  ["lgamma", [-3], Infinity],
  ["digamma", [-3], NAN],
  ["polygamma1", [-3], Infinity],
  ["polygamma2", [-3], NAN],
  ["polygamma200", [-0.25], Infinity],
  ["polygamma201", [-0.25], Infinity],
  ["softplus", [100], 100],
  ["cos", [0], 1],
  ["hypot", [3, -4], 5],
  ["acos", [-1], Math.PI],
  ["atan2", [1, 1], Math.PI / 4],
  ["logAddExp", [Infinity, Infinity], Infinity],
  ["logAddExp", [-Infinity, -Infinity], -Infinity],
  ["logAddExp", [-Infinity, Infinity], Infinity],
  ["logAddExp", [3, -Infinity], 3],
  ["logAddExp", [Infinity, NAN], NAN],
  ["logAddExp", [NAN, 1], NAN],
  ["copySign", [3, -0], -3],
  ["copySign", [-0, 2], 0],
  ["copySign", [Infinity, -1], -Infinity],
];

function pythonMod(x: number, y: number): number {
  const rest = x % y;
  if (rest === 0) return y < 0 ? -0 : 0;
  return rest < 0 === y < 0 ? rest : rest + y;
}

describe.each(FLOAT_TYPES)("%s", (type) => {
  const precision = type === "f32" ? 24 : 53;

  test.each(Object.keys(LIMITS))("%s at zeros, infinities and NaN", (name) => {
    const actual = [-Infinity, -0, 0, Infinity, NAN].map((x) => compiled(name, type)(x));
    expect(actual).toEqual([...LIMITS[name], NAN].map((y) => roundTo(type, y)));
  });

  test.each(VALUES)("%s of %s is %s", (name, args, expected) => {
    expect(compiled(name, type)(...args)).toBe(roundTo(type, expected));
  });

  test.each(["erf", "tanh", "sigmoid", "normalCdf", "sin", "cos", "sech2"])("%s stays within ±1", (name) => {
    const [kernel, random] = [compiled(name, type), seeded(2)];
    const points = Array.from({ length: 20_000 }, () => anyFloat(type, random));
    expect(points.filter((x) => Number.isFinite(x) && !(Math.abs(kernel(x)) <= 1))).toEqual([]);
  });

  test("pow is exact where the result is representable", () => {
    const pow = compiled("pow", type);
    const wrong: number[][] = [];
    for (let base = 2; base < 2000; base++) {
      for (let n = 1, power = base; power < 2 ** precision; n++, power *= base) {
        if (pow(base, n) !== power || pow(-base, n) !== (n % 2 ? -power : power)) wrong.push([base, n]);
      }
      if (pow(base * base, 0.5) !== base) wrong.push([base * base, 0.5]);
    }
    expect(wrong).toEqual([]);
  });

  test("powers of 2 and 10 have whole logarithms", () => {
    const [pow, log2, log10] = ["pow", "log2", "log10"].map((name) => compiled(name, type));
    for (
      let n = type === "f32" ? -149 : -1074, x = type === "f32" ? 2 ** -149 : 5e-324;
      roundTo(type, x) < Infinity;
      n++, x *= 2
    ) {
      expect([pow(2, n), log2(x)]).toEqual([x, n]);
    }
    for (let n = 0; n < 38; n++) expect(log10(Number(`1e${n}`))).toBe(n);
  });

  test("mod is exact for any quotient", () => {
    const [mod, random] = [compiled("mod", type), seeded(3)];
    const pairs = edgeValues(type).flatMap((x) => edgeValues(type).map((y) => [x, y]));
    for (let i = 0; i < 30_000; i++) {
      const y = anyFloat(type, random);
      pairs.push([anyFloat(type, random), y], [roundTo(type, y * Math.floor(2 ** (30 * random()))), y]);
    }
    expect(pairs.filter(([x, y]) => !Object.is(mod(x, y), roundTo(type, pythonMod(x, y))))).toEqual([]);
  });

  test("polygamma is finite where only the factorial overflows", () => {
    // mpmath: psi(200, 80)
    expect(compiled("polygamma200", type)(80) / -2.589571292426464e-8).toBeCloseTo(1, type === "f32" ? 4 : 12);
  });
});

test.each([0, -1, 1.5, NAN])("polygamma refuses the order %s", (order) => {
  expect(() => polygamma(order)).toThrow(/^polygamma: the order/);
});
