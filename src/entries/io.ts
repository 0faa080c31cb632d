/**
 * NumPy and safetensors files, checkpoints, and mini-batches.
 * @module cotangent/io
 */

import "./index.js";

export { type BatchOptions, type BatchPosition, batches } from "../io/batches.js";
export type { Bytes } from "../io/bytes.js";
export { type LoadOptions, load, save } from "../io/checkpoint.js";
export type { NamedTensors } from "../io/elements.js";
export type { DecodeOptions } from "../io/members.js";
export { decodeNpy, encodeNpy } from "../io/npy.js";
export { decodeNpz, encodeNpz } from "../io/npz.js";
export { openSafetensors, type SafetensorsFile } from "../io/open-safetensors.js";
export { decodeSafetensors, encodeSafetensors, type Safetensors } from "../io/safetensors.js";
