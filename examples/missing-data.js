// Fits a network to a table with holes in it. The loss is the obvious `where`: NaN stays in the data, and out of the gradient.
import { jit, random, valueAndGrad, where, zeros } from "cotangent";
import { adam, applyUpdates } from "cotangent/optim";

const [ROWS, HIDDEN] = [400, 16];
const keys = random.split(random.key(0), 6);

const truth = (x) => x.slice(null, 0).sin().add(x.slice(null, 1).square().mul(0.5));
const withHoles = (key, values, share) => where(random.bernoulli(key, share, values.shape), Number.NaN, values);

const complete = random.uniform(keys[0], [ROWS, 2], { min: -2, max: 2 });
const measured = truth(complete).add(random.normal(keys[1], [ROWS], { std: 0.05 }));
const [x, y] = [withHoles(keys[2], complete, 0.1), withHoles(keys[3], measured, 0.2)];
const isKnown = x.isFinite().all(1).logicalAnd(y.isFinite());

const predict = (p, inputs) => inputs.matmul(p.w1).add(p.b1).tanh().matmul(p.w2).add(p.b2);
const loss = (p) => where(isKnown, predict(p, x).sub(y).square(), 0).sum().div(isKnown.sum());

const optimiser = adam(0.02);
const step = jit((params, state) => {
  const [value, gradients] = valueAndGrad(loss)(params);
  const [updates, nextState] = optimiser.update(gradients, state);
  return [applyUpdates(params, updates), nextState, value];
});

let params = {
  w1: random.normal(keys[4], [2, HIDDEN], { std: 0.5 }),
  b1: zeros([HIDDEN]),
  w2: random.normal(keys[5], [HIDDEN], { std: 0.25 }),
  b2: zeros([]),
};
let state = optimiser.init(params);
console.log(`${ROWS - isKnown.sum().item()} of ${ROWS} rows have a hole`);
for (let i = 1; i <= 2000; i++) {
  const [nextParams, nextState, value] = step(params, state);
  [params, state] = [nextParams, nextState];
  if (i % 500 === 0) console.log(`step ${i}: loss ${value.item().toExponential(2)}`);
}
const error = predict(params, complete).sub(truth(complete)).square().mean().sqrt();
console.log(`error on all rows ${error.item().toFixed(4)} (the noise is 0.05)`);
