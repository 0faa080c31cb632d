/**
 * Pure random numbers: a draw is a function of its key, so it works under every transform.
 * @module
 */

export { normal, uniform } from "./continuous.js";
export { choice, poisson } from "./counts.js";
export { bernoulli, categorical, permutation, randint } from "./discrete.js";
export { beta, dirichlet, gamma, loggamma } from "./gamma.js";
export { foldIn, key, split } from "./keys.js";
export { exponential, gumbel, multivariateNormal, truncatedNormal } from "./quantiles.js";
