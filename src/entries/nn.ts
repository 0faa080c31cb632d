/**
 * Further parts of neural networks. Channels come last.
 * @module cotangent/nn
 */

import "./index.js";

export * from "../nn/activations.js";
export * from "../nn/ctc.js";
export * from "../nn/initializers.js";
export * from "../nn/losses.js";
export * from "../nn/normalization.js";
export * from "../nn/resampling.js";
export * from "../nn/rotary.js";
export * from "../nn/windows.js";
