import { leastSquares, minimize } from "cotangent/optim";
import { expect, test } from "vitest";
import { CLASSIC_PROBLEMS, isSolved } from "./classic-problems.js";
import { f64 } from "./support.js";

test.each(Object.entries(CLASSIC_PROBLEMS))(
  "%s is solved from its standard start",
  (_, [residuals, start, ...minima]) => {
    for (const { value, reason } of [
      leastSquares(residuals, f64(start)),
      minimize((x) => residuals(x).square().sum(), f64(start)),
    ])
      expect(isSolved(value, minima), `${value}, ${reason}`).toBe(true);
  },
);
