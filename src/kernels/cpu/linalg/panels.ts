/** Unblocked factorisations, for the narrow panels at the bottom of the recursive ones. Long loops run along rows. */

import type { Func } from "../../ir/builder.js";
import { add, and, type Code, type Int, ne, sub } from "../../ir/code.js";
import {
  abs,
  at,
  differs,
  divide,
  dot,
  exceeds,
  get,
  larger,
  largest,
  minus,
  negated,
  over,
  plus,
  powerOfTwo,
  put,
  sqrt,
  subtract,
  swap,
  times,
  withSignOf,
} from "./reals.js";
import { routine } from "./routine.js";

/** Takes b, then a lower triangle, and leaves the solution in b. */
export const substitutePanel = routine((f, b, a) =>
  f.for(0, b.rows, 1, (i) => {
    f.for(0, i, 1, (j) => subtract(f, b.columns, b(i), b(j), get(a(i, j))));
    divide(f, b.columns, b(i), b(i), get(a(i, i)));
  }),
);

/** Factors the lower triangle. A pivot that is not positive and finite becomes NaN, and so do all after it. */
export const choleskyPanel = routine((f, a) =>
  f.for(0, a.rows, 1, (i) => {
    const rest = (j: Int): Code => minus(get(a(i, j)), dot(f, j, a(i), a(j)));
    f.for(0, i, 1, (j) => put(f, a(i), j, over(rest(j), get(a(j, j)))));
    const pivot = f.local(rest(i));
    f.if(
      and(exceeds(pivot, 0), exceeds(Infinity, pivot)),
      () => put(f, a(i), i, sqrt(pivot)),
      () => put(f, a(i), i, NaN),
    );
  }),
);

/** Elimination with partial pivoting, on the transpose of a tall panel. Also reorders `order`, and flips `sign`. */
export const eliminatePanel = routine((f, a, order, sign) =>
  f.for(0, a.rows, 1, (j) => {
    const next = f.once(add(j, 1));
    const below = f.once(sub(a.columns, next));
    const greatest = largest(f, add(below, 1), a(j, j));
    const best = f.local(j);
    f.while(exceeds(greatest, abs(get(a(j, best)))), () => f.set(best, add(best, 1)));
    f.if(ne(best, j), () => {
      f.for(0, a.rows, 1, (i) => swap(f, 1, a(i, j), a(i, best)));
      swap(f, 1, order(j), order(best));
      put(f, sign(0), 0, negated(get(sign(0))));
    });
    f.if(differs(greatest, 0), () => divide(f, below, a(j, next), a(j, next), get(a(j, j))));
    f.for(next, a.rows, 1, (i) => subtract(f, below, a(i, next), a(j, next), get(a(i, j))));
  }),
);

/**
 * Replaces a vector by the v for which I - v vᵀ turns it into a multiple of the first axis, and gives that multiple.
 * As in LAPACK, v is zero if the vector is there already.
 */
export function householder(f: Func, length: Int, x: Int): Code {
  const first = f.local(get(x));
  const tail = largest(f, sub(length, 1), at(x, 1));
  f.if(
    differs(tail, 0),
    () => {
      // What is left of a matrix of low rank shrinks with each step, until its squares would underflow.
      const scale = f.local(powerOfTwo(larger(tail, abs(first))));
      divide(f, length, x, x, scale);
      const norm = f.local(withSignOf(sqrt(dot(f, length, x)), first));
      put(f, x, 0, plus(get(x), norm));
      divide(f, length, x, x, sqrt(times(norm, get(x))));
      f.set(first, negated(times(norm, scale)));
    },
    () => put(f, x, 0, 0),
  );
  return first;
}

/** Applies I - v vᵀ to x. */
export function reflect(f: Func, length: Int, x: Int, v: Int): void {
  subtract(f, length, x, v, dot(f, length, x, v));
}

/** Takes the transpose of a tall panel, and zeros. Leaves the reflectors in the first's rows, and Rᵀ in the second. */
export const reflectPanel = routine((f, a, r) =>
  f.for(0, a.rows, 1, (j) => {
    const length = f.once(sub(a.columns, j));
    swap(f, j, a(j), r(j));
    put(f, r(j), j, householder(f, length, a(j, j)));
    f.for(add(j, 1), a.rows, 1, (i) => reflect(f, length, a(i, j), a(j, j)));
  }),
);
