/** The samplers beyond JAX's bits: goodness of fit, implicit gradients, and bad input. */

import { grad, jit, jvp, random, stack, tensor, vmap } from "cotangent";
import { betainc, gammainc, gammaincc, logNdtr, ndtr } from "cotangent/special";
import { describe, expect, test } from "vitest";
import { expectClose, f32, f64 } from "../support/values.js";

const key = random.key(7);
const COUNT = 20_000;
const wide = { dtype: "float64" };

/** Kolmogorov's test, at the level 1e-4, that `cdf` makes the draws uniform. Draws that underflowed to a bound may tie. */
function expectFit(draws, cdf, [least, most] = [-Infinity, Infinity]) {
  const sorted = draws.cast("float64").sort();
  const [values, shares] = [sorted.data(), cdf(sorted.clip(least, most)).data()];
  const distance = shares.reduce((worst, share, i) => {
    const [below, above] = [values[i] <= least ? 0 : share - i / values.length, (i + 1) / values.length - share];
    return Math.max(worst, below, values[i] >= most ? 0 : above);
  }, 0);
  expect(distance * Math.sqrt(values.length)).toBeLessThan(2.23);
}

/** Pearson's test, at the same level. */
function expectCounts(counts, shares) {
  const total = counts.reduce((a, b) => a + b);
  const terms = shares.flatMap((share, i) =>
    share > 0 || counts[i] ? [(counts[i] - total * share) ** 2 / (total * share)] : [],
  );
  expect(gammaincc((terms.length - 1) / 2, terms.reduce((a, b) => a + b) / 2).item()).toBeGreaterThan(1e-4);
}

const tally = (draws, size) => [...draws.oneHot(size).sum(0).data()];

describe.each(["float32", "float64"])("draws of %s fit", (dtype) => {
  const options = { dtype };
  const tiny = dtype === "float32" ? 1e-37 : 1e-300;

  test.each([1e-3, 0.05, 0.5, 1, 1.01, 7.5, 1e3, 1e7])("gamma(%d)", (a) => {
    expectFit(random.gamma(key, a, [COUNT], options), (x) => gammainc(a, x), [tiny, Infinity]);
  });

  test.each([
    [1e-3, 1e-3],
    [0.02, 5],
    [0.5, 0.5],
    [1, 1],
    [3, 0.1],
    [2, 1e6],
    [1e5, 1e5],
  ])("beta(%d, %d)", (a, b) => {
    expectFit(random.beta(key, a, b, [COUNT], options), (x) => betainc(a, b, x), [tiny, 1 - 1e-5]);
  });

  test.each([[[1e-3, 2e-3, 1e-3]], [[0.5, 2, 30]], [[1e4, 1, 1e4]]])("dirichlet(%j)", (alpha) => {
    const draws = random.dirichlet(key, alpha, [COUNT], options);
    const total = alpha.reduce((a, b) => a + b);
    expect(draws.sum(1).sub(1).abs().max().item()).toBeLessThan(1e-6);
    for (const [i, a] of alpha.entries())
      expectFit(draws.slice(null, i), (x) => betainc(a, total - a, x), [tiny, 1 - 1e-5]);
  });

  test("exponential and gumbel", () => {
    expectFit(random.exponential(key, [COUNT], options), (x) => x.neg().expm1().neg());
    expectFit(random.gumbel(key, [COUNT], options), (x) => x.neg().exp().neg().exp());
  });

  test.each([
    [-2, 2],
    [-Infinity, Infinity],
    [0, Infinity],
    [-Infinity, -9],
    [40, 41],
    [100, Infinity],
    [-1e-3, 2e-3],
  ])("truncatedNormal(%d, %d)", (low, high) => {
    const draws = random.truncatedNormal(key, low, high, [COUNT], options);
    expect([draws.min().item() >= Math.fround(low), draws.max().item() <= Math.fround(high)]).toEqual([true, true]);
    const [side, near] = low > 0 ? [-1, -low] : [1, high];
    const mass = (x) => logNdtr(f64(x).mul(side)).sub(logNdtr(near)).exp();
    expectFit(draws, (x) =>
      mass(x)
        .sub(mass(low))
        .div(mass(high).sub(mass(low))),
    );
  });
});

test.each([1e-3, 0.7, 9.99, 10, 45.5, 1e4, 2e9])("poisson(%d) fits", (mean) => {
  const draws = random.poisson(key, mean, [5 * COUNT]);
  expect(draws.dtype).toBe("int32");
  const cuts = [-2, -1, -0.5, 0, 0.5, 1, 2].map((z) => Math.max(Math.floor(mean + z * Math.sqrt(mean)), 0));
  const edges = [...new Set(cuts)];
  const differences = (totals, last) => [...totals, last].map((total, i) => total - (totals[i - 1] ?? 0));
  const counts = edges.map((edge) => draws.lessEqual(edge).sum().item());
  expectCounts(
    differences(counts, draws.size),
    differences(
      edges.map((edge) => gammaincc(edge + 1, mean).item()),
      1,
    ),
  );
});

test("multivariateNormal fits along every direction", () => {
  const covariance = f64([4, 1.9999, 1.9999, 1], [2, 2]);
  const draws = random.multivariateNormal(key, [1, -2], covariance, [COUNT]);
  for (const direction of [
    [1, 0],
    [0, 1],
    [1, -2],
  ]) {
    const deviation = covariance.dot(direction).dot(direction).sqrt();
    expectFit(draws.sub([1, -2]).dot(direction), (x) => ndtr(x.div(deviation)));
  }
});

describe("choice", () => {
  const p = [5, 0, 1, 0.01, 3.99];

  test("follows its weights", () => {
    expectCounts(
      tally(random.choice(key, 5, [COUNT], { p }), 5),
      p.map((weight) => weight / 10),
    );
    expectCounts(tally(random.choice(key, 3, [COUNT]), 3), [1 / 3, 1 / 3, 1 / 3]);
  });

  test("without replacement draws each item from those that are left", () => {
    const pairs = vmap((own) => random.choice(own, 5, [2], { p, replace: false }))(stack(random.split(key, 4000)));
    const shares = p.flatMap((first, i) =>
      p.map((second, j) => (i === j ? 0 : ((first / 10) * second) / (10 - first))),
    );
    expectCounts(tally(pairs.dot(Int32Array.of(5, 1)), 25), shares);
    expect(random.choice(key, [4, 6, 5], [3], { replace: false }).sort().toArray()).toEqual([4, 5, 6]);
  });

  test("puts its shape in place of the axis", () => {
    expect(random.choice(key, f32(Array(6).fill(0), [2, 3]), [4, 5], { axis: 1 }).shape).toEqual([2, 4, 5]);
  });
});

describe("gradients are implicit", () => {
  test.each([0.01, 0.3, 1, 4, 60, 1e5])("gamma(%d) keeps its quantile, to the second order", (a) => {
    const draw = (shape) => random.gamma(key, shape, [40], wide);
    const slope = (f) => (shape) => jvp(f, [shape], [shape])[1];
    const isUsable = draw(f64(a)).greater(1e-100);
    const quantile = (shape) => gammainc(shape, isUsable.where(draw(shape), 1e-100)).mul(isUsable);
    const size = Math.max(1, a);
    expect(slope(quantile)(f64(a)).abs().max().item()).toBeLessThan(1e-12 * size);
    expect(slope(slope(quantile))(f64(a)).abs().max().item()).toBeLessThan(1e-11 * size);
    expectClose(grad((shape) => draw(shape).sum())(f64(a)), slope(draw)(f64(a)).sum().div(a), 1e-12);
  });

  test("so they are unbiased", () => {
    const expectSlope = (f, at, expected) => expectClose(grad(f)(f64(at)), expected, 0.03, 0);
    expectSlope((a) => random.gamma(key, a, [COUNT]).log().mean(), 0.5, Math.PI ** 2 / 2);
    expectSlope((a) => random.loggamma(key, a, [COUNT], { dtype: "float32" }).mean(), 1e-3, 1e6);
    expectSlope((p) => random.beta(key, ...p.unstack(), [COUNT]).mean(), [0.5, 1.5], [0.375, -0.125]);
    expectSlope((a) => random.dirichlet(key, a, [COUNT]).slice(null, 0).mean(), [1, 2, 1], [3 / 16, -1 / 16, -1 / 16]);
  });

  test("and finite where a draw underflows, or a bound is infinite", () => {
    const slopes = [
      grad((a) => random.gamma(key, a, [500]).sum())(f32(1e-4)),
      grad((a) => random.beta(key, a, a, [500]).sum())(f32(1e-4)),
      grad((a) => random.dirichlet(key, a, [500]).square().sum())(f32([1e-4, 1e-4])),
      grad((bounds) => random.truncatedNormal(key, ...bounds.unstack(), [500]).sum())(f32([30, Infinity])),
    ];
    for (const each of slopes) expect(each.isFinite().all().item()).toBeTruthy();
  });
});

test.each(
  Object.entries({
    gamma: (own, x) => random.gamma(own, x),
    beta: (own, x) => random.beta(own, x, 2),
    dirichlet: (own, x) => random.dirichlet(own, x),
    poisson: (own, x) => random.poisson(own, x),
    truncatedNormal: (own, x) => random.truncatedNormal(own, 0, x),
    exponential: (own, x) => random.exponential(own, x.shape),
    gumbel: (own, x) => random.gumbel(own, x.shape),
    multivariateNormal: (own, x) => random.multivariateNormal(own, x, x.diag()),
    choice: (own, x) => random.choice(own, x, [4], { p: x }),
  }),
)("%s draws the same eagerly, under jit and under vmap", (_, draw) => {
  const [keys, rows] = [random.split(key), f32([0.3, 2, 40, 15, 0.9, 1], [2, 3])];
  const expected = stack(keys.map((own, i) => draw(own, rows.slice(i))));
  for (const f of [vmap(draw), jit(vmap(draw))]) expectClose(f(stack(keys), rows), expected, 1e-6);
  expectClose(jit(draw)(keys[0], rows.slice(0)), expected.slice(0), 1e-6);
});

test("a tensor of parameters that is out of range gives NaN there alone", () => {
  const isNumber = (x) => x.equal(x).cast("int32").toArray();
  expect(isNumber(random.gamma(key, tensor([1, -1, Number.NaN])))).toEqual([1, 0, 0]);
  expect(isNumber(random.truncatedNormal(key, tensor([0, 2]), 1))).toEqual([1, 0]);
  expect(random.poisson(key, 0, [3]).toArray()).toEqual([0, 0, 0]);
});

test.each([
  [() => random.gamma(key, 0), /random.gamma: a is 0; give finite numbers above 0/],
  [() => random.beta(key, 1, [2, -1]), /random.beta: b is/],
  [() => random.gamma(key, [1, 2], [3]), /random.gamma: a is .*\[3\]/],
  [() => random.dirichlet(key, 2), /random.dirichlet: .*a scalar has no axes/],
  [() => random.gamma(3, 1), /random.gamma: .*key/],
  [() => random.poisson(key, tensor([1, -1])), /random.poisson: the mean is out of range/],
  [() => jit(random.poisson)(key, 3e9), /random.poisson: the mean is out of range/],
  [() => random.truncatedNormal(key, 1, 1), /give a lower bound that is below the upper/],
  [
    () =>
      random.multivariateNormal(
        key,
        [0],
        [
          [1, 0],
          [0, 1],
        ],
      ),
    /give \[..., n\] and \[..., n, n\]/,
  ],
  [() => random.choice(key, 2, [3], { replace: false }), /cannot draw 3 of 2 items without replacement/],
  [() => random.choice(key, 3, [2], { p: [1, 0, 0], replace: false }), /2 or more above 0/],
  [() => random.choice(key, 3, [2], { p: [1, 1] }), /give a weight for each of the 3 items/],
  [() => random.exponential(key, [1e5, 1e5]), /random.exponential: .*limit/],
])("refuses %s", (call, message) => expect(call).toThrow(message));
