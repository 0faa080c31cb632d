/** Convolution and pooling by shifted slices, which shares no code with the real ones, and a way to compare functions. */

import { concat, pad, random, stack } from "cotangent";
import { expect } from "vitest";
import { derivativesOf } from "../support/oracle.js";

export const normal = (seed, shape, dtype = "float64") => random.normal(random.key(seed), shape, { dtype });

/** One slice for each tap, in the kernel's order. */
export function shifts(x, window, { stride, padding, dilation = [1, 1] }, fill = 0) {
  const padded = pad(x, [[0, 0], ...padding, [0, 0]], fill);
  const along = (axis, tap) => [
    tap * dilation[axis],
    padded.shape[axis + 1] - (window[axis] - 1 - tap) * dilation[axis],
    stride[axis],
  ];
  return stack(
    Array.from({ length: window[0] * window[1] }, (_, i) =>
      padded.slice(null, along(0, Math.floor(i / window[1])), along(1, i % window[1])),
    ),
  );
}

export function plainConv2d(x, kernel, options) {
  const [height, width, inputs] = kernel.shape;
  const kernels = kernel.reshape([height * width, 1, 1, inputs, -1]).split(options.groups, -1);
  const groups = shifts(x, [height, width], options).split(options.groups, -1);
  return concat(
    groups.map((taps, i) => taps.matmul(kernels[i]).sum(0)),
    -1,
  );
}

export function expectClose(actual, expected, what = "", tolerance = 1e-10) {
  expect(actual.shape, what).toEqual(expected.shape);
  const wanted = expected.data();
  const error = actual.data().reduce((worst, value, i) => Math.max(worst, Math.abs(value - wanted[i])), 0);
  expect(error, what).toBeLessThanOrEqual(tolerance);
}

/** In value, and in first and second derivatives by both modes. */
export function expectSameFunction(f, reference, inputs, transform = (g) => g) {
  const tangents = inputs.map(({ shape }, i) => normal(100 + i, shape));
  const args = [inputs, tangents, [normal(99, reference(...inputs).shape)]];
  const expected = derivativesOf((...xs) => [reference(...xs)])(...args);
  for (const [what, results] of Object.entries(transform(derivativesOf((...xs) => [f(...xs)]))(...args)))
    for (const [i, result] of results.entries()) expectClose(result, expected[what][i], `${what}[${i}]`);
}
