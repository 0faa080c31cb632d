/** What the names and operators of a formula mean. */

import { exp2, logicalXor } from "../library/pointwise.js";
import { cummax, cummin, logCumSumExp } from "../library/running.js";
import { countNonzero, median, nanMean, nanSum, nanToNum, quantile } from "../library/summaries.js";
import * as methods from "../methods/operations.js";
import { hardSwish, mish, selu } from "../nn/activations.js";
import * as bitwise from "../primitives/bitwise.js";
import { cbrt } from "../primitives/cube-root.js";
import { copysign, floorDivide, isInf, nextafter, signbit, trunc } from "../primitives/float-parts.js";
import { sinc } from "../primitives/sinc.js";
import { i0, i0e, i1, i1e } from "../special/bessel.js";
import { betainc, betaln } from "../special/beta.js";
import { gammainc, gammaincc, polygamma } from "../special/gamma.js";
import { erfcx, erfinv, logNdtr, ndtr, ndtri } from "../special/gaussian.js";
import { logit, xlog1py } from "../special/logarithms.js";

export type Operation = (...args: never[]) => unknown;

export interface Named {
  readonly f: Operation;
  readonly least: number;
  readonly most: number;
}

/** @param methodNames More of them, among the methods of a tensor. */
function taking(
  least: number,
  most: number,
  methodNames: string,
  others: Record<string, Operation> = {},
): [string, Named][] {
  const all = methodNames.split(/\s+/).map((name): [string, Operation] => [name, Reflect.get(methods, name)]);
  return [...all, ...Object.entries(others)].map(([name, f]) => [name, { f, least, most }]);
}

const { bitwiseNot, ...onTwoIntegers } = bitwise;

/** The library's functions ignore a surplus argument, which in a formula is a mistake. So each has its count here. */
export const FUNCTIONS: ReadonlyMap<string, Named> = new Map([
  ...taking(
    1,
    1,
    `abs acos acosh angle asin asinh atan atanh ceil conj cos cosh digamma elu erf erfc exp expm1 floor imag isFinite isNaN
    lgamma log log10 log1p log2 logSigmoid logicalNot neg real reciprocal relu round rsqrt sigmoid sign silu sin sinh softplus
    sqrt square stopGradient tan tanh`,
    {
      bitwiseNot,
      cbrt,
      erfcx,
      erfinv,
      exp2,
      hardSwish,
      i0,
      i0e,
      i1,
      i1e,
      isInf,
      logNdtr,
      logit,
      mish,
      ndtr,
      ndtri,
      selu,
      signbit,
      sinc,
      trunc,
    },
  ),
  ...taking(
    2,
    2,
    `add atan2 complex div dot equal greater greaterEqual hypot less lessEqual logAddExp logicalAnd logicalOr matmul maximum
    minimum mod mul notEqual outer pow sub xlogy`,
    { ...onTwoIntegers, betaln, copysign, floorDivide, gammainc, gammaincc, logicalXor, nextafter, polygamma, xlog1py },
  ),
  ...taking(3, 3, "where", { betainc }),
  ...taking(2, 3, "clip"),
  ...taking(1, 2, "cumprod cumsum gelu leakyRelu logSoftmax softmax transpose", {
    cummax,
    cummin,
    logCumSumExp,
    nanToNum,
  }),
  ...taking(1, 3, "all any argmax argmin logSumExp max mean min norm prod std sum variance", {
    countNonzero,
    median,
    nanMean,
    nanSum,
  }),
  ["quantile", { f: quantile, least: 2, most: 4 }],
]);

export const CONSTANTS: ReadonlyMap<string, number> = new Map(
  Object.entries({ pi: Math.PI, e: Math.E, inf: Number.POSITIVE_INFINITY, nan: Number.NaN }),
);

const table = (operations: Record<string, Operation>): ReadonlyMap<string, Operation> =>
  new Map(Object.entries(operations));

export const COMPARISONS = table({
  "<": methods.less,
  "<=": methods.lessEqual,
  ">": methods.greater,
  ">=": methods.greaterEqual,
  "==": methods.equal,
  "===": methods.equal,
  "!=": methods.notEqual,
  "!==": methods.notEqual,
});
export const SUMS = table({ "+": methods.add, "-": methods.sub });
export const PRODUCTS = table({ "*": methods.mul, "/": methods.div, "%": methods.mod, "@": methods.matmul });
