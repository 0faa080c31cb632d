/** Complex lazy arrays, each a real and an imaginary plane. */

import type { Expr } from "./expr.js";
import { range } from "./layout.js";
import { assemble, type Lazy, map, window } from "./lazy.js";
import type { Complex } from "./math/complex.js";

export type Parts = readonly Lazy[];

/** Applies a function that gives `count` real values. An input with one plane has it as both parts. */
export function mapComplex(
  apply: (...args: Complex[]) => readonly Expr[],
  inputs: readonly Parts[],
  count = 2,
): Lazy[] {
  const planes = inputs.flatMap(([real, imaginary = real]) => [real, imaginary]);
  // All results read one copy of the first plane, which puts them in one kernel, where they share their work.
  const operands = [map((first) => first, planes), ...planes.slice(1)];
  return range(count).map((index) =>
    map((...args) => apply(...inputs.map((_, i): Complex => [args[2 * i], args[2 * i + 1]]))[index], operands),
  );
}

/** Extends a product of real arrays, which is linear in each, to complex ones. */
export function complexProduct(multiply: (a: Lazy, b: Lazy) => Lazy, [[a, b], [c, d]]: readonly Parts[]): Parts {
  return [
    map((x, y) => x.sub(y), [multiply(a, c), multiply(b, d)]),
    map((x, y) => x.add(y), [multiply(a, d), multiply(b, c)]),
  ];
}

/** `count` elements of one axis, `step` apart. */
export function every(x: Lazy, axis: number, start: number, count: number, step = 1): Lazy {
  const at = (value: number, others: (size: number) => number): number[] =>
    x.shape.map((size, i) => (i === axis ? value : others(size)));
  return window(
    x,
    at(start, () => 0),
    at(count, (size) => size),
    at(step, () => 1),
  );
}

/**
 * The running combination along `axis` of elements that have several planes, in linear work and logarithmic depth.
 * `combine` is associative, and takes the earlier element first.
 */
export function associativeScan(combine: (a: Parts, b: Parts) => Parts, planes: Parts, axis: number): Parts {
  const { shape } = planes[0];
  if (shape[axis] < 2) return planes;
  const [odd, even] = [shape[axis] >> 1, (shape[axis] - 1) >> 1];
  const pick = (from: Parts, start: number, count: number, step = 2): Parts =>
    from.map((plane) => every(plane, axis, start, count, step));
  const odds = associativeScan(combine, combine(pick(planes, 0, odd), pick(planes, 1, odd)), axis);
  const pieces = [pick(planes, 0, 1), odds, combine(pick(odds, 0, even, 1), pick(planes, 2, even))];
  return planes.map((_, plane) =>
    assemble(
      shape,
      pieces.map(({ [plane]: value }, start) => ({
        value,
        place: (result) => every(result, axis, start, value.shape[axis], 2),
      })),
    ),
  );
}
