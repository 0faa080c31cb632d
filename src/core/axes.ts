/** Named axes. A name is bound for as long as the function that `vmap` or `parallel` was given runs. */

import type { Tensor } from "./tensor.js";

export class NamedAxis {
  /**
   * @param index This row's place. Every collective takes it, so a `vmap` meets each of its own, in a subprogram too.
   * @param processes What joins the rows if they are processes, and null if they are a batch.
   */
  constructor(
    readonly name: string | undefined,
    readonly size: number,
    readonly index: Tensor,
    readonly processes: object | null = null,
  ) {}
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
