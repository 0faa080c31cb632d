/**
 * Factorisations and linear systems over the last two axes. Those that factorise a dense matrix run on the CPU alone.
 * @module
 */

export * from "./functions.js";
export { lu } from "./lu.js";
export * from "./powers.js";
export * from "./pseudoinverse.js";
export { eigvalsh, type MatrixNormOptions, matrixNorm, svdvals } from "./spectrum.js";
export * from "./tridiagonal.js";
