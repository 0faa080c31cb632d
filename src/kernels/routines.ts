/** Routines: the serial cores of the factorisations. A step brings its schedule, so a program without one has none of their code. */

import { choleskyPanel, eliminatePanel, reflectPanel, substitutePanel } from "./cpu/linalg/panels.js";
import { decompose, diagonalise } from "./cpu/linalg/spectra.js";
import { copy, type Lazy, stepOf, waitFor } from "./lazy.js";

const ROUTINES = {
  substitute: substitutePanel,
  cholesky: choleskyPanel,
  eliminate: eliminatePanel,
  reflect: reflectPanel,
  diagonalise,
  decompose,
};

/**
 * Runs a routine in place on copies of float64 stacks of matrices, [batch, rows, columns].
 * @param name The operation that the user called.
 */
export function runRoutine(routine: keyof typeof ROUTINES, name: string, ...initial: Lazy[]): Lazy[] {
  const stacks = initial.map(copy);
  const slots = stacks.map(({ node }) => node.slot);
  const step = stepOf({ kind: "routine", name, routine, onCpu: ROUTINES[routine] }, stacks, slots);
  return stacks.map(({ shape }, i) => waitFor(step, slots[i], shape));
}
