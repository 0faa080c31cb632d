import { jit } from "cotangent";
import { test } from "vitest";
import { checkCase, loadCases } from "../support/oracle.js";
import { describeGpu, device } from "./support.js";

const FAMILIES = ["elementwise", "reductions", "shapes", "contractions", "programs", "networks", "complex"];

for (const family of FAMILIES) {
  describeGpu(`${family} agree with JAX on the GPU`, () => {
    test.each(loadCases(family).map((testCase) => [testCase.id, testCase]))("%s", async (_, testCase) => {
      await checkCase(testCase, { narrow: true, device });
      await checkCase(testCase, { narrow: true, device }, jit);
    });
  });
}
