import { resolve } from "node:path";
import { expect, test } from "vitest";
import { ENTRY_POINTS } from "../../scripts/entry-points.js";

// Every name here is a promise to users. Add to these lists; never remove from them.
const EXPORTS = {
  index: `
    ForwardAccumulator GradientTape Tensor abs acos acosh add all allClose angle any arange argmax argmin argsort
    asin asinh atan atan2 atanh attention avgPool2d borrow broadcastTo cast ceil checkpoint clip complex concat cond conj
    conv1d conv2d convTranspose2d cos cosh crossEntropy cumprod cumsum customJvp customVjp debugCallback debugPrint detectAnomalies diag
    diagonal digamma div dropout einsum elu equal erf erfc evalShape exp expandDims explain expm1 eye fft flip
    floor full fusedBatchNorm gelu getDefaultFloat getThreads grad greater greaterEqual hessian hvp hypot imag intercept isFinite
    isNaN jacfwd jacrev jit jvp layerNorm leakyRelu less lessEqual lgamma linalg linearTranspose linearize linspace log log10 log1p log2
    logAddExp logSigmoid logSoftmax logSumExp logicalAnd logicalNot logicalOr matmul max maxPool2d maximum mean min
    minimum mod mul neg norm notEqual oneHot ones onesLike outer pad pow prod profile random real reciprocal relu
    reshape roll round rsqrt scan scatterAdd setDefaultFloat setThreads sigmoid sign silu sin sinh slice softmax softplus sort
    split sqrt square squeeze stack std stopGradient sub sum take takeAlongAxis tan tanh tensor tile topK trace
    associativeScan dynamicSlice dynamicUpdateSlice scatter segmentMax segmentMin segmentSum
    transpose tree tril triu valueAndGrad variance vjp vmap where whileLoop xlogy zeros zerosLike`,
  registry: "definePrimitive primitives unusedGradients",
  optim: `
    adam adamw applyUpdates chain clipByGlobalNorm constantSchedule cosineDecaySchedule exponentialDecay fixedPoint
    globalNorm joinSchedules leastSquares linearSchedule minimize piecewiseConstantSchedule polynomialSchedule
    rmsprop root sgd warmupCosineDecaySchedule`,
  io: "batches decodeNpy decodeNpz decodeSafetensors encodeNpy encodeNpz encodeSafetensors load save",
  webgpu: "toCpu webgpu",
  native: "nativeStatus useNative",
  proptest: "assertGradients broadcastableShapes checkGradients checkPrimitive shapes tensors",
  tree: "constant flatten leaves map mapWithPath register unflatten update",
  random: "bernoulli categorical foldIn key normal permutation randint split uniform",
  linalg: "cholesky det eigh inv polar qr slogdet solve solveTriangular svd symmetricFunction",
  fft: "fft ifft irfft rfft",
};

const namesIn = (scope) => Object.keys(scope).sort();
const listed = (name) => EXPORTS[name].trim().split(/\s+/).sort();

test.each(Object.entries(ENTRY_POINTS))(
  "the entry point %s exports what it promises, and nothing else",
  async (name, source) => {
    expect(namesIn(await import(resolve(source)))).toEqual(listed(name));
  },
);

test.each(["tree", "random", "linalg", "fft"])("so does the namespace %s", async (name) => {
  expect(namesIn((await import("cotangent"))[name])).toEqual(listed(name));
});
