import { inspect } from "node:util";
import { grad, jit, jvp, tensor, valueAndGrad, vmap } from "cotangent";
import { transformSync } from "esbuild";
import fc from "fast-check";
import { expect, test } from "vitest";
import { compiled, differences, original, whileTracing } from "../support/rewriting.js";
import { anyProgram, numericProgram } from "./programs.js";

const scale = Number(process.env.COTANGENT_RUNS ?? 1);
const settings = (runs) => ({ seed: Number(process.env.COTANGENT_SEED ?? 21), numRuns: runs * scale });

/** Packages are often minified, which turns statements into sequences and short circuits. */
const alsoMinified = (programs) =>
  fc
    .tuple(programs, fc.boolean())
    .map(([text, minifies]) =>
      minifies ? transformSync(`f = ${text}`, { minifySyntax: true, minifyWhitespace: true }).code.slice(2) : text,
    );

const shown = (value) => inspect(value, { depth: 3, breakLength: Infinity, compact: true });

function outcome(f, args) {
  const notes = [];
  const note = (value) => {
    notes.push(shown(value));
    return value;
  };
  // The text of a function is the one thing that differs.
  const { toString: textOf } = Function.prototype;
  Function.prototype.toString = () => "a function";
  try {
    return { notes, result: shown(f(...args, note)) };
  } catch (error) {
    return { notes, thrown: error.name };
  } finally {
    Function.prototype.toString = textOf;
  }
}

test("on anything but tensors, both forms of a random program do what it did", () => {
  const value = fc.constantFrom(0, -0, 1, 2, -2.5, Number.NaN, "3", "", true, null, undefined, 3n, Symbol.iterator);
  fc.assert(
    fc.property(
      alsoMinified(anyProgram),
      fc.array(fc.tuple(value, value, value), { minLength: 3, maxLength: 3 }),
      (text, inputs) => {
        const [before, after] = [original(text), compiled(text)];
        for (const args of inputs) {
          const expected = outcome(before, args);
          expect(outcome(after, args)).toEqual(expected);
          expect(whileTracing(() => outcome(after, args))).toEqual(expected);
        }
      },
    ),
    settings(300),
  );
}, 0);

test("a random numeric program has its own values and the derivatives of finite differences, under every transform", () => {
  const number = fc.integer({ min: -200, max: 200 }).map((n) => n / 97 + 0.00137);
  const point = fc.tuple(number, number, number).map(([a, b, c]) => [a, b * 1.013, c * 0.971]);
  const near = (found, expected, tolerance) =>
    expect(Math.abs(found - expected)).toBeLessThanOrEqual(tolerance * (1 + Math.abs(expected)));
  let compared = 0;
  fc.assert(
    fc.property(alsoMinified(numericProgram), fc.array(point, { minLength: 3, maxLength: 3 }), (text, points) => {
      const [before, f] = [original(text), compiled(text)];
      const both = valueAndGrad(f, { argnums: [0, 1, 2] });
      const columns = [0, 1, 2].map((i) => tensor(Float64Array.from(points, (at) => at[i])));
      const [staged, [values, gradients], outer] = [jit(both), vmap(both)(...columns), grad(jit(f))];
      for (const [row, at] of points.entries()) {
        const [coarse, slopes] = [1e-5, 1e-6].map((step) => differences((x) => before(...x), at, step));
        // A step that crosses a kink or a jump says nothing of the derivative.
        if (!slopes.every((slope, i) => Math.abs(slope - coarse[i]) < 1e-6 * (1 + Math.abs(slope)))) continue;
        compared++;
        const batched = [values.slice(row), gradients.map((column) => column.slice(row))];
        for (const [value, gradient] of [both(...at), staged(...at), batched]) {
          near(value.item(), before(...at), 1e-10);
          for (const [i, slope] of slopes.entries()) near(gradient[i].item(), slope, 1e-5);
        }
        near(outer(...at).item(), slopes[0], 1e-5);
        near(jvp(f, at, [0, 1, 0])[1].item(), slopes[1], 1e-5);
        near(tensor(f(at[0], tensor(at[1]), at[2])).item(), before(...at), 1e-10);
      }
    }),
    settings(50),
  );
  expect(compared).toBeGreaterThan(120 * scale);
}, 0);
