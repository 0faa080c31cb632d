// Functions of a row of four numbers, on the axis "i" of size n. Processes run them too, so this is plain JavaScript.
import * as ct from "cotangent";
import { allGather, axisIndex, cond, grad, jit, pmax, pmean, ppermute, psum, scan, vmap, where } from "cotangent";

const each = (n, f) => Array.from({ length: n }, (_, i) => f(i));
const ring = (n) => each(n, (i) => [i, (i + 1) % n]);
const line = (n) => ring(n).slice(0, -1);
const isFirst = () => axisIndex("i").equal(0);
const mixed = (x) => psum(x.sin(), "i").mul(x).tanh();

const all = (x, rows) => rows.broadcastTo(x.shape);
const total = (x) => all(x, x.sum(0));
const index = (x) => ct.arange(x.shape[0]).expandDims(1);
const mixedWhole = (x) => total(x.sin()).mul(x).tanh();
const repeated = (f, count) => (x) => each(count, () => 0).reduce(f, x);

const copied = ct.customVjp((x) => [x, (g) => [pmean(g, "i")]]);

/** By name: the function of a row, and the same of all rows at once, written with no collective. */
export const PROGRAMS = {
  psum: [mixed, mixedWhole],
  pmean: [(x) => x.sub(pmean(x.square(), "i")).sin(), (x) => x.sub(x.square().mean(0)).sin()],
  pmax: [(x) => pmax(x.sin(), "i").mul(x), (x) => x.sin().max(0).mul(x)],
  "pmax with ties": [(x) => pmax(x.sub(x.stopGradient()), "i").mul(x), (x) => x.sub(x.stopGradient()).max(0).mul(x)],
  allGather: [(x) => allGather(x.sin(), "i").cumsum(0).take(axisIndex("i")).mul(x), (x) => x.sin().cumsum(0).mul(x)],
  "ppermute round a ring": [(x, n) => ppermute(x.sin(), "i", ring(n)).mul(x), (x) => x.sin().roll(1, 0).mul(x)],
  "ppermute along a line": [
    (x, n) => ppermute(x.sin(), "i", line(n)).mul(x),
    (x) => where(index(x).equal(0), 0, x.sin().roll(1, 0)).mul(x),
  ],
  "a constant": [(x) => x.square().mul(psum(1, "i")), (x) => x.square().mul(x.shape[0])],
  "a tree of many dtypes": [
    (x) => {
      const { a, b } = psum({ a: x.square(), b: [x.greater(0), ct.complex(x, x.sin()), ct.zeros([0]), x.sum()] }, "i");
      return a.mul(b[0]).add(b[1].square().real()).add(b[3]).div(50);
    },
    (x) => {
      const parts = [x.square().sum(0).mul(x.greater(0).sum(0)), ct.complex(x, x.sin()).sum(0).square().real()];
      return all(x, parts[0].add(parts[1]).add(x.sum()).div(50));
    },
  ],
  "a gathered tree": [
    (x) => {
      const [a, b, c] = allGather([x.slice([0, 3]), x.sum(), x.greater(0)], "i");
      return a.mul(b.expandDims(1)).sum().mul(x).add(c.sum(0));
    },
    (x) => x.slice(null, [0, 3]).mul(x.sum(1).expandDims(1)).sum().mul(x).add(x.greater(0).sum(0)),
  ],
  jit: [jit((x) => jit(mixed)(x)), mixedWhole],
  checkpoint: [(x) => ct.checkpoint(mixed)(mixed(x)), repeated(mixedWhole, 2)],
  scan: [(x) => scan((y) => [mixed(y), null], x, null, { length: 3 })[0], repeated(mixedWhole, 3)],
  "a scan with checkpoints": [
    (x) => scan((y) => [mixed(y), null], x, null, { length: 5, checkpoints: 2 })[0],
    repeated(mixedWhole, 5),
  ],
  "an invariant of a scan": [
    (x) => scan((y) => [y.mul(pmean(x, "i")).sin(), null], x, null, { length: 2 })[0],
    (x) => repeated((y) => y.mul(x.mean(0)).sin(), 2)(x),
  ],
  "a loop until all have settled": [
    (x) =>
      ct.whileLoop(
        (y) => pmax(y.abs().max(), "i").greater(0.3),
        (y) => y.add(pmean(y, "i")).sin().div(3),
        x,
      ),
    (x) =>
      ct.whileLoop(
        (y) => y.abs().max().greater(0.3),
        (y) => y.add(y.mean(0)).sin().div(3),
        x,
      ),
  ],
  "a branch that all take": [(x) => cond(x.abs().sum().greater(0), mixed, ct.neg, x), mixedWhole],
  "a result that only one row's branch uses": [
    (x) =>
      cond(
        isFirst(),
        (sum) => sum.square(),
        () => x.sin(),
        psum(x, "i"),
      ),
    (x) => where(index(x).equal(0), total(x).square(), x.sin()),
  ],
  "an operand that is constant in one row": [
    (x) => psum(cond(isFirst(), ct.onesLike, ct.square, x), "i").mul(x),
    (x) => total(where(index(x).equal(0), 1, x.square())).mul(x),
  ],
  "a NaN that all rows discard": [
    (x, n) => {
      const root = ppermute(x.sqrt(), "i", ring(n));
      return where(root.isNaN(), x.sin(), root);
    },
    (x) => where(x.roll(1, 0).less(0), x.sin(), x.sqrt().roll(1, 0)),
  ],
  "a discarded scalar": [
    (x) =>
      x.mul(
        where(
          isFirst(),
          1,
          allGather(
            x
              .sum()
              .abs()
              .sub(where(isFirst(), 99, 0))
              .sqrt(),
            "i",
          ).take(axisIndex("i")),
        ),
      ),
    (x) => x.mul(where(index(x).equal(0), 1, x.sum(1).abs().sqrt().expandDims(1))),
  ],
  "a vmap inside": [
    (row) => vmap((x) => mixed(x).add(allGather(x, "i").prod()))(row),
    (x) => mixedWhole(x).add(x.prod(0)),
  ],
  "a named axis inside": [
    (row) =>
      vmap(
        (x) =>
          pmean(x.sin(), ["j", "i"])
            .mul(psum(x, "j"))
            .mul(axisIndex("j").add(axisIndex("i"))),
        { axisName: "j" },
      )(row),
    (x) =>
      x
        .sin()
        .mean()
        .mul(x.sum(1).expandDims(1))
        .mul(ct.arange(4).add(index(x))),
  ],
  "a name that is shadowed": [
    (x) => pmean(vmap((y) => psum(y.sin(), "i").mul(y), { axisName: "i" })(x), "i"),
    (x) => all(x, x.sin().sum(1).expandDims(1).mul(x).mean(0)),
  ],
  "a gradient inside": [grad((x) => mixed(x).sum()), grad((x) => mixedWhole(x).sum())],
  "a collective in a custom rule": [
    (x) => copied(x.sin()).square(),
    (x) =>
      ct
        .customVjp((y) => [y, (g) => [all(g, g.mean(0))]])(x.sin())
        .square(),
  ],
  "a custom rule that is transposed": [
    (row) =>
      ct.customJvp(
        (x) => psum(x.sin(), "i"),
        ([x], [t]) => [psum(x.sin(), "i"), psum(t.mul(x.cos()), "i")],
      )(row),
    (x) => total(x.sin()),
  ],
};

const rowsOf = (seed, n) => ct.random.normal(ct.random.key(seed), [n, 4], { dtype: "float64" });
/** A point and two directions, for all rows. */
export const inputsFor = (n) => each(3, (seed) => rowsOf(seed, n));

const pull = (f, u) => (x) => ct.vjp(f, [x])[1](u)[0];
const push = (f, v) => (x) => ct.jvp(f, [x], [v])[1];

/** Each takes a function, and gives one of a point and two directions. */
export const DERIVATIVES = {
  value: (f) => (x) => f(x),
  vjp: (f) => (x, u) => pull(f, u)(x),
  jvp: (f) => (x, _, v) => push(f, v)(x),
  hvp: (f) => (x, u, v) => push(pull(f, u), v)(x),
  "reverse twice": (f) => (x, u, v) => pull(pull(f, u), v)(x),
};

/** Where a derivative and `jit` may stand, given what makes a function run over the rows. */
export const arrangements = (derivative, f, over) => ({
  inside: over(derivative(f)),
  outside: derivative(over(f)),
  "inside, compiled inside": over(jit(derivative(f))),
  "outside, compiled outside": jit(derivative(over(f))),
  "outside, compiled between": derivative(jit(over(f))),
});

export const agree = (found, expected) =>
  `${found.shape}` === `${expected.shape}` &&
  found.sub(expected).abs().max().item() <= 1e-10 * Math.max(1, expected.abs().max().item());
