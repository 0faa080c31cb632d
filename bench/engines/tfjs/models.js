import * as tf from "@tensorflow/tfjs";

/** @type {(x: any, weights: any, bias: any, activation?: "relu") => tf.Tensor} */
const dense = (x, weights, bias, activation) => tf.fused.matMul({ a: x, b: weights, bias, activation });

/** @type {(logits: tf.Tensor, labels: tf.Tensor) => tf.Tensor} */
const meanCrossEntropy = (logits, labels) => tf.losses.softmaxCrossEntropy(tf.oneHot(labels, logits.shape[1]), logits);

/** @type {(x: tf.Tensor, axes: number[], scale: tf.Tensor, offset: tf.Tensor) => any} */
function normalize(x, axes, scale, offset) {
  const centred = x.sub(x.mean(axes, true));
  return centred.mul(centred.square().mean(axes, true).add(1e-5).rsqrt()).mul(scale).add(offset);
}

/** @type {(x: any, kernel: any, scale: tf.Tensor, offset: tf.Tensor) => tf.Tensor} */
const convolutionBlock = (x, kernel, scale, offset) =>
  tf.maxPool(normalize(tf.conv2d(x, kernel, 1, "same"), [0, 1, 2], scale, offset).relu(), 2, 2, "valid");

/** @type {(x: tf.Tensor) => tf.Tensor} */
const gelu = (x) => x.mul(x.mul(Math.SQRT1_2).erf().add(1)).mul(0.5);

/** @type {Record<string, (params: Record<string, tf.Tensor>, data: Record<string, tf.Tensor>, sizes: Record<string, number>) => tf.Tensor>} */
export const MODELS = {
  mlp: (p, { x, labels }) =>
    meanCrossEntropy(dense(dense(dense(x, p.w1, p.b1, "relu"), p.w2, p.b2, "relu"), p.w3, p.b3), labels),

  cnn(p, { x, labels }, { batch }) {
    const first = convolutionBlock(x, p.kernel1, p.scale1, p.offset1);
    const second = convolutionBlock(first, p.kernel2, p.scale2, p.offset2);
    return meanCrossEntropy(dense(second.reshape([batch, -1]), p.w, p.b), labels);
  },

  transformer(p, data, { batch, tokens, heads, headWidth }) {
    const x = data.x.reshape([batch * tokens, -1]);
    const normalized = normalize(x, [1], p.scale1, p.offset1);
    const [q, k, v] = [p.query, p.key, p.value].map((w) =>
      normalized.matMul(w).reshape([batch, tokens, heads, headWidth]).transpose([0, 2, 1, 3]),
    );
    const positions = tf.range(0, tokens);
    const mask = positions.greater(positions.expandDims(1)).cast("float32").mul(-1e9);
    const scores = q
      .matMul(k, false, true)
      .mul(headWidth ** -0.5)
      .add(mask);
    const mixed = scores.softmax().matMul(v).transpose([0, 2, 1, 3]).reshape(x.shape);
    const attended = x.add(mixed.matMul(p.output));
    const hidden = gelu(normalize(attended, [1], p.scale2, p.offset2).matMul(p.up));
    return attended.add(hidden.matMul(p.down)).square().mean();
  },

  elementwise: ({ x }) => x.tanh().mul(x.sigmoid()).add(x.square().log1p()).mean(),

  pinn(p, { x }) {
    // It has no vmap. The points are independent, so the gradient of their sum holds each one's derivative.
    /** @param {tf.Tensor} points */
    const u = (points) =>
      points.expandDims(1).mul(p.w1).add(p.b1).tanh().matMul(p.w2).add(p.b2).tanh().matMul(p.w3).sum();
    return tf
      .grad((points) => tf.grad(u)(points).sum())(x)
      .add(x.sin())
      .square()
      .mean();
  },

  logistic({ w }, { x, y }) {
    const logits = x.dot(w);
    return y.mul(logits).sub(logits.softplus()).sum().sub(w.square().sum().mul(0.5));
  },

  ode({ angle, velocity, stiffness }, _, { steps, duration }) {
    const dt = tf.scalar(duration / steps);
    const pull = stiffness.mul(dt);
    for (let i = 0; i < steps; i++) {
      velocity = velocity.sub(angle.sin().mul(pull));
      angle = angle.add(velocity.mul(dt));
    }
    return angle.square().add(velocity.square()).sum();
  },

  eager({ x }, _, { rounds }) {
    const [rate, decay] = [tf.scalar(1 / rounds), tf.scalar(1 - 0.5 / rounds)];
    for (let i = 0; i < rounds; i++) x = x.sin().mul(rate).add(x).mul(decay);
    return x;
  },

  matmul: ({ a, b }) => a.matMul(b),
  fft: ({ x }) => tf.spectral.fft(x),
};
