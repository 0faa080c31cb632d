/** Arithmetic on the plain arrays that the searches step with. */

import type { Tensor } from "../core/tensor.js";

export type Vector = Float64Array;

export function dot(a: Vector, b: Vector): number {
  let total = 0;
  for (let i = 0; i < a.length; i++) total += a[i] * b[i];
  return total;
}

/** NaN if any entry is. */
export function largest(a: Vector): number {
  let most = 0;
  for (let i = 0; i < a.length; i++) most = Math.max(most, Math.abs(a[i]));
  return most;
}

export function length(a: Vector): number {
  const scale = largest(a);
  if (!(scale > 0 && scale < Infinity)) return scale;
  let sum = 0;
  for (let i = 0; i < a.length; i++) sum += (a[i] / scale) ** 2;
  return scale * Math.sqrt(sum);
}

export const valuesOf = (x: Tensor): Vector => new Float64Array(x.data());

export const difference = (a: Vector, b: Vector): Vector => a.map((value, i) => value - b[i]);

export function addScaled(target: Vector, scale: number, other: Vector): void {
  for (let i = 0; i < target.length; i++) target[i] += scale * other[i];
}
