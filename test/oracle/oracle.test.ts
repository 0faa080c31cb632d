import { jit } from "cotangent";
import { describe, test } from "vitest";
import { checkCase, inBatch, loadCases } from "../support/oracle.js";

const FAMILIES = ["elementwise", "reductions", "shapes", "contractions", "networks", "programs", "linalg"];

describe.each(FAMILIES)("%s agree with JAX", (family) => {
  test.each(loadCases(family).map((testCase) => [testCase.id, testCase]))("%s", async (_, testCase) => {
    for (const place of [{ narrow: false }, { narrow: true }]) {
      await checkCase(testCase, place);
      await checkCase(testCase, place, jit);
    }
    await checkCase(testCase, {}, inBatch);
    await checkCase(testCase, {}, undefined, (f) => inBatch(jit(f)));
  });
});
