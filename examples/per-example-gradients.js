// One gradient for each example in one pass, clipped before averaging as in differentially private training.
import { grad, jit, maximum, random, vmap } from "cotangent";

const [inputKey, weightKey] = random.split(random.key(1));
const inputs = random.normal(inputKey, [200, 5]);
const truth = random.normal(weightKey, [5]);
// The first example is an outlier, and would dominate a plain gradient.
const targets = inputs.matmul(truth).scatterAdd([0], 1000);

const loss = (w, x, y) => x.matmul(w).sub(y).square();
const perExample = vmap(grad(loss), { inAxes: [null, 0, 0] });

const errorWithLimit = (limit) => {
  const step = jit((w) => {
    const gradients = perExample(w, inputs, targets);
    const excess = maximum(gradients.norm(1, { keepDims: true }).div(limit), 1);
    return w.sub(gradients.div(excess).mean(0).mul(0.1));
  });
  let w = truth.zerosLike();
  for (let i = 0; i < 500; i++) w = step(w);
  return w.sub(truth).norm().item();
};

console.log(`per-example gradients have shape [${perExample(truth, inputs, targets).shape.join(", ")}]`);
console.log(`error without clipping ${errorWithLimit(Infinity).toFixed(4)}`);
console.log(`error with clipping ${errorWithLimit(1).toFixed(4)}`);
