/** Lists of flags over the inputs and outputs of programs: which are batched, which have derivatives. */

import type { Derivative } from "./primitive.js";
import type { Tensor } from "./tensor.js";

export const pick = <T>(values: readonly T[], marks: readonly boolean[]): T[] => values.filter((_, i) => marks[i]);

/** The inverse of `pick`, with null for what was left out. */
export function unpick<T>(values: readonly T[], marks: readonly boolean[]): (T | null)[] {
  let next = 0;
  return marks.map((isMarked) => (isMarked ? values[next++] : null));
}

export const presence = (derivatives: readonly Derivative[]): boolean[] =>
  derivatives.map((derivative) => derivative !== null);
export const present = (derivatives: readonly Derivative[]): Tensor[] =>
  derivatives.filter((derivative) => derivative !== null);
export const countOf = (marks: readonly boolean[]): number => marks.filter(Boolean).length;

/** Splits `values` into runs of the given lengths, and the rest. */
export function cut<T>(values: readonly T[], ...lengths: number[]): T[][] {
  const rest = [...values];
  return [...lengths.map((length) => rest.splice(0, length)), rest];
}

/**
 * Marks every carry that a marked one reaches in any number of steps.
 * @param step The marks that one step leads to, starting with those of the carries.
 */
export function closeOverCarries(
  marks: readonly boolean[],
  carries: number,
  step: (marks: readonly boolean[]) => readonly boolean[],
): boolean[] {
  for (let current = [...marks]; ; ) {
    const reached = step(current);
    const next = current.map((isMarked, i) => isMarked || (i < carries && reached[i]));
    if (countOf(next) === countOf(current)) return current;
    current = next;
  }
}
