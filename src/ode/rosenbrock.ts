/**
 * Hairer and Wanner's RODAS: a linearly implicit method of orders 4 and 3, L-stable and stiffly accurate. A step is one Jacobian, one
 * factorisation and no iteration, so it is differentiated like any other code.
 */

import { plainTangent, pushForward } from "../ad/accumulator.js";
import { jacfwd } from "../ad/jacobians.js";
import type { Tensor } from "../core/tensor.js";
import { eye, onesLike } from "../library/creation.js";
import { solve } from "../linalg/index.js";
import type { VectorFunction } from "../optim/unknowns.js";
import { where } from "../primitives/logic.js";
import { castLike, orZeros } from "../primitives/structural.js";
import { jacobianWith } from "../sparse/for-solvers.js";
import { matrixOf } from "../sparse/matrix.js";
import { type Pattern, rowsOf } from "../sparse/pattern.js";
import { indexTensor } from "../sparse/product.js";
import { sparseSolve } from "../sparse/solve.js";
import { interpolate, type Method, weighted } from "./method.js";

const GAMMA = 0.25;
const NODES = [0, 0.386, 0.21, 0.63, 1, 1];
const BY_TIME = [0.25, -0.1043, 0.1035, -0.0362, 0, 0];
const FIFTH = [1.221224509226641, 6.019134481288629, 12.53708332932087, -0.687886036105895];
/** Where each stage takes the slope, and last of all the step itself. */
const POINTS = [
  [],
  [1.544],
  [0.9466785280815826, 0.2557011698983284],
  [3.314825187068521, 2.896124015972201, 0.9986419139977817],
  FIFTH,
  [...FIFTH, 1],
  [...FIFTH, 1, 1],
];
const COUPLINGS = [
  [],
  [-5.6688],
  [-2.430093356833875, -0.2063599157091915],
  [-0.1073529058151375, -9.594562251023355, -20.47028614809616],
  [7.496443313967647, -10.24680431464352, -33.99990352819905, 11.7089089320616],
  [8.083246795921522, -7.981132988064893, -31.52159432874371, 16.31930543123136, -6.058818238834054],
];
const CURVE = [
  [10.12623508344586, -7.487995877610167, -34.80091861555747, -7.992771707568823, 1.025137723295662],
  [-0.6762803392801253, 6.087714651680015, 16.43084320892478, 24.76722511418386, -6.594389125716872],
];

/** Shares of a step. */
const CHECKED = [0.25, 0.75];

/** A slope that is infinite where a step starts, as that of a square root at 0, is left to the control of the error. */
const finite = (x: Tensor): Tensor => where(x.isFinite(), x, 0);

/** Solves with I - shift J. The solves share one factorisation. */
function shiftedSolver(f: VectorFunction, y: Tensor, shift: Tensor, pattern: Pattern | null): VectorFunction {
  if (!pattern) {
    const matrix = eye(y.size, { dtype: y.dtype }).sub(finite(jacfwd(f)(y) as Tensor).mul(shift));
    return (b) => solve(matrix, b);
  }
  const identity = castLike(indexTensor(rowsOf(pattern)).equal(indexTensor(pattern.columns)), y.type);
  const matrix = matrixOf(pattern, identity.sub(finite(jacobianWith("odeint", pattern, f, y).values).mul(shift)));
  return (b) => sparseSolve(matrix, b);
}

/** @param pattern That of a sparse Jacobian, with the whole diagonal. */
export const rosenbrock = (pattern: Pattern | null): Method => ({
  order: 4,
  mostGrowth: 6,
  curveTerms: 3,
  step(f, t, y, first, length) {
    const h = castLike(length, y.type);
    const shifted = shiftedSolver((at) => f(t, at), y, h.mul(GAMMA), pattern);
    const [, [rate]] = pushForward(([time]) => [f(time, y)], [t], [onesLike(t)]);
    const drift = finite(orZeros(plainTangent(rate), y.type)).mul(h);
    const stages: Tensor[] = [];
    for (const [i, node] of NODES.entries()) {
      const slope = i === 0 ? first : f(t.add(length.mul(node)), y.add(weighted(POINTS[i], stages)));
      const driven = weighted([1, BY_TIME[i]], [slope, drift]).mul(h);
      stages.push(shifted(weighted([1, ...COUPLINGS[i]], [driven, ...stages]).mul(GAMMA)));
    }
    const curve = [POINTS[6], ...CURVE].map((weights) => weighted(weights, stages));
    // On a stiff problem the ends of a long step can be right and the curve between them wrong, so that is checked too.
    const defects = CHECKED.map((share) => {
      const slope = f(t.add(length.mul(share)), interpolate(y, curve, onesLike(h).mul(share)));
      const ofCurve = weighted([1, 1 - 2 * share, share * (2 - 3 * share)], curve);
      return shifted(slope.mul(h).sub(ofCurve).mul(GAMMA));
    });
    const end = y.add(curve[0]);
    return { y: end, slope: f(t.add(length), end), errors: [stages[5], ...defects], curve };
  },
});
