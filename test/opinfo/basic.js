import * as c from "cotangent";
import {
  at,
  avgPool,
  axes,
  conv,
  convTranspose,
  crossEntropy,
  cuts,
  every,
  extreme,
  firstSigns,
  fourier,
  list,
  matrixNorm,
  maxPool,
  move,
  onLast,
  padded,
  pair,
  plus,
  reduce,
  same,
  signedSvd,
  sliceAt,
  spread,
  swap,
  unless,
  vectorNorm,
} from "./layouts.js";

const { linalg } = c;

// Keys are PyTorch's names, less "nn.functional.". Keyword arguments are matched to parameters by name, and one that has
// no parameter is refused. `null` stands for the product's function of the same name.
export const BASIC = {
  "abs acos acosh angle asin asinh atan atanh ceil conj cos cosh digamma erf erfc exp expm1 floor lgamma log log10 log1p":
    null,
  "log2 neg real imag reciprocal relu round rsqrt sigmoid sign silu sin sinh sqrt square tan tanh": null,
  "atan2 complex hypot matmul maximum minimum mul outer pow xlogy diag trace tril triu reshape tile": null,
  sgn: same("sign"),
  conj_physical: same("conj"),
  logsigmoid: same("logSigmoid"),
  logaddexp: same("logAddExp"),
  remainder: same("mod"),
  float_power: same("pow"),
  "div.no_rounding_mode true_divide": same("div"),
  "max.binary clamp_min": same("maximum"),
  "min.binary clamp_max": same("minimum"),
  "mm bmm mv dot": same("matmul"),
  add: (a, b, alpha) => c.add(a, alpha === undefined ? b : c.mul(b, alpha)),
  sub: (a, b, alpha) => c.sub(a, alpha === undefined ? b : c.mul(b, alpha)),
  __rdiv__: (a, b) => c.div(b, a),
  __rmod__: (a, b) => c.mod(b, a),
  __rpow__: (a, b) => c.pow(b, a),
  __rmatmul__: (a, b) => c.matmul(b, a),
  double: (x, memory_format) => x.cast("float64"),
  cdouble: (x, memory_format) => x.cast("complex128"),
  clamp: (x, min = null, max = null) => c.clip(x, min, max),
  hardtanh: (x, min_val = -1, max_val = 1) => c.clip(x, min_val, max_val),
  relu6: (x) => c.clip(x, 0, 6),
  elu: (x, alpha = 1) => unless({ alpha: alpha !== 1 }, () => c.elu(x)),
  softplus: (x, beta = 1, threshold = 20) =>
    unless({ "beta, threshold": beta !== 1 || threshold !== 20 }, () => c.softplus(x)),
  gelu: (x, approximate) => c.gelu(x, { approximate: approximate === "tanh" }),
  leaky_relu: (x, negative_slope) => c.leakyRelu(x, negative_slope),
  prelu: (x, weight) => c.leakyRelu(x, weight.reshape(x.ndim > 1 ? [-1, ...Array(x.ndim - 2).fill(1)] : [])),
  where: (a, condition, b) => c.where(condition, a, b),
  masked_fill: (x, mask, value) => c.where(mask, value, x),
  einsum: (operands, spec) => c.einsum(spec, ...operands),
  linear: (x, w, bias) => plus(x.matmul(w.transpose()), bias),
  sum: reduce(c.sum),
  mean: reduce(c.mean),
  prod: reduce(c.prod),
  logsumexp: reduce(c.logSumExp),
  "amax max.reduction_no_dim": reduce(c.max),
  "amin min.reduction_no_dim": reduce(c.min),
  "max.reduction_with_dim": extreme(c.max, c.argmax),
  "min.reduction_with_dim": extreme(c.min, c.argmin),
  aminmax: extreme(c.min, c.max),
  var: spread(c.variance),
  std: spread(c.std),
  "var.unbiased": (x, unbiased) => c.variance(x, null, { ddof: +unbiased }),
  "std.unbiased": (x, unbiased) => c.std(x, null, { ddof: +unbiased }),
  "norm norm.fro norm.inf linalg.vector_norm": (x, ord, dim, keepdim) => vectorNorm(x, ord, dim, keepdim),
  "linalg.norm linalg.norm.subgradients_at_zero": (x, ord, dim, keepdim) =>
    (ord ?? "fro") !== "fro" && (dim == null ? x.ndim : list(dim).length) === 2
      ? matrixNorm(x, ord, dim ?? undefined, keepdim)
      : vectorNorm(x, ord, dim, keepdim),
  dist: (a, b, p) => vectorNorm(a.sub(b), p),
  // Of a scalar, PyTorch gives a scalar, and NumPy one element.
  cumsum: (x, dim) => c.cumsum(x, dim).reshape(x.shape),
  cumprod: (x, dim) => c.cumprod(x, dim).reshape(x.shape),
  softmax: (x, dim) => c.softmax(x, dim),
  log_softmax: (x, dim) => c.logSoftmax(x, dim),
  sort: (x, dim = -1, descending, stable) => [c.sort, c.argsort].map((f) => f(x, dim, { descending })),
  msort: (x) => c.sort(x, 0),
  topk: (x, k, dim = -1, largest = true, sorted) =>
    unless({ "largest=False": !largest }, () => onLast(x, dim, (z) => c.topK(z, k))),
  view: same("reshape"),
  reshape_as: (x, other) => x.reshape(other.shape),
  ravel: (x) => x.reshape([-1]),
  unflatten: (x, dim, sizes) => x.reshape(x.shape.toSpliced(at(x, dim), 1, ...sizes)),
  permute: (x, dims) => x.transpose(dims),
  transpose: (x, a, b) => swap(x, a, b),
  "t T": (x) => x.transpose(),
  movedim: (x, from, to) => move(x, from, to),
  broadcast_to: same("broadcastTo"),
  expand: (x, shape) => x.broadcastTo(shape.map((n, i) => (n < 0 ? x.shape.at(i - shape.length) : n))),
  expand_as: (x, other) => x.broadcastTo(other.shape),
  "squeeze squeeze.multiple": (x, dim) =>
    x.squeeze(dim === undefined ? dim : list(dim).filter((d) => x.shape.at(d) === 1)),
  unsqueeze: same("expandDims"),
  cat: (parts, dim) => c.concat(parts, dim),
  stack: (parts, dim) => c.stack(parts, dim),
  "split split.list_args split_with_sizes": (x, sizes, dim = 0) =>
    x.split(sizes.length ? cuts(sizes) : every(sizes, x.shape.at(dim)), dim),
  chunk: (x, count, dim = 0) => x.split(every(Math.ceil(x.shape.at(dim) / count), x.shape.at(dim)), dim),
  tensor_split: (x, sections, dim) => x.split(sections.toArray?.() ?? sections, dim),
  unbind: (x, dim) => x.unstack(dim),
  flip: (x, dims) => x.flip(dims),
  repeat: same("tile"),
  roll: (x, shifts, dims) => x.roll(shifts, axes(dims)),
  constant_pad_nd: (x, pad, value) => padded(x, pad, value),
  "pad.constant pad.reflect pad.replicate pad.circular": (x, pad, mode, value) => padded(x, pad, value, mode),
  narrow: (x, dim, start, length) => sliceAt(sliceAt(x, dim, [list(start)[0], null]), dim, [0, length]),
  select: (x, dim, index) => sliceAt(x, dim, index),
  slice: (x, dim, start = null, end = null, step = 1) => sliceAt(x, dim, [start, end, step]),
  __getitem__: (x, index) =>
    index.dtype === "int32" || index.every?.(Number.isInteger)
      ? x.take(index)
      : x.slice(
          ...[index]
            .flat()
            .map((i) => unless({ "advanced indices": !i?.range && typeof i !== "number" }, () => i.range ?? i)),
        ),
  diagflat: (x, offset) => c.diag(x.reshape([-1]), offset),
  diag_embed: (x, offset, dim1, dim2) =>
    unless({ "a batch": x.ndim > 1 }, () => move(c.diag(x, offset), [0, 1], [dim1 ?? 0, dim2 ?? 1])),
  diagonal: (x, offset, dim1 = 0, dim2 = 1) => move(x, [dim1, dim2], [-2, -1]).diagonal(offset),
  "linalg.diagonal": (x, offset, dim1 = -2, dim2 = -1) => move(x, [dim1, dim2], [-2, -1]).diagonal(offset),
  take: (x, index) => x.reshape([-1]).take(index),
  index_select: (x, dim, index) => x.take(index.reshape([-1]), dim),
  embedding: (w, index, sparse) => w.take(index),
  gather: (x, dim, index) =>
    x.slice(...index.shape.map((n, i) => (i === at(x, dim) || !x.ndim ? null : [0, n]))).takeAlongAxis(index, dim),
  take_along_dim: (x, index, dim) =>
    dim == null ? x.reshape([-1]).takeAlongAxis(index.reshape([-1])) : x.takeAlongAxis(index, dim),
  index_add: (x, dim, index, source, alpha = 1) => x.scatterAdd(index, source.mul(alpha), dim),
  index_put: (x, indices, values, accumulate) =>
    unless(
      {
        "accumulate=False": !accumulate,
        "several indices or a mask": indices.length > 1 || indices[0].dtype === "bool",
      },
      () => x.scatterAdd(indices[0], values),
    ),
  put: (x, index, source, accumulate) =>
    unless({ "accumulate=False": !accumulate }, () =>
      x
        .reshape([-1])
        .scatterAdd(index.reshape([-1]), source.reshape([-1]))
        .reshape(x.shape),
    ),
  conv1d: conv(1, c.conv1d),
  conv2d: conv(2, c.conv2d),
  conv_transpose2d: convTranspose,
  conv_transpose1d: (x, w, bias, stride = 1, padding = 0, output_padding = 0, groups, dilation = 1) =>
    convTranspose(
      x.expandDims(-2),
      w.expandDims(-2),
      bias,
      [1, pair(stride)],
      [0, pair(padding)],
      [0, pair(output_padding)],
      groups,
      [1, pair(dilation)],
    ).squeeze(-2),
  max_pool1d: maxPool(1),
  max_pool2d: maxPool(2),
  avg_pool1d: avgPool(1),
  avg_pool2d: avgPool(2),
  layer_norm: (x, shape, weight, bias, eps) =>
    c
      .layerNorm(
        x.reshape([...x.shape.slice(0, -shape.length), shape.reduce((a, b) => a * b)]),
        weight?.reshape([-1]) ?? 1,
        bias?.reshape([-1]) ?? 0,
        { epsilon: eps },
      )
      .reshape(x.shape),
  batch_norm: (x, mean, variance, weight, bias, training, momentum, eps) =>
    unless({ "one axis": x.ndim < 2 }, () =>
      move(
        c.fusedBatchNorm(move(x, 1, -1), weight ?? c.ones([x.shape[1]]), bias ?? c.zeros([x.shape[1]]), {
          epsilon: eps,
          ...(training ? {} : { mean, variance }),
        })[0],
        -1,
        1,
      ),
    ),
  scaled_dot_product_attention: (q, k, v, attn_mask, dropout_p, is_causal, enable_gqa) =>
    unless({ dropout_p }, () =>
      c.attention(q, k, v, { causal: is_causal, [attn_mask?.dtype === "bool" ? "mask" : "bias"]: attn_mask }),
    ),
  cross_entropy: crossEntropy,
  "fft.fft": fourier(c.fft.fft),
  "fft.ifft": fourier(c.fft.ifft),
  "fft.rfft": fourier(c.fft.rfft),
  "fft.irfft": fourier(c.fft.irfft),
  "cholesky linalg.cholesky": (a, upper) => (upper ? swap(linalg.cholesky(a)) : linalg.cholesky(a)),
  "linalg.det": (a) => linalg.det(a),
  "linalg.slogdet": (a) => linalg.slogdet(a),
  "linalg.inv": (a) => linalg.inv(a),
  "linalg.solve": (a, b) =>
    b.ndim > 1 && `${b.shape}` === `${a.shape.slice(0, -1)}`
      ? linalg.solve(a, b.expandDims(-1)).squeeze(-1)
      : linalg.solve(a, b),
  "linalg.solve_triangular": (a, b, upper, left = true, unitriangular) =>
    left
      ? linalg.solveTriangular(a, b, { lower: !upper, unitDiagonal: unitriangular })
      : swap(linalg.solveTriangular(swap(a), swap(b), { lower: upper, unitDiagonal: unitriangular })),
  "linalg.qr": (a) => linalg.qr(a),
  "linalg.eigh": (a, UPLO) => linalg.eigh(a).map((y, i) => (i ? y.mul(firstSigns(y)) : y)),
  "linalg.eigvalsh": (a, UPLO) => linalg.eigvalsh(a),
  "linalg.svd": (a, full_matrices = true) => signedSvd(linalg.svd(a, { full: full_matrices })),
  "linalg.svdvals": (a) => linalg.svdvals(a),
};
