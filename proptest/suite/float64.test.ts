/** Every public function, given float64 tensors mixed with plain arrays and numbers, agrees with the same call on tensors alone. */

import * as ct from "cotangent";
import * as optim from "cotangent/optim";
import fc from "fast-check";
import { expect, test } from "vitest";
import { drawInput, seededRandom } from "../samples.js";

const { linalg, random, fft } = ct;
const key = random.key(1);
const f64 = { dtype: "float64" };
const [V, M, S, IMAGE] = [[3], [3, 3], [], [1, 3, 3, 2]];
const steep = (a) => ct.add(a, ct.eye(3, f64).mul(4));
const named = (names, ...shapes) => names.split(/\s+/).map((name) => [name, ct[name], ...shapes]);
const stepWith = (optimizer) => (w, g) =>
  optim.applyUpdates(w, optimizer.update(ct.mul(w, g), optimizer.init(w), w)[0]);

/** A name, a function, and the shape of each argument. The first form of a call has tensors for all. */
const CALLS = [
  ...named(
    `add sub mul div mod pow maximum minimum hypot atan2 logAddExp xlogy complex outer matmul crossEntropy leakyRelu
    equal notEqual less lessEqual greater greaterEqual logicalAnd logicalOr`,
    V,
    V,
  ),
  ...named("add sub mul div mod pow maximum minimum hypot atan2 logAddExp xlogy complex leakyRelu", V, S),
  ...named("clip layerNorm", V, V, V),
  ...named("clip layerNorm", V, S, S),
  ...named("attention", M, M, M),
  ...named("conv2d convTranspose2d", IMAGE, [2, 2, 2, 2]),
  ...named("conv1d", [1, 3, 2], [2, 2, 2]),
  ["fusedBatchNorm", (x, a, b) => ct.fusedBatchNorm(x, a, b), M, V, V],
  ["fusedBatchNorm", (x, mean, variance) => ct.fusedBatchNorm(x, 0.1, 0.2, { mean, variance }), M, V, V],
  ["allClose", (a, b) => Number(ct.allClose(a, ct.sub(ct.add(a, b), b), { rtol: 1e-12, atol: 0 })), V, V],
  ["where", (a, b) => ct.where([true, false, true], a, b), V, V],
  ["concat", (...parts) => ct.concat(parts), V, V, V],
  ["stack", (...parts) => ct.stack(parts, 1), V, V, V],
  ["tensor", (...parts) => ct.tensor(parts), V, V],
  ["tensor", (...parts) => ct.tensor(parts), S, S],
  ["cast", (...parts) => ct.cast(parts, "complex128"), V, V],
  ["einsum", (...operands) => ct.einsum("ij,j,i->i", ...operands), M, V, V],
  ["scatter", (x, updates) => ct.scatter(x, [2, 0, 2], updates, 0, { reduce: "mul" }), V, V],
  ["dynamicUpdateSlice", (x, update) => ct.dynamicUpdateSlice(x, update, [0]), V, V],
  ["scatterAdd", (x, updates) => ct.scatterAdd(x, [2, 0, 2], updates), V, V],
  ["pad", (x, value) => ct.pad(ct.add(x, ct.zeros([], f64)), [[1, 1]], value), V, S],
  ["full", (x, value) => ct.full([3], value, f64).add(x), V, S],
  ["dropout", (x, rate) => ct.dropout(key, ct.add(x, ct.zeros([], f64)), rate), V, S],
  ["mul", (z, x) => ct.complex(z, ct.ones([], f64)).mul(x), V, V],
  ["linalg.solve", (a, b) => linalg.solve(a, b), M, V],
  ["linalg.solveTriangular", (a, b) => linalg.solveTriangular(a, b), M, M],
  ["linalg.symmetricFunction", (a, b) => linalg.symmetricFunction(steep(a), (w) => w.mul(b)), M, S],
  ["random.normal", (mean, std) => random.normal(key, [3], { mean, std, ...f64 }), V, V],
  ["random.uniform", (min, max) => random.uniform(key, [3], { min, max, ...f64 }), V, S],
  ["jvp", (x, t) => ct.jvp(ct.sin, [steep(x)], [t]), M, M],
  ["hvp", (x, t) => ct.hvp((y) => y.sin().sum(), steep(x), t), M, M],
  ["vjp", (x, c) => ct.vjp(ct.sin, [steep(x)])[1](c), M, M],
  ["linearize", (x, t) => ct.linearize(ct.sin, [steep(x)])[1](t), M, M],
  ["linearTranspose", (w, c) => ct.linearTranspose((y) => y.mul(w), [steep(w)])(c), M, M],
  [
    "customVjp",
    (x, c) =>
      ct.grad((y) =>
        ct
          .customVjp((z) => [z, () => [c]])(y)
          .sum(),
      )(steep(x)),
    M,
    M,
  ],
  ["customJvp", (x, w) => ct.jacrev(ct.customJvp(ct.sin, ([y], [t]) => [y, t.mul(w)]))(steep(x)), M, M],
  ["jit", (x, w) => ct.jit((y) => y.mul(w))(steep(x)), M, M],
  ["vmap", (x, w) => ct.vmap((y) => y.mul(w))(steep(x)), M, V],
  ["scan", (xs, c) => ct.scan((h, row) => [h.mul(0.1).add(row.sum()), h], c, steep(xs)), M, S],
  [
    "cond",
    (x, c) =>
      ct.jit((p) =>
        ct.cond(
          p,
          () => c,
          () => steep(x).sum(),
        ),
      )(ct.tensor(true)),
    M,
    S,
  ],
  [
    "whileLoop",
    (x, c) =>
      ct.whileLoop(
        (h) => h.less(30),
        (h) => h.add(steep(x).sum()),
        c,
      ),
    M,
    S,
  ],
  ["fixedPoint", (x, w) => optim.fixedPoint((y) => y.cos().mul(w), steep(x)), M, M],
  ["root", (x, w) => optim.root((y) => y.square().sub(w), steep(x)), M, M],
  ["leastSquares", (x, w) => optim.leastSquares((y) => y.sub(w), steep(x)).x, M, M],
  ["minimize", (x, w) => optim.minimize((y) => y.sub(w).square().sum(), steep(x)).x, M, M],
  ...["sgd", "adam", "adamw", "rmsprop"].map((name) => [
    name,
    (w, g, rate) => stepWith(optim[name](rate))(steep(w), g),
    M,
    M,
    S,
  ]),
];

/** These take at most one tensor, beside settings and indices, or none of floats. So nothing can meet a float64 in them. */
const ONE_TENSOR = `
  abs acos acosh all angle any argmax argmin argsort asin asinh atan atanh avgPool2d broadcastTo ceil conj cos cosh cumprod
  cumsum diag diagonal digamma elu erf erfc exp expandDims expm1 flip floor gelu imag isFinite isNaN lgamma log log10 log1p log2
  logSigmoid logSoftmax logSumExp logicalNot max maxPool2d mean min neg norm oneHot onesLike prod real reciprocal relu reshape
  roll round rsqrt sigmoid sign silu sin sinh slice softmax softplus sort split sqrt square squeeze std stopGradient sum take
  dynamicSlice segmentSum segmentMax segmentMin takeAlongAxis tan tanh tile topK trace transpose tril triu variance zerosLike arange eye linspace ones zeros
  fft.fft fft.ifft fft.rfft fft.irfft linalg.cholesky linalg.det linalg.eigh linalg.inv linalg.polar linalg.qr linalg.slogdet
  linalg.svd random.bernoulli random.categorical random.foldIn random.key random.permutation random.randint random.split`;
/** These take functions or settings, and hand a plain array on as a tree of numbers, which are float64. */
const NO_OPERANDS = `
  Tensor GradientTape ForwardAccumulator checkpoint debugCallback debugPrint detectAnomalies evalShape explain grad
  associativeScan valueAndGrad hessian jacfwd jacrev intercept profile getThreads setThreads getDefaultFloat setDefaultFloat`;

test("every function of the main entry is accounted for", () => {
  const inside = Object.entries({ linalg, random, fft }).flatMap(([name, space]) =>
    Object.keys(space).map((each) => `${name}.${each}`),
  );
  const names = [...Object.keys(ct).filter((name) => typeof ct[name] === "function"), ...inside];
  const known = [...CALLS.map(([name]) => name), ...`${ONE_TENSOR} ${NO_OPERANDS}`.split(/\s+/)];
  expect(names.filter((name) => !known.includes(name))).toEqual([]);
});

const numbersOf = (result) => ct.tree.leaves(result).flatMap((x) => [...x.data()]);

test.each(CALLS.map(([name, f, ...shapes]) => [name, JSON.stringify(shapes), f, shapes]))(
  "%s of %s",
  (_, __, f, shapes) => {
    const mixes = fc.integer({ min: 1, max: 2 ** shapes.length - 2 });
    const agrees = (plain, seed) => {
      const draw = seededRandom(seed);
      // Thirds have digits that float32 lacks.
      const tensors = shapes.map((shape) => drawInput({ shape, range: [0.5, 2.5] }, draw).div(3));
      const mixed = tensors.map((x, i) => ((plain >> i) & 1 ? x.toArray() : x));
      const [found, expected] = [mixed, tensors].map((args) => numbersOf(f(...args)));
      const scale = Math.max(...expected.map(Math.abs));
      expect(Math.max(...expected.map((value, i) => Math.abs(value - found[i])))).toBeLessThanOrEqual(1e-14 * scale);
    };
    fc.assert(fc.property(mixes, fc.nat(), agrees), { seed: 1, numRuns: 12 });
  },
);

test("a function of one float64 tensor has no float32 step inside, nor has its derivative", () => {
  const x = drawInput({ shape: [3, 3], range: [0.25, 0.75] }, seededRandom(1));
  const special = {
    acosh: (y) => y.add(1).acosh(),
    avgPool2d: (y) => y.reshape([1, 3, 3, 1]).avgPool2d(2, { padding: "same" }),
    maxPool2d: (y) => y.reshape([1, 3, 3, 1]).maxPool2d(2),
    "linalg.cholesky": (y) => linalg.cholesky(steep(y)),
  };
  const takesOne = (name) =>
    !/^random|^(arange|eye|linspace|ones|zeros|oneHot|broadcastTo|expandDims|reshape|roll|split|take|takeAlongAxis|dynamicSlice|segment.*|tile|topK)$/.test(
      name,
    );
  for (const name of ONE_TENSOR.trim().split(/\s+/).filter(takesOne)) {
    const f = special[name] ?? name.split(".").reduce((space, part) => space[part], ct);
    const both = () => [ct.jvp((y) => f(y), [x], [x]), ((y, pullback) => pullback(y))(...ct.vjp((y) => f(y), [x]))];
    const dtypes = ct.tree.leaves(ct.detectAnomalies(both, { precision: true })).map(({ dtype }) => dtype);
    expect(dtypes.join(), name).not.toMatch(/float32|complex64/);
  }
});
