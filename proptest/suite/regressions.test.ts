/** Faults that the properties have found. */

import { hessian, tensor } from "cotangent";
import { checkGradients } from "cotangent/proptest";
import { expect, test } from "vitest";

test("the norm and deviation of a complex vector keep their second derivatives where an element is zero", () => {
  const length = (x) => x.cast("complex128").norm();
  expect(hessian(length)(Float64Array.of(0, 2)).toArray()[0]).toEqual([0.5, 0]);
  const z = tensor([0, 0, 1, 2, -1, -2], { dtype: "complex128" });
  checkGradients((w) => [w.norm(), w.std()], [z]);
});
