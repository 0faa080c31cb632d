/** Wrapping part of a function changes neither its derivatives nor how often it runs. */

import * as ct from "cotangent";
import {
  checkpoint,
  cond,
  customJvp,
  customVjp,
  GradientTape,
  grad,
  jit,
  jvp,
  scan,
  tensor,
  vjp,
  vmap,
} from "cotangent";
import { fixedPoint } from "cotangent/optim";
import { definePrimitive, unusedGradients } from "cotangent/registry";
import { describe, expect, test } from "vitest";
import { countingSine } from "../support/counting.js";
import { expectClose, f64 } from "../support/values.js";
import { derivativesOf, WRAPPERS } from "../support/wrappers.js";

const expectAll = (f, order, at, expected) => {
  for (const derivative of derivativesOf(f, order)) expectClose(derivative(f64(at)), expected);
};

const NORMS = {
  norm: [
    (x) => x.norm(),
    [
      [2, 0],
      [0, 2],
    ],
  ],
  hypot: [
    (x) => x.slice(0).hypot(x.slice(1)),
    [
      [2, 0],
      [0, 2],
    ],
  ],
  std: [
    (x) => x.std(),
    [
      [0.5, -0.5],
      [-0.5, 0.5],
    ],
  ],
  modulus: [
    (x) => ct.complex(x.slice(0), x.slice(1)).abs(),
    [
      [2, 0],
      [0, 2],
    ],
  ],
};

describe.each(Object.entries(WRAPPERS))("at the origin, with %s between", (_, wrap) => {
  test.each(
    Object.entries({
      ...NORMS,
      abs: [
        (x) => x.abs().slice(0),
        [
          [2, 0],
          [0, 0],
        ],
      ],
    }),
  )("the square of %s has its second derivative", (_, [norm, hessian]) => {
    expectAll((x) => wrap(norm)(x).square(), 2, [0, 0], hessian);
    expectAll((x) => wrap((n) => n.mul(n))(norm(x)), 2, [0, 0], hessian);
  });

  test.each(Object.entries(NORMS))("any other function of %s has NaN for one", (_, [norm]) => {
    for (const hessian of derivativesOf((x) => wrap(norm)(x).cos(), 2))
      expect(
        hessian(f64([0, 0]))
          .slice(0, 0)
          .item(),
      ).toBeNaN();
  });
});

test("a Gaussian kernel of distances has second derivatives, although its diagonal is at the origin", () => {
  const gaps = (x) => x.expandDims(0).sub(x.expandDims(1));
  const kernel = (x) => gaps(x).norm(-1).div(f64(2)).square().neg().exp().sum();
  const smooth = (x) => gaps(x).square().sum(-1).div(-4).exp().sum();
  const at = [
    [0, 1],
    [2, 0.5],
  ];
  expectAll(kernel, 2, at, ct.hessian(smooth)(f64(at)));
});

describe("a value that leaves by a side door keeps its derivative", () => {
  test("a pullback out of a checkpoint", () => {
    expectAll((x) => checkpoint((a) => vjp(ct.sin, [a]))(x)[1](1)[0], 1, 1, -Math.sin(1));
  });

  test("a weight that a checkpoint caches", () => {
    const f = (x) => {
      let w;
      const layer = checkpoint((h) => {
        w ??= x.square();
        return h.mul(w);
      });
      return layer(layer(f64(1)));
    };
    expectAll(f, 1, 3, 108);
    expectAll(f, 2, 3, 108);
  });

  test.each([
    ["checkpoint", checkpoint],
    ["customJvp", (f) => customJvp(f, ([a], [t]) => [a.mul(2), t.mul(2)])],
    ["customVjp", (f) => customVjp((a) => [f(a), (cotangent) => [cotangent.mul(2)]])],
  ])("a penalty that is pushed to a list inside %s", (_, wrap) => {
    const f = (x) => {
      const penalties = [];
      const doubled = wrap((a) => {
        penalties.push(a.square());
        return a.mul(2);
      })(x);
      return doubled.add(penalties[0]);
    };
    expectAll(f, 1, 3, 8);
    expectAll(f, 2, 3, 2);
  });

  test("a result that a rule takes from its function", () => {
    const f = (x) => {
      let y;
      return customJvp(
        (a) => (y = a.exp()),
        (_, [t]) => [y, t.mul(y)],
      )(x);
    };
    for (const order of [1, 2, 3]) expectAll(f, order, 1, Math.E);
  });

  test.each(["jit", "scan", "vmap"])("or is refused, out of %s", (name) => {
    const f = (x) => {
      let kept;
      return WRAPPERS[name]((a) => (kept = a.square()))(x).add(kept);
    };
    expect(() => grad(f)(3)).toThrow(/escaped/);
  });
});

describe.each(Object.entries(WRAPPERS))("a rule that is not linear is refused, inside %s", (_, wrap) => {
  test.each([
    ["an offset", (d) => d.add(1), /adds a term/],
    ["a square", (d) => d.square(), /slope that depends on them/],
    ["a product of two", (d) => d.mul(d.mul(2)), /slope that depends on them/],
  ])("%s", (_, tangent, message) => {
    const f = customJvp(ct.sin, ([x], [d]) => [x.sin(), wrap(tangent)(d)]);
    expect(() => grad(f)(f64(1))).toThrow(message);
    expect(() => jit(grad(f))(f64(1))).toThrow(message);
  });
});

describe("recorders", () => {
  const polynomial = (x) => ct.arange(4).mul(x).sum().add(x.square());

  test("follow a number argument of jit", () => {
    const taped = jit((x) => {
      const tape = new GradientTape();
      tape.watch(x);
      return tape.gradient(
        tape.record(() => polynomial(x)),
        x,
      );
    });
    const accumulated = jit((x) => {
      const accumulator = new ct.ForwardAccumulator(x, 1);
      return accumulator.jvp(accumulator.record(() => polynomial(x)));
    });
    expect([taped(2).item(), accumulated(2).item(), taped(2.5).item()]).toEqual([10, 10, 11]);
  });

  const byIntermediate = (wrap) => {
    const tape = new GradientTape();
    let h;
    const f = wrap((x) => {
      h = x.mul(2);
      tape.watch(h);
      return h.square();
    });
    return tape.gradient(
      tape.record(() => f(f64(3))),
      h,
      { unconnected: "zero" },
    );
  };

  test("give the gradient by an intermediate of a checkpoint", () =>
    expect(byIntermediate(checkpoint).item()).toBe(12));

  test("refuse that by one of jit", () => expect(() => byIntermediate(jit)).toThrow(/both inside and outside/));

  test("see a tensor that jit made on its first call", () => {
    let w;
    const f = jit((x) => {
      w ??= ct.ones([2]);
      return x.mul(w).sum();
    });
    f(3);
    const tape = new GradientTape();
    tape.watch(w);
    expect(
      tape
        .gradient(
          tape.record(() => f(3).add(w.sum())),
          w,
        )
        .toArray(),
    ).toEqual([4, 4]);
  });
});

describe("what a cache key refers to cannot change under it", () => {
  const scale = definePrimitive({
    name: "ScaleByK",
    shape: ([x]) => [x],
    compute: ([x], { k }) => [x.map((value) => value * k)],
    backward:
      (saved) =>
      ([cotangent]) => [cotangent.mul(saved.params.k)],
  });
  const scaledByRule = (x, settings) => customVjp((a) => [a, (cotangent) => [cotangent.mul(settings.k)]])(x);

  test("a primitive's parameters", () => {
    const settings = { k: 2 };
    const [, pullback] = vjp((x) => scale.apply([x], settings)[0], [f64([1, 1])]);
    const compiled = jit((x) => scale.apply([x], settings)[0]);
    compiled(f64([1, 1]));
    settings.k = 5;
    const results = [scale.apply([f64([1, 1])], { k: 2 })[0], pullback([1, 1])[0], compiled(f64([1, 1]))];
    for (const result of results) expect(result.toArray()).toEqual([2, 2]);
    expect(scale.apply([f64([1, 1])], settings)[0].toArray()).toEqual([5, 5]);
  });

  test("a static argument, which a rule reads later", () => {
    const f = jit(scaledByRule, { staticArgnums: 1 });
    const settings = { k: 2 };
    f(f64(1), settings);
    settings.k = 5;
    expect([{ k: 2 }, settings].map((each) => grad(f)(f64(1), each).item())).toEqual([2, 5]);
  });

  test("a static argument that changes after an outer jit has used it", () => {
    const f = jit(scaledByRule, { staticArgnums: 1 });
    const settings = { k: 2 };
    const outer = jit((x) => f(x, settings));
    outer(1);
    settings.k = 3;
    expect(grad(outer)(1).item()).toBe(2);
  });

  test("a shape", () => {
    const shape = [2, 3];
    const [, pullback] = vjp((x) => x.broadcastTo(shape), [f64([1, 2, 3])]);
    shape[0] = 1;
    expect(
      pullback([
        [1, 1, 1],
        [1, 1, 1],
      ])[0].toArray(),
    ).toEqual([2, 2, 2]);
  });
});

describe("a custom rule that uses a batched value from outside", () => {
  const RULES = {
    customVjp: (w) => customVjp((a) => [a.mul(w), (cotangent) => [cotangent.mul(w)]]),
    customJvp: (w) =>
      customJvp(
        (a) => a.mul(w),
        ([a], [t]) => [a.mul(w), t.mul(w)],
      ),
  };
  const NESTS = { ...WRAPPERS, loop: (f) => (x) => scan((carry) => [f(carry), null], x, null, { length: 2 })[0] };
  const pairs = Object.keys(NESTS).flatMap((outer) => Object.keys(NESTS).map((inner) => [outer, inner]));

  test.each(pairs)("works inside %s of %s", (outer, inner) => {
    const loss = (scaling) => (xs) => vmap((x) => NESTS[outer](NESTS[inner](scaling(x.sin())))(x))(xs).sum();
    const [at, plain] = [f64([0.5, 1.5]), loss((w) => (a) => a.mul(w))];
    for (const rule of Object.values(RULES))
      for (const derivative of [grad, ct.hessian]) expectClose(derivative(loss(rule))(at), derivative(plain)(at));
  });
});

describe("each step runs once", () => {
  const counter = countingSine();
  const callsIn = (run) => {
    counter.calls = 0;
    run();
    return counter.calls;
  };
  const f = (x) => counter.sin(x).square();
  const forward = (g) => (x) => jvp(g, [x], [1]).reduce(ct.add);
  const reverse = (g) => (x) => ct.valueAndGrad(g)(x).reduce(ct.add);
  const nested = (wrap, depth, g) => (depth === 0 ? g : wrap(nested(wrap, depth - 1, g)));

  describe.each(["jit", "cond", "scan"])("inside %s", (name) => {
    test.each([1, 4])("nested %i deep, in either mode and to second order", (depth) => {
      const wrapped = nested((g) => WRAPPERS[name]((x) => g(x).sin()), depth, f);
      for (const transform of [forward, reverse, (g) => forward(reverse(g)), (g) => reverse(reverse(g))])
        for (const g of [transform(wrapped), jit(transform(wrapped))]) expect(callsIn(() => g(f64(0.5)))).toBe(1);
    });
  });

  test("of a scan under jvp nested 4 deep", () => {
    const loop = (x) => scan((carry) => [f(carry), null], x, null, { length: 5 })[0];
    expect(callsIn(() => nested(forward, 4, loop)(f64(0.5)))).toBe(5);
    expect(callsIn(() => reverse(loop)(f64(0.5)))).toBe(5);
  });

  test("of a whileLoop under jvp nested 3 deep", () => {
    const loop = jit(
      (x) =>
        ct.whileLoop(
          ([i]) => i.less(5),
          ([i, y]) => [i.add(1), f(y)],
          [0, x],
        )[1],
    );
    expect(callsIn(() => nested(forward, 3, loop)(f64(0.5)))).toBe(5);
  });

  test("but twice in a checkpoint", () => expect(callsIn(() => reverse(checkpoint(f))(f64(0.5)))).toBe(2));
});

test("a tangent that is known to be zero stays so through a branch and a loop", () => {
  const branch = jit((x, y) =>
    cond(
      x.greater(0),
      () => [x, y],
      () => [x.neg(), y],
    ),
  );
  const loop = (x, y) => scan(([a, b]) => [[a.sin(), b], null], [x, y], null, { length: 2 })[0];
  for (const f of [branch, loop]) {
    const [x, y] = [f64(1), f64(0)];
    const accumulator = new ct.ForwardAccumulator(x, 1);
    expect(accumulator.jvp(accumulator.record(() => f(x, y)))[1]).toBeNull();
  }
});

test("unusedGradients lists every output of a primitive that runs programs", () => {
  expect(unusedGradients("Scan")).toEqual([0, 1]);
  for (const name of ["Scan", "Cond", "While", "Jit", "CustomRule"]) {
    expect(unusedGradients(name)).toContain(0);
    expect(unusedGradients(name, { outputCount: 3 })).toEqual([0, 1, 2]);
  }
  // Zeros for the unused output would meet an infinite slope.
  const f = (x) => scan(([a, b]) => [[a.sin(), b.sqrt()], null], [x, x], null, { length: 2 })[0][0];
  expect(grad(f)(tensor(0)).item()).toBe(1);
});

test("a linear rule may branch or loop, example by example, on its primals", () => {
  const steps = (x) =>
    ct.whileLoop(
      (y) => y.less(4),
      (y) => y.mul(2),
      x,
      { maxSteps: 4 },
    );
  for (const f of [(x) => cond(x.greater(2), ct.sin, ct.square, x), steps]) {
    const custom = customJvp(f, (primals, tangents) => jvp(f, primals, tangents));
    expectClose(ct.jacrev(vmap(custom))(f64([1, 3])), ct.jacrev(vmap(f))(f64([1, 3])));
  }
});

test("a compiled solver may use a custom rule that captures integers", () => {
  const order = tensor([1, 0], { dtype: "int32" });
  const swap = customJvp(
    (x) => x.take(order),
    ([x], [d]) => [x.take(order), d.take(order)],
  );
  const solve = jit((a) => fixedPoint((z) => z.mul(0.5).add(swap(a)), f64([0, 0])));
  expectAll(
    solve,
    1,
    [1, 2],
    [
      [0, 2],
      [2, 0],
    ],
  );
});

test("jit traces again if only a rule captured a value that was being differentiated", () => {
  let weight;
  const f = jit((x) => {
    const captured = weight;
    return customVjp((y) => [y, (cotangent) => [cotangent.mul(captured)]])(x);
  });
  const slope = grad((w) => {
    weight = w;
    return grad(f)(1).square();
  });
  expect([slope(2).item(), slope(3).item()]).toEqual([4, 6]);
});
