/** Elementary and special functions in the kernel IR, for f32 and f64. See docs/numerics-functions.md for their errors. */

export { copySign, hypot, mod, pow, rsqrt } from "./arithmetic.js";
export { exp, expm1 } from "./exponential.js";
export { digamma, lgamma, polygamma } from "./gamma.js";
export { erf, erfc, erfinv, normalCdf, normalPdf } from "./gaussian.js";
export { acosh, asinh, atanh, cosh, sech2, sinh, tanh } from "./hyperbolic.js";
export { log, log1p, log2, log10 } from "./logarithm.js";
export { logAddExp, sigmoid, softplus } from "./logistic.js";
export { fromBfloatBits, fromHalfBits, toBfloatBits, toHalfBits } from "./storage.js";
export { acos, asin, atan, atan2, cos, sin, tan } from "./trigonometric.js";
