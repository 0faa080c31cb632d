/** The export list of the operations whose first argument is a tensor. Each is also a method. */

export { argsort, cumprod, cumsum, logSoftmax, softmax, sort, topK } from "../library/along-axis.js";
export { flatten, moveAxis, repeat, swapAxes, unstack } from "../library/axes.js";
export { diff } from "../library/calculus.js";
export * from "../library/complex.js";
export { cast, oneHot, onesLike, zerosLike } from "../library/creation.js";
export { diag, diagonal, trace, tril, triu } from "../library/diagonals.js";
export { outer } from "../library/einsum.js";
export { scatterAdd, slice, take, takeAlongAxis } from "../library/indexing.js";
export {
  broadcastTo,
  expandDims,
  flip,
  reshape,
  roll,
  split,
  squeeze,
  tile,
  transpose,
} from "../library/layout.js";
export { pad } from "../library/padding.js";
export { allClose, clip, elu, gelu, leakyRelu, logSigmoid, stopGradient } from "../library/pointwise.js";
export { dot } from "../library/products.js";
export {
  all,
  any,
  argmax,
  argmin,
  logSumExp,
  max,
  mean,
  min,
  norm,
  prod,
  std,
  sum,
  variance,
} from "../library/statistics.js";
export { attention } from "../networks/attention.js";
export { fusedBatchNorm } from "../networks/batch-norm.js";
export { conv1d, conv2d, convTranspose2d } from "../networks/convolution.js";
export { crossEntropy } from "../networks/cross-entropy.js";
export { layerNorm } from "../networks/layer-norm.js";
export { avgPool2d, maxPool2d } from "../networks/pooling.js";
export { logAddExp, relu, sigmoid, silu, softplus } from "../primitives/activations.js";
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
} from "../primitives/arithmetic.js";
export { exp, expm1, log, log1p, log2, log10, pow, xlogy } from "../primitives/exponential.js";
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
} from "../primitives/logic.js";
export { matmul } from "../primitives/matmul.js";
export { digamma, erf, erfc, lgamma } from "../primitives/special.js";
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
} from "../primitives/trigonometric.js";
