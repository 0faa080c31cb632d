// A physics-informed network: learns u with u'' = -sin x and u(0) = u(pi) = 0 from the equation alone. The solution is sin x.
import { grad, jit, linspace, random, valueAndGrad, vmap } from "cotangent";
import { adam, applyUpdates } from "cotangent/optim";

const WIDTH = 16;
const keys = random.split(random.key(0), 4);
let params = {
  w1: random.normal(keys[0], [WIDTH]).mul(0.5),
  b1: random.normal(keys[1], [WIDTH]).mul(0.5),
  w2: random.normal(keys[2], [WIDTH, WIDTH]).div(Math.sqrt(WIDTH)),
  w3: random.normal(keys[3], [WIDTH]).div(WIDTH),
};

// The factor x (pi - x) makes the boundary conditions hold for any weights.
const solution = (p) => (x) =>
  x.mul(p.w1).add(p.b1).tanh().matmul(p.w2).tanh().matmul(p.w3).mul(x).mul(x.neg().add(Math.PI));
const points = linspace(0, Math.PI, 64);
const residual = (p) =>
  vmap(grad(grad(solution(p))))(points)
    .add(points.sin())
    .square()
    .mean();

const optimiser = adam(3e-3);
const step = jit((p, state) => {
  const [value, gradients] = valueAndGrad(residual)(p);
  const [updates, nextState] = optimiser.update(gradients, state, p);
  return [applyUpdates(p, updates), nextState, value];
});

let state = optimiser.init(params);
for (let i = 1; i <= 2000; i++) {
  const [nextParams, nextState, value] = step(params, state);
  [params, state] = [nextParams, nextState];
  if (i % 500 === 0) console.log(`step ${i}: residual ${value.item().toExponential(2)}`);
}

const grid = linspace(0, Math.PI, 201);
console.log(
  `largest error against sin x ${vmap(solution(params))(grid).sub(grid.sin()).abs().max().item().toExponential(1)}`,
);
