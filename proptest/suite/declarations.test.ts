/** Each of checkPrimitive's properties can fail. */

import { checkPrimitive } from "cotangent/proptest";
import { expect, test } from "vitest";
import * as lazy from "../../src/kernels/lazy.js";
import { builtIn } from "./registry.js";

const named = (name) => builtIn.find((primitive) => primitive.name === name);
const [sin, sum, mul, batchNorm] = ["Sin", "Sum", "Mul", "FusedBatchNorm"].map(named);
const rewired = (primitive, change) => ({
  ...primitive,
  backward: (saved) => (cotangents, wanted) => change(primitive.backward(saved), cotangents, wanted),
});

test.each([
  ["no samples", { ...sin, samples: [] }, /has no samples/],
  ["no rules", { ...sin, backward: undefined, forward: undefined }, /no rule to check/],
  ["a wrong shape rule", { ...sum, shape: (inputs) => inputs }, /shape rule gives float64\[2, 3, 2\].*f64\[1, 3, 1\]/],
  [
    "a wrong kernel dtype",
    { ...sum, kernel: (...args) => [lazy.convert(sum.kernel(...args)[0], "f32")] },
    /kernel gives f32/,
  ],
  ["a read of what is not saved", { ...mul, saves: { inputs: [0] } }, /reads inputs\[1\]/],
  ["an unused index past the outputs", { ...sin, unusedGradients: [1] }, /lists 1, but/],
  [
    "a null cotangent that is not zero",
    rewired(batchNorm, (rule, [y, mean, ...rest], wanted) => rule([y, mean ?? rest[0], ...rest], wanted)),
    /null cotangent for output 1 must equal zeros/,
  ],
  [
    "a dropped cotangent at an unused index",
    rewired(batchNorm, (rule, [y, , ...rest], wanted) => rule([y, null, ...rest], wanted)),
    /wrong derivative.*reverse/,
  ],
  [
    "a rule that misreads which inputs are wanted",
    rewired(mul, (rule, cotangents, wanted) => rule(cotangents, wanted.toReversed())),
    /when it alone is wanted/,
  ],
  ["a false claim to be linear", { ...mul, linear: "all" }, /declared linear in input 0, 1, but is not/],
  ["a wrong batch rule", { ...sin, batch: ([x]) => [x.sin().flip(0)] }, /vmap over input 0 differs from a loop/],
  [
    "a kernel that differs from the eager path",
    { ...named("Floor"), batch: undefined, shortcut: ([x]) => [x.ceil()] },
    /jit differs from eager/,
  ],
])("%s is caught", (_, primitive, message) => expect(() => checkPrimitive(primitive)).toThrow(message));

test("a primitive is checked in the modes that it has rules for", () => {
  checkPrimitive({ ...sin, forward: undefined, batch: undefined });
  const wrong = rewired(sin, (rule, [cotangent], wanted) => rule([cotangent.neg()], wanted));
  expect(() => checkPrimitive({ ...wrong, forward: undefined })).toThrow(/checkPrimitive\(Sin\): wrong derivative/);
});
