import * as ct from "cotangent";
import { attention, grad, jit } from "cotangent";
import { describe, expect, test } from "vitest";
import { expectClose, noise } from "../support/values.js";

function reference(q, k, v, { causal, mask = true }) {
  const scores = ct.einsum("...id,...jd->...ij", q, k).div(Math.sqrt(q.shape.at(-1)));
  const isPast = causal ? ct.ones(scores.shape.slice(-2)).tril().cast("bool") : true;
  return ct.where(ct.logicalAnd(isPast, mask), scores, -Infinity).softmax().matmul(v);
}

describe("attention in blocks", () => {
  test.each([
    ["plain", 300, 257, {}],
    ["causal", 520, 520, { causal: true }],
    ["causal, with few keys", 512, 260, { causal: true }],
    ["a mask of keys", 384, 400, { causal: true, mask: noise([2, 1, 400]).greater(-0.5) }],
    ["a mask of queries", 300, 300, { mask: noise([300, 1]).greater(-0.5) }],
    ["a whole mask", 390, 280, { causal: true, mask: noise([390, 280]).greater(0) }],
  ])("%s: values and derivatives to second order", (_, queries, keys, options) => {
    const xs = [noise([2, queries, 3]), noise([keys, 3], 2), noise([2, keys, 2], 3)];
    const loss = (f) => (args) =>
      f(...args, options)
        .sin()
        .sum();
    const transforms = [
      (f) => (args) => [f(...args, options)],
      (f) => grad(loss(f)),
      (f) => jit((args) => ct.jvp(grad(loss(f)), [args], [args])[1]),
      (f) => jit(grad((args) => grad(loss(f))(args)[1].square().sum())),
    ];
    for (const transform of transforms) {
      const expected = transform(reference)(xs);
      for (const [i, found] of transform(attention)(xs).entries()) expectClose(found, expected[i]);
    }
  });

  test("a hidden NaN has no effect", () => {
    const [x, mask] = [noise([300, 2]), ct.arange(300).notEqual(7)];
    const spoilt = ct.where(mask.expandDims(1), x, Number.NaN);
    const slopes = (keys) =>
      jit(grad((q, k) => attention(q, k, k, { mask }).sin().sum(), { argnums: [0, 1] }))(x, keys);
    for (const [i, found] of slopes(spoilt).entries()) expectClose(found, slopes(x)[i]);
  });

  test("no buffer of its gradient grows with the square of the tokens", () => {
    const tokens = 4096;
    const { program } = ct.explain(
      grad((x) => attention(x, x, x, { causal: true }).square().sum()),
      ct.zeros([tokens, 8]),
    );
    const sizes = [...program.matchAll(/\w+\[([\d, ]+)\]/g)].map(([, shape]) =>
      shape.split(",").reduce((a, b) => a * b, 1),
    );
    expect(Math.max(...sizes)).toBeLessThanOrEqual(tokens * 8);
  });
});
