/** Every public function, given float64 tensors mixed with plain arrays and numbers, agrees with the same call on tensors alone. */

import * as ct from "cotangent";
import * as nn from "cotangent/nn";
import * as optim from "cotangent/optim";
import * as special from "cotangent/special";
import fc from "fast-check";
import { expect, test } from "vitest";
import { drawInput, seededRandom } from "../samples.js";

const { linalg, random, fft } = ct;
const key = random.key(1);
const f64 = { dtype: "float64" };
const [V, M, S, IMAGE] = [[3], [3, 3], [], [1, 3, 3, 2]];
const steep = (a) => ct.add(a, ct.eye(3, f64).mul(4));
const lookUp = (name) => name.split(".").reduce((space, part) => space[part], { ...ct, nn, special });
const named = (names, ...shapes) => names.split(/\s+/).map((name) => [name, lookUp(name), ...shapes]);
const wide = (x) => ct.add(x, ct.zeros([], f64));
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
  ...named(
    `dot vecdot cross kron polyval trapezoid cov searchsorted copysign nextafter floorDivide logicalXor blockDiag meshgrid
    broadcastArrays special.xlog1py special.betaln special.gammainc special.gammaincc nn.rmsNorm nn.cosineSimilarity
    nn.huber nn.binaryCrossEntropy nn.klDivergence`,
    V,
    V,
  ),
  ...named("tensordot linalg.choleskySolve linalg.lstsq", M, M),
  ...named("special.betainc", V, V, V),
  ...named("quantile", V, V),
  ...named("quantile", V, S),
  ...named("linalg.solveTridiagonal", [2], V, [2], V),
  ...named("nn.conv3d", [1, 2, 2, 2, 1], [2, 1, 2, 1, 2]),
  ...named("nn.gridSample", IMAGE, [1, 2, 2]),
  ...named("nn.rotary", [3, 4], V),
  ["nn.groupNorm", (x, scale, offset) => nn.groupNorm(x, 1, scale, offset), M, V, V],
  ["nn.binaryCrossEntropy", (x, y, posWeight) => nn.binaryCrossEntropy(wide(x), y, { posWeight }), V, V, V],
  ["attention", (q, bias, scale) => ct.attention(wide(q), q, q, { bias, scale }), M, M, S],
  ["crossEntropy", (x, weight) => ct.crossEntropy(x, [0, 2, 1], { weight, labelSmoothing: 0.1 }), M, V],
  ["interp", (x, fp, left) => ct.interp(x, [0.3, 0.4, 0.9], wide(fp), { left }), V, V, S],
  ["diff", (x, prepend) => ct.diff(x, 1, 0, { prepend }), V, V],
  ["fullLike", (x, value) => ct.fullLike(wide(x), value), V, S],
  ["random.gamma", (x, a) => random.gamma(key, a, null, f64).add(x), V, V],
  ["random.dirichlet", (x, a) => random.dirichlet(key, a, null, f64).add(x), V, V],
  ["random.beta", (a, b) => random.beta(key, a, b), V, V],
  ["random.truncatedNormal", (a, b) => random.truncatedNormal(key, a, wide(b).add(1)), V, V],
  ["random.multivariateNormal", (mean, a) => random.multivariateNormal(key, mean, steep(a)), V, M],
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
  ["jet", (x, t) => ct.jet(ct.sin, [steep(x)], [[t, t]]), M, M],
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
  ...["sgd", "adam", "adamw", "rmsprop", "lion"].map((name) => [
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
  linalg.svd random.bernoulli random.categorical random.foldIn random.key random.permutation random.randint random.split
  bitwiseAnd bitwiseNot bitwiseOr bitwiseXor shiftLeft shiftRight cbrt countNonzero cummax cummin exp2 flatten isInf
  logCumSumExp maskedSelect matrixTranspose median moveAxis nanMean nanSum nanToNum nonzero repeat signbit sinc swapAxes
  trunc unique unstack fft.fft2 fft.ifft2 fft.rfft2 fft.irfft2 fft.fftn fft.ifftn fft.rfftn fft.irfftn fft.hfft fft.ihfft
  fft.fftshift fft.ifftshift linalg.eigvalsh linalg.expm linalg.lu linalg.matrixNorm linalg.matrixPower linalg.matrixRank
  linalg.pinv linalg.svdvals random.choice random.exponential random.loggamma random.gumbel random.poisson special.ndtr special.logNdtr
  special.ndtri special.erfinv special.erfcx special.logit special.polygamma special.i0 special.i1 special.i0e special.i1e
  nn.normalize nn.resize nn.maxPool1d nn.avgPool1d nn.glu nn.selu nn.mish nn.hardSwish nn.ctc`;
/** These take functions or settings, and hand a plain array on as a tree of numbers, which are float64. */
const NO_OPERANDS = `
  Tensor GradientTape ForwardAccumulator checkpoint debugCallback debugPrint detectAnomalies evalShape explain grad
  associativeScan valueAndGrad hessian jacfwd jacrev intercept profile getThreads setThreads getDefaultFloat setDefaultFloat
  allGather axisIndex pmax pmean ppermute psum
  derivatives laplacian borrow canCast finfo iinfo isDType resultType fft.fftfreq fft.rfftfreq nn.glorotUniform nn.heNormal`;

test("every function of tensors is accounted for", () => {
  const inside = Object.entries({ linalg, random, fft, nn, special }).flatMap(([name, space]) =>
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
  const withSettings = {
    maskedSelect: (y) => ct.maskedSelect(y, y.greater(0.5)),
    moveAxis: (y) => y.moveAxis(0, 1),
    swapAxes: (y) => y.swapAxes(0, 1),
    repeat: (y) => y.repeat(2),
    "linalg.matrixPower": (y) => linalg.matrixPower(y, -3),
    "special.polygamma": (y) => special.polygamma(2, y),
    "nn.resize": (y) => nn.resize(y.reshape([3, 3, 1]), [2, 5]),
    "nn.maxPool1d": (y) => nn.maxPool1d(y.reshape([1, 9, 1]), 2),
    "nn.avgPool1d": (y) => nn.avgPool1d(y.reshape([1, 9, 1]), 3, { padding: 1 }),
    "nn.glu": (y) => nn.glu(y.tile([1, 2])),
    "nn.ctc": (y) => nn.ctc(y, [1, 2]),
    acosh: (y) => y.add(1).acosh(),
    avgPool2d: (y) => y.reshape([1, 3, 3, 1]).avgPool2d(2, { padding: "same" }),
    maxPool2d: (y) => y.reshape([1, 3, 3, 1]).maxPool2d(2),
    "linalg.cholesky": (y) => linalg.cholesky(steep(y)),
  };
  const takesOne = (name) =>
    !/^random|^bitwise|^shift|^(arange|eye|linspace|ones|zeros|oneHot|broadcastTo|expandDims|reshape|roll|split|take|takeAlongAxis|dynamicSlice|segment.*|tile|topK)$/.test(
      name,
    );
  for (const name of ONE_TENSOR.trim().split(/\s+/).filter(takesOne)) {
    const f = withSettings[name] ?? lookUp(name);
    const both = () => [ct.jvp((y) => f(y), [x], [x]), ((y, pullback) => pullback(y))(...ct.vjp((y) => f(y), [x]))];
    const dtypes = ct.tree.leaves(ct.detectAnomalies(both, { precision: true })).map(({ dtype }) => dtype);
    expect(dtypes.join(), name).not.toMatch(/float32|complex64/);
  }
});
