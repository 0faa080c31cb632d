// Fits a Gaussian process to noisy samples by its marginal likelihood, differentiating through a Cholesky factorisation.
import { parseArgs } from "node:util";
import asciichart from "asciichart";
import { eye, jit, linalg, linspace, random, tensor, valueAndGrad } from "cotangent";
import { adam, applyUpdates } from "cotangent/optim";

const { values: flags } = parseArgs({
  options: { points: { type: "string", default: "60" }, steps: { type: "string", default: "300" } },
});
const [points, steps] = Object.entries({ points: flags.points, steps: flags.steps }).map(([name, text]) => {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  console.error(`--${name} is "${text}"; give a whole number, 1 or more`);
  return process.exit(1);
});

const dtype = "float64";
const NOISE = 0.2;
const truth = (x) => x.sin().add(x.mul(2.3).cos().mul(0.5));
const [placeKey, noiseKey] = random.split(random.key(0));
const x = random.uniform(placeKey, [points], { min: 0, max: 10, dtype });
const y = truth(x).add(random.normal(noiseKey, [points], { dtype }).mul(NOISE));

// The parameters are logarithms, which keeps the scales positive.
function covariance({ length, amplitude }, a, b) {
  const distances = a.expandDims(1).sub(b).div(length.exp());
  return distances.square().mul(-0.5).add(amplitude.mul(2)).exp();
}

/** The factor L of the observations' covariance, and L⁻¹ y. */
function whiten(params) {
  const factor = linalg.cholesky(covariance(params, x, x).add(eye(points, { dtype }).mul(params.noise.mul(2).exp())));
  return [factor, linalg.solveTriangular(factor, y, { lower: true })];
}

function negativeLogLikelihood(params) {
  const [factor, white] = whiten(params);
  const halfLogDet = factor.diagonal().log().sum();
  return halfLogDet.add(
    white
      .square()
      .sum()
      .add(points * Math.log(2 * Math.PI))
      .div(2),
  );
}

/** The mean and standard deviation of the function at `places`. */
function predict(params, places) {
  const [factor, white] = whiten(params);
  const weights = linalg.solveTriangular(factor, covariance(params, x, places), { lower: true });
  return [white.matmul(weights), params.amplitude.mul(2).exp().sub(weights.square().sum(0)).sqrt()];
}

const optimiser = adam(0.05);
const step = jit((params, state) => {
  const [value, gradients] = valueAndGrad(negativeLogLikelihood)(params);
  const [updates, nextState] = optimiser.update(gradients, state, params);
  return [applyUpdates(params, updates), nextState, value];
});

let params = { length: tensor(-1, { dtype }), amplitude: tensor(0, { dtype }), noise: tensor(0, { dtype }) };
let state = optimiser.init(params);
for (let i = 0; i < steps; i++) {
  const [nextParams, nextState, value] = step(params, state);
  [params, state] = [nextParams, nextState];
  if (i % 50 === 0) console.log(`step ${i}: negative log likelihood ${value.item().toFixed(3)}`);
}

const grid = linspace(0, 12, 73, { dtype });
const [mean, deviation] = predict(params, grid);
const curves = [mean.sub(deviation.mul(2)), mean.add(deviation.mul(2)), truth(grid), mean];
const colors = [asciichart.darkgray, asciichart.darkgray, asciichart.green, asciichart.blue];
console.log("\nThe fit (blue) ± 2 deviations (grey) and the truth (green), for x from 0 to 12. The data end at 10.");
console.log(
  `${asciichart.plot(
    curves.map((curve) => curve.toArray()),
    { height: 22, colors },
  )}\n`,
);

const observed = grid.lessEqual(10);
const error = mean.sub(truth(grid)).square().mul(observed).sum().div(observed.sum()).sqrt();
const [length, amplitude, noise] = [params.length, params.amplitude, params.noise].map((p) =>
  p.exp().item().toFixed(3),
);
console.log(`length scale ${length}, amplitude ${amplitude}, noise ${noise} (true ${NOISE})`);
console.log(`root mean square error ${error.item().toFixed(3)}`);
