/** The factorisations into a spectrum and orthogonal vectors. Derivatives of the vectors divide by gaps in the spectrum. */

import type { Derivative } from "../../core/primitive.js";
import type { Tensor } from "../../core/tensor.js";
import { abs, add, div, mul, sqrt, sub } from "../../registry/arithmetic.js";
import { sumDerivatives } from "../../registry/elementwise.js";
import { equal, lessEqual, logicalAnd, where } from "../../registry/logic.js";
import { product } from "../../registry/matmul.js";
import { maxOver } from "../../registry/reductions.js";
import { detach } from "../../registry/structural.js";
import { diagonal } from "../diagonals.js";
import { any } from "../statistics.js";
import { eighOf, svdOf } from "./factor.js";
import {
  asColumn,
  asRow,
  columnsOf,
  diagonalMatrix,
  inner,
  matrixPrimitive,
  onDiagonal,
  outer,
  resized,
  rowsOf,
  sampleOf,
  symmetric,
} from "./matrices.js";

/** Rows of `x`, with 0 for what is within the rounding error of the spectrum: dividing by noise would give plausible nonsense. */
function denoised(x: Tensor, spectrum: Tensor): Tensor {
  const sizes = abs(asRow(detach(spectrum)));
  const computed = mul(maxOver(sizes, { axes: [sizes.ndim - 1] }), (8 + Math.sqrt(columnsOf(x))) * Number.EPSILON);
  return where(lessEqual(abs(x), add(computed, mul(sizes, x.dtype === "float32" ? 2 ** -21 : 0))), 0, x);
}

/** w[j] - w[i], or with `add` their sum. The diagonal is infinite, so that dividing by it gives 0. */
const gaps = (w: Tensor, combine = sub): Tensor =>
  where(onDiagonal(w), Infinity, denoised(combine(asRow(w), asColumn(w)), w));

/** 0 over 0 is 0, so that vectors which nothing uses may belong to repeated values. */
const quotient = (x: Tensor, by: Tensor): Tensor => div(x, where(logicalAnd(equal(x, 0), equal(by, 0)), Infinity, by));

/**
 * Zeros, whose derivative is not finite where a row of `divisors` holds a 0. Added to a first derivative, it keeps the
 * second from being silently wrong there: the limits that it needs are not in these rules.
 */
function tripwire(spectrum: Tensor, divisors: Tensor): Tensor {
  const isTied = any(equal(divisors, 0), -1);
  return where(isTied, sqrt(where(isTied, sub(spectrum, detach(spectrum)), 1)), 0);
}

/** For singular values, the divisors whose zeros matter: the gaps, and the values themselves. */
const singularTripwire = (s: Tensor): Tensor => tripwire(s, where(onDiagonal(s), denoised(asRow(s), s), gaps(s)));

/** left (diag(values) + core) rightᵀ, but for the last product. */
function expanded(left: Tensor, values: Tensor, core: Derivative): Tensor {
  return core ? product(left, add(core, diagonalMatrix(values))) : mul(left, asRow(values));
}

export const eighPrimitive = matrixPrimitive({
  name: "Eigh",
  shape: ([a]) => [resized(a, columnsOf(a)), a],
  compute: ([a]) => eighOf(a),
  saves: { outputs: "all" },
  unusedGradients: [0, 1],
  backward:
    ({ outputs: [w, v] }) =>
    ([ofW, ofV]) => {
      const gap = gaps(w);
      const values = sumDerivatives(ofW, tripwire(w, gap)) as Tensor;
      return [symmetric(outer(expanded(v, values, ofV && quotient(inner(v, ofV), gap)), v))];
    },
  forward([da], { outputs: [w, v] }) {
    const gap = gaps(w);
    const core = inner(v, product(symmetric(da as Tensor), v));
    return [add(diagonal(core), tripwire(w, gap)), product(v, quotient(core, gap))];
  },
  samples: [sampleOf(undefined, [2, 2, 2])],
});

/** Gives U, the singular values and V, of tall or square matrices. */
export const svdPrimitive = matrixPrimitive({
  name: "Svd",
  shape: ([a]) => [a, resized(a, columnsOf(a)), resized(a, columnsOf(a), columnsOf(a))],
  compute: ([a]) => svdOf(a),
  saves: { outputs: "all" },
  unusedGradients: [0, 1, 2],
  backward:
    ({ outputs: [u, s, v] }) =>
    ([ofU, ofS, ofV]) => {
      const [left, right] = [ofU && inner(u, ofU), ofV && inner(v, ofV)];
      const part = (turn: Derivative, sign: number): Derivative =>
        turn && add(symmetric(quotient(turn, gaps(s))), mul(symmetric(quotient(turn, gaps(s, add)), sub), sign));
      const values = sumDerivatives(ofS, singularTripwire(s)) as Tensor;
      const inside = expanded(u, values, sumDerivatives(part(left, 1), part(right, -1)));
      return [outer(sumDerivatives(inside, ofU && beyond(u, s, ofU, left as Tensor)) as Tensor, v)];
    },
  forward([da], { outputs: [u, s, v] }) {
    const image = product(da as Tensor, v);
    const core = inner(u, image);
    const [shared, opposed] = [quotient(symmetric(core), gaps(s)), quotient(symmetric(core, sub), gaps(s, add))];
    return [
      sumDerivatives(product(u, add(shared, opposed)), beyond(u, s, image, core)),
      add(diagonal(core), singularTripwire(s)),
      product(v, sub(shared, opposed)),
    ];
  },
  samples: [sampleOf(undefined, [2, 3, 1])],
});

/** The part of `x` outside the columns of a tall `u`, over the singular values. `within` is uᵀ x. */
function beyond(u: Tensor, s: Tensor, x: Tensor, within: Tensor): Derivative {
  return rowsOf(u) > columnsOf(u) ? quotient(sub(x, product(u, within)), denoised(asRow(s), s)) : null;
}
