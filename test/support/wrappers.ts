import * as ct from "cotangent";

/** Each gives the same function of one tensor, through a transform. */
export const WRAPPERS = {
  plain: (f) => f,
  jit: (f) => ct.jit(f),
  checkpoint: (f) => ct.checkpoint(f),
  scan: (f) => (x) => ct.scan((_, row) => [null, f(row)], null, ct.expandDims(x, 0))[1].squeeze(0),
  cond: (f) => (x) => ct.jit((p, y) => ct.cond(p, f, (z) => f(z).neg(), y))(ct.tensor(true), x),
  vmap: (f) => (x) => ct.vmap(f)(ct.expandDims(x, 0)).squeeze(0),
};

export const MODES = { forward: ct.jacfwd, reverse: ct.jacrev };

/** Every way to take the derivative of this order, eagerly and compiled. */
export function derivativesOf(f, order) {
  let all = [f];
  for (let i = 0; i < order; i++) all = all.flatMap((g) => Object.values(MODES).map((mode) => mode(g)));
  return [...all, ...all.map((g) => ct.jit(g))];
}
