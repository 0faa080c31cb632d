import * as ct from "cotangent";
import { grad, jit, jvp, linearize, linearTranspose, scan, vjp, vmap } from "cotangent";
import { describe, expect, test } from "vitest";
import { countingSine } from "../support/counting.js";
import { expectClose, f64, i32, noise } from "../support/values.js";
import { WRAPPERS } from "../support/wrappers.js";

const counter = countingSine();
const [x, v] = [noise([3], 1), noise([3], 2)];
const w = noise([3, 3], 3);
const layer = (y) => counter.sin(y.matmul(w.transpose())).mul(y);
const counted = (y, options) =>
  ct.whileLoop(
    ([i]) => i.less(3),
    ([i, z]) => [i.add(1), layer(z)],
    [0, y],
    options,
  )[1];

const FUNCTIONS = {
  ...Object.fromEntries(Object.entries(WRAPPERS).map(([name, wrap]) => [name, wrap(layer)])),
  "a scan with carries": (y) => ct.add(...scan((h, row) => [layer(h).add(row), h.sum()], y, w.mul(y))),
  "a scan in a scan": (y) =>
    scan((h) => scan((g) => [layer(g), null], h, null, { length: 2 }), y, null, { length: 2 })[0],
  "a loop with a bound": jit((y) => counted(y, { maxSteps: 5 })),
  customVjp: ct.customVjp((y) => [counter.sin(y), (cotangent) => [cotangent.mul(y.cos())]]),
  customJvp: ct.customJvp(counter.sin, ([y], [t]) => [y, t.mul(y.cos())]),
  "a gradient": grad((y) => jit(layer)(y).square().sum()),
  "a guarded root": (y) => ct.where(y.greater(0), counter.sin(y).sqrt(), 0),
};

describe("linearize", () => {
  test.each(Object.entries(FUNCTIONS))("of %s gives what jvp does, and repeats no work", (_, f) => {
    const [value, tangent] = jvp(f, [x], [v]);
    const [output, pushforward] = linearize(f, [x]);
    counter.calls = 0;
    expectClose(output, value);
    for (const push of [pushforward, jit(pushforward)]) expectClose(push(v), tangent);
    expectClose(vmap(pushforward)(ct.stack([v, v.neg()])), ct.stack([tangent, tangent.neg()]));
    const transpose = linearTranspose(pushforward, [x])(v)[0];
    expect(counter.calls).toBe(0);
    expectClose(transpose, vjp(f, [x])[1](v)[0]);
  });

  test.each(Object.entries(FUNCTIONS))("of %s works under other transforms", (_, f) => {
    const [found, expected] = [(y) => linearize(f, [y])[1](y.cos()), (y) => jvp(f, [y], [y.cos()])[1]];
    for (const transform of [ct.jacfwd, ct.jacrev, jit]) expectClose(transform(found)(x), transform(expected)(x));
    expectClose(vmap(found)(w), vmap(expected)(w));
  });

  test("applies no nonlinear function to push a tangent", () => {
    const [, pushforward] = linearize(
      jit((y) => y.exp().sin()),
      [x],
    );
    expect(ct.explain(pushforward, v).program).not.toMatch(/Exp|Sin|Cos/);
  });

  test("of a compiled loop without a bound is right", () => {
    expectClose(linearize(jit(counted), [x])[1](v), jvp(counted, [x], [v])[1]);
  });

  test("takes trees, integers and null", () => {
    const f = ({ a, b }, index) => ({ sum: a.sqrt().add(b.take(index)), index });
    const [, pushforward] = linearize(f, [{ a: f64(0), b: x }, i32(1)]);
    expect(pushforward({ a: null, b: [1, 2, 3] }, null).sum.item()).toBe(2);
    expect(() => pushforward({ a: 1, b: v })).toThrow(/linearize: tangents/);
    expect(() => pushforward({ a: 1, b: v }, 1)).toThrow(/linearize: primals\[1\] is int32\[\], which has no tangents/);
  });
});

describe.each(Object.entries(WRAPPERS))("linearTranspose, through %s,", (_, wrap) => {
  test("transposes a linear function, whatever the values of the primals", () => {
    const f = wrap((y) => w.matmul(y.cumsum()).div(2).add(y.flip(0)).add(y.zerosLike()));
    const transposed = linearTranspose(f, [x.mul(Number.NaN)]);
    for (const g of [transposed, jit(transposed)]) expectClose(g(v)[0], vjp(f, [x])[1](v)[0]);
    expectClose(linearTranspose((y) => transposed(y)[0], [x])(v)[0], f(v));
  });

  test.each([
    ["a sine", ct.sin],
    ["a square", (y) => y.mul(y)],
    ["an offset", (y) => y.add(1)],
    ["a constant", () => v],
    ["a kink", ct.relu],
    ["a selection by its values", (y) => ct.where(y.greater(0), y, 0)],
    ["a division by them", (y) => v.div(y)],
    ["rounding", (y) => y.cast("int32").cast("float64")],
    ["stopGradient", ct.stopGradient],
    ["a primitive of the user's", counter.sin],
  ])("refuses %s", (_, f) => {
    expect(() => linearTranspose(wrap(f), [x])).toThrow(/linearTranspose: the function must be linear/);
  });
});

test("linearTranspose gives a cotangent for each primal, and is differentiable by what the function captures", () => {
  const transposedBy = (a) => linearTranspose(({ p }, _) => [a.mul(p), p.sum()], [{ p: x }, 1])([v, null]);
  const [{ p }, unused] = transposedBy(x);
  expectClose(p, x.mul(v));
  expect(unused.item()).toBe(0);
  expectClose(grad((a) => transposedBy(a)[0].p.sum())(x), v);
});
