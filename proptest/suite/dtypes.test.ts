/** The checker works in float64, so this is what ties the narrow dtypes' derivatives to it. */

import * as ct from "cotangent";
import { describe, expect, test } from "vitest";
import { epsilonOf } from "../rounding.js";
import { drawInput, seededRandom } from "../samples.js";

const REAL = {
  network: (x, w) => x.matmul(w).tanh().softmax().mul(x.mean(0)),
  statistics: (x, w) => x.variance(1).add(w.logSumExp(0)).div(x.square().sum(0).add(1).sqrt()),
  layout: (x, w) =>
    ct
      .concat([x.transpose(), w.flip(0)])
      .take([0, 4, 0])
      .cumsum(1)
      .sin(),
  loop: (x, w) => ct.scan((c, row) => [c.mul(row).sin(), c], w.slice(0), x)[1],
};
const COMPLEX = {
  arithmetic: (x, w) => x.matmul(w).mul(x.conj()).div(w.add(3)).exp().abs(),
  fft: (x, w) => ct.fft.fft(x).mul(w).sum(0),
};

describe.each([
  ["float32", "float64", REAL],
  ["float16", "float64", REAL],
  ["bfloat16", "float64", REAL],
  ["complex64", "complex128", COMPLEX],
])("%s against %s", (narrow, wide, functions) => {
  test.each(Object.keys(functions))("%s", (name) => {
    const random = seededRandom(4);
    const inputs = [0, 1].map(() => drawInput({ shape: [3, 3], dtype: narrow, range: [-1, 1] }, random));
    const derivatives = (...args) => {
      const [y, pull] = ct.vjp(functions[name], args);
      return [...pull(y), ct.jvp(functions[name], args, args.toReversed())[1]];
    };
    const expected = derivatives(...inputs.map((x) => x.cast(wide)));
    for (const found of [derivatives(...inputs), ct.jit(derivatives)(...inputs)]) {
      expect(found.slice(0, 2).map(({ dtype }) => dtype)).toEqual([narrow, narrow]);
      for (const [i, right] of expected.entries()) {
        const error = found[i].sub(right).abs().max().div(right.abs().max()).item();
        expect(error).toBeLessThan(16 * epsilonOf(narrow));
      }
    }
  });
});
