/**
 * Discrete Fourier transforms, in O(n log n) at any length.
 * @module
 */

export * from "./axes.js";
export * from "./frequencies.js";
export { type FftOptions, fft, hfft, ifft, ihfft, irfft, rfft } from "./transforms.js";
