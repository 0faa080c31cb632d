/**
 * Optimisers and schedules in the style of Optax, and solvers for minima, least squares, roots and fixed points.
 * @module cotangent/optim
 */

import "./index.js";

export { type EquationOptions, fixedPoint, root } from "../optim/equations.js";
export type { LearningRate, OptimizerState } from "../optim/leafwise.js";
export { leastSquares } from "../optim/least-squares.js";
export { type MinimizeOptions, minimize } from "../optim/minimize.js";
export * from "../optim/multi-steps.js";
export * from "../optim/optimizers.js";
export * from "../optim/partitions.js";
export * from "../optim/schedules.js";
export type { SearchOptions, SearchResult, StopReason } from "../optim/search.js";
export { applyUpdates, chain, clipByGlobalNorm, globalNorm, type Optimizer } from "../optim/transformations.js";
