/** Named axes. A name is bound for as long as the function that `vmap` or `parallel` was given runs. */

import type { Tensor } from "./tensor.js";

/** What control flow must know of rows that are processes. */
export interface Peers {
  /** Gives a check that all have one value of a predicate, if these programs, which it decides on, hold a collective of theirs. */
  agreementFor(programs: readonly object[]): ((predicate: Tensor) => void) | undefined;
}

export class NamedAxis {
  /**
   * @param index This row's place. Every collective takes it, so a `vmap` meets each of its own, in a subprogram too.
   * @param processes What joins the rows if they are processes, and null if they are a batch.
   */
  constructor(
    readonly name: string | undefined,
    readonly size: number,
    readonly index: Tensor,
    readonly processes: Peers | null = null,
  ) {}

  /** For `explain`, which shows parameters as JSON. */
  toJSON(): string | undefined {
    return this.name;
  }
}

/** The innermost is last. */
export let boundAxes: readonly NamedAxis[] = [];

export function withAxes<T>(axes: readonly NamedAxis[], run: () => T): T {
  const outer = boundAxes;
  boundAxes = axes;
  try {
    return run();
  } finally {
    boundAxes = outer;
  }
}

export const boundPeers = (): Peers | null | undefined => boundAxes.find(({ processes }) => processes)?.processes;
