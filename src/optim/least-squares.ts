/**
 * Levenberg–Marquardt as a trust-region method. Each unknown is scaled by the largest norm that its column of the
 * Jacobian has had, so its units do not matter. One SVD gives the step for every radius, at any rank.
 */

import { jacfwd, jacrev } from "../ad/jacobians.js";
import { checkSize, checkSurplus } from "../core/checks.js";
import { fromElements } from "../core/create.js";
import { withoutLayers } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { flattenTensors } from "../core/tree.js";
import type { Tensors } from "../core/tree-types.js";
import { ValueType } from "../core/type.js";
import { svd } from "../linalg/index.js";
import { castLike } from "../primitives/structural.js";
import { type Outcome, Search, type SearchOptions, type SearchResult, type StopReason } from "./search.js";
import { EPSILON, toVector, type VectorFunction } from "./unknowns.js";
import { dot, largest, length, type Vector, valuesOf } from "./vectors.js";

/** The residuals near a point, to first order. Everything but `columns` is in scaled unknowns. */
interface Model {
  readonly scale: Vector;
  /** The norms of the Jacobian's columns. */
  readonly columns: Vector;
  /** The singular values that are not rounding, and the residuals along their left vectors. */
  readonly singular: Vector;
  readonly projected: Vector;
  /** The right vectors, as rows. */
  readonly right: Vector;
}

function linearise(jacobian: Vector, residuals: Vector, oldScale: Vector, epsilon: number): Model | null {
  const [m, n] = [residuals.length, oldScale.length];
  const columns = oldScale.map((_, j) => length(residuals.map((__, i) => jacobian[i * n + j])));
  if (!Number.isFinite(largest(columns))) return null;
  const scale = columns.map((norm, j) => Math.max(norm, oldScale[j]));
  return withoutLayers(() => {
    const scaled = jacobian.map((value, at) => value / (scale[at % n] || 1));
    const [u, s, vt] = svd(fromElements(new ValueType([m, n], "float64"), scaled));
    const singular = valuesOf(s).filter((value, _, all) => value > 4 * epsilon * all[0]);
    const projected = valuesOf(u.transpose().matmul(residuals)).subarray(0, singular.length);
    return { scale, columns, singular, projected, right: valuesOf(vt) };
  });
}

/** The step within `radius` that is best for the model, its scaled length, and the fall in the sum that it promises. */
function stepWithin({ scale, singular, projected, right }: Model, radius: number): [Vector, number, number] {
  let damping = 0;
  const damped = (): Vector => singular.map((s, k) => projected[k] / (s + damping / s));
  let parts = damped();
  // Newton's method on 1 / length, which rises to its root from below.
  for (let i = 0, size = length(parts); i < 50 && size > 1.01 * radius; i++, size = length(parts)) {
    const slope = parts.reduce((sum, part, k) => sum + (part / size) ** 2 / (singular[k] ** 2 + damping), 0);
    damping += (size / radius - 1) / slope;
    parts = damped();
  }
  const n = scale.length;
  const step = scale.map((unit, j) =>
    unit ? -parts.reduce((sum, part, k) => sum + part * right[k * n + j], 0) / unit : 0,
  );
  const promised = parts.reduce(
    (sum, part, k) => sum + singular[k] * part * (2 * projected[k] - singular[k] * part),
    0,
  );
  return [step, length(parts), promised];
}

/** How far a column may shrink below its scale before that counts as out of date. */
const STALE = 16;

const isWithin = (step: Vector, sizes: Vector, share: number): boolean =>
  step.every((part, j) => Math.abs(part) <= share * Math.abs(sizes[j]));

function levenbergMarquardt(
  search: Search,
  residualsAt: (x: Vector) => Vector,
  jacobianAt: (x: Vector, m: number) => Vector,
): Outcome {
  let [x, residuals, iterations] = [search.start, residualsAt(search.start), 0];
  const stop = (reason: StopReason): Outcome => ({ x, value: dot(residuals, residuals), iterations, reason });
  if (!Number.isFinite(dot(residuals, residuals))) return stop("nonFinite");
  const [epsilon, tolerance] = [EPSILON[search.precision], search.tolerance({ float64: 1e-10, float32: 1e-6 })];
  const modelAt = (at: Vector, values: Vector, scale: Vector): Model | null =>
    linearise(jacobianAt(at, values.length), values, scale, epsilon);
  const scaledLength = (vector: Vector, { scale }: Model): number => length(vector.map((value, j) => value * scale[j]));
  const firstLength = length(residuals);

  /** Whether doubling an unknown, or adding 1 to it, would hardly move the residuals. */
  const isFaint = (column: number, j: number): boolean =>
    column * Math.max(1, Math.abs(x[j])) <= Math.cbrt(epsilon) * length(residuals);

  /** An unknown whose column has vanished is at a minimum only if the sum rises on both sides of it. */
  const isPlateau = ({ columns, scale }: Model): boolean => {
    const [norm, isBlind] = [length(residuals), largest(scale) === 0];
    const isFlat = (j: number): boolean => {
      const unit = x.map((_, i) => +(i === j));
      const reach = 1e-2 * (Math.abs(x[j]) + (scale[j] ? norm / scale[j] : 1));
      return [reach, -reach].some((t) => length(residualsAt(search.moved(x, t, unit))) <= norm * (1 + 4 * epsilon));
    };
    const hasVanished = (j: number): boolean =>
      isBlind || columns[j] < Math.sqrt(epsilon) * scale[j] || (scale[j] > 0 && isFaint(columns[j], j));
    return norm > Math.sqrt(epsilon) * firstLength && x.some((_, j) => hasVanished(j) && isFlat(j));
  };

  let extent = x.map(Math.abs);

  /** Whether half the digits decide what is left of the slope, or of the full step. */
  const isStationary = (model: Model): boolean => {
    const { singular, projected, right, columns } = model;
    const [[full, fullLength], least] = [stepWithin(model, Infinity), Math.cbrt(epsilon) * length(residuals)];
    const slopeOf = (j: number): number =>
      singular.reduce((sum, s, k) => sum + s * projected[k] * right[k * columns.length + j], 0);
    return (
      columns.every((column, j) => Math.abs(slopeOf(j)) <= least || isFaint(column, j)) ||
      fullLength <= Math.sqrt(epsilon) * scaledLength(x, model) ||
      // An unknown that goes to zero is measured against the largest that it has been.
      isWithin(full, extent, tolerance ** 2)
    );
  };

  /** Steps on from `x`. Gives why it stopped, and the model there. */
  const descend = (model: Model): [StopReason, Model] => {
    let radius = scaledLength(x, model);
    // A start at about zero gives no idea of scale.
    if (radius < Math.sqrt(epsilon) * length(residuals)) radius = length(residuals);
    for (; ; iterations++) {
      const [full] = stepWithin(model, Infinity);
      if (isWithin(full, x, tolerance)) return ["step", model];
      if (iterations === search.maxIterations) return ["maxIterations", model];
      const norm = length(residuals);
      let next: [Vector, Vector, Model] | null = null;
      while (!next) {
        const [step, size, promised] = stepWithin(model, radius);
        const trial = search.moved(x, 1, step);
        if (!(promised > epsilon * norm * norm) || trial.every((value, j) => value === x[j])) break;
        const values = residualsAt(trial);
        const ratio =
          -values.reduce((sum, value, i) => sum + (value - residuals[i]) * (value + residuals[i]), 0) / promised;
        const there: Model | null = ratio > 1e-4 ? modelAt(trial, values, model.scale) : null;
        if (there) next = [trial, values, there];
        if (!there || ratio < 0.25) radius = (there ? 0.5 : 0.25) * size;
        else if (ratio > 0.75) radius = Math.max(radius, 2 * size);
      }
      if (!next) {
        // The sum settles at half the digits of x. Full steps go on while they shrink what the model could remove.
        const trial = search.moved(x, 1, full);
        const values = residualsAt(trial);
        const there: Model | null =
          length(values) <= norm * (1 + Math.sqrt(epsilon)) ? modelAt(trial, values, model.scale) : null;
        if (there && length(there.projected) < 0.99 * length(model.projected)) next = [trial, values, there];
      }
      if (!next) return [isStationary(model) ? "precision" : "stalled", model];
      [x, residuals, model] = next;
      extent = extent.map((most, j) => Math.max(most, Math.abs(x[j])));
    }
  };

  // A scale left over from far away hides its unknown from every test, so only a search with fresh ones has the last word.
  for (;;) {
    const [first, norm] = [modelAt(x, residuals, new Float64Array(x.length)), length(residuals)];
    if (!first) return stop("nonFinite");
    const [reason, model] = descend(first);
    if (reason === "maxIterations") return stop(reason);
    if (reason !== "stalled" && isPlateau(model)) return stop("plateau");
    const isStale = model.columns.some((column, j) => column > 0 && STALE * column < model.scale[j]);
    if (!isStale || !(length(residuals) < norm)) return stop(reason);
  }
}

/** The search's own widening, which `detectAnomalies` is not to take for the user's. */
const asWeakDouble = (x: Tensor): Tensor => (x.dtype === "float32" ? castLike(x, x.type.with("float64", true)) : x);

/**
 * The tree `x` that minimises the sum of the squares of `residuals(x)`, a tensor or a tree, by Levenberg–Marquardt
 * with exact Jacobians. Check `converged`: a search that fails returns, and says why. Under `grad` or `jvp`, `x` is
 * differentiable with respect to what `residuals` captures, such as the data.
 * @example
 * ```ts
 * import { tensor } from "cotangent";
 * import { leastSquares } from "cotangent/optim";
 *
 * const t = tensor([0, 1, 2, 3], { dtype: "float64" });
 * const y = tensor([8, 4, 2, 1], { dtype: "float64" });
 * const { x, converged } = leastSquares(({ size, rate }) => t.mul(rate).exp().mul(size).sub(y), { size: 1, rate: 0 });
 * console.log(x.size.item().toFixed(6), x.rate.item().toFixed(6), converged); // 8.000000 -0.693147 true
 * ```
 * @group Solvers
 */
export function leastSquares<X>(
  residuals: (x: Tensors<X>) => unknown,
  x0: X,
  options: SearchOptions = {},
): SearchResult<Tensors<X>> {
  const name = "leastSquares";
  checkSurplus(name, arguments, 3);
  const search = new Search(name, residuals, x0, options);
  const vector: VectorFunction = (x) => {
    const [leaves] = flattenTensors(name, "the residuals", search.unknowns.call(residuals, x));
    search.noteResults(leaves);
    const values = toVector(leaves.map(asWeakDouble), "float64");
    if (values.size === 0)
      throw new RangeError(`${name}: the function returned no residuals; return a tensor or a tree of them`);
    checkSize(`${name}: the Jacobian`, { shape: [values.size, x.size], dtype: "float64" });
    return values;
  };
  const values = search.evaluator((x) => [vector(x)]);
  const [forward, reverse] = [jacfwd, jacrev].map((jacobian) =>
    search.evaluator((x) => [jacobian(vector)(x) as typeof x]),
  );
  const outcome = levenbergMarquardt(
    search,
    (x) => values(x)[0],
    (x, m) => (x.length <= m ? forward : reverse)(x)[0],
  );
  return search.result(outcome, (x) => vector(x).square().sum());
}
