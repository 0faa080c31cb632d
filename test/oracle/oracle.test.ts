import { jit } from "cotangent";
import { describe, test } from "vitest";
import { checkCase, FAMILIES, inBatch, loadCases } from "../support/oracle.js";

describe.each(Object.keys(FAMILIES).filter((family) => family !== "complex"))("%s agree with JAX", (family) => {
  test.each(loadCases(family).map((testCase) => [testCase.id, testCase]))("%s", async (_, testCase) => {
    for (const place of [{ narrow: false }, { narrow: true }]) {
      await checkCase(testCase, place);
      await checkCase(testCase, place, jit);
    }
    await checkCase(testCase, {}, inBatch);
    await checkCase(testCase, {}, undefined, (f) => inBatch(jit(f)));
  });
});
