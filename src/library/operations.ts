/** The export list of the operations whose first argument is a tensor. Each is also a method. */

export { logAddExp, relu, sigmoid, silu, softplus } from "../registry/activations.js";
export {
  abs,
  add,
  ceil,
  div,
  floor,
  hypot,
  maximum,
  minimum,
  mod,
  mul,
  neg,
  reciprocal,
  round,
  rsqrt,
  sign,
  sqrt,
  square,
  sub,
} from "../registry/arithmetic.js";
export { exp, expm1, log, log1p, log2, log10, pow, xlogy } from "../registry/exponential.js";
export {
  equal,
  greater,
  greaterEqual,
  isFiniteNumber as isFinite,
  isNotANumber as isNaN,
  less,
  lessEqual,
  logicalAnd,
  logicalNot,
  logicalOr,
  notEqual,
  where,
} from "../registry/logic.js";
export { matmul } from "../registry/matmul.js";
export { digamma, erf, erfc, lgamma } from "../registry/special.js";
export {
  acos,
  acosh,
  asin,
  asinh,
  atan,
  atan2,
  atanh,
  cos,
  cosh,
  sin,
  sinh,
  tan,
  tanh,
} from "../registry/trigonometric.js";
export { argsort, cumprod, cumsum, logSoftmax, softmax, sort, topK } from "./along-axis.js";
export * from "./complex.js";
export { cast, oneHot, onesLike, zerosLike } from "./creation.js";
export { diag, diagonal, trace, tril, triu } from "./diagonals.js";
export { outer } from "./einsum.js";
export { scatterAdd, slice, take, takeAlongAxis } from "./indexing.js";
export { broadcastTo, expandDims, flip, pad, reshape, roll, split, squeeze, tile, transpose } from "./layout.js";
export { attention } from "./networks/attention.js";
export { fusedBatchNorm } from "./networks/batch-norm.js";
export { conv1d, conv2d, convTranspose2d } from "./networks/convolution.js";
export { crossEntropy } from "./networks/cross-entropy.js";
export { layerNorm } from "./networks/layer-norm.js";
export { avgPool2d, maxPool2d } from "./networks/pooling.js";
export { allClose, clip, elu, gelu, leakyRelu, logSigmoid, stopGradient } from "./pointwise.js";
export { all, any, argmax, argmin, logSumExp, max, mean, min, norm, prod, std, sum, variance } from "./statistics.js";
