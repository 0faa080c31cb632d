/** Steps from a dense Jacobian: by Cholesky's factorisation where it is well conditioned, and else by an SVD, which serves any rank. */

import { fromElements } from "../core/create.js";
import type { Tensor } from "../core/tensor.js";
import { ValueType } from "../core/type.js";
import { cholesky, svd } from "../linalg/index.js";
import { type Jacobian, type Model, normalStep } from "./linear-model.js";
import { length, type Vector, valuesOf } from "./vectors.js";

/** Past this size the blocked factorisation is worth a call. */
const SMALL = 48;

const asMatrix = (values: Vector, n: number): Tensor =>
  fromElements(new ValueType([values.length / n, n], "float64"), values);

/** The lower factor, by rows. It holds NaN if `a` is not positive definite. */
function factorOf(a: Vector, n: number): Vector {
  if (n > SMALL) return valuesOf(cholesky(asMatrix(a, n)));
  for (let i = 0; i < n; i++)
    for (let j = 0; j <= i; j++) {
      let rest = a[i * n + j];
      for (let k = 0; k < j; k++) rest -= a[i * n + k] * a[j * n + k];
      a[i * n + j] = i === j ? Math.sqrt(rest) : rest / a[j * n + j];
    }
  return a;
}

function solveWith(factor: Vector, b: Vector): Vector {
  const [x, n] = [b.slice(), b.length];
  for (let i = 0; i < n; i++) {
    for (let k = 0; k < i; k++) x[i] -= factor[i * n + k] * x[k];
    x[i] /= factor[i * n + i];
  }
  for (let i = n - 1; i >= 0; i--) {
    x[i] /= factor[i * n + i];
    for (let k = 0; k < i; k++) x[k] -= factor[i * n + k] * x[i];
  }
  return x;
}

/** Null if a pivot is so small that squaring the Jacobian has cost half the digits. */
function byCholesky(gram: Vector, scale: Vector, slopes: Vector, epsilon: number): Model | null {
  const n = scale.length;
  const damped = (damping: number): Vector => {
    const a = new Float64Array(n * n);
    for (let i = 0; i < n; i++) {
      for (let j = 0; j < n; j++) if (scale[i] && scale[j]) a[i * n + j] = gram[i * n + j] / scale[i] / scale[j];
      a[i * n + i] += scale[i] ? damping : 1;
    }
    return factorOf(a, n);
  };
  const first = damped(0);
  if (!scale.every((_, i) => first[i * n + i] ** 2 > Math.sqrt(epsilon))) return null;
  return (damping) => {
    const factor = damping ? damped(damping) : first;
    return normalStep((b) => solveWith(factor, b), slopes, damping);
  };
}

function bySvd(entries: Vector, residuals: Vector, scale: Vector, epsilon: number): Model {
  const n = scale.length;
  const [u, s, vt] = svd(
    asMatrix(
      entries.map((value, at) => scale[at % n] && value / scale[at % n]),
      n,
    ),
  );
  const singular = valuesOf(s).filter((value, _, all) => value > 4 * epsilon * all[0]);
  const [projected, right] = [valuesOf(u.transpose().matmul(residuals)), valuesOf(vt)];
  return (damping) => {
    const parts = singular.map((value, k) => projected[k] / (value + damping / value));
    const size = length(parts);
    return {
      step: scale.map((_, j) => -parts.reduce((sum, part, k) => sum + part * right[k * n + j], 0)),
      promised: parts.reduce((sum, part, k) => sum + singular[k] * part * (2 * projected[k] - singular[k] * part), 0),
      shrinkage: () => parts.reduce((sum, part, k) => sum + (part / size) ** 2 / (singular[k] ** 2 + damping), 0),
    };
  };
}

/** @param gram JᵀJ, unless J is wide. */
export function denseJacobian(entries: Vector, gram: Vector | undefined, n: number, epsilon: number): Jacobian {
  const m = entries.length / n;
  const squares = new Float64Array(n).map((_, j) => gram?.[j * n + j] ?? 0);
  const isInRange = (square: number): boolean => square > 1e-280 && square < 1e280;
  const columns = squares.map((square, j) =>
    isInRange(square) ? Math.sqrt(square) : length(new Float64Array(m).map((_, i) => entries[i * n + j])),
  );
  return {
    columns,
    times: (step) =>
      new Float64Array(m).map((_, i) => step.reduce((sum, part, j) => sum + part * entries[i * n + j], 0)),
    slopes(residuals, scale) {
      const slopes = new Float64Array(n);
      for (let i = 0; i < m; i++)
        for (let j = 0; j < n; j++) if (scale[j]) slopes[j] += (entries[i * n + j] / scale[j]) * residuals[i];
      return slopes;
    },
    model: (residuals, scale, slopes) =>
      (gram &&
        squares.every((square, j) => !scale[j] || isInRange(square)) &&
        byCholesky(gram, scale, slopes, epsilon)) ||
      bySvd(entries, residuals, scale, epsilon),
  };
}
