// The eleven problems of the GradBench suite, on made-up inputs. gradbench.py has the same for JAX.
import {
  arange,
  concat,
  cond,
  eye,
  grad,
  jacfwd,
  jacrev,
  jvp,
  linspace,
  scan,
  stack,
  sub,
  tensor,
  vmap,
  where,
  whileLoop,
} from "../../dist/index.js";
import { filled, noise, picks, range, unit, wave } from "./inputs.js";

const F64 = { dtype: "float64" };
const vector = (...values) => tensor(values, F64);

const cross = (a, b) =>
  a
    .roll(-1, -1)
    .mul(b.roll(1, -1))
    .sub(a.roll(1, -1).mul(b.roll(-1, -1)));

/** Turns `point` about the direction of `axis`, by the length of `axis`. */
function rotate(axis, point) {
  const squared = axis.square().sum();
  const turning = squared.greater(0);
  const angle = where(turning, squared, 1).sqrt();
  const k = axis.div(angle);
  const along = k.mul(k.mul(point).sum(-1, { keepDims: true }));
  const turned = along.add(point.sub(along).mul(angle.cos())).add(cross(k, point).mul(angle.sin()));
  return where(turning, turned, point.add(cross(axis, point)));
}

const gradientBy = { f: jacfwd, r: grad };

/** Gradient descent whose rate doubles after ten good steps and halves after a bad one. */
function descend(f, mode, start) {
  const slope = gradientBy[mode](f);
  const length = (v) => v.square().sum().sqrt();
  const moving = ({ g, rate }) =>
    length(g)
      .greater(1e-5)
      .logicalAnd(length(g.mul(rate)).greater(1e-5));
  const step = (s) => {
    const x = s.x.sub(s.g.mul(s.rate));
    const value = f(x);
    const accept = () => {
      const tenth = s.streak.equal(9);
      return {
        x,
        value,
        g: slope(x),
        rate: where(tenth, s.rate.mul(2), s.rate),
        streak: where(tenth, 0, s.streak.add(1)),
      };
    };
    return cond(value.less(s.value), accept, () => ({ ...s, rate: s.rate.div(2), streak: s.streak.mul(0) }));
  };
  const init = {
    x: start,
    value: f(start),
    g: slope(start),
    rate: tensor(1e-5, F64),
    streak: tensor(0, { dtype: "int32" }),
  };
  return whileLoop(moving, step, init).x;
}

const particle = ([outer, inner]) => ({
  inputs: () => [vector(0)],
  f(w0) {
    const dt = 0.1;
    const miss = (w) => {
      const charges = stack([concat([vector(10), sub(10, w)]), vector(10, 0)]);
      const field = gradientBy[inner]((x) => x.sub(charges).square().sum(1).rsqrt().sum());
      const [x, v] = whileLoop(
        ([x, v]) => x.add(v.mul(dt)).slice(1).greater(0),
        ([x, v]) => [x.add(v.mul(dt)), v.sub(field(x).mul(dt))],
        [vector(0, 8), vector(0.75, 0)],
      );
      return x
        .slice(0)
        .sub(v.slice(0).mul(x.slice(1)).div(v.slice(1)))
        .square();
    };
    return descend(miss, outer, w0);
  },
});

const saddle = ([outer, inner]) => ({
  inputs: () => [vector(1, 1)],
  f(start) {
    const payoff = (x, y) => x.square().sum().sub(y.square().sum());
    const reply = (x, mode) => descend((y) => payoff(x, y).neg(), mode, start);
    const x = descend((x) => payoff(x, reply(x, inner)), outer, start);
    return [x, reply(x, outer)];
  },
});

/** The columns that each minor of an expansion takes its factors from, for each row from the last up. */
function expansionColumns(ell) {
  const levels = [];
  for (let minors = [range(ell)]; minors[0].length > 0; ) {
    levels.unshift(tensor(Int32Array.from(minors.flat()), { shape: [minors.length, minors[0].length] }));
    minors = minors.flatMap((columns) => columns.map((_, j) => columns.toSpliced(j, 1)));
  }
  return levels;
}

/** A rotation by `angles` about one coordinate axis, for each bone, in homogeneous coordinates. */
function turns(angles, axis) {
  const [a, b] = [(axis + 1) % 3, (axis + 2) % 3];
  const pattern = (at) => filled([4, 4], (i) => Number(at(i >> 2, i & 3)));
  const plane = pattern((i, j) => i === j && (i === a || i === b));
  const skew = pattern((i, j) => (i === b && j === a) - (i === a && j === b));
  const angle = angles.reshape([-1, 1, 1]);
  return pattern((i, j) => i === j)
    .sub(plane)
    .add(plane.mul(angle.cos()))
    .add(skew.mul(angle.sin()));
}

/** A wrist, five fingers of four bones, and a forearm. The first bone of a finger is fixed, and the second has two angles. */
const BONES = 22;
const parentOf = (bone) => (bone % 4 === 1 ? 0 : bone - 1);
const jointOf = (bone) => (bone === 0 || bone === BONES - 1 ? 0 : (bone - 1) % 4);
/** Indices into the 26 parameters followed by a zero. */
const bendOf = (bone) =>
  jointOf(bone) === 0 ? 26 : 6 + 4 * ((bone - 1) >> 2) + (jointOf(bone) === 1 ? 0 : jointOf(bone));
const spreadOf = (bone) => (jointOf(bone) === 1 ? bendOf(bone) + 1 : 26);

/** @type {Record<string, import("./run-one.js").Program>} */
export const GRADBENCH = {
  // Bundle adjustment: each observation's 2x11, 2x3 and 2x1 blocks, and the slope of its weight's penalty. Size of ba4.
  ba: {
    inputs: (n = 372, m = 47423, p = 204472) => {
      const camera = [-0.7, -1.1, -0.8, 35, 40, 54, 420, 6, -8, 0.09, 0.003];
      return [
        filled([n, 11], (i) => camera[i % 11] * (1 + 0.05 * noise(1, i))),
        wave(2, [m, 3], 2, 4),
        unit(3, [p]),
        wave(4, [p, 2], 300, 500),
        filled([p], (i) => i % n, "int32"),
        filled([p], (i) => i % m, "int32"),
      ];
    },
    f(cameras, points, weights, features, cameraOf, pointOf) {
      const residual = (camera, point, weight, feature) => {
        const [axis, centre, focal, principal, k1, k2] = camera.split([3, 6, 7, 9, 10]);
        const seen = rotate(axis, point.sub(centre));
        const flat = seen.slice([0, 2]).div(seen.slice(2));
        const r2 = flat.square().sum();
        const distortion = k2.mul(r2).add(k1).mul(r2).add(1);
        return flat.mul(distortion).mul(focal).add(principal).sub(feature).mul(weight);
      };
      const blocks = vmap(jacrev(residual, { argnums: [0, 1, 2] }));
      const penalty = vmap(grad((w) => sub(1, w.square())));
      return [...blocks(cameras.take(cameraOf, 0), points.take(pointOf, 0), weights, features), penalty(weights)];
    },
  },

  // Gradient and Hessian diagonal of the k-means cost. k=100, n=10000, d=16.
  kmeans: {
    inputs: (k = 100, n = 10000, d = 16) => {
      const points = unit(1, [n, d]);
      return [points.slice([n - k, null]), points];
    },
    f(centroids, points) {
      const cost = (at) => vmap((point) => at.sub(point).square().sum(1).min())(points).sum();
      return jvp(grad(cost), [centroids], [centroids.onesLike()]);
    },
  },

  // Gradient of log-sum-exp, from its parts as the eval asks. n=160000.
  lse: {
    inputs: (n = 160000) => [unit(1, [n])],
    f: grad((x) => {
      const top = x.max();
      return x.sub(top).exp().sum().log().add(top);
    }),
  },

  // Gradient of the last component after Runge-Kutta steps. n=10000, s=10.
  // GradBench starts at y=0, where the whole gradient is 0 once n > 4s. Starting elsewhere is the same work, and can be checked.
  ode: {
    inputs: (n = 10000) => [unit(1, [n]), unit(2, [n])],
    f: grad((x, y0, steps = 10) => {
      const h = 2 / steps;
      const rate = (y) => x.mul(y.slice([0, -1]).pad([[1, 0]], 1));
      const step = (y) => {
        const k1 = rate(y);
        const k2 = rate(y.add(k1.mul(h / 2)));
        const k3 = rate(y.add(k2.mul(h / 2)));
        const k4 = rate(y.add(k3.mul(h)));
        return [
          y.add(
            k1
              .add(k2.add(k3).mul(2))
              .add(k4)
              .mul(h / 6),
          ),
          null,
        ];
      };
      return scan(step, y0, null, { length: steps })[0].slice(-1);
    }),
  },

  // Nested derivatives in loops of unknown length. The letters are the outer and the inner mode.
  particle: particle("fr"),
  saddle: saddle("fr"),

  // Gradient of a Gaussian mixture's log posterior, under a Wishart prior. d=20, k=25, n=1000.
  gmm: {
    inputs: (d = 20, k = 25, n = 1000) => [
      wave(1, [k]),
      unit(2, [k, d]),
      wave(3, [k, d], 0.5),
      wave(4, [k, (d * (d - 1)) / 2], 0.5),
      wave(5, [n, d]),
    ],
    f: grad(
      (alphas, means, logDiagonals, lowers, x) => {
        const [n, d] = x.shape;
        const places = range(d).map((i) => range(d).map((j) => (i > j ? (i * (i - 1)) / 2 + j : 0)));
        const factors = lowers
          .take(places, 1)
          .tril(-1)
          .add(eye(d, F64).mul(logDiagonals.exp().expandDims(1)));
        const whitened = x.sub(means.expandDims(1)).matmul(factors.transpose([0, 2, 1]));
        const scores = alphas.add(logDiagonals.sum(1)).expandDims(1).sub(whitened.square().sum(2).mul(0.5));
        return scores.logSumExp(0).sum().sub(alphas.logSumExp().mul(n)).add(factors.square().sum().mul(0.5));
      },
      { argnums: [0, 1, 2, 3] },
    ),
  },

  // Gradient of the loss of an LSTM with diagonal weights. l=4 layers, c=1024 characters of 14 bits.
  lstm: {
    inputs: (l = 4, c = 1024, b = 14) => [
      unit(1, [l, 2, 4, b]),
      unit(2, [3, b]),
      unit(3, [l, 2, b]),
      unit(4, [c, b]).round(),
    ],
    f: grad(
      (main, extra, start, sequence) => {
        const step = (state, [input, next]) => {
          let x = input.mul(extra.slice(0));
          const layers = state.map(([hidden, cell], layer) => {
            const gate = (k, source) => source.mul(main.slice(layer, 0, k)).add(main.slice(layer, 1, k));
            const kept = cell.mul(gate(0, x).sigmoid()).add(gate(1, hidden).sigmoid().mul(gate(3, hidden).tanh()));
            x = gate(2, x).sigmoid().mul(kept.tanh());
            return [x, kept];
          });
          const y = x.mul(extra.slice(1)).add(extra.slice(2));
          return [layers, next.mul(y.sub(y.exp().sum().add(2).log())).sum()];
        };
        const init = range(start.shape[0]).map((layer) => [start.slice(layer, 0), start.slice(layer, 1)]);
        const [, scores] = scan(step, init, [sequence.slice([0, -1]), sequence.slice([1, null])]);
        return scores.mean().div(-sequence.shape[1]);
      },
      { argnums: [0, 1] },
    ),
  },

  // Gradient of the squared error of a polynomial that is to fit the sign function. n=16392, m=128.
  llsq: {
    inputs: (n = 16392, m = 128) => [unit(1, [m]), linspace(-1, 1, n, F64)],
    f: grad((x, t) =>
      t
        .sign()
        .sub(t.expandDims(1).pow(arange(x.size, F64)).matmul(x))
        .square()
        .sum()
        .mul(0.5),
    ),
  },

  // Gradient of a determinant by expansion by minors, all those of one size at once. ell=9.
  det: {
    inputs: (ell = 9) => [wave(1, [ell, ell]), expansionColumns(ell)],
    f: grad((a, levels) =>
      levels
        .reduce((minors, columns, level) => {
          const terms = a
            .slice(-1 - level)
            .take(columns)
            .mul(vector(...range(level + 1).map((j) => (-1) ** j)));
          return (minors ? terms.mul(minors.reshape(columns.shape)) : terms).sum(1);
        }, null)
        .sum(),
    ),
  },

  // Hand tracking: the Jacobian of the residuals by the pose, and by each point's place on its triangle. 544 vertices, 192 points.
  ht: {
    inputs: (m = 544, n = 192) => [
      wave(1, [26], 0.5),
      unit(2, [n, 2]).mul(0.5),
      {
        relatives: wave(3, [BONES, 4, 4], 0.1).add(eye(4, F64)),
        inverses: wave(4, [BONES, 4, 4], 0.1).add(eye(4, F64)),
        positions: wave(5, [m, 4]),
        weights: unit(6, [m, BONES]).div(BONES),
        corners: picks([n, 3], m),
        points: wave(7, [n, 3]),
      },
    ],
    f(pose, places, { relatives, inverses, positions, weights, corners, points }) {
      const residuals = (theta, us) => {
        const angles = theta.pad([[0, 1]]);
        const local = relatives.matmul(
          turns(angles.take(range(BONES).map(spreadOf)), 2).matmul(turns(angles.take(range(BONES).map(bendOf)), 0)),
        );
        const absolute = [local.slice(0)];
        for (let bone = 1; bone < BONES; bone++) absolute.push(absolute[parentOf(bone)].matmul(local.slice(bone)));
        const blended = weights.matmul(stack(absolute).matmul(inverses).slice(null, [0, 3]).reshape([BONES, 12]));
        const skinned = blended.reshape([-1, 3, 4]).mul(positions.expandDims(1)).sum(2);
        const vertices = rotate(theta.slice([0, 3]), skinned).add(theta.slice([3, 6]));
        const shares = concat([us, sub(1, us.sum(1, { keepDims: true }))], 1);
        return points.sub(vertices.take(corners).mul(shares.expandDims(2)).sum(1));
      };
      const along = (direction) => jvp((us) => residuals(pose, us), [places], [direction.broadcastTo(places.shape)])[1];
      return [jacfwd(residuals)(pose, places), vmap(along)(eye(2, F64))];
    },
  },
};
