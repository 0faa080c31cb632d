/** @typedef {"int32" | "float32" | "float64" | "complex64"} DType */
/** @typedef {{ shape: number[], dtype: DType, data: Int32Array | Float32Array | Float64Array }} HostArray */

export const STORAGE = { int32: Int32Array, float32: Float32Array, float64: Float64Array, complex64: Float32Array };

/**
 * Uniform numbers in (0, 1) from Park and Miller's generator. It is exact in doubles, so every runtime agrees.
 * @param {number} seed
 */
export function uniformStream(seed) {
  const modulus = 2 ** 31 - 1;
  let state = Math.floor(((seed * Math.SQRT2 + Math.PI) % 1) * (modulus - 1)) + 1;
  return () => {
    state = (state * 48271) % modulus;
    return state / modulus;
  };
}

/**
 * Makers of seeded input arrays. Complex data is interleaved.
 * @param {DType} dtype
 */
export function arraySource(dtype) {
  const next = uniformStream(1);
  /** @type {(shape: number[], dtype: DType, element: () => number) => HostArray} */
  const filled = (shape, dtype, element) => {
    const data = new STORAGE[dtype](shape.reduce((a, b) => a * b, dtype === "complex64" ? 2 : 1));
    for (let i = 0; i < data.length; i++) data[i] = element();
    return { shape, dtype, data };
  };
  /** @param {number[]} shape */
  const uniform = (shape, min = -1, max = 1) => filled(shape, dtype, () => min + (max - min) * next());
  return {
    uniform,
    /** Scaled by fan-in, so that activations stay near 1 at any size. @param {number[]} shape */
    weights(shape) {
      const bound = Math.sqrt(3 / shape.slice(0, -1).reduce((a, b) => a * b, 1));
      return uniform(shape, -bound, bound);
    },
    /** @type {(shape: number[], count: number, type?: DType) => HostArray} */
    classes: (shape, count, type = "int32") => filled(shape, type, () => Math.floor(count * next())),
  };
}
