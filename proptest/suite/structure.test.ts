import { describe, expect, test } from "vitest";
import { checkedOptions } from "../check-gradients.js";
import { trialOf } from "../check-primitive.js";
import { seededRandom } from "../samples.js";
import { builtIn } from "./registry.js";
import { checkSparse, checkTaylor } from "./structure.js";

describe.each(builtIn.filter(({ differentiable }) => differentiable !== false))("$name", (primitive) => {
  const trials = primitive.samples
    .map((sample) => trialOf(primitive, sample, checkedOptions("test", {}), seededRandom(3)))
    .filter(({ drawn }) => drawn.some(({ size, dtype }) => size > 0 && /float|complex/.test(dtype)))
    // The second sample of an elementwise one is only a scalar.
    .filter(({ drawn }, i) => i === 0 || drawn.some(({ ndim }) => ndim > 0));

  test("has a pattern that holds, and the dense derivatives", () => {
    expect(trials).not.toEqual([]);
    for (const { call, drawn, draw } of trials) checkSparse(call, [drawn, draw()]);
  });

  test("has the Taylor series of nested jvp", () => {
    for (const { call, drawn } of trials) checkTaylor(call, drawn, 4, 1);
  });
});
