import { jit } from "cotangent";
import { describe, test } from "vitest";
import { throughModule } from "../support/exporting.js";
import { checkCase, FAMILIES, inBatch, loadCases } from "../support/oracle.js";

const ALWAYS = [[{ narrow: false }], [{ narrow: true }, jit]];
/** To keep `npm test` short, a case takes one of these. CI sets COTANGENT_EVERY_MODE, and then it takes all. */
const IN_TURN = [
  [{ narrow: false }, jit],
  [{ narrow: true }],
  [{}, inBatch],
  [{}, undefined, (f) => inBatch(jit(f))],
  [{ narrow: false }, throughModule],
  [{ narrow: true }, throughModule],
];

describe.each(Object.keys(FAMILIES).filter((family) => family !== "complex"))("%s agree with JAX", (family) => {
  test.each(loadCases(family).map((testCase, i) => [testCase.id, testCase, i]))("%s", async (_, testCase, i) => {
    const others = process.env.COTANGENT_EVERY_MODE ? IN_TURN : [IN_TURN[i % IN_TURN.length]];
    for (const mode of [...ALWAYS, ...others]) await checkCase(testCase, ...mode);
  });
});
