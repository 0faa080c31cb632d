import * as ct from "cotangent";
import {
  checkpoint,
  cond,
  customJvp,
  customVjp,
  ForwardAccumulator,
  GradientTape,
  grad,
  hessian,
  jit,
  jvp,
  scan,
  tensor,
  tree,
  vmap,
  whileLoop,
} from "cotangent";
import { describe, expect, test } from "vitest";
import { expectClose, f32, f64, i32 } from "../support/values.js";

const u32 = (data) => tensor(data, { dtype: "uint32" });

describe("a derivative that would be lost is refused", () => {
  const reading = customVjp((x) => [x.square(), (g) => [2 * x.item() * g.item()]]);
  class Bound {
    w = tensor(3);
    loss = () => this.w.square();
  }
  tree.register(Bound);

  test("but a rule may read values at first order", () => {
    expect(grad(reading)(3).item()).toBe(6);
  });

  test.each([
    [() => jvp(reading, [3], [1]), /the rule reads a value/],
    [() => grad(grad(reading))(3), /the rule reads a value/],
    [
      () => grad(customJvp(ct.square, ([x], [dx]) => [x.square(), 2 * x.item() * dx.item()]))(3),
      /the rule reads a value/,
    ],
    [() => grad((model) => model.loss())(new Bound()), /the field "loss" of a Bound/],
    [() => grad(checkpoint((x) => x.item() ** 2))(3), /^checkpoint: the result is 9/],
    [
      () =>
        grad((x) =>
          cond(
            x.greater(0),
            () => x.item() ** 2,
            () => 0,
          ),
        )(3),
      /^cond: the result is 9/,
    ],
    [
      () =>
        grad((x) =>
          whileLoop(
            (y) => y.less(9),
            (y) => y.item() * 2,
            x,
          ),
        )(3),
      /^whileLoop: the result is 6/,
    ],
    [() => grad((w) => vmap(() => w.item() * 2)(ct.ones([2])).sum())(1), /^vmap: the result is 2/],
    [() => grad((z) => scan((c, x) => [x, c.mul(1.5)], z, i32([1, 1]))[1].sum())(2), /^scan: carry starts as float64/],
    [
      () =>
        grad((x) =>
          vmap((p) =>
            cond(
              p,
              () => x,
              () => i32(1),
            ).mul(1.5),
          )(tensor([true])).sum(),
        )(2),
      /^cond: the result is float64/,
    ],
    [
      () =>
        jit((p) =>
          cond(
            p,
            () => -1,
            () => u32(1),
          ),
        )(tensor(true)),
      /^cond: the result is float64/,
    ],
  ])("%s", (call, message) => {
    expect(call).toThrow(message);
  });

  test("when a recorder crosses a jit or a vmap", () => {
    const w = f64(2.5);
    const tape = new GradientTape({ persistent: true });
    tape.watch(w);
    tape.record(() => w.square());
    expect(jit(() => tape.record(() => w.square()))).toThrow(/both inside and outside/);
    const accumulator = new ForwardAccumulator(w, 1);
    const y = vmap((x) => accumulator.record(() => x.mul(w)))(f64([1]));
    expect(() => accumulator.jvp(y)).toThrow(/both inside and outside/);
  });
});

test("the square of a length is smooth at zero", () => {
  const origin = f64([0, 0]);
  const squares = [
    (x) => x.norm().square(),
    (x) => x.abs().pow(2).sum(),
    (x) => [x.norm()].map((length) => length.mul(length))[0],
    (x) => ct.hypot(x.slice(0), x.slice(1)).square(),
    (x) => ct.complex(x.slice(0), x.slice(1)).abs().square(),
  ];
  for (const f of squares)
    for (const g of [hessian(f), jit(hessian(f)), hessian(jit(f))])
      expectClose(g(origin), [
        [2, 0],
        [0, 2],
      ]);
  expectClose(hessian((x) => x.std().square())(origin), [
    [0.5, -0.5],
    [-0.5, 0.5],
  ]);
});

test("the gradient of a product outlives its partial products", () => {
  expectClose(grad(ct.prod)(f32([1e-25, 1e-25, 1e25, 1e25])), [1e25, 1e25, 1e-25, 1e-25], 1e-6, 0);
});

test("scan sums a half-precision gradient in float32", () => {
  const xs = ct.ones([1000], { dtype: "bfloat16" });
  expect(grad((w) => scan((c, x) => [c, x.mul(w)], 0, xs)[1].sum())(tensor(1, { dtype: "bfloat16" })).item()).toBe(
    1000,
  );
});

describe("bare numbers", () => {
  test("that are static never share a program", () => {
    const f = jit((x, a, b) => x.mul(a).add(b), { staticArgnums: [1, 2] });
    expect([f(1, 1, 23).item(), f(1, 12, 3).item()]).toEqual([24, 15]);
  });

  test.each([1, -1, 0.5, 2654435761, 4e9, 1e10])("meet integers as %d does eagerly, under jit", (value) => {
    const compiled = jit(ct.mul);
    for (const x of [u32([1, 3]), i32([1, -3])])
      for (const n of [value, 1, value]) expect(`${compiled(x, n)}`).toBe(`${x.mul(n)}`);
  });

  test("start an integer total, unless the carry stays a float", () => {
    expect(`${scan((c, x) => [c.add(x), null], 0, i32([16777216, 1]))[0]}`).toBe("Tensor int32[] 16777217");
    expect(scan((c, x) => [c.add(0.5), c.mul(x)], 0, i32([2, 2]))[1].toArray()).toEqual([0, 1]);
  });

  test("past 32 bits bound a loop, or are refused", () => {
    expect(
      jit((x) =>
        whileLoop(
          (y) => y.less(9),
          (y) => y.mul(2),
          x,
          { maxSteps: 2 ** 32 },
        ),
      )(1).item(),
    ).toBe(16);
    expect(() => scan((c) => [c, null], 0, null, { length: 2 ** 32 + 3 })).toThrow(/past the limit/);
  });
});
