import { readFileSync } from "node:fs";
import { arange, grad, jit, ones, random, stack, tensor, vmap, zeros } from "cotangent";
import { describe, expect, test } from "vitest";

const expected = JSON.parse(readFileSync(new URL("jax.json", import.meta.url), "utf8"));
const logits = tensor([0.5, -1, 2, 1, 1, 0], { shape: [2, 3] });
const flat = (x) => Array.from(x.data());

const exact = (key) => ({
  key,
  split: stack(random.split(key, 3)),
  foldIn: random.foldIn(key, 4000000000),
  "uniform float32": random.uniform(key, [3, 3]),
  "uniform float64": random.uniform(key, [3, 3], { dtype: "float64" }),
  "uniform float16": random.uniform(key, [3, 3], { dtype: "float16" }),
  "uniform bfloat16": random.uniform(key, [3, 3], { dtype: "bfloat16" }),
  bernoulli: random.bernoulli(key, 0.3, [11]),
  randint: random.randint(key, [9], -3, 1000),
  "wide randint": random.randint(key, [5], -(2 ** 31), 2 ** 31 - 1),
  categorical: random.categorical(key, logits, { shape: [5, 2] }),
  "categorical axis": random.categorical(key, logits, { axis: 0, shape: [4, 3] }),
  permutation: random.permutation(key, 11),
  "long permutation": random.permutation(key, 5000).slice([0, 6]),
});
const rounded = (key) => ({
  "normal float32": random.normal(key, [9]),
  "normal float64": random.normal(key, [9], { dtype: "float64" }),
  bounded: random.uniform(key, [5], { min: -2, max: 3 }),
});
const draws = (seed) => [exact(random.key(seed)), rounded(random.key(seed))];

function expectJax([same, close], seed, pick = (x) => x) {
  for (const [name, value] of Object.entries(same)) expect(flat(pick(value)), name).toEqual(expected[seed][name]);
  for (const [name, value] of Object.entries(close)) {
    const digits = value.dtype === "float64" ? 12 : 5;
    expect(flat(pick(value)), name).toEqual(expected[seed][name].map((x) => expect.closeTo(x, digits)));
  }
}

describe("draws are JAX's", () => {
  const compiled = jit(draws);
  const seeds = Object.keys(expected).map(Number);
  test.each(seeds)("eagerly, seed %d", (seed) => expectJax(draws(seed), seed));
  test.each(seeds)("under jit, seed %d", (seed) => expectJax(compiled(seed), seed));
  test("under vmap", () => {
    const small = [0, 42, -7];
    const results = vmap(draws)(tensor(small, { dtype: "int32" }));
    for (const [i, seed] of small.entries()) expectJax(results, seed, (x) => x.slice(i));
  });
});

describe("distributions", () => {
  const key = random.key(1);

  test("normal has its moments, and finite tails", () => {
    const x = random.normal(key, [400_001], { mean: 1, std: 2 });
    expect(x.mean().item()).toBeCloseTo(1, 1);
    expect(x.std().item()).toBeCloseTo(2, 1);
    expect(x.sub(1).abs().max().item()).toBeLessThan(11);
  });

  test("categorical follows softmax, and never draws a masked class", () => {
    const classes = random.categorical(key, [0, -Infinity, Math.log(3)], { shape: [40_000] });
    expect(flat(classes.oneHot(3).mean(0))).toEqual([expect.closeTo(0.25, 2), 0, expect.closeTo(0.75, 2)]);
  });

  test("permutation moves whole slices", () => {
    const x = arange(12).reshape([3, 4]);
    expect(random.permutation(key, x, -1).toArray()).toEqual(x.take(random.permutation(key, 4), 1).toArray());
    expect([0, 1].map((length) => flat(random.permutation(key, length)))).toEqual([[], [0]]);
  });

  test("parameters broadcast, and carry gradients", () => {
    const slope = grad((std) => random.normal(key, [2, 3], { std }).sum())(ones([3]));
    expect(flat(slope)).toEqual(flat(random.normal(key, [2, 3]).sum(0)));
    expect(grad((max) => random.uniform(key, [], { max }))(2).item()).toBe(random.uniform(key).item());
    expect(flat(random.randint(key, [2], [3, 7], [4, 7]))).toEqual([3, 7]);
    expect(random.bernoulli(key, [0, 1]).toArray()).toEqual([false, true]);
  });

  test("empty draws are empty", () => {
    expect(random.normal(key, [0, 3]).shape).toEqual([0, 3]);
    expect(random.split(key, 0)).toEqual([]);
  });
});

describe("bad input", () => {
  const key = random.key(0);
  test.each([
    [() => random.key(0.5), /random.key: the seed is 0.5/],
    [() => jit(random.key)(0.5), /not a whole number/],
    [() => random.key(), /random.key: the seed is undefined/],
    [() => random.uniform(7, [2]), /random.uniform: the key is 7/],
    [() => random.normal(random.split(key), [2]), /random.normal: the key is/],
    [() => random.normal(key, 3), /random.normal: 3 is not a shape/],
    [() => random.normal(key, [1e6, 1e6]), /size limit/],
    [() => random.normal(key, [2], { std: NaN }), /std is NaN/],
    [() => random.normal(key, [2], { mean: zeros([3, 2]) }), /mean is float32\[3, 2\]/],
    [() => random.uniform(key, [2], { dtype: "int32" }), /cannot draw int32/],
    [() => random.uniform(key, [2], { minval: 1 }), /no option "minval"/],
    [() => random.uniform(key, [2], { min: 2 }), /min is 2 and max is 1/],
    [() => random.split(key, 1e9), /past the limit/],
    [() => random.bernoulli(key, [3, 4]), /bernoulli\(key, p, shape\)/],
    [() => random.randint(key, [2], 5, 5), /no integer/],
    [() => random.randint(key, [2], { max: 5 }), /randint\(key, shape, 0, 10\)/],
    [() => random.categorical(key, []), /no classes/],
    [() => random.categorical(key, logits, { shape: [3] }), /does not broadcast/],
    [() => random.permutation(key, -1), /the length is -1/],
  ])("%s", (call, message) => expect(call).toThrow(message));
});
