/** Lists of flags over the inputs and outputs of programs: which are batched, which have derivatives. */

export const pick = <T>(values: readonly T[], marks: readonly boolean[]): T[] => values.filter((_, i) => marks[i]);

/** The inverse of `pick`, with null for what was left out. */
export function unpick<T>(values: readonly T[], marks: readonly boolean[]): (T | null)[] {
  let next = 0;
  return marks.map((isMarked) => (isMarked ? values[next++] : null));
}

export const countOf = (marks: readonly boolean[]): number => marks.filter(Boolean).length;

/** What any of the lists marks. */
export const union = (lists: readonly (readonly boolean[])[]): boolean[] =>
  lists[0].map((_, i) => lists.some((marks) => marks[i]));

/** Splits `values` into runs of the given lengths, and the rest. */
export function cut<T>(values: readonly T[], ...lengths: number[]): T[][] {
  let end = 0;
  const runs = lengths.map((length) => {
    end += length;
    return values.slice(end - length, end);
  });
  return [...runs, values.slice(end)];
}

/** Gives the next `count` of `values` at each call. */
export function reader<T>(values: readonly T[]): (count: number) => T[] {
  let end = 0;
  return (count) => {
    end += count;
    return values.slice(end - count, end);
  };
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
  let current = [...marks];
  for (let before = -1; carries > 0 && countOf(current) > before; ) {
    const reached = step(current);
    before = countOf(current);
    current = current.map((isMarked, i) => isMarked || (i < carries && reached[i]));
  }
  return current;
}
