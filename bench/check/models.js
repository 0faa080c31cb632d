import {
  add,
  batchNorm,
  causalAttention,
  convolve,
  dot,
  gelu,
  layerNorm,
  matmul,
  maxPool,
  mean,
  meanCrossEntropy,
  relu,
  sum,
} from "./layers.js";
import { cholesky, fft, solve } from "./routines.js";

/** @typedef {Record<string, Float64Array>} Arrays */

/**
 * Each workload's value in plain float64 JavaScript, with no automatic differentiation.
 * @type {Record<string, (params: Arrays, data: Arrays, sizes: Record<string, number>) => number | Float64Array>}
 */
export const MODELS = {
  mlp(p, { x, labels }, { features, hidden1, hidden2 }) {
    const first = relu(add(matmul(x, p.w1, features), p.b1));
    const second = relu(add(matmul(first, p.w2, hidden1), p.b2));
    return meanCrossEntropy(add(matmul(second, p.w3, hidden2), p.b3), labels);
  },

  cnn(p, { x, labels }, { batch, side, channels1, channels2 }) {
    const first = relu(batchNorm(convolve(x, p.kernel1, side, 1), p.scale1, p.offset1));
    const pooled = maxPool(first, side, channels1);
    const second = relu(batchNorm(convolve(pooled, p.kernel2, side >> 1, channels1), p.scale2, p.offset2));
    const features = maxPool(second, side >> 1, channels2);
    return meanCrossEntropy(add(matmul(features, p.w, features.length / batch), p.b), labels);
  },

  transformer(p, { x }, sizes) {
    const width = sizes.heads * sizes.headWidth;
    const normalized = layerNorm(x, p.scale1, p.offset1);
    const [q, k, v] = [p.query, p.key, p.value].map((w) => matmul(normalized, w, width));
    const attended = add(x, matmul(causalAttention(q, k, v, sizes), p.output, width));
    const hidden = matmul(layerNorm(attended, p.scale2, p.offset2), p.up, width).map(gelu);
    const y = add(attended, matmul(hidden, p.down, 4 * width));
    return dot(y, y) / y.length;
  },

  elementwise: (p) => mean(p.x.map((x) => Math.tanh(x) / (1 + Math.exp(-x)) + Math.log1p(x * x))),

  pinn(p, { x }, { hidden }) {
    /** Carries a value and its first two derivatives through tanh. @type {(z: Float64Array[]) => Float64Array[]} */
    const tanhJet = ([z, slope, curvature]) => {
      const y = z.map(Math.tanh);
      return [
        y,
        y.map((t, i) => (1 - t * t) * slope[i]),
        y.map((t, i) => (1 - t * t) * (curvature[i] - 2 * t * slope[i] ** 2)),
      ];
    };
    const zeros = new Float64Array(x.length * hidden);
    const first = tanhJet([add(matmul(x, p.w1, 1), p.b1), add(zeros, p.w1), zeros]);
    const [z, slope, curvature] = first.map((part) => matmul(part, p.w2, hidden));
    const secondDerivative = matmul(tanhJet([add(z, p.b2), slope, curvature])[2], p.w3, hidden);
    return mean(secondDerivative.map((u, i) => (u + Math.sin(x[i])) ** 2));
  },

  logistic: ({ w }, { x, y }) =>
    sum(matmul(x, w, w.length).map((z, i) => y[i] * z - Math.log1p(Math.exp(z)))) - dot(w, w) / 2,

  ode(p, _, { steps, duration }) {
    const dt = duration / steps;
    const [angle, velocity] = [p.angle.slice(), p.velocity.slice()];
    for (let step = 0; step < steps; step++) {
      for (let i = 0; i < angle.length; i++) {
        velocity[i] -= Math.sin(angle[i]) * p.stiffness[i] * dt;
        angle[i] += velocity[i] * dt;
      }
    }
    return dot(angle, angle) + dot(velocity, velocity);
  },

  eager(p, _, { rounds }) {
    let [x] = p.x;
    for (let i = 0; i < rounds; i++) x = (Math.sin(x) / rounds + x) * (1 - 0.5 / rounds);
    return x;
  },

  cholesky: ({ a }, _, { n }) => cholesky(a, n),
  solve: ({ a, b }) => solve(a, b),
  fft: ({ x }) => fft(x),
};
