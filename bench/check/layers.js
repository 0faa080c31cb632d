// Network layers on flat row-major Float64Arrays, written for plainness: they are what the engines are judged by.

/** @typedef {Float64Array} Flat */

/** @type {(x: Flat) => number} */
export const sum = (x) => x.reduce((a, b) => a + b, 0);

/** @type {(x: Flat) => number} */
export const mean = (x) => sum(x) / x.length;

/** @type {(a: ArrayLike<number>, b: ArrayLike<number>) => number} */
export function dot(a, b) {
  let total = 0;
  for (let i = 0; i < a.length; i++) total += a[i] * b[i];
  return total;
}

/** Repeats `b` along the leading axes of `a`. @type {(a: Flat, b: Flat) => Flat} */
export const add = (a, b) => a.map((value, i) => value + b[i % b.length]);

/** @type {(x: Flat) => Flat} */
export const relu = (x) => x.map((value) => Math.max(value, 0));

/** `inner` is the length of the contracted axis. @type {(a: Flat, b: Flat, inner: number) => Flat} */
export function matmul(a, b, inner) {
  const rows = (a.length / inner) | 0;
  const columns = (b.length / inner) | 0;
  const product = new Float64Array(rows * columns);
  // Four columns at a time keep four independent sums in registers: this loop is most of the reference's time.
  const last = columns - 1;
  for (let j = 0; j < columns; j += 4) {
    const [c0, c1, c2, c3] = [j, j + 1, j + 2, j + 3].map((column) =>
      new Float64Array(inner).map((_, k) => b[k * columns + Math.min(column, last)]),
    );
    for (let i = 0; i < rows; i++) {
      let [s0, s1, s2, s3] = [0, 0, 0, 0];
      for (let k = 0; k < inner; k++) {
        const factor = a[i * inner + k];
        s0 += factor * c0[k];
        s1 += factor * c1[k];
        s2 += factor * c2[k];
        s3 += factor * c3[k];
      }
      product[i * columns + j] = s0;
      if (j + 1 <= last) product[i * columns + j + 1] = s1;
      if (j + 2 <= last) product[i * columns + j + 2] = s2;
      if (j + 3 <= last) product[i * columns + j + 3] = s3;
    }
  }
  return product;
}

/** @type {(x: Flat) => number} */
function logSumExp(x) {
  const largest = Math.max(...x);
  return largest + Math.log(sum(x.map((value) => Math.exp(value - largest))));
}

/** @type {(logits: Flat, labels: Flat) => number} */
export function meanCrossEntropy(logits, labels) {
  const count = logits.length / labels.length;
  return mean(
    labels.map((label, i) => logSumExp(logits.subarray(i * count, (i + 1) * count)) - logits[i * count + label]),
  );
}

/**
 * Standardises each group of elements, then scales and offsets along the last axis.
 * @type {(x: Flat, scale: Flat, offset: Flat, groups: number, groupOf: (index: number) => number) => Flat}
 */
function normalize(x, scale, offset, groups, groupOf) {
  const share = groups / x.length;
  const [means, variances] = [new Float64Array(groups), new Float64Array(groups)];
  for (let i = 0; i < x.length; i++) means[groupOf(i)] += share * x[i];
  for (let i = 0; i < x.length; i++) variances[groupOf(i)] += share * (x[i] - means[groupOf(i)]) ** 2;
  const standard = x.map((value, i) => (value - means[groupOf(i)]) / Math.sqrt(variances[groupOf(i)] + 1e-5));
  return standard.map((value, i) => value * scale[i % scale.length] + offset[i % offset.length]);
}

/** @type {(x: Flat, scale: Flat, offset: Flat) => Flat} */
export const batchNorm = (x, scale, offset) => normalize(x, scale, offset, scale.length, (i) => i % scale.length);

/** @type {(x: Flat, scale: Flat, offset: Flat) => Flat} */
export const layerNorm = (x, scale, offset) =>
  normalize(x, scale, offset, x.length / scale.length, (i) => Math.floor(i / scale.length));

/** A 3×3 convolution of square images with "same" padding. @type {(x: Flat, kernel: Flat, side: number, channels: number) => Flat} */
export function convolve(x, kernel, side, channels) {
  const patches = new Float64Array(9 * x.length);
  for (let pixel = 0; pixel < x.length / channels; pixel++) {
    for (let tap = 0; tap < 9; tap++) {
      const [down, across] = [Math.floor(tap / 3) - 1, (tap % 3) - 1];
      const [row, column] = [(Math.floor(pixel / side) % side) + down, (pixel % side) + across];
      if (row < 0 || row >= side || column < 0 || column >= side) continue;
      const from = (pixel + down * side + across) * channels;
      for (let c = 0; c < channels; c++) patches[(9 * pixel + tap) * channels + c] = x[from + c];
    }
  }
  return matmul(patches, kernel, 9 * channels);
}

/** 2×2 windows; an odd last row and column are dropped. @type {(x: Flat, side: number, channels: number) => Flat} */
export function maxPool(x, side, channels) {
  const half = side >> 1;
  return new Float64Array((x.length / side ** 2) * half ** 2).map((_, i) => {
    const pixel = Math.floor(i / channels);
    const [image, row, column] = [Math.floor(pixel / half ** 2), Math.floor(pixel / half) % half, pixel % half];
    const top = ((image * side + 2 * row) * side + 2 * column) * channels + (i % channels);
    const bottom = top + side * channels;
    return Math.max(x[top], x[top + channels], x[bottom], x[bottom + channels]);
  });
}

/** Inputs and result are [batch, tokens, heads, headWidth]. @type {(q: Flat, k: Flat, v: Flat, sizes: Record<string, number>) => Flat} */
export function causalAttention(q, k, v, { batch, tokens, heads, headWidth }) {
  const result = new Float64Array(q.length);
  for (let sequence = 0; sequence < batch; sequence++) {
    for (let head = 0; head < heads; head++) {
      /** @type {(x: Flat) => Flat[]} */
      const byToken = (x) =>
        Array.from({ length: tokens }, (_, token) => {
          const start = ((sequence * tokens + token) * heads + head) * headWidth;
          return x.subarray(start, start + headWidth);
        });
      const [queries, keys, values, outputs] = [q, k, v, result].map(byToken);
      for (let i = 0; i < tokens; i++) {
        const scores = new Float64Array(i + 1).map((_, j) => dot(queries[i], keys[j]) / Math.sqrt(headWidth));
        const normalizer = logSumExp(scores);
        for (let j = 0; j <= i; j++) {
          const weight = Math.exp(scores[j] - normalizer);
          for (let d = 0; d < headWidth; d++) outputs[i][d] += weight * values[j][d];
        }
      }
    }
  }
  return result;
}

/** The exact GELU, x Φ(x), by the series Φ(x) = ½ + φ(x) (x + x³/3 + x⁵/15 + ...). @type {(x: number) => number} */
export function gelu(x) {
  if (Math.abs(x) > 9) return Math.max(x, 0);
  let series = 0;
  for (let term = x, n = 3; series + term !== series; term *= (x * x) / n, n += 2) series += term;
  return x * (0.5 + (series * Math.exp(-0.5 * x * x)) / Math.sqrt(2 * Math.PI));
}
