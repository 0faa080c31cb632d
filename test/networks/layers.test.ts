import {
  attention,
  dropout,
  fusedBatchNorm,
  grad,
  jit,
  jvp,
  layerNorm,
  ones,
  random,
  stack,
  tensor,
  vmap,
  zeros,
} from "cotangent";
import { describe, expect, test } from "vitest";
import { expectClose, expectSameFunction, normal } from "./reference.js";

describe("layerNorm", () => {
  const plain = (x, scale, offset) => {
    const deviation = x.variance(-1, { keepDims: true }).add(1e-5).sqrt();
    return x
      .sub(x.mean(-1, { keepDims: true }))
      .div(deviation)
      .mul(scale)
      .add(offset);
  };

  test("is right to the third order", () => {
    const slopeOf = (f) =>
      grad((...args) =>
        f(...args)
          .sin()
          .sum(),
      );
    expectSameFunction(slopeOf(layerNorm), slopeOf(plain), [normal(0, [2, 5]), normal(1, [5]), normal(2, [2, 1])]);
  });

  test("keeps its digits far from zero, and in half precision", () => {
    expectClose(layerNorm([1e6 - 1, 1e6 + 1], 1, 0), tensor([-1, 1]), "", 1e-5);
    const y = layerNorm(tensor([-1000, 1000], { dtype: "float16" }), 2, 1);
    expect([y.dtype, ...y.data()]).toEqual(["float16", -1, 3]);
  });
});

describe.each([
  ["layerNorm", (x) => layerNorm(x, 1, 0, { epsilon: 0 })],
  ["fusedBatchNorm", (x) => fusedBatchNorm(x.expandDims(1), 1, 0, { epsilon: 0 })[0].squeeze(1)],
])("%s", (_, normalise) => {
  const x = tensor([1, 4, -3]);
  const slope = grad((input) => normalise(input).slice(1));

  test.each([2 ** 70, 2 ** -80])("is right where float32 cannot hold the squares, at a scale of %d", (scale) => {
    expectClose(normalise(x.mul(scale)), normalise(x), "", 1e-6);
    expectClose(jit(slope)(x.mul(scale)).mul(scale), slope(x), "", 1e-6);
    expectClose(jvp(normalise, [x.mul(scale)], [x.cos().mul(scale)])[1], jvp(normalise, [x], [x.cos()])[1], "", 1e-6);
  });

  test("gives NaN, not zeros, where float64 cannot", () => {
    expect(normalise(x.cast("float64").mul(1e200)).isNaN().all().item()).toBe(1);
  });
});

describe("attention", () => {
  const [q, k, v] = [normal(0, [2, 3, 4]), normal(1, [5, 4]), normal(2, [2, 5, 2])];

  test("a masked key is as if it were not there", () => {
    const kept = [0, 2, 3];
    expectSameFunction(
      (...args) => attention(...args, { mask: [true, false, true, true, false] }),
      (queries, keys, values) => attention(queries, keys.take(kept), values.take(kept, 1)),
      [q, k, v],
      jit,
    );
  });

  test("a query that sees nothing gives zeros, and has no gradient", () => {
    const f = (queries) => attention(queries, k, v, { causal: true, mask: [false, true, true, true, true] });
    expectClose(f(q).slice(null, 0), zeros([2, 2]));
    expectClose(f(q).slice(null, 1), v.slice(null, 1));
    expectClose(grad((queries) => f(queries).sum())(q).slice(null, [0, 2]), zeros([2, 2, 4]));
  });
});

describe("dropout", () => {
  const key = random.key(0);
  const x = ones([200, 100]);

  test("drops its rate, keeps the mean, and masks the gradient alike", () => {
    const y = dropout(key, x, 0.25);
    expect(y.equal(0).mean().item()).toBeCloseTo(0.25, 2);
    expect(y.max().item()).toBeCloseTo(4 / 3, 6);
    expectClose(grad((input) => dropout(key, input, 0.25).sum())(x), y);
  });

  test.each([0, 0.25, 1])("a rate of %d may be data under jit", (rate) => {
    const slope = grad((input, p) => dropout(key, input, p).sum());
    expectClose(jit(slope)(x, rate), dropout(key, x, rate));
    expect(dropout(key, x, rate).mean().item()).toBeCloseTo(rate < 1 ? 1 : 0, 1);
  });

  test("each mapped key has its own mask", () => {
    const keys = random.split(key, 3);
    const f = (one) => dropout(one, ones([9], { dtype: "bfloat16" }), 0.5);
    expectClose(vmap(f)(stack(keys)), stack(keys.map(f)));
    expect(f(key).dtype).toBe("bfloat16");
  });
});

const m = ones([3, 4]);
test.each([
  [/layerNorm: scale is float32\[3\]/, () => layerNorm(m, ones([3]), 0)],
  [/layerNorm: x is .*last axis of features/, () => layerNorm(1, 1, 0)],
  [/epsilon is -1/, () => layerNorm(m, 1, 0, { epsilon: -1 })],
  [/fusedBatchNorm: epsilon is "1"/, () => fusedBatchNorm(m, 1, 0, { epsilon: "1" })],
  [/same features/, () => attention(m, ones([3, 5]), m)],
  [/same tokens/, () => attention(m, m, ones([2, 4]))],
  [/mask is float32\[3, 3\]; give bools/, () => attention(m, m, m, { mask: zeros([3, 3]) })],
  [/mask is bool\[2\], which does not broadcast/, () => attention(m, m, m, { mask: [true, false] })],
  [/attention: .* size limit/, () => attention(zeros([1e5, 1]), zeros([1e8, 1]), zeros([1e8, 1]))],
  [/dropout: rate is 1.5/, () => dropout(random.key(0), m, 1.5)],
  [/dropout: the key is a float32/, () => dropout(m, 0.5)],
])("refuses with %s", (message, call) => expect(call).toThrow(message));
