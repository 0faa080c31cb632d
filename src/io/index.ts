/**
 * NumPy and safetensors files, checkpoints, and mini-batches.
 * @module cotangent/io
 */

import "../index.js";

export { type BatchOptions, type BatchPosition, batches } from "./batches.js";
export type { Bytes } from "./bytes.js";
export { type LoadOptions, load, save } from "./checkpoint.js";
export type { NamedTensors } from "./elements.js";
export { decodeNpy, encodeNpy } from "./npy.js";
export { decodeNpz, encodeNpz } from "./npz.js";
export { decodeSafetensors, encodeSafetensors, type Safetensors } from "./safetensors.js";
