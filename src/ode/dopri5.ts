/** The explicit pair of Dormand and Prince, of orders 5 and 4, with Shampine's interpolant of order 4. */

import { castLike, detach } from "../primitives/structural.js";
import { type Method, weighted } from "./method.js";

const NODES = [1 / 5, 3 / 10, 4 / 5, 8 / 9, 1, 1];
const STAGES = [
  [1 / 5],
  [3 / 40, 9 / 40],
  [44 / 45, -56 / 15, 32 / 9],
  [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729],
  [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656],
  [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
];
const ERROR = [71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40];
const BULGE = [
  -12715105075 / 11282082432,
  0,
  87487479700 / 32700410799,
  -10690763975 / 1880347072,
  701980252875 / 199316789632,
  -1453857185 / 822651844,
  69997945 / 29380423,
];

/** Steps are stable up to about 3.3 over the largest eigenvalue. Accurate ones are far shorter. */
const NEAR_UNSTABLE = 2;

export const dopri5: Method = {
  order: 5,
  mostGrowth: 10,
  curveTerms: 4,
  step(f, t, y, first, length) {
    const [h, slopes] = [castLike(length, y.type), [first]];
    const changes = STAGES.map((weights, i) => {
      const change = weighted(weights, slopes).mul(h);
      slopes.push(f(t.add(length.mul(NODES[i])), y.add(change)));
      return change;
    });
    const [change, slope] = [changes[5], slopes[6]];
    const bend = first.mul(h).sub(change);
    // The last two stages are at one time, so their quotient estimates the largest eigenvalue.
    const [rise, run] = [slope.sub(slopes[5]).mul(h), change.sub(changes[4])].map((x) => detach(x).abs().max());
    return {
      y: y.add(change),
      slope,
      errors: [weighted(ERROR, slopes).mul(h)],
      curve: [change, bend, change.sub(slope.mul(h)).sub(bend), weighted(BULGE, slopes).mul(h)],
      isStiff: rise.greater(run.mul(NEAR_UNSTABLE)),
    };
  },
};
