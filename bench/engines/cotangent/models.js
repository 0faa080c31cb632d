import {
  attention,
  conv2d,
  crossEntropy,
  fft,
  fusedBatchNorm,
  gelu,
  grad,
  layerNorm,
  linalg,
  maxPool2d,
  scan,
  vmap,
} from "../../../dist/index.js";

/** @import { Tensor } from "../../../dist/index.js" */

/** @type {(x: Tensor, kernel: Tensor, scale: Tensor, offset: Tensor) => Tensor} */
function convolutionBlock(x, kernel, scale, offset) {
  const [normalized] = fusedBatchNorm(conv2d(x, kernel, { padding: "same" }), scale, offset);
  return maxPool2d(normalized.relu(), 2);
}

/** @type {Record<string, (params: Record<string, Tensor>, data: Record<string, Tensor>, sizes: Record<string, number>) => Tensor>} */
export const MODELS = {
  mlp(p, { x, labels }) {
    const hidden = x.matmul(p.w1).add(p.b1).relu().matmul(p.w2).add(p.b2).relu();
    return crossEntropy(hidden.matmul(p.w3).add(p.b3), labels).mean();
  },

  cnn(p, { x, labels }, { batch }) {
    const first = convolutionBlock(x, p.kernel1, p.scale1, p.offset1);
    const second = convolutionBlock(first, p.kernel2, p.scale2, p.offset2);
    return crossEntropy(second.reshape([batch, -1]).matmul(p.w).add(p.b), labels).mean();
  },

  transformer(p, { x }, { batch, tokens, heads, headWidth }) {
    const normalized = layerNorm(x, p.scale1, p.offset1);
    const [q, k, v] = [p.query, p.key, p.value].map((w) =>
      normalized.matmul(w).reshape([batch, tokens, heads, headWidth]).transpose([0, 2, 1, 3]),
    );
    const mixed = attention(q, k, v, { causal: true }).transpose([0, 2, 1, 3]).reshape(x.shape);
    const attended = x.add(mixed.matmul(p.output));
    const hidden = gelu(layerNorm(attended, p.scale2, p.offset2).matmul(p.up));
    return attended.add(hidden.matmul(p.down)).square().mean();
  },

  elementwise: ({ x }) => x.tanh().mul(x.sigmoid()).add(x.square().log1p()).mean(),

  pinn(p, { x }) {
    /** @param {Tensor} point */
    const u = (point) => point.mul(p.w1).add(p.b1).tanh().matmul(p.w2).add(p.b2).tanh().matmul(p.w3).sum();
    return vmap(grad(grad(u)))(x)
      .add(x.sin())
      .square()
      .mean();
  },

  logistic({ w }, { x, y }) {
    const logits = x.matmul(w);
    return y.mul(logits).sub(logits.softplus()).sum().sub(w.square().sum().mul(0.5));
  },

  ode(p, _, { steps, duration }) {
    const dt = duration / steps;
    /** @param {Tensor[]} state */
    const step = ([angle, velocity]) => {
      const next = velocity.sub(angle.sin().mul(p.stiffness).mul(dt));
      return [[angle.add(next.mul(dt)), next], null];
    };
    const [[angle, velocity]] = scan(step, [p.angle, p.velocity], null, { length: steps });
    return angle.square().add(velocity.square()).sum();
  },

  eager({ x }, _, { rounds }) {
    const [rate, decay] = [1 / rounds, 1 - 0.5 / rounds];
    for (let i = 0; i < rounds; i++) x = x.sin().mul(rate).add(x).mul(decay);
    return x;
  },

  matmul: ({ a, b }) => a.matmul(b),
  cholesky: ({ a }) => linalg.cholesky(a),
  solve: ({ a, b }) => linalg.solve(a, b),
  fft: ({ x }) => fft.fft(x),
};
