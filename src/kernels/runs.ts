/** Runs of numbers, end to end. */

import type { ElementArray } from "./dtype.js";

type Runs = readonly ArrayLike<number>[];

export const lengthOf = (runs: Runs): number => runs.reduce((total, run) => total + run.length, 0);

/** Fills `whole`, which has the length of all the runs. */
export function joinInto<Whole extends ElementArray>(whole: Whole, runs: Runs): Whole {
  let at = 0;
  for (const run of runs) {
    whole.set(run, at);
    at += run.length;
  }
  return whole;
}

export const joined = (runs: Runs): Uint8Array<ArrayBuffer> => joinInto(new Uint8Array(lengthOf(runs)), runs);
