import { CLIFFS } from "./cliffs.js";
import { GRADBENCH } from "./gradbench.js";

export const SUITES = { gradbench: GRADBENCH, cliffs: CLIFFS };

/** As `suite/name`. */
export const PROGRAMS = Object.entries(SUITES).flatMap(([suite, programs]) =>
  Object.keys(programs).map((name) => `${suite}/${name}`),
);
