// Recovers a pendulum's stiffness and damping from noisy angles, by differentiating through a Runge-Kutta solver.
import { jit, random, scan, stack, tensor, valueAndGrad } from "cotangent";
import { adam, applyUpdates } from "cotangent/optim";

const dtype = "float64";
const [STEPS, DT] = [200, 0.025];

function angles({ stiffness, damping }) {
  const slope = (y) => stack([y.slice(1), y.slice(0).sin().mul(stiffness).add(y.slice(1).mul(damping)).neg()]);
  const step = (y) => {
    const k1 = slope(y);
    const k2 = slope(y.add(k1.mul(DT / 2)));
    const k3 = slope(y.add(k2.mul(DT / 2)));
    const k4 = slope(y.add(k3.mul(DT)));
    const next = y.add(
      k1
        .add(k2.add(k3).mul(2))
        .add(k4)
        .mul(DT / 6),
    );
    return [next, next.slice(0)];
  };
  return scan(step, tensor([1, 0], { dtype }), null, { length: STEPS })[1];
}

const observed = angles({ stiffness: 2.5, damping: 0.3 }).add(
  random.normal(random.key(0), [STEPS], { dtype }).mul(0.01),
);
const loss = (params) => angles(params).sub(observed).square().mean();

const optimiser = adam(0.03);
const step = jit((params, state) => {
  const [value, gradients] = valueAndGrad(loss)(params);
  const [updates, nextState] = optimiser.update(gradients, state, params);
  return [applyUpdates(params, updates), nextState, value];
});

let params = { stiffness: tensor(1.5), damping: tensor(1) };
let state = optimiser.init(params);
for (let i = 1; i <= 400; i++) {
  const [nextParams, nextState, value] = step(params, state);
  [params, state] = [nextParams, nextState];
  if (i % 100 === 0) console.log(`step ${i}: loss ${value.item().toExponential(2)}`);
}
console.log(`stiffness ${params.stiffness.item().toFixed(3)} (true 2.5)`);
console.log(`damping ${params.damping.item().toFixed(3)} (true 0.3)`);
