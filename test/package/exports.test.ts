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
    bitwiseAnd bitwiseNot bitwiseOr bitwiseXor blockDiag broadcastArrays canCast cbrt copysign countNonzero cov cross cummax
    cummin diff dot exp2 finfo flatten floorDivide fullLike iinfo interp isDType isInf kron logCumSumExp logicalXor
    maskedSelect matrixTranspose median meshgrid moveAxis nanMean nanSum nanToNum nextafter nonzero polyval quantile repeat
    resultType searchsorted shiftLeft shiftRight signbit sinc swapAxes tensordot trapezoid trunc unique unstack vecdot
    allGather axisIndex pmax pmean ppermute psum
    derivatives jet laplacian rewritten transpose tree tril triu valueAndGrad variance vjp vmap where whileLoop xlogy zeros zerosLike`,
  registry: "definePrimitive primitives unusedGradients",
  optim: `
    adam adamw applyUpdates chain clipByGlobalNorm constantSchedule cosineDecaySchedule exponentialDecay fixedPoint
    globalNorm joinSchedules leastSquares linearSchedule minimize piecewiseConstantSchedule polynomialSchedule
    rmsprop root sgd warmupCosineDecaySchedule ema lion masked multiSteps multiTransform setToZero
    cg customLinearSolve customRoot gmres`,
  ode: "odeint",
  mpi: "mpi",
  export: "exportModule",
  formula: "formula",
  plugin: "esbuild rollup vite webpack",
  special: `
    betainc betaln erfcx erfinv gammainc gammaincc i0 i0e i1 i1e logNdtr logit ndtr ndtri polygamma xlog1py`,
  nn: `
    avgPool1d binaryCrossEntropy conv3d cosineSimilarity ctc glorotUniform glu gridSample groupNorm hardSwish heNormal
    huber klDivergence maxPool1d mish normalize resize rmsNorm rotary selu`,
  io: "batches decodeNpy decodeNpz decodeSafetensors encodeNpy encodeNpz encodeSafetensors load openSafetensors save",
  sparse: "SparseMatrix hessianSparsity jacobianSparsity sparseHessian sparseJacobian sparseSolve",
  webgpu: "toCpu webgpu",
  native: "nativeStatus useNative",
  proptest: "assertGradients broadcastableShapes checkGradients checkPrimitive shapes tensors",
  tree: "constant flatten leaves map mapWithPath register unflatten update",
  random: `
    bernoulli categorical foldIn key normal permutation randint split uniform
    beta choice dirichlet exponential gamma gumbel loggamma multivariateNormal poisson truncatedNormal`,
  linalg: `
    cholesky det eigh inv polar qr slogdet solve solveTriangular svd symmetricFunction
    choleskySolve eigvalsh expm lstsq lu matrixNorm matrixPower matrixRank pinv solveTridiagonal svdvals`,
  fft: "fft ifft irfft rfft fft2 fftfreq fftn fftshift hfft ifft2 ifftn ifftshift ihfft irfft2 irfftn rfft2 rfftfreq rfftn",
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
