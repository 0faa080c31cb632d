// Textbook factorisations and transforms in float64.

import { dot } from "./layers.js";

/** The lower factor of (A + Aᵀ) / 2. @type {(a: Float64Array, n: number) => Float64Array} */
export function cholesky(a, n) {
  const lower = new Float64Array(n * n);
  for (let i = 0; i < n; i++) {
    for (let j = 0; j <= i; j++) {
      const known = dot(lower.subarray(i * n, i * n + j), lower.subarray(j * n));
      const rest = (a[i * n + j] + a[j * n + i]) / 2 - known;
      lower[i * n + j] = i === j ? Math.sqrt(rest) : rest / lower[j * n + j];
    }
  }
  return lower;
}

/** Gaussian elimination with partial pivoting. @type {(a: Float64Array, b: Float64Array) => Float64Array} */
export function solve(a, b) {
  const n = b.length;
  const rows = Array.from(b, (last, i) => Float64Array.of(...a.subarray(i * n, (i + 1) * n), last));
  for (let k = 0; k < n; k++) {
    for (let i = k + 1; i < n; i++) {
      if (Math.abs(rows[i][k]) > Math.abs(rows[k][k])) [rows[i], rows[k]] = [rows[k], rows[i]];
    }
    const pivot = rows[k];
    for (const row of rows.slice(k + 1)) {
      const factor = row[k] / pivot[k];
      for (let j = k; j <= n; j++) row[j] -= factor * pivot[j];
    }
  }
  const x = new Float64Array(n);
  for (let i = n - 1; i >= 0; i--) x[i] = (rows[i][n] - dot(x, rows[i])) / rows[i][i];
  return x;
}

/** Multiplies interleaved complex vectors, over the length of `a`. @type {(a: Float64Array, b: Float64Array) => Float64Array} */
const multiply = (a, b) =>
  a.map((_, i) => (i % 2 ? a[i - 1] * b[i] + a[i] * b[i - 1] : a[i] * b[i] - a[i + 1] * b[i + 1]));

/** @type {(x: Float64Array) => Float64Array} */
const conjugate = (x) => x.map((value, i) => (i % 2 ? -value : value));

/** @type {(count: number, angle: (k: number) => number) => Float64Array} */
const phases = (count, angle) =>
  new Float64Array(2 * count).map((_, i) => (i % 2 ? Math.sin : Math.cos)(angle(i >> 1)));

/** Stockham's algorithm, which needs no bit reversal. @type {(x: Float64Array) => Float64Array} */
function powerOfTwoFft(x) {
  const n = x.length / 2;
  const roots = phases(n / 2, (k) => (-2 * Math.PI * k) / n);
  let [from, to] = [x.slice(), new Float64Array(2 * n)];
  for (let stride = 2; stride <= n; stride *= 2, [from, to] = [to, from]) {
    for (let i = 0; i < n; i += 2) {
      const block = i - (i % stride);
      const re = from[i] - from[i + n];
      const im = from[i + 1] - from[i + n + 1];
      to[block + i] = from[i] + from[i + n];
      to[block + i + 1] = from[i + 1] + from[i + n + 1];
      to[block + i + stride] = re * roots[block] - im * roots[block + 1];
      to[block + i + stride + 1] = re * roots[block + 1] + im * roots[block];
    }
  }
  return from;
}

/** Any length, as Bluestein's convolution with a chirp. @type {(x: Float64Array) => Float64Array} */
export function fft(x) {
  const n = x.length / 2;
  const padded = 2 ** Math.ceil(Math.log2(2 * n));
  /** @type {(k: number) => number} */
  const chirpAngle = (k) => (Math.PI * ((k * k) % (2 * n))) / n;
  const chirp = phases(n, (k) => -chirpAngle(k));
  const signal = new Float64Array(2 * padded);
  signal.set(multiply(x, chirp));
  const filter = phases(padded, (k) => chirpAngle(Math.min(k, padded - k)));
  const spectrum = multiply(powerOfTwoFft(signal), powerOfTwoFft(filter));
  return multiply(chirp, conjugate(powerOfTwoFft(conjugate(spectrum)))).map((value) => value / padded);
}
