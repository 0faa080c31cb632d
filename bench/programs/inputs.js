// Inputs that inputs.py makes too, from one formula.
import { tensor } from "../../dist/index.js";

/** @import { DType, Tensor } from "../../dist/index.js" */

export const range = (/** @type {number} */ n) => Array.from({ length: n }, (_, i) => i);

/** @type {(seed: number, i: number) => number} */
export const noise = (seed, i) => Math.sin(seed + 0.37 * i * i);

/** @type {(shape: number[], at: (index: number) => number, dtype?: DType) => Tensor} */
export const filled = (shape, at, dtype = "float64") =>
  tensor(
    new Float64Array(shape.reduce((a, b) => a * b, 1)).map((_, i) => at(i)),
    { shape },
  ).cast(dtype);

/** @type {(seed: number, shape: number[], scale?: number, centre?: number) => Tensor} */
export const wave = (seed, shape, scale = 1, centre = 0) => filled(shape, (i) => centre + scale * noise(seed, i));

/** @type {(seed: number, shape: number[]) => Tensor} */
export const unit = (seed, shape) => wave(seed, shape, 0.5, 0.5);

/** @type {(seed: number, shape: number[], scale?: number) => Tensor} */
export const single = (seed, shape, scale) => wave(seed, shape, scale).cast("float32");

/** Scattered indices below `size`. @type {(shape: number[], size: number) => Tensor} */
export const picks = (shape, size) => filled(shape, (i) => (i * 7919) % size, "int32");
