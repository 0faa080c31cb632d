/**
 * Factorisations and linear systems over the last two axes. They run on the CPU alone.
 * @module
 */

import { checkFunction, checkOptions, checkSurplus } from "../core/checks.js";
import { show, showType } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { isComplex } from "../core/type.js";
import { broadcastShapes, inFloat64, promote, toTensors } from "../primitives/operands.js";
import { concatAlong } from "../primitives/slicing.js";
import { ensureDType, ensureShape, flipMatrix } from "../primitives/structural.js";
import { detPrimitive, slogdetPrimitive } from "./determinant.js";
import { asColumn, columnsOf, inner, rowsOf, symmetric } from "./matrices.js";
import { applyToSpectrum } from "./matrix-function.js";
import { polarFactor } from "./polar.js";
import { inverseOf, solveSystem } from "./solve.js";
import { eighPrimitive, svdPrimitive } from "./spectral.js";
import { choleskyPrimitive, halves, qrPrimitive } from "./triangular.js";

/** Checks the arguments, of which the first is a matrix. Half precision runs in float32, and rounds once. */
function run<Results extends Tensor[]>(
  name: string,
  values: readonly TensorLike[],
  needs: "square" | "any",
  compute: (...operands: Tensor[]) => readonly Tensor[],
): Results {
  const given = toTensors(name, values);
  const [a] = given;
  const complex = given.find(isComplex);
  if (complex)
    throw new TypeError(
      `${name}: ${showType(complex)} is complex; give real matrices, such as [[x, -y], [y, x]] for x + iy`,
    );
  if (a.ndim < 2) throw new RangeError(`${name}: ${showType(a)} is not a matrix; it needs at least two axes`);
  if (needs === "square" && rowsOf(a) !== columnsOf(a))
    throw new RangeError(`${name}: ${showType(a)} is not square; its last two axes must have one size`);
  const operands = promote(name, given, "float");
  const { dtype } = operands[0];
  const results = compute(...operands.map((x) => ensureDType(x, dtype === "float64" ? dtype : "float32")));
  return results.map((result) => ensureDType(result, dtype)) as Results;
}

function solveFor(name: string, a: TensorLike, b: TensorLike, triangle?: "lower" | "upper"): Tensor {
  return run(name, [a, b], "square", (matrix, side) => {
    const columns = side.ndim === 1 ? asColumn(side) : side;
    const n = rowsOf(matrix);
    if (rowsOf(columns) !== n)
      throw new RangeError(
        `${name}: cannot solve ${showType(matrix)} for ${showType(side)}; give b the shape [${n}] or [..., ${n}, columns]`,
      );
    broadcastShapes(name, [matrix, columns], 2);
    const x = solveSystem(matrix, columns, { name, triangle });
    return [side.ndim === 1 ? ensureShape(x, x.shape.slice(0, -1)) : x];
  })[0];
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
  return run("linalg.cholesky", [a], "square", (x) => choleskyPrimitive.apply([x]))[0];
}

/**
 * The x for which a x = b, by elimination with partial pivoting. `b` is one vector, or matrices whose batch axes
 * broadcast with those of `a`. The result is all NaN if `a` is singular.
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
  return solveFor("linalg.solve", a, b);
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
  } = {},
): Tensor {
  const name = "linalg.solveTriangular";
  checkSurplus(name, arguments, 3);
  const { lower = false } = checkOptions(name, options, ["lower"]);
  if (typeof lower !== "boolean") throw new TypeError(`${name}: lower is ${show(lower)}; give true or false`);
  return solveFor(name, a, b, lower ? "lower" : "upper");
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
  return run("linalg.inv", [a], "square", (x) => [inverseOf("linalg.inv", x)])[0];
}

/**
 * The determinant. Its derivatives of every order are right at singular matrices too.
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
  return run("linalg.det", [a], "square", (x) => detPrimitive.apply([x]))[0];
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
  return run("linalg.slogdet", [a], "square", (x) => slogdetPrimitive.apply([x]));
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
export function qr(a: TensorLike): [q: Tensor, r: Tensor] {
  checkSurplus("linalg.qr", arguments, 1);
  return run("linalg.qr", [a], "any", (x) => {
    if (rowsOf(x) >= columnsOf(x)) return qrPrimitive.apply([x]);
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
  return run("linalg.eigh", [a], "square", (x) => eighPrimitive.apply([x]));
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
export function svd(a: TensorLike): [u: Tensor, s: Tensor, vt: Tensor] {
  checkSurplus("linalg.svd", arguments, 1);
  return run("linalg.svd", [a], "any", (x) => {
    const isWide = rowsOf(x) < columnsOf(x);
    const [left, s, right] = svdPrimitive.apply([isWide ? flipMatrix(x) : x]);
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
  return run(name, [a], "square", (x) => {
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
  return run("linalg.polar", [a], "any", (x) => {
    const u = rowsOf(x) < columnsOf(x) ? flipMatrix(polarFactor(flipMatrix(x))) : polarFactor(x);
    return [u, symmetric(inner(u, x))];
  });
}
