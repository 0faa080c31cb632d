// Variational inference for a hierarchical model of counts: failures of ten pumps (Gaver and O'Muircheartaigh, 1987).
// failures ~ Poisson(rate × hours), rate ~ Gamma(alpha, beta), alpha ~ Exponential(1), beta ~ Gamma(0.1, 1).
import {
  arange,
  concat,
  grad,
  jit,
  lgamma,
  quantile,
  random,
  scan,
  setDefaultFloat,
  stopGradient,
  sub,
  tensor,
  xlogy,
  zeros,
} from "cotangent";
import { adam, applyUpdates, cosineDecaySchedule } from "cotangent/optim";

setDefaultFloat("float64");
const failures = tensor([5, 1, 5, 14, 3, 19, 1, 1, 4, 22]);
const hours = tensor([94.32, 15.72, 62.88, 125.76, 5.24, 31.44, 1.048, 1.048, 2.096, 10.48]);
const [STEPS, DRAWS] = [2000, 32];

const logGammaDensity = (x, shape, rate) =>
  xlogy(shape, rate)
    .add(xlogy(sub(shape, 1), x))
    .sub(x.mul(rate))
    .sub(lgamma(shape));

/** `z` is `[draws, 12]`: alpha, beta, and the ten rates. */
function logJoint(z) {
  const [alpha, beta, rates] = z.split([1, 2], -1);
  const expected = rates.mul(hours);
  const terms = [
    logGammaDensity(alpha, 1, 1),
    logGammaDensity(beta, 0.1, 1),
    logGammaDensity(rates, alpha, beta),
    xlogy(failures, expected).sub(expected),
  ];
  return concat(terms, -1).sum(-1);
}

/** The guide is an independent gamma distribution for each unknown. Its draws are differentiable by its parameters. */
const shapeAndRate = ({ logShape, logMean }) => [logShape.exp(), logShape.sub(logMean).exp()];

function draw(key, guide, count) {
  const [shape, rate] = shapeAndRate(guide);
  return random.gamma(key, shape, [count, 12]).div(rate);
}

function negativeElbo(guide, key) {
  const z = draw(key, guide, DRAWS);
  // Leaving out the guide's own score, whose mean is 0, lowers the gradient's variance.
  return logGammaDensity(z, ...shapeAndRate(stopGradient(guide)))
    .sum(-1)
    .sub(logJoint(z))
    .mean();
}

const optimizer = adam(cosineDecaySchedule(0.05, STEPS));

function step([guide, state], index) {
  const [updates, next] = optimizer.update(grad(negativeElbo)(guide, random.foldIn(random.key(0), index)), state);
  return [[applyUpdates(guide, updates), next], null];
}

const start = { logShape: zeros([12]), logMean: zeros([12]) };
const [[fitted]] = jit((guide) => scan(step, [guide, optimizer.init(guide)], arange(STEPS, { dtype: "int32" })))(start);

const [low, high] = quantile(draw(random.key(1), fitted, 4000), [0.05, 0.95], 0).toArray();
for (const [i, mean] of fitted.logMean.exp().toArray().entries()) {
  const name = ["alpha", "beta"][i] ?? `rate ${i - 1}`;
  console.log(`mean of ${name}: ${mean.toFixed(3)}, with 90% between ${low[i].toFixed(3)} and ${high[i].toFixed(3)}`);
}
