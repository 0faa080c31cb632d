import * as ct from "cotangent";
import { cond, explain, grad, jacfwd, jacrev, jit, scan, vmap, whileLoop } from "cotangent";
import { describe, expect, test } from "vitest";
import { expectClose, f32, f64, noise } from "../support/values.js";

/** `f` agrees with `reference` to second order, eager, compiled and batched, with the batch inside and outside. */
function expectSame(f, reference, points) {
  for (const modes of [[], [jacfwd], [jacrev], [jacfwd, jacrev], [jacrev, jacfwd], [jacrev, jacrev]]) {
    const derive = (g) => modes.reduce((h, mode) => mode(h), g);
    const expected = ct.stack(points.map((x) => derive(reference)(x)));
    for (const g of [derive(f), jit(derive(f)), derive(jit(f))])
      expectClose(ct.stack(points.map((x) => g(x))), expected);
    expectClose(vmap(derive(f))(ct.stack(points)), expected);
  }
  expectClose(
    grad((xs) => vmap(f)(xs).sum())(ct.stack(points)),
    ct.stack(points.map((x) => grad((v) => reference(v).sum())(x))),
  );
}

describe("scan", () => {
  const xs = noise([4, 2]);

  test.each([false, true])("equals a loop, with reverse = %s", (reverse) => {
    const step =
      (w) =>
      ({ h, n }, x) => [{ h: h.mul(w).add(x).sin(), n: n.add(1) }, h.mul(n)];
    const scanned = (w) => {
      const [{ h }, ys] = scan(step(w), { h: w.square(), n: 0 }, xs.mul(w), { reverse });
      return ct.concat([h, ys.reshape([-1])]);
    };
    const looped = (w) => {
      let carry = { h: w.square(), n: f64(0) };
      const ys = [];
      for (const i of reverse ? [3, 2, 1, 0] : [0, 1, 2, 3]) [carry, ys[i]] = step(w)(carry, xs.mul(w).slice(i));
      return ct.concat([carry.h, ...ys]);
    };
    expectSame(scanned, looped, [noise([2], 2), noise([2], 3)]);
  });

  test("gives a bare number the body's dtype, and takes no steps or empty carries", () => {
    expect(scan((total, x) => [total.add(x), null], 0, f32([1, 2]))[0].toString()).toBe("Tensor float32[] 3");
    expect(scan((c) => [c.add(1), c], 7, null, { length: 0 }).map((y) => y.toArray())).toEqual([7, []]);
    expect(scan(([e, c], x) => [[e, c.add(x)], e], [ct.zeros([0]), 0], f32([1, 2]))[1].shape).toEqual([2, 0]);
  });

  test("gives no tangent to a clock that starts at a singular point", () => {
    const f = (x) => scan(([t, y]) => [[t.add(1), y.add(t.sqrt().mul(x))], null], [0, x], null, { length: 2 })[0][1];
    expect([jacfwd(f)(1).item(), grad(f)(1).item()]).toEqual([2, 2]);
  });

  test("compiles to the same kernels for any length", () => {
    const kernels = (length) =>
      explain(
        grad((x) => scan((c) => [c.sin(), null], x, null, { length })[0]),
        1,
      )
        .toString()
        .split("\n").length;
    expect(kernels(1e6)).toBe(kernels(3));
  });

  test("nests, with large kernels on threads inside", () => {
    const w = noise([96, 96]).mul(0.1);
    const twice = (h) => scan((c) => [c.matmul(w).tanh(), null], h, null, { length: 2 })[0];
    const looped = [1, 2, 3, 4].reduce((h) => h.matmul(w).tanh(), w);
    expectClose(scan((h) => [twice(h), null], w, null, { length: 2 })[0], looped);
  });
});

describe("cond", () => {
  test("leaks no NaN from the branch that an example does not take", () => {
    const f = (x) =>
      cond(
        x.greater(0),
        (v) => v.sqrt().mul(x),
        (v) => v.neg().log(),
        x,
      );
    expectSame(f, (x) => (x.item() > 0 ? x.sqrt().mul(x) : x.neg().log()), [f64(2), f64(-3)]);
    const total = (w) =>
      vmap((x) =>
        cond(
          x.greater(0),
          () => x.mul(w).sqrt(),
          () => w,
        ),
      )(f64([-1, 0, 4])).sum();
    expectClose(grad(total)(1), 3);
  });

  test("guards an index for each example", () => {
    const table = f64([10, 20]);
    const lookUp = vmap((i) =>
      cond(
        i.less(2),
        () => table.take(i),
        () => -1,
      ),
    );
    expect(lookUp(ct.arange(4)).toArray()).toEqual([10, 20, -1, -1]);
    expect(lookUp(ct.arange(2, 4)).toArray()).toEqual([-1, -1]);
  });
});

describe("whileLoop", () => {
  const grow = (options) => (x) =>
    whileLoop(
      ([y]) => y.less(10),
      ([y, n]) => [y.mul(x).add(y.sin().mul(0.1)), n.add(1)],
      [x, 0],
      options,
    )[0];

  test("equals a loop, for examples that stop at different times", () => {
    const looped = (x) => {
      let y = x;
      while (y.item() < 10) y = y.mul(x).add(y.sin().mul(0.1));
      return y;
    };
    expectSame(grow({ maxSteps: 8 }), looped, [f64(1.5), f64(4), f64(11)]);
    expectClose(grad(grow())(1.5), grad(looped)(1.5));
    expectClose(jit(jacfwd(grow()))(1.5), grad(looped)(1.5));
  });

  test("needs no maxSteps for reverse mode under jit", () => {
    expect(jit(grad(grow()))(2).item()).toBeCloseTo(grad(grow())(2).item(), 9);
  });

  test("fails when maxSteps is too few, even if only a derivative is used", () => {
    const f = grow({ maxSteps: 2 });
    for (const g of [f, jit(f), jit(grad(f)), jit(jacfwd(f)), (x) => vmap(f)(f64([x, 20]))])
      expect(() => g(1.5)).toThrow(/^whileLoop: the test still holds after maxSteps \(2\)/);
    expect(jit(f)(3).item()).toBeGreaterThan(10);
  });
});

test("reverse mode goes through a long whileLoop that carries a norm", () => {
  const f = (x) =>
    whileLoop(
      ([, size]) => size.greater(1),
      ([y]) => [y.mul(0.5), y.mul(0.5).abs()],
      [x, x.abs()],
    )[1].square();
  expect([jit(grad(f))(-8).item(), jit(grad(grad(f)))(-8).item()]).toEqual([-0.25, 1 / 32]);
});
