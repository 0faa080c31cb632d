/** Routines: the serial cores of the factorisations. A plan names one, and each back end brings its own schedule or refuses. */

import { copy, type Lazy, stepOf, waitFor } from "./lazy.js";
import type { RoutineName } from "./plan.js";

/**
 * Runs a routine in place on copies of float64 stacks of matrices, [batch, rows, columns].
 * @param name The operation that the user called.
 */
export function runRoutine(routine: RoutineName, name: string, ...initial: Lazy[]): Lazy[] {
  const stacks = initial.map(copy);
  const slots = stacks.map(({ node }) => node.slot);
  const step = stepOf({ kind: "routine", name, routine }, stacks, slots);
  return stacks.map(({ shape }, i) => waitFor(step, slots[i], shape));
}
