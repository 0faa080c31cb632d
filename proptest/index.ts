/**
 * Property tests for derivatives: a gradient checker, and fast-check arbitraries to drive it.
 * @module cotangent/proptest
 */

// Tensors get their methods when the whole library loads.
import "../src/entries/index.js";

export { broadcastableShapes, type ShapeOptions, shapes, type TensorsOptions, tensors } from "./arbitraries.js";
export { type AssertOptions, assertGradients } from "./assert-gradients.js";
export { type CheckOptions, checkGradients } from "./check-gradients.js";
export { checkPrimitive } from "./check-primitive.js";
export type { Mode } from "./subject.js";
