/** Ways to wrap a function that must not change it. It gives as many tensors as it takes, of the same types. */

import * as ct from "cotangent";
import { type Tensor, tensor } from "cotangent";

export type Flat = (values: Tensor[]) => Tensor[];

const TRUE = tensor(true);

export const WRAPPERS: Record<string, (f: Flat) => Flat> = {
  jit: (f) => ct.jit(f),
  checkpoint: (f) => ct.checkpoint(f),
  scanCarry: (f) => (xs) => ct.scan((carry) => [f(carry), null], xs, null, { length: 1 })[0],
  scanSlice: (f) => (xs) => {
    const rows = xs.map((x) => x.expandDims(0));
    return ct.scan((_, row) => [null, f(row)], null, rows)[1].map((y) => y.squeeze(0));
  },
  // Compiled, so that the branch is a primitive and not a JavaScript `if`.
  cond: (f) => (xs) =>
    ct.jit((p: Tensor, ys: Tensor[]) => ct.cond(p, f, (zs: Tensor[]) => zs.map(ct.log), ys))(TRUE, xs),
  vmap: (f) => (xs) =>
    ct
      .vmap(f)(xs.map((x) => x.expandDims(0)))
      .map((y) => y.squeeze(0)),
  vmapOfCond: (f) => (xs) => {
    const branch = (p: Tensor, ys: Tensor[]): Tensor[] => ct.cond(p, f, (zs: Tensor[]) => zs.map(ct.log), ys);
    return ct
      .vmap(branch, { inAxes: [0, null] })(TRUE.expandDims(0), xs)
      .map((y) => y.squeeze(0));
  },
  customJvp: (f) => ct.customJvp(f, (primals, tangents) => ct.jvp(f, primals, tangents)),
  customVjp: (f) => ct.customVjp((xs: Tensor[]) => ct.vjp(f, [xs])),
};
