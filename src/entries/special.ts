/**
 * Special functions, with SciPy's names and meanings.
 * @module cotangent/special
 */

import "./index.js";

export { i0, i0e, i1, i1e } from "../special/bessel.js";
export { betainc, betaln } from "../special/beta.js";
export { gammainc, gammaincc, polygamma } from "../special/gamma.js";
export { erfcx, erfinv, logNdtr, ndtr, ndtri } from "../special/gaussian.js";
export { logit, xlog1py } from "../special/logarithms.js";
