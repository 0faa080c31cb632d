/**
 * Optimisers and schedules in the style of Optax, and solvers for minima, least squares, roots and fixed points.
 * @module cotangent/optim
 */

import "../index.js";

export { type EquationOptions, fixedPoint, root } from "./equations.js";
export type { LearningRate, OptimizerState } from "./leafwise.js";
export { leastSquares } from "./least-squares.js";
export { type MinimizeOptions, minimize } from "./minimize.js";
export * from "./optimizers.js";
export * from "./schedules.js";
export type { SearchOptions, SearchResult, StopReason } from "./search.js";
export { applyUpdates, chain, clipByGlobalNorm, globalNorm, type Optimizer } from "./transformations.js";
