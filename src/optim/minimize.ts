/** Limited-memory BFGS. */

import { valueAndGrad } from "../ad/transforms.js";
import { checkInteger, checkSurplus } from "../core/checks.js";
import { show } from "../core/show.js";
import { Tensor } from "../core/tensor.js";
import type { Tensors } from "../core/tree-types.js";
import { DTYPES } from "../kernels/dtype.js";
import { lineSearch, type Trial } from "./line-search.js";
import { type Outcome, Search, type SearchOptions, type SearchResult, type StopReason } from "./search.js";
import { EPSILON, type VectorFunction } from "./unknowns.js";
import { addScaled, difference, dot, largest, length, type Vector } from "./vectors.js";

/**
 * Options of {@link minimize}.
 * @group Solvers
 */
export interface MinimizeOptions extends SearchOptions {
  /** The past steps from which the curvature is estimated. The default is 10. */
  readonly memory?: number;
}

interface Point {
  readonly x: Vector;
  readonly value: number;
  readonly gradient: Vector;
}

/** A step, the change in the gradient over it, and their product. */
type Pair = readonly [step: Vector, change: Vector, curvature: number];

/** The rounding of a value, in units of epsilon. */
const NOISE = 16;
/** Steps that improve neither the value nor the gradient, after which only rounding is left. */
const PATIENCE = 10;

/**
 * The two-loop recursion. With no history it is a unit step downhill.
 * @param units What counts as a step of 1 in each unknown.
 */
function descent(gradient: Vector, history: readonly Pair[], units: Vector): Vector {
  const direction = gradient.map((value) => -value);
  const weights = history.toReversed().map(([step, change, curvature]) => {
    const weight = dot(step, direction) / curvature;
    addScaled(direction, -weight, change);
    return weight;
  });
  const last = history.at(-1);
  const size = length((last?.[1] ?? gradient).map((value, i) => value * units[i]));
  const scale = last ? last[2] / size / size : 1 / size;
  const scaled = direction.map((value, i) => value * units[i] * scale * units[i]);
  for (const [step, change, curvature] of history)
    addScaled(scaled, (weights.pop() as number) - dot(change, scaled) / curvature, step);
  return scaled;
}

function lbfgs(search: Search, evaluate: (x: Vector) => Point, memory: number): Outcome {
  let point = evaluate(search.start);
  let iterations = 0;
  const stop = (reason: StopReason): Outcome => ({ x: point.x, value: point.value, iterations, reason });
  if (!Number.isFinite(point.value + largest(point.gradient))) return stop("nonFinite");
  const [epsilon, tolerance] = [EPSILON[search.precision], search.tolerance({ float64: 1e-8, float32: 1e-5 })];
  // Weighed by x, or -log(x) would seem flat far out.
  const steepness = ({ x, gradient }: Point): number =>
    largest(gradient.map((value, i) => value * Math.max(1, Math.abs(x[i]))));
  // A function that is small everywhere must not pass at its start.
  const target = tolerance * Math.min(1, steepness(point));

  /** Whether half the digits of x decide the gradient. Both probes are on one side, so a jump at a kink does not count. */
  const isStationary = (): boolean => {
    const { x, gradient } = point;
    const reach = (Math.sqrt(epsilon) * (largest(x) || 1)) / largest(gradient);
    const [near, far] = [reach, 2 * reach].map((t) => evaluate(search.moved(x, t, gradient)).gradient);
    return steepness(point) <= tolerance || length(difference(far, near)) >= 16 * length(gradient);
  };

  // With no slope at the start there is no way to go. That is a minimum only if no value nearby is lower.
  if (steepness(point) === 0) {
    const { x, value } = point;
    const probe = x.map((part, i) => (Math.abs(part) + 1) * Math.cos(i));
    const isLower = (t: number): boolean =>
      evaluate(search.moved(x, t, probe)).value < value - NOISE * epsilon * Math.abs(value);
    return stop([1, -1].some((sign) => isLower(sign * epsilon ** 0.25)) ? "stalled" : "gradient");
  }

  const ones = point.x.map(() => 1);
  let history: Pair[] = [];
  let [units, lastStuck] = [ones, Infinity];
  let [lowest, flattest, idle] = [point.value, steepness(point), 0];
  while (!(steepness(point) <= target)) {
    if (iterations === search.maxIterations) return stop("maxIterations");
    const [from, direction] = [point, descent(point.gradient, history, units)];
    const along = (at: Point, t: number): Point & Trial => ({ ...at, t, slope: dot(at.gradient, direction) });
    const [origin, noise] = [along(from, 0), NOISE * epsilon * Math.abs(from.value)];
    const [next, ending] =
      origin.slope < 0 && idle < PATIENCE
        ? lineSearch((t) => along(evaluate(search.moved(from.x, t, direction)), t), origin, 1, noise)
        : [origin, "failed"];
    if (ending === "wolfe" || next.value < from.value - noise) {
      point = next;
      iterations++;
      if (ending === "unbounded") return stop(ending);
      const [step, change] = [difference(next.x, from.x), difference(next.gradient, from.gradient)];
      const curvature = dot(step, change);
      if (curvature > 0) history = [...history, [step, change, curvature] as const].slice(-memory);
      idle = next.value < lowest - noise || steepness(next) < flattest ? 0 : idle + 1;
      [lowest, flattest] = [Math.min(lowest, next.value), Math.min(flattest, steepness(next))];
    } else if (history.length > 0 && idle < PATIENCE) history = [];
    else if (point.value < lastStuck - noise) {
      // Unknowns of very different sizes can hide a slope, so each is measured against itself before giving up.
      units = units === ones ? point.x.map(Math.abs) : ones;
      [history, idle, lastStuck] = [[], 0, point.value];
    } else return stop(isStationary() ? "precision" : ending === "unbounded" ? ending : "stalled");
  }
  return stop("gradient");
}

/**
 * A local minimum of a smooth real function of a tree, by L-BFGS with a strong Wolfe line search. Check `converged`:
 * a search that fails returns, and says why. Under `grad` or `jvp`, `x` is differentiable with respect to what `f`
 * captures.
 * @example
 * ```ts
 * import type { Tensor } from "cotangent";
 * import { minimize } from "cotangent/optim";
 *
 * const rosenbrock = ({ a, b }: { a: Tensor; b: Tensor }) => b.sub(a.square()).square().mul(100).add(a.sub(1).square());
 * const { x, converged } = minimize(rosenbrock, { a: -1.2, b: 1 });
 * console.log(x.a.item().toFixed(6), converged); // 1.000000 true
 * ```
 * @group Solvers
 */
export function minimize<X>(
  f: (x: Tensors<X>) => Tensor,
  x0: X,
  options: MinimizeOptions = {},
): SearchResult<Tensors<X>> {
  checkSurplus("minimize", arguments, 3);
  const search = new Search("minimize", f, x0, options, ["memory"]);
  const memory = checkInteger("minimize", "memory", options.memory ?? 10, 1);
  const objective: VectorFunction = (x) => {
    const value = search.unknowns.call(f, x);
    if (!(value instanceof Tensor) || value.ndim > 0 || DTYPES[value.dtype].kind !== "float")
      throw new TypeError(
        `minimize: f returned ${show(value)}; return a real scalar tensor, computed from x by tensor operations`,
      );
    search.noteResults([value]);
    return value;
  };
  const withGradient = valueAndGrad(objective);
  const evaluator = search.evaluator(withGradient);
  const evaluate = (x: Vector): Point => {
    const [[value], gradient] = evaluator(x);
    return { x, value, gradient };
  };
  return search.result(lbfgs(search, evaluate, memory), objective);
}
