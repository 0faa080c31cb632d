/** The factorisations and solves that are one primitive each. */

import { checkAddedOptions, checkFlags, checkFunction, checkOptions, checkSurplus } from "../core/checks.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { prod } from "../library/statistics.js";
import { inFloat64 } from "../primitives/operands.js";
import { concatAlong } from "../primitives/slicing.js";
import { constantLike, flipMatrix } from "../primitives/structural.js";
import { completed } from "./complement.js";
import { determinantFactors, fromRealForm, fromStackedParts, realForm, stackedParts } from "./complex.js";
import { detPrimitive, slogdetPrimitive } from "./determinant.js";
import { columnsOf, inner, resized, rowsOf, symmetric, withUnitDiagonal } from "./matrices.js";
import { applyToSpectrum } from "./matrix-function.js";
import { onMatrices, withColumns } from "./operands.js";
import { polarFactor } from "./polar.js";
import { inverseOf, solveSystem } from "./solve.js";
import { eighPrimitive, svdPrimitive } from "./spectral.js";
import { choleskyPrimitive, halves, qrPrimitive } from "./triangular.js";

/**
 * The option of {@link qr} and {@link svd}.
 * @group Linear algebra
 */
export interface FullOptions {
  /** Whether the orthogonal factors are square. The further vectors are those of Householder's reflections. */
  readonly full?: boolean;
}

function isFull(name: string, options: unknown): boolean {
  const { full = false } = checkAddedOptions<FullOptions>(name, options, ["full"]);
  checkFlags(name, { full });
  return full;
}

/**
 * The lower triangular L for which L Lᵀ is (a + aᵀ) / 2. It is all NaN if that is not positive definite.
 * @example
 * ```ts
 * import { linalg } from "cotangent";
 *
 * console.log(linalg.cholesky([[4, 2], [2, 10]]).toArray()); // [ [ 2, 0 ], [ 1, 3 ] ]
 * ```
 * @group Linear algebra
 */
export function cholesky(a: TensorLike): Tensor {
  checkSurplus("linalg.cholesky", arguments, 1);
  return onMatrices("linalg.cholesky", [a], "square", (x) => choleskyPrimitive.apply([x]))[0];
}

/**
 * The x for which a x = b, by elimination with partial pivoting. `b` is one vector, or matrices whose batch axes
 * broadcast with those of `a`. Both may be complex. The result is all NaN if `a` is singular.
 * @example
 * ```ts
 * import { linalg } from "cotangent";
 *
 * console.log(linalg.solve([[0, 2], [4, 1]], [6, 7]).toArray()); // [ 1, 3 ]
 * ```
 * @group Linear algebra
 */
export function solve(a: TensorLike, b: TensorLike): Tensor {
  checkSurplus("linalg.solve", arguments, 2);
  const name = "linalg.solve";
  return onMatrices(
    name,
    [a, b],
    "square",
    (matrix, side) => [withColumns(name, matrix, side, (columns) => solveSystem(matrix, columns, { name }))],
    (matrix, side) => [
      withColumns(name, matrix, side, (columns) =>
        fromStackedParts(solveSystem(realForm(matrix), stackedParts(columns), { name })),
      ),
    ],
  )[0];
}

/**
 * Like {@link solve}, but reads only the upper triangle of `a`, or with `lower` the lower one. The result is all NaN if
 * the diagonal holds a zero.
 * @example
 * ```ts
 * import { linalg } from "cotangent";
 *
 * console.log(linalg.solveTriangular([[2, 0], [1, 3]], [4, 5], { lower: true }).toArray()); // [ 2, 1 ]
 * ```
 * @group Linear algebra
 */
export function solveTriangular(
  a: TensorLike,
  b: TensorLike,
  options: {
    /** Whether to read the lower triangle. The default is the upper one. */
    readonly lower?: boolean;
    /** Whether to take the diagonal as ones, without reading it. */
    readonly unitDiagonal?: boolean;
  } = {},
): Tensor {
  const name = "linalg.solveTriangular";
  checkSurplus(name, arguments, 3);
  const { lower, unitDiagonal } = checkOptions(name, options, ["lower", "unitDiagonal"]);
  checkFlags(name, { lower, unitDiagonal });
  const params = { name, triangle: lower ? "lower" : "upper" } as const;
  return onMatrices(name, [a, b], "square", (matrix, side) => [
    withColumns(name, matrix, side, (columns) =>
      solveSystem(unitDiagonal ? withUnitDiagonal(matrix) : matrix, columns, params),
    ),
  ])[0];
}

/**
 * The x for which l lᵀ x = b, given the lower triangle `l` that {@link cholesky} gives.
 * @group Linear algebra
 */
export function choleskySolve(l: TensorLike, b: TensorLike): Tensor {
  const name = "linalg.choleskySolve";
  checkSurplus(name, arguments, 2);
  const params = { name, triangle: "lower" } as const;
  return onMatrices(name, [l, b], "square", (matrix, side) => [
    withColumns(name, matrix, side, (columns) =>
      solveSystem(matrix, solveSystem(matrix, columns, params), { ...params, isTransposed: true }),
    ),
  ])[0];
}

/**
 * The inverse. It is all NaN if `a` is singular. To multiply by it, {@link solve} is faster and more accurate.
 * @example
 * ```ts
 * import { linalg } from "cotangent";
 *
 * console.log(linalg.inv([[2, 1], [1, 1]]).toArray()); // [ [ 1, -1 ], [ -1, 2 ] ]
 * ```
 * @group Linear algebra
 */
export function inv(a: TensorLike): Tensor {
  checkSurplus("linalg.inv", arguments, 1);
  return onMatrices(
    "linalg.inv",
    [a],
    "square",
    (x) => [inverseOf("linalg.inv", x)],
    (z) => [fromRealForm(inverseOf("linalg.inv", realForm(z)))],
  )[0];
}

/**
 * The determinant. Its derivatives of every order are right at singular matrices too. For a complex matrix that is
 * short of two ranks or more, those after the first are NaN.
 * @example
 * ```ts
 * import { grad, linalg, tensor } from "cotangent";
 *
 * console.log(grad(linalg.det)(tensor([[1, 2], [2, 4]])).toArray()); // [ [ 4, -2 ], [ -2, 1 ] ]
 * ```
 * @group Linear algebra
 */
export function det(a: TensorLike): Tensor {
  checkSurplus("linalg.det", arguments, 1);
  return onMatrices(
    "linalg.det",
    [a],
    "square",
    (x) => detPrimitive.apply([x]),
    (z) => [prod(determinantFactors(z), 0)],
  )[0];
}

/**
 * The sign of the determinant and the logarithm of its magnitude, which cannot overflow. They are 0 and -∞ if `a` is
 * singular.
 * @example
 * ```ts
 * import { linalg } from "cotangent";
 *
 * const [sign, logarithm] = linalg.slogdet([[0, 1], [1, 0]]);
 * console.log(sign.item(), logarithm.item()); // -1 0
 * ```
 * @group Linear algebra
 */
export function slogdet(a: TensorLike): [sign: Tensor, logAbsDet: Tensor] {
  checkSurplus("linalg.slogdet", arguments, 1);
  return onMatrices("linalg.slogdet", [a], "square", (x) => slogdetPrimitive.apply([x]));
}

/**
 * The reduced QR factorisation of [m, n] matrices, by Householder reflections. With k = min(m, n), `q` is [m, k] with
 * orthonormal columns and `r` is [k, n] and upper triangular. It is differentiable if the first k columns are
 * independent.
 * @example
 * ```ts
 * import { linalg } from "cotangent";
 *
 * const [q, r] = linalg.qr([[3], [4]]);
 * console.log(q.shape, r.toArray()); // [ 2, 1 ] [ [ -5 ] ]
 * ```
 * @group Linear algebra
 */
export function qr(a: TensorLike, options: FullOptions | number = {}): [q: Tensor, r: Tensor] {
  checkSurplus("linalg.qr", arguments, 2);
  const full = isFull("linalg.qr", options);
  return onMatrices("linalg.qr", [a], "any", (x) => {
    if (rowsOf(x) >= columnsOf(x)) {
      const [q, r] = qrPrimitive.apply([x]);
      if (!full) return [q, r];
      return [
        completed("linalg.qr", q),
        concatAlong([r, constantLike(resized(r, rowsOf(x) - rowsOf(r), rowsOf(r)), 0)], x.ndim - 2),
      ];
    }
    const [square, rest] = halves(x, -1, rowsOf(x));
    const [q, r] = qrPrimitive.apply([square]);
    return [q, concatAlong([r, inner(q, rest)], x.ndim - 1)];
  });
}

/**
 * The eigenvalues of (a + aᵀ) / 2 in rising order, and its orthonormal eigenvectors as columns. The gradient of the
 * values alone stays finite when they repeat.
 * @example
 * ```ts
 * import { linalg } from "cotangent";
 *
 * const [values] = linalg.eigh([[2, 1], [1, 2]]);
 * console.log(values.toArray()); // [ 1, 3 ]
 * ```
 * @group Linear algebra
 */
export function eigh(a: TensorLike): [values: Tensor, vectors: Tensor] {
  checkSurplus("linalg.eigh", arguments, 1);
  return onMatrices("linalg.eigh", [a], "square", (x) => eighPrimitive.apply([x]));
}

/**
 * The reduced singular value decomposition a = u diag(s) vt of [m, n] matrices. With k = min(m, n), `u` is [m, k], `s`
 * is [k] in falling order, and `vt` is [k, n]. The gradient of `s` alone stays finite when its values repeat or are zero.
 * @example
 * ```ts
 * import { linalg } from "cotangent";
 *
 * const [u, s, vt] = linalg.svd([[0, 2, 0], [-3, 0, 0]]);
 * console.log(u.shape, s.toArray(), vt.shape); // [ 2, 2 ] [ 3, 2 ] [ 2, 3 ]
 * ```
 * @group Linear algebra
 */
export function svd(a: TensorLike, options: FullOptions | number = {}): [u: Tensor, s: Tensor, vt: Tensor] {
  checkSurplus("linalg.svd", arguments, 2);
  const full = isFull("linalg.svd", options);
  return onMatrices("linalg.svd", [a], "any", (x) => {
    const isWide = rowsOf(x) < columnsOf(x);
    const [thin, s, right] = svdPrimitive.apply([isWide ? flipMatrix(x) : x]);
    const left = full ? completed("linalg.svd", thin) : thin;
    return isWide ? [right, s, flipMatrix(left)] : [left, s, flipMatrix(right)];
  });
}

/**
 * `V f(w) Vᵀ`, where `w` and `V` are what {@link eigh} gives for `a`: with `exp`, `log` or `sqrt` for `f`, that function of a
 * symmetric matrix. Unlike those through `eigh`, its derivatives are right at repeated eigenvalues, also by what `f` captures.
 * `f` works on each element of a tensor, and cannot read values.
 * @example
 * ```ts
 * import { eye, grad, linalg, sqrt, type Tensor } from "cotangent";
 *
 * const rootSum = (a: Tensor) => linalg.symmetricFunction(a, sqrt).sum();
 * console.log(grad(rootSum)(eye(2)).toArray()); // [ [ 0.5, 0.5 ], [ 0.5, 0.5 ] ]
 * ```
 * @group Linear algebra
 */
export function symmetricFunction(a: TensorLike, f: (w: Tensor) => Tensor): Tensor {
  const name = "linalg.symmetricFunction";
  checkSurplus(name, arguments, 2);
  return onMatrices(name, [a], "square", (x) => {
    checkFunction(name, f);
    return [inFloat64(x, (wide) => applyToSpectrum(wide, f))];
  })[0];
}

/**
 * `[u, p]` with `a = u p`, where `u` has orthonormal columns, or rows if `a` is wide, and `p` is symmetric and positive
 * semidefinite. Unlike those through {@link svd}, its derivatives are right at repeated singular values, if `a` has full rank.
 * @example
 * ```ts
 * import { linalg } from "cotangent";
 *
 * const [u, p] = linalg.polar([[0, -3], [2, 0]]);
 * console.log(u.round().add(0).toArray(), p.diagonal().toArray()); // [ [ 0, -1 ], [ 1, 0 ] ] [ 2, 3 ]
 * ```
 * @group Linear algebra
 */
export function polar(a: TensorLike): [u: Tensor, p: Tensor] {
  checkSurplus("linalg.polar", arguments, 1);
  return onMatrices("linalg.polar", [a], "any", (x) => {
    const u = rowsOf(x) < columnsOf(x) ? flipMatrix(polarFactor(flipMatrix(x))) : polarFactor(x);
    return [u, symmetric(inner(u, x))];
  });
}
