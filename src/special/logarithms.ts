import { type Expr, select } from "../kernels/expr.js";
import * as math from "../kernels/math/index.js";
import { div, mul, mulDiv, nonZero, sub } from "../primitives/arithmetic.js";
import { add, type BinaryOperation, binary, type UnaryOperation, unary } from "../primitives/elementwise.js";
import { log1p } from "../primitives/exponential.js";
import { equal, where } from "../primitives/logic.js";

/** Near a half the ratio's logarithm would cancel, and `2p - 1` is exact. */
const logOdds = (p: Expr): Expr =>
  select(p.sub(0.5).abs().lt(0.25), math.atanh(p.mul(2).sub(1)).mul(2), math.log(p.div(p.like(1).sub(p))));

/**
 * `log(p / (1 - p))`, the inverse of `sigmoid`.
 * @group Logarithms
 */
export const logit: UnaryOperation = unary("Logit", {
  kernel: logOdds,
  saves: { inputs: [0] },
  partials: [(t, [p]) => div(t, mul(p, sub(1, p)))],
  ranges: [[0.05, 0.95]],
});

/**
 * `a * log1p(b)`, which is 0 where `a` is.
 * @group Logarithms
 */
export const xlog1py: BinaryOperation = binary("Xlog1py", {
  kernel: (a, b) => select(a.eq(0).and(b.eq(b)), 0, a.mul(math.log1p(b))),
  linear: [[0]],
  saves: { inputs: [0, 1] },
  partials: [
    (t, [, b]) => mul(t, log1p(b)),
    (t, [a, b]) => mulDiv(t, a, where(equal(a, 0), nonZero(add(b, 1)), add(b, 1))),
  ],
  ranges: [
    [-2, 2],
    [-0.5, 6],
  ],
});
