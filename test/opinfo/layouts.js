import * as c from "cotangent";
import * as nn from "cotangent/nn";

// Layouts, `alpha`, a bias and a loss's reduction are translated. Any other option that the product lacks is refused.
export class Refusal extends Error {}
export const lacks = (options) => {
  for (const [name, used] of Object.entries(options)) if (used) throw new Refusal(name);
};
/** `run()`, unless the sample uses one of these options. */
export function unless(options, run) {
  lacks(options);
  return run();
}
export const list = (v) => (v instanceof c.Tensor ? [v.toArray()] : [v]).flat();
export const range = (n) => Array.from({ length: n }, (_, i) => i);
export const at = (x, d) => (d < 0 ? d + x.ndim : d);
export const axes = (d) => (d?.length === 0 ? undefined : (d ?? undefined)); // To PyTorch, no axes means all of them.
export const pair = (v) => (v?.length === 1 ? v[0] : v);
export const swap = (x, a = -2, b = -1) => x.swapAxes(a, b);
export const move = (x, from, to) => x.moveAxis(from, to);
export const onLast = (x, d, f) => (x.ndim ? [f(swap(x, d, -1))].flat().map((y) => swap(y, d, -1)) : f(x));
export const sliceAt = (x, d, spec) => x.slice(...Array(at(x, d)).fill(null), spec);
export const cuts = (sizes) => sizes.slice(0, -1).map((_, i) => sizes.slice(0, i + 1).reduce((a, b) => a + b));
export const every = (size, n) => range(Math.ceil(n / size) - 1).map((i) => (i + 1) * size);
export const plus = (y, bias) => (bias ? y.add(bias) : y);
export const reduce =
  (f) =>
  (x, dim, keepdim = false) =>
    f(x, axes(dim), { keepDims: keepdim });
export const spread =
  (f) =>
  (x, dim, keepdim = false, correction, unbiased = true) =>
    f(x, axes(dim), { keepDims: keepdim, ddof: correction ?? +unbiased });
export const extreme = (f, position) => (x, dim, keepdim) => [f, position].map((g) => reduce(g)(x, dim, keepdim));
export const vectorNorm = (x, ord, dim, keepDims = false) =>
  c.norm(x, axes(dim), { ord: ord === "fro" ? 2 : (ord ?? 2), keepDims });
export const fourier = (f) => (x, n, dim, norm) => f(x, n, dim, { norm: norm ?? undefined });
export const fourierOver = (f) => (x, s, dim, norm) =>
  f(x, s, dim == null ? dim : list(dim), { norm: norm ?? undefined });
/** A norm over two axes, which is a matrix norm. */
export function matrixNorm(x, ord = "fro", dim = [-2, -1], keepdim = false) {
  const result = c.linalg.matrixNorm(move(x, dim, [-2, -1]), { ord: ord ?? "fro" });
  return keepdim ? result.expandDims(dim) : result;
}
/** Runs `f` on a channels-first input of `rank` spatial axes, with or without a batch axis. */
export function image(x, rank, f) {
  if (x.ndim === rank + 1) return c.tree.map((y) => y.squeeze(0), image(x.expandDims(0), rank, f));
  return c.tree.map((y) => move(y, -1, 1), f(move(x, 1, -1)));
}
export const conv =
  (rank, f) =>
  (x, w, bias, stride = 1, padding = 0, dilation = 1, groups = 1) =>
    image(x, rank, (z) =>
      plus(
        f(z, move(w, [0, 1], [-1, -2]), {
          stride: pair(stride),
          padding: pair(padding),
          dilation: pair(dilation),
          groups,
        }),
        bias,
      ),
    );
export const convTranspose = (x, w, bias, stride = 1, padding = 0, output_padding = 0, groups = 1, dilation = 1) => {
  const [s, p, o, d] = [stride, padding, output_padding, dilation].map((v) => [list(v)[0], list(v).at(-1)]);
  const outputSize = [0, 1].map(
    (i) => (x.shape.at(i - 2) - 1) * s[i] - 2 * p[i] + d[i] * (w.shape[i + 2] - 1) + o[i] + 1,
  );
  return image(x, 2, (z) =>
    plus(
      c.convTranspose2d(z, w.transpose([2, 3, 1, 0]), { stride: s, padding: p, dilation: d, groups, outputSize }),
      bias,
    ),
  );
};
const pool = (f, rank, x, window, stride, padding, options) =>
  image(x, rank, (z) =>
    f(z, pair(window), { stride: pair(axes(stride) ?? window), padding: pair(padding), ...options }),
  );
export const maxPool =
  (rank) =>
  (x, kernel_size, stride, padding = 0, dilation = 1, ceil_mode, return_indices) =>
    pool(rank === 1 ? nn.maxPool1d : c.maxPool2d, rank, x, kernel_size, stride, padding, {
      dilation: pair(dilation),
      ceilMode: ceil_mode,
      indices: return_indices,
    });
export const avgPool =
  (rank) =>
  (x, kernel_size, stride, padding = 0, ceil_mode, count_include_pad = true, divisor_override) =>
    pool(rank === 1 ? nn.avgPool1d : c.avgPool2d, rank, x, kernel_size, stride, padding, {
      ceilMode: ceil_mode,
      countPadding: count_include_pad,
      divisor: divisor_override ?? undefined,
    });
const PAD_MODES = { constant: "constant", reflect: "reflect", replicate: "edge", circular: "wrap" };
export const padded = (x, pad, value, mode = "constant") =>
  c.pad(
    x,
    range(x.ndim).map((i) => [0, 1].map((side) => pad[2 * (x.ndim - 1 - i) + side] ?? 0)),
    value ?? 0,
    { mode: PAD_MODES[mode] },
  );
export const losses = (each, reduction) => (reduction === "none" ? each : each[reduction]());
export const firstSigns = (vectors) => c.stopGradient(sliceAt(vectors, -2, [0, 1]).sign());
/** Any further vectors of a full decomposition are a matter of choice, so they are left out. */
export function signedSvd([full, s, fullT]) {
  const [u, vt] = [full.slice("...", [0, s.shape.at(-1)]), fullT.slice("...", [0, s.shape.at(-1)], null)];
  return s.size ? [u.mul(firstSigns(u)), s, vt.mul(swap(firstSigns(u)))] : [u, s, vt];
}
export function crossEntropy(x, target, weight, ignore_index = -100, reduction = "mean", label_smoothing = 0) {
  const isDense = target.ndim === x.ndim;
  const options = {
    weight: weight ?? undefined,
    labelSmoothing: label_smoothing,
    ...(!isDense && { ignoreIndex: ignore_index }),
  };
  const each = c.crossEntropy(move(x, 1, -1), isDense ? move(target, 1, -1) : target, options);
  if (isDense || reduction !== "mean") return losses(each, reduction);
  const counts = target.notEqual(ignore_index);
  return each.sum().div(c.where(counts, weight ? weight.take(c.where(counts, target, 0)) : 1, 0).sum());
}
export const same =
  (name) =>
  (...args) =>
    c[name](...args);
