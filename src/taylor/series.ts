/** Taylor series whose coefficients are computed on demand, so that one may be defined by its own earlier ones. */

import type { Derivative } from "../core/derivative.js";
import type { Tensor } from "../core/tensor.js";
import { div, mul } from "../primitives/arithmetic.js";
import { sumDerivatives } from "../primitives/elementwise.js";

/** Coefficient k of a tensor's path, which is derivative k over k!, for any k from 0. Null is a zero. */
export type Coefficients = (k: number) => Derivative;

/** The coefficients from the first on. */
export class Series {
  /**
   * @param next Gives coefficient k once all those before it are known.
   * @param live Where the tensor moves. Elsewhere it was discarded, and all coefficients are zero. Null for everywhere.
   */
  constructor(
    private readonly known: Derivative[],
    private readonly next: Coefficients = () => null,
    readonly live: Tensor | null = null,
  ) {}

  at(k: number): Derivative {
    const { known } = this;
    while (known.length < k) known.push(this.next(known.length + 1));
    return known[k - 1];
  }

  upTo(order: number): Derivative[] {
    this.at(order);
    return this.known.slice(0, order);
  }
}

export const pathOf =
  (value: Tensor, series: Series | null): Coefficients =>
  (k) =>
    k === 0 ? value : (series?.at(k) ?? null);

export const times = (x: Derivative, factor: number): Derivative => (x && factor !== 1 ? mul(x, factor) : x);

/** The reciprocal of a power of 2 is exact, and a product is quicker. */
export const over = (x: Derivative, divisor: number): Derivative =>
  Number.isInteger(Math.log2(divisor)) ? times(x, 1 / divisor) : x && div(x, divisor);

/** The sum of `product(a(j), b(k - j))` for j from `first` to k. It asks `b` only for what meets a term of `a`. */
export function cauchy(
  a: Coefficients,
  b: Coefficients,
  k: number,
  product: (left: Tensor, right: Tensor) => Derivative = mul,
  first = 0,
): Derivative {
  let total: Derivative = null;
  for (let j = first; j <= k; j++) {
    const left = a(j);
    const right = left && b(k - j);
    if (left && right) total = sumDerivatives(total, product(left, right));
  }
  return total;
}
