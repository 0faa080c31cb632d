/** Solutions of equations, as differentiable functions of what the equations capture. */

import { plainTangent, pushForward } from "../ad/accumulator.js";
import { pullBack } from "../ad/tape.js";
import { checkFunction, checkInteger, checkOptions, checkSurplus, synchronous } from "../core/checks.js";
import { apply, hasLayers, type Layer, withLayer } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { flattenTensors, type TreeStructure } from "../core/tree.js";
import type { Tensors } from "../core/tree-types.js";
import { isComplex, typesOf } from "../core/type.js";
import { callOf, callPrimitive } from "../jit/call.js";
import { zerosLike } from "../library/creation.js";
import { unless } from "../primitives/check.js";
import { detach, identity, orZeros } from "../primitives/structural.js";
import type { ClosedProgram } from "../staging/program.js";
import { stage } from "../staging/stage.js";
import { checkNumbers, leavesShapedLike } from "./checks.js";
import { checkDense, denseSolver, implicitly, type LinearSolver } from "./implicit.js";
import { type Iteration, iterate, type Limits, newton } from "./iterations.js";
import {
  coarsestOf,
  EPSILON,
  flattenStart,
  type Precision,
  toVector,
  Unknowns,
  type VectorFunction,
  widestOf,
} from "./unknowns.js";

/**
 * Options of {@link fixedPoint} and {@link root}.
 * @group Solvers
 */
export interface EquationOptions {
  /** The relative error to stop at. In float64 and float32 the defaults are 1e-12 and 1e-6 for `fixedPoint`, and 1e-8 and 3e-4 for `root`, whose last step squares it. */
  readonly tolerance?: number;
  /** Needing more is an error. The default is 10,000 for `fixedPoint` and 200 for `root`. */
  readonly maxIterations?: number;
}

/** Up to this many unknowns, a fixed point's derivative is a direct solve. Past it, it is another fixed point. */
const DIRECT_UNKNOWNS = 256;

/** Up to this many unknowns, Newton's few steps take less time than compiling them would. */
const EAGER_UNKNOWNS = 32;

/** Keeps the iterations off every tape. */
const hiding: Layer = {
  process: (primitive, inputs, params) => apply(primitive, inputs.map(detach), params),
};

/** Runs an iteration compiled if `f` allows that, and throws `failure` unless it converges. */
function converge(
  name: string,
  iteration: Iteration,
  f: VectorFunction,
  x0: Tensor,
  limits: Limits,
  failure: string,
): Tensor {
  const run = ([start]: readonly Tensor[]): Tensor[] => iteration(f, start, limits);
  let staged: ClosedProgram | null = null;
  try {
    if (iteration !== newton || x0.size > EAGER_UNKNOWNS) staged = stage(name, run, [x0.type]);
  } catch {
    // `f` reads values, or has a fault, which the plain run meets again.
  }
  const [x, converged] = staged
    ? callPrimitive.apply([x0, ...staged.captured].map(detach), callOf(staged.program))
    : hasLayers()
      ? withLayer(hiding, () => run([identity(x0)]))
      : run([x0]);
  return unless(converged.logicalNot(), x, `${name}: ${failure}`);
}

/**
 * The unknowns take the widest precision among `x0` and `f(x0)`, as they would in a hand-written loop.
 * @param outputsOf The leaves of a result of `f`.
 */
function setUp(
  name: string,
  f: (x: never) => unknown,
  x0: unknown,
  options: EquationOptions,
  defaults: Record<Precision | "maxIterations", number>,
  outputsOf: (result: unknown, structure: TreeStructure, leaves: readonly Tensor[]) => Tensor[],
): { unknowns: Unknowns; start: Tensor; outputs: (x: Tensor) => Tensor[]; limits: Limits } {
  checkFunction(name, f);
  checkOptions(name, options, ["tolerance", "maxIterations"]);
  const [leaves, structure] = flattenStart(name, x0);
  const first = typesOf(outputsOf(synchronous(name, f(structure.build(leaves) as never)), structure, leaves));
  const all = [...typesOf(leaves), ...first];
  const [real, precision] = [widestOf(name, all), coarsestOf(name, first)];
  const isWeak = all.every(({ weak }) => weak);
  const types = leaves.map(({ type }, i) =>
    isComplex(type) || (first[i]?.size === type.size && isComplex(first[i]))
      ? type.with(real === "float64" ? "complex128" : "complex64")
      : type.with(real, isWeak),
  );
  const { tolerance = defaults[precision], maxIterations = defaults.maxIterations } = options;
  checkNumbers(name, "a number above 0", { tolerance });
  checkInteger(name, "maxIterations", maxIterations, 1);
  const unknowns = new Unknowns(name, structure, types);
  return {
    unknowns,
    start: unknowns.pack(leaves),
    outputs: (x) => outputsOf(unknowns.call(f, x), structure, leaves),
    limits: { tolerance, maxIterations: Math.min(maxIterations, 2 ** 31 - 1), epsilon: EPSILON[precision] },
  };
}

function solveFixedPoint(f: VectorFunction, x0: Tensor, limits: Limits): Tensor {
  const name = "fixedPoint";
  const failure = `the iteration diverged, or did not converge in maxIterations (${limits.maxIterations}); raise that, damp f by averaging it with x, or use root`;
  // J is ∂f/∂x - I, so u ↦ u + J u - b contracts as f does.
  const iterative: LinearSolver = (residual, x, b, isTransposed) => {
    const flat = ([at]: readonly Tensor[]): Tensor[] => [residual(at)];
    const product = (u: Tensor): Tensor =>
      orZeros(
        isTransposed ? pullBack(flat, [x], [true], [u])[0] : plainTangent(pushForward(flat, [x], [u])[1][0]),
        u.type,
      );
    return solveFixedPoint((u) => u.add(product(u)).sub(b), zerosLike(b), limits);
  };
  const solution = converge(name, iterate, f, x0, limits, failure);
  return implicitly((x) => f(x).sub(x), solution, x0.size <= DIRECT_UNKNOWNS ? denseSolver(name) : iterative);
}

/**
 * The tree `x` for which `f(x)` is `x`, found by applying `f` again and again from `x0`. It throws if that does not
 * converge. Derivatives with respect to what `f` captures come from the implicit function theorem, so no iteration is
 * stored.
 * @example
 * ```ts
 * import { grad, type Tensor } from "cotangent";
 * import { fixedPoint } from "cotangent/optim";
 *
 * const squareRoot = (a: Tensor) => fixedPoint((x: Tensor) => x.add(a.div(x)).div(2), a);
 * console.log(grad(squareRoot)(4).item()); // 0.25
 * ```
 * @group Solvers
 */
export function fixedPoint<X>(f: (x: Tensors<X>) => unknown, x0: X, options: EquationOptions = {}): Tensors<X> {
  const name = "fixedPoint";
  checkSurplus(name, arguments, 3);
  const defaults = { float64: 1e-12, float32: 1e-6, maxIterations: 10_000 };
  const { unknowns, start, outputs, limits } = setUp(name, f, x0, options, defaults, (result, structure, leaves) =>
    leavesShapedLike(name, "f(x)", result, structure, leaves),
  );
  const step: VectorFunction = (x) => {
    const next = outputs(x);
    // Dropping an imaginary part would solve another equation.
    if (next.some((leaf, i) => isComplex(leaf) && !isComplex(unknowns.types[i])))
      throw new TypeError(`${name}: f makes a real part of x complex; start that part of x0 as a complex tensor`);
    return unknowns.pack(next);
  };
  return unknowns.unpack(solveFixedPoint(step, start, limits)) as Tensors<X>;
}

/**
 * A tree `x` at which `f(x)` is zero, found by Newton's method with a line search from `x0`. `f` returns a tree with
 * as many numbers as `x` has. It throws if it finds no root. Derivatives with respect to what `f` captures come from
 * the implicit function theorem.
 * @example
 * ```ts
 * import { grad, type Tensor } from "cotangent";
 * import { root } from "cotangent/optim";
 *
 * // Kepler's equation, and how its solution moves with the eccentricity.
 * const anomaly = (e: Tensor) => root((x: Tensor) => x.sub(e.mul(x.sin())).sub(1), 1);
 * console.log(grad(anomaly)(0).item().toFixed(6)); // 0.841471
 * ```
 * @group Solvers
 */
export function root<X>(f: (x: Tensors<X>) => unknown, x0: X, options: EquationOptions = {}): Tensors<X> {
  const name = "root";
  checkSurplus(name, arguments, 3);
  const defaults = { float64: 1e-8, float32: 3e-4, maxIterations: 200 };
  const { unknowns, start, outputs, limits } = setUp(
    name,
    f,
    x0,
    options,
    defaults,
    (result) => flattenTensors(name, "f(x)", result)[0],
  );
  checkDense(name, start.size);
  const residual: VectorFunction = (x) => {
    const values = toVector(outputs(x), unknowns.dtype);
    if (values.size === x.size) return values;
    throw new RangeError(
      `${name}: f gives ${values.size} real equations for ${x.size} unknowns; they must be equally many, or use leastSquares`,
    );
  };
  const failure = `Newton's method did not converge to a root: it stalled, or used up maxIterations (${limits.maxIterations}); start nearer to a root, or see with leastSquares how low the residual goes`;
  const solution = converge(name, newton, residual, start, limits, failure);
  return unknowns.unpack(implicitly(residual, solution, denseSolver(name))) as Tensors<X>;
}
