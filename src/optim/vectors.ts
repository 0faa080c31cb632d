/** Arithmetic on the plain arrays that the searches step with. */

import type { Tensor } from "../core/tensor.js";

export type Vector = Float64Array;

export function dot(a: Vector, b: Vector): number {
  let total = 0;
  for (let i = 0; i < a.length; i++) total += a[i] * b[i];
  return total;
}

/** NaN if any entry is. */
export const largest = (a: Vector): number => a.reduce((most, value) => Math.max(most, Math.abs(value)), 0);

export function length(a: Vector): number {
  const scale = largest(a);
  return scale > 0 && scale < Infinity
    ? scale * Math.sqrt(a.reduce((sum, value) => sum + (value / scale) ** 2, 0))
    : scale;
}

export const valuesOf = (x: Tensor): Vector => new Float64Array(x.data());

export const difference = (a: Vector, b: Vector): Vector => a.map((value, i) => value - b[i]);

export function addScaled(target: Vector, scale: number, other: Vector): void {
  for (let i = 0; i < target.length; i++) target[i] += scale * other[i];
}
