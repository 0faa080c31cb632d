/** What `minimize` and `leastSquares` share. Their loops are plain JavaScript on float64 arrays. */

import { grad } from "../ad/transforms.js";
import { checkFunction, checkInteger, checkOptions } from "../core/checks.js";
import { fromValues } from "../core/create.js";
import { Placeholder } from "../core/placeholder.js";
import { usesHostMemory } from "../core/placement.js";
import { withoutLayers } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { typesOf } from "../core/type.js";
import { jit } from "../jit/jit.js";
import { checkNumbers } from "./checks.js";
import { denseSolver, implicitly, type LinearSolver } from "./implicit.js";
import { coarsestOf, flattenStart, NOT_PLAIN, type Precision, Unknowns, type VectorFunction } from "./unknowns.js";
import { type Vector, valuesOf } from "./vectors.js";

/**
 * Options of {@link minimize} and {@link leastSquares}.
 * @group Solvers
 */
export interface SearchOptions {
  /** For `minimize`, the gradient to stop at (1e-8 in float64, 1e-5 in float32). For `leastSquares`, the relative step (1e-10, 1e-6). */
  readonly tolerance?: number;
  /** The default is 10,000. */
  readonly maxIterations?: number;
  /** Set it to false for a function with side effects, which would happen only once if it were compiled. */
  readonly jit?: boolean;
}

/**
 * Why a search stopped. The first three are convergence.
 *
 * - `"gradient"`: the gradient is within the tolerance.
 * - `"step"`: the next step is within the tolerance.
 * - `"precision"`: the point is as near to stationary as rounding allows.
 * - `"maxIterations"`: the iterations ran out.
 * - `"stalled"`: the gradient leads nowhere, yet `x` is not stationary: a kink, an edge of the domain, a wrong derivative, or a start on a peak.
 * - `"plateau"`: the residuals have stopped depending on an unknown, so the fit says nothing of it.
 * - `"unbounded"`: the value falls without end.
 * - `"nonFinite"`: the value or its derivative is NaN or infinite at `x`.
 * @group Solvers
 */
export type StopReason =
  "gradient" | "step" | "precision" | "maxIterations" | "stalled" | "plateau" | "unbounded" | "nonFinite";

/**
 * The outcome of {@link minimize} or {@link leastSquares}.
 * @group Solvers
 */
export interface SearchResult<X> {
  /** The last point reached, as a tree like `x0`. */
  readonly x: X;
  /** The function at `x`, as a constant to derivatives. For `leastSquares` it is the sum of the squared residuals. */
  readonly value: number;
  /** Whether `x` is a stationary point, to the tolerance or to rounding. */
  readonly converged: boolean;
  /** The steps taken. */
  readonly iterations: number;
  /** Why it stopped. */
  readonly reason: StopReason;
}

export type Outcome = Omit<SearchResult<Vector>, "converged">;

export class Search {
  readonly unknowns: Unknowns;
  readonly start: Vector;
  readonly maxIterations: number;
  /** Falls to float32 once the function is seen to round to that. */
  precision: Precision;

  constructor(
    private readonly name: string,
    f: unknown,
    x0: unknown,
    private readonly options: SearchOptions,
    otherOptions: readonly string[] = [],
  ) {
    checkFunction(name, f);
    checkOptions(name, options as Record<string, unknown>, ["tolerance", "maxIterations", "jit", ...otherOptions]);
    checkNumbers(name, "a number, 0 or more", { tolerance: options.tolerance ?? 0 });
    this.maxIterations = checkInteger(name, "maxIterations", options.maxIterations ?? 10_000, 0);
    const [leaves, structure] = flattenStart(name, x0);
    for (const { storage, device } of leaves) {
      if (storage instanceof Placeholder) throw storage.unavailable(name);
      if (!usesHostMemory(device))
        throw new TypeError(`${name}: x0 is on ${device.name}, and the search reads every value; solve on the CPU`);
    }
    this.precision = coarsestOf(name, typesOf(leaves));
    // With bare numbers for unknowns, plain arrays of data would otherwise pull the whole fit down to float32.
    this.unknowns = new Unknowns(
      name,
      structure,
      typesOf(leaves),
      leaves.every(({ type }) => type.weak),
    );
    this.start = withoutLayers(() => valuesOf(this.unknowns.pack(leaves)));
  }

  tolerance(defaults: Record<Precision, number>): number {
    return this.options.tolerance ?? defaults[this.precision];
  }

  noteResults(results: readonly Tensor[]): void {
    if (coarsestOf(this.name, typesOf(results)) === "float32") this.precision = "float32";
  }

  /** `x + t * direction`, as the function will see it. */
  moved(x: Vector, t: number, direction: Vector): Vector {
    const next = x.map((value, i) => value + t * direction[i]);
    return this.unknowns.dtype === "float32" ? next.map(Math.fround) : next;
  }

  /** `f` on plain arrays: compiled, unless it turns out to read values. */
  evaluator(f: (x: Tensor) => Tensor[]): (x: Vector) => Vector[] {
    let run: typeof f | null = this.options.jit === false ? f : null;
    const attempt = (x: Tensor): Vector[] => {
      const isFirst = run === null;
      try {
        run ??= jit(f);
        return run(x).map(valuesOf);
      } catch (error) {
        if (error === NOT_PLAIN) run = isFirst ? null : run;
        // If `f` has a fault instead, the plain call meets it again.
        else if (isFirst) run = f;
        else throw error;
        return attempt(x);
      }
    };
    return (values) => withoutLayers(() => attempt(this.tensorOf(values)));
  }

  /** @param objective What was minimised. Its gradient is the equation that gives the solution its derivatives. */
  result<X>({ x, ...outcome }: Outcome, objective: VectorFunction): SearchResult<X> {
    const converged = ["gradient", "step", "precision"].includes(outcome.reason);
    const refuse: LinearSolver = () => {
      throw new RangeError(
        `${this.name}: the search did not converge (${outcome.reason}), so its result has no derivative; check converged, or use stopGradient`,
      );
    };
    const gradient = grad(objective);
    const followed = implicitly(gradient, this.tensorOf(x), converged ? denseSolver(this.name) : refuse);
    return { x: this.unknowns.unpack(followed) as X, converged, ...outcome };
  }

  private tensorOf(values: Vector): Tensor {
    return fromValues(this.name, values, { dtype: this.unknowns.dtype });
  }
}
