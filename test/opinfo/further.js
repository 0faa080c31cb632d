import * as c from "cotangent";
import * as nn from "cotangent/nn";
import * as special from "cotangent/special";
import {
  conv,
  fourier,
  fourierOver,
  image,
  list,
  losses,
  matrixNorm,
  move,
  reduce,
  same,
  swap,
  unless,
} from "./layouts.js";

const { fft, linalg } = c;

const INTERPOLATIONS = { "nearest-exact": "nearest", bilinear: "bilinear" };

/** As in basic.js. They are counted apart. */
export const FURTHER = {
  "trunc exp2 sinc copysign kron": null,
  mT: same("matrixTranspose"),
  flatten: (x, start_dim, end_dim) => x.flatten(start_dim, end_dim),
  repeat_interleave: (x, repeats, dim) => x.repeat(repeats, dim),
  "meshgrid.list_of_tensors": (tensors, indexing) => c.meshgrid(...tensors, { indexing }),
  broadcast_tensors: same("broadcastArrays"),
  block_diag: same("blockDiag"),
  tensordot: (a, b, dims) => c.tensordot(a, b, dims),
  "linalg.vecdot": (a, b, dim) => c.vecdot(a, b, dim),
  "linalg.cross": (a, b, dim) => c.cross(a, b, dim),
  diff: (x, n, dim, prepend, append) =>
    c.diff(x, n, dim, { prepend: prepend ?? undefined, append: append ?? undefined }),
  trapezoid: (y, x, dx, dim) => c.trapezoid(y, x, dim, { dx }),
  logcumsumexp: (x, dim) => c.logCumSumExp(x, dim).reshape(x.shape),
  quantile: (x, q, dim, keepdim = false, interpolation = "linear") =>
    c.quantile(x, q, dim, { keepDims: keepdim, method: interpolation }),
  cov: (x, correction = 1, fweights, aweights) =>
    unless({ weights: fweights || aweights }, () => c.cov(x, { ddof: correction })),
  nansum: reduce(c.nanSum),
  nanmean: reduce(c.nanMean),
  nan_to_num: (x, nan, posinf, neginf) => c.nanToNum(x, { nan, posinf, neginf }),
  "div.floor_rounding": (a, b, rounding_mode) => c.floorDivide(a, b),
  masked_select: same("maskedSelect"),
  "special.ndtr": (x) => special.ndtr(x),
  "special.log_ndtr": (x) => special.logNdtr(x),
  "special.ndtri": (x) => special.ndtri(x),
  "special.erfcx": (x) => special.erfcx(x),
  "special.xlog1py": (x, y) => special.xlog1py(x, y),
  "special.i0e": (x) => special.i0e(x),
  "special.i1": (x) => special.i1(x),
  "special.i1e": (x) => special.i1e(x),
  i0: (x) => special.i0(x),
  erfinv: (x) => special.erfinv(x),
  logit: (x, eps) => special.logit(eps == null ? x : x.clip(eps, 1 - eps)),
  "polygamma.polygamma_n_0": (x, n) => special.polygamma(n, x),
  "linalg.lu": (a, pivot = true) => unless({ "no pivoting": !pivot }, () => linalg.lu(a)),
  cholesky_solve: (b, l, upper) => linalg.choleskySolve(upper ? swap(l) : l, b),
  "linalg.pinv": (a, rtol) => linalg.pinv(a, { rtol: rtol == null ? undefined : list(rtol)[0] }),
  matrix_exp: (a) => linalg.expm(a),
  "linalg.matrix_power": (a, n) => linalg.matrixPower(a, n),
  "linalg.matrix_norm": (x, ord, dim, keepdim) => matrixNorm(x, ord, dim, keepdim),
  ...Object.fromEntries(
    "fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn".split(" ").map((name) => [`fft.${name}`, fourierOver(fft[name])]),
  ),
  "fft.hfft": fourier(fft.hfft),
  "fft.ihfft": fourier(fft.ihfft),
  "fft.fftshift": (x, dim) => fft.fftshift(x, dim),
  "fft.ifftshift": (x, dim) => fft.ifftshift(x, dim),
  conv3d: conv(3, nn.conv3d),
  glu: (x, dim) => nn.glu(x, dim),
  selu: (x) => nn.selu(x),
  mish: (x) => nn.mish(x),
  hardswish: (x) => nn.hardSwish(x),
  rms_norm: (x, shape, weight, eps) =>
    nn.rmsNorm(x.flatten(-shape.length), weight?.flatten() ?? 1, { epsilon: eps ?? 2 ** -52 }).reshape(x.shape),
  group_norm: (x, groups, weight, bias, eps) =>
    move(nn.groupNorm(move(x, 1, -1), groups, weight ?? 1, bias ?? 0, { epsilon: eps }), -1, 1),
  normalize: (x, p, dim = 1, eps) => nn.normalize(x, dim, { ord: p, epsilon: eps }),
  cosine_similarity: (a, b, dim = 1, eps) => nn.cosineSimilarity(a, b, dim, { epsilon: eps }),
  huber_loss: (x, y, reduction = "mean", delta) => losses(nn.huber(...c.broadcastArrays(x, y), { delta }), reduction),
  binary_cross_entropy_with_logits: (x, y, weight, reduction = "mean", pos_weight) =>
    losses(nn.binaryCrossEntropy(x, y, { posWeight: pos_weight ?? 1 }).mul(weight ?? 1), reduction),
  ctc_loss: (logP, targets, input_lengths, target_lengths, blank = 0, reduction = "mean", zero_infinity) => {
    const each = nn.ctc(logP.swapAxes(0, 1), targets, {
      logitLengths: input_lengths,
      labelLengths: target_lengths,
      blank,
    });
    return losses(reduction === "mean" ? each.div(c.maximum(c.cast(target_lengths, "float64"), 1)) : each, reduction);
  },
  "interpolate.bilinear interpolate.nearest-exact": (
    x,
    size,
    scale_factor,
    mode,
    align_corners,
    recompute_scale_factor,
    antialias = false,
  ) =>
    unless({ scale_factor, "not an image": x.ndim !== 4 }, () =>
      image(x, 2, (z) =>
        nn.resize(z, size, { method: INTERPOLATIONS[mode], alignCorners: align_corners ?? false, antialias }),
      ),
    ),
  grid_sample: (x, grid, mode, padding_mode, align_corners) =>
    unless({ volumes: x.ndim !== 4 }, () =>
      image(x, 2, (z) => nn.gridSample(z, grid, { method: mode, padding: padding_mode, alignCorners: align_corners })),
    ),
};
