// jax-js moves its arguments: every use of an array but the last takes `.ref`.

import { grad, jit, lax, nn, numpy as np, tree, vmap } from "@jax-js/jax";

/** @type {(logits: np.Array, labels: np.Array) => np.Array} */
const meanCrossEntropy = (logits, labels) => {
  const [batch, classCount] = logits.shape;
  return nn
    .logSoftmax(logits)
    .mul(nn.oneHot(labels, classCount))
    .sum()
    .mul(-1 / batch);
};

/** Channels come first, as its convolution wants. @type {(x: np.Array, kernel: np.Array, scale: np.Array, offset: np.Array) => np.Array} */
function convolutionBlock(x, kernel, scale, offset) {
  const convolved = lax.conv(x, kernel.transpose([3, 2, 0, 1]), [1, 1], "SAME");
  const normalized = nn
    .standardize(convolved, [0, 2, 3])
    .mul(scale.reshape([-1, 1, 1]))
    .add(offset.reshape([-1, 1, 1]));
  return lax.reduceWindow(nn.relu(normalized), np.max, [2, 2], [2, 2]);
}

/** One pendulum step. Without a `jit` of its own, a thousand of them overflow the stack. */
const swing = jit(
  /** @type {(state: np.Array[], stiffness: np.Array, dt: number) => np.Array[]} */
  ([angle, velocity], stiffness, dt) => {
    const next = velocity.sub(np.sin(angle.ref).mul(stiffness).mul(dt));
    return [angle.add(next.ref.mul(dt)), next];
  },
  { staticArgnums: [2] },
);

/** @type {Record<string, (params: Record<string, any>, data: Record<string, np.Array>, sizes: Record<string, number>) => any>} */
export const MODELS = {
  mlp(p, { x, labels }) {
    const first = nn.relu(np.matmul(x, p.w1).add(p.b1));
    const second = nn.relu(np.matmul(first, p.w2).add(p.b2));
    return meanCrossEntropy(np.matmul(second, p.w3).add(p.b3), labels);
  },

  cnn(p, { x, labels }, { batch }) {
    const first = convolutionBlock(x.transpose([0, 3, 1, 2]), p.kernel1, p.scale1, p.offset1);
    const second = convolutionBlock(first, p.kernel2, p.scale2, p.offset2);
    return meanCrossEntropy(np.matmul(second.transpose([0, 2, 3, 1]).reshape([batch, -1]), p.w).add(p.b), labels);
  },

  transformer(p, data, { batch, tokens, heads, headWidth }) {
    const x = data.x.reshape([batch * tokens, -1]);
    const normalized = nn.standardize(x.ref).mul(p.scale1).add(p.offset1);
    const [q, k, v] = [p.query, p.key, p.value].map((w) =>
      np.matmul(normalized.ref, w).reshape([batch, tokens, heads, headWidth]),
    );
    normalized.dispose();
    const mixed = nn.dotProductAttention(q, k, v, { isCausal: true }).reshape(x.shape);
    const attended = x.add(np.matmul(mixed, p.output));
    const widened = np.matmul(nn.standardize(attended.ref).mul(p.scale2).add(p.offset2), p.up);
    return np.square(attended.add(np.matmul(nn.gelu(widened, { approximate: false }), p.down))).mean();
  },

  elementwise: ({ x }) =>
    np
      .tanh(x.ref)
      .mul(nn.sigmoid(x.ref))
      .add(np.log1p(np.square(x)))
      .mean(),

  pinn(p, { x }) {
    /** @param {np.Array} point */
    const u = (point) => {
      const first = np.tanh(point.mul(p.w1.ref).add(p.b1.ref));
      return np.matmul(np.tanh(np.matmul(first, p.w2.ref).add(p.b2.ref)), p.w3.ref).sum();
    };
    const secondDerivative = vmap(grad(grad(u)))(x.ref);
    tree.dispose(p);
    return np.square(secondDerivative.add(np.sin(x))).mean();
  },

  logistic({ w }, { x, y }) {
    const logits = np.dot(x, w.ref);
    return y.mul(logits.ref).sub(nn.softplus(logits)).sum().sub(np.square(w).sum().mul(0.5));
  },

  // It has no `scan`. Unrolling is slow to compile, but runs many times faster than a loop outside `jit`.
  ode(p, _, { steps, duration }) {
    let state = [p.angle, p.velocity];
    for (let i = 0; i < steps; i++) state = swing(state, p.stiffness.ref, duration / steps);
    p.stiffness.dispose();
    return np.square(state[0]).add(np.square(state[1])).sum();
  },

  eager({ x }, _, { rounds }) {
    const [rate, decay] = [1 / rounds, 1 - 0.5 / rounds];
    for (let i = 0; i < rounds; i++) x = np.sin(x.ref).mul(rate).add(x).mul(decay);
    return x;
  },

  matmul: ({ a, b }) => np.matmul(a, b),
  cholesky: ({ a }) => np.linalg.cholesky(a),
  solve: ({ a, b }) => np.linalg.solve(a, b),
  fft: ({ x }) => np.fft.fft(x),
};
