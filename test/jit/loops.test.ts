/** Loops cost what they touch. Costs are read from the kernels, and from counts of calls. */

import * as ct from "cotangent";
import { explain, grad, jit, scan, vmap, whileLoop, zeros } from "cotangent";
import { describe, expect, test } from "vitest";
import { countingSine } from "../support/counting.js";
import { expectClose, f64, i32, noise } from "../support/values.js";

const sizeOf = (shape) => shape.reduce((a, b) => a * b, 1);
const inside = (kernels) => kernels.flatMap((kernel) => [kernel, ...inside(kernel.body)]);

/** The most points that any kernel of a loop's body visits. */
const largestInLoops = (f, ...args) =>
  Math.max(
    ...inside(
      explain(f, ...args).kernels.flatMap(({ kind, body }) => (kind === "loop" || kind === "while" ? body : [])),
    )
      .filter(({ body, kind }) => body.length === 0 && kind !== "branch")
      .map(({ shape }) => sizeOf(shape)),
  );

const ids = i32([5, 900, 5, -1, 17, 900]);
const row = noise([4]);

describe("a step touches only its rows", () => {
  const through = (step) => (table) => {
    const [[last, h]] = scan(([carry, state], id) => [step(carry, state, id, table), null], [table, row], ids);
    return last.slice(5).add(h).square().sum();
  };
  const put = (carry, h, id) => ct.scatter(carry, id, h.sin());
  test.each(
    Object.entries({
      "a lookup in a constant": (carry, h, id, table) => [carry, h.mul(table.take(id)).sin()],
      "a lookup in a function of a constant": (carry, h, id, table) => [
        carry,
        h.mul(table.sqrt().transpose().take(id, 1)),
      ],
      "a lookup in the carry": (carry, h, id) => [carry, h.mul(carry.take(id))],
      scatterAdd: (carry, h, id) => [carry.scatterAdd(id, h), h.sin()],
      "a read and a write": (carry, h, id) => [put(carry, h, id), carry.take(id).mul(h)],
      "the old and the new in one sum": (carry, h, id) => {
        const next = put(carry, h, id);
        return [next, next.take(id).add(carry.slice(5)).add(carry.take(id))];
      },
      "a window of two axes": (carry, h, id) => {
        const window = ct.dynamicSlice(carry, [id, id.mod(3)], [1, 2]);
        return [ct.dynamicUpdateSlice(carry, window.mul(h.sum()), [id, id.mod(2)]), h.mul(window.sum())];
      },
      "a maximum": (carry, h, id) => [
        ct.scatter(carry, ct.stack([id, id]), ct.stack([h, h.cos()]), 0, { reduce: "max" }),
        h.sin(),
      ],
      "a product": (carry, h, id) => [ct.scatter(carry, ct.stack([id, id]), h, 0, { reduce: "mul" }), h.sin()],
      "a branch": (carry, h, id) => [
        ct.cond(
          id.greater(10),
          () => put(carry, h, id),
          () => carry,
        ),
        carry.take(id).mul(h),
      ],
      "a call": (carry, h, id) => [jit(put)(carry, h, id), carry.take(id).mul(h)],
      "an inner loop": (carry, h, id) => [scan((c, i) => [put(c, h.mul(c.take(id)), i), null], carry, ids)[0], h.sin()],
    }),
  )("%s", (_, step) => {
    const table = noise([1000, 4]).add(2);
    const f = through(step);
    const curvature = grad((x) => grad(f)(x).sin().sum());
    for (const g of [f, grad(f), (x) => ct.jvp(f, [x], [x]), curvature])
      expect(largestInLoops(g, table)).toBeLessThan(100);
    const stepByStep = (x) => {
      const [last, h] = ids.toArray().reduce(([carry, state], id) => step(carry, state, i32(id), x), [x, row]);
      return last.slice(5).add(h).square().sum();
    };
    expectClose(jit(grad(f))(table), grad(stepByStep)(table));
  });

  test.each(["float16", "bfloat16", "int32", "complex64"])("of %s", (dtype) => {
    const f = (table) => scan((carry, id) => [carry.scatterAdd(id, carry.take(id)), null], table, ids)[0];
    const table = ct.ones([1000, 4], { dtype });
    expect(largestInLoops(f, table)).toBeLessThan(100);
    expect(jit(f)(table).slice(null, 0).abs().sum().cast("int32").item()).toBe(1008);
  });

  test("of half precision, in reverse mode too", () => {
    const step = (carry, id) => [ct.scatter(carry, id.abs(), carry.take(id).mul(2)).scatterAdd(id, 1), null];
    const f = (table) => scan(step, table, ids)[0].slice(5).cast("float32").sum();
    const table = ct.ones([1000, 4], { dtype: "bfloat16" });
    expect(largestInLoops(grad(f), table)).toBeLessThan(100);
    const slope = jit(grad(f))(table);
    expect([slope.dtype, slope.slice(5, 0).item(), slope.sum().item()]).toEqual(["bfloat16", 4, 16]);
  });

  test("and never the caller's tensor, also once the heap keeps it", () => {
    const table = noise([4000, 4]);
    const before = table.data().slice();
    const f = jit((x) => scan((carry, id) => [carry.scatterAdd(id, row), null], x, ids)[0]);
    const results = Array.from({ length: 5 }, () => f(table).data());
    for (const result of results) expect(result).toEqual(results[0]);
    expect(table.data()).toEqual(before);
  });

  test("reverse mode keeps what was overwritten, where every version of the cache would not fit", () => {
    const [steps, width] = [1200, 1024];
    const decode = (scale) => {
      const step = ([cache, h], time) => {
        const next = ct.dynamicUpdateSlice(cache, h.expandDims(0), [time, 0]);
        return [
          [
            next,
            next
              .take(ct.stack([time, time.mul(0)]))
              .mean(0)
              .mul(next.slice(0).sum().div(width)),
          ],
          null,
        ];
      };
      const h = ct.ones([width]).mul(scale);
      return scan(step, [zeros([steps, width]), h], ct.arange(steps))[0][1].mean();
    };
    // Each step gives (h + s) s / 2, whose fixed point has the slope 3 at 1.
    for (const slope of [grad(decode), jit(grad(decode))]) expect(slope(ct.tensor(1)).item()).toBeCloseTo(3, 4);
  });
});

describe("invariants", () => {
  test("are computed once, and so is their derivative", () => {
    const counter = countingSine();
    const f = (w) => scan((h, x) => [h.mul(counter.sin(w)).add(x), null], f64(1), noise([20]))[0];
    for (const g of [f, jit(f), grad(f), jit(grad(f))]) {
      counter.calls = 0;
      g(f64(0.5));
      expect(counter.calls).toBe(1);
    }
  });

  test("do no harm to a loop that takes no step", () => {
    const f = (x, at) =>
      whileLoop(
        (y) => y.sum().greater(100),
        (y) => y.mul(x.neg().sqrt()).add(x.take(at)),
        x,
      ).sum();
    expect(jit(f)(f64([1, 2]), i32(7)).item()).toBe(3);
    expect(jit(grad(f))(f64([1, 2]), i32(7)).toArray()).toEqual([1, 1]);
  });
});

describe("scan with checkpoints", () => {
  const loss = (options) => (w, xs) => {
    const [h, ys] = scan((carry, x) => [carry.mul(w).add(x).sin(), carry.mul(x)], w, xs, options);
    return h.sum().add(ys.mul(xs.cos()).sum());
  };

  test.each([
    [0, 2],
    [1, 1],
    [7, 1],
    [7, 7],
    [8, 2],
    [23, 3],
    [101, 10],
  ])("changes no derivative at length %i with %i", (length, checkpoints) => {
    const args = [noise([2]), noise([length, 2], 2)];
    const both = { argnums: [0, 1] };
    for (const reverse of [false, true]) {
      const [plain, saving] = [{ reverse }, { reverse, checkpoints }].map(loss);
      for (const transform of [
        (f) => grad(f, both),
        (f) => jit(grad(f, both)),
        (f) => jit(grad((...xs) => grad(f)(...xs).sum(), both)),
      ])
        for (const [i, found] of transform(saving)(...args).entries()) expectClose(found, transform(plain)(...args)[i]);
    }
  });

  test("runs each step once for each level, and an effect once", () => {
    const counter = countingSine();
    let effects = 0;
    const step = (h) => {
      ct.debugCallback(() => effects++);
      return [counter.sin(h), null];
    };
    jit(ct.valueAndGrad((x) => scan(step, x, null, { length: 1000, checkpoints: 10 })[0]))(f64(1));
    expect([counter.calls, effects]).toEqual([3000, 1000]);
  });

  test("stacks no more carries than it is given", () => {
    const f = (x) => scan((y) => [y.sin(), null], x, null, { length: 100_003, checkpoints: 50 })[0].sum();
    const { program } = explain(grad(f), noise([30_000]));
    const lengths = [...program.matchAll(/\[(\d+), 30000\]/g)].map(([, length]) => Number(length));
    expect(lengths.length).toBeGreaterThan(0);
    expect(Math.max(...lengths)).toBeLessThanOrEqual(50);
  });

  test.each([0, 1.5, "2"])("refuses %j", (checkpoints) => {
    expect(() => loss({ checkpoints })(row, noise([3, 4]))).toThrow(/^scan: checkpoints/);
  });
});

describe("reverse mode through whileLoop", () => {
  const power = (options, sine) => (x, n) =>
    whileLoop(
      ([i]) => i.less(n),
      ([i, y]) => [i.add(1), sine ? sine(y) : y.mul(x)],
      [i32(0), x.onesLike().add(x.mul(0))],
      options,
    )[1];

  test.each([0, 1, 215, 216, 217, 432, 46_656, 50_000])("is right to second order after %i steps", (n) => {
    const x = 1 + 1 / (n + 1);
    for (const options of [{}, { maxSteps: 50_000 }]) {
      const f = power(options);
      expectClose(jit(grad(f))(f64(x), i32(n)), n * x ** (n - 1), 1e-9);
      for (const second of [grad(grad(f)), ct.jacfwd(grad(f)), grad(ct.jacfwd(f))])
        expectClose(jit(second)(f64(x), i32(n)), n * (n - 1) * x ** (n - 2), 1e-9);
    }
  });

  test("costs the steps that were taken, whatever the bound", () => {
    for (const options of [{ maxSteps: 64 }, { maxSteps: 4096 }, { maxSteps: 100_000 }, {}]) {
      const counter = countingSine();
      jit(grad(power(options, counter.sin)))(f64(1), i32(30));
      expect(counter.calls).toBeLessThanOrEqual(90);
    }
  });

  test("lets each example take its own number of steps", () => {
    const [xs, ns] = [
      [1.01, 0.5, 1.002, 3],
      [300, 3, 0, 2],
    ];
    const slopes = xs.map((x, i) => ns[i] * x ** (ns[i] - 1));
    const curvatures = xs.map((x, i) => ns[i] * (ns[i] - 1) * x ** (ns[i] - 2));
    const f = power({});
    const total = (x, n) => vmap(f)(x, n).sum();
    for (const g of [vmap(grad(f)), jit(vmap(grad(f))), vmap(jit(grad(f))), grad(total), jit(grad(total))])
      expectClose(g(f64(xs), i32(ns)), slopes);
    for (const g of [vmap(grad(grad(f))), jit(grad((x, n) => vmap(grad(f))(x, n).sum()))])
      expectClose(g(f64(xs), i32(ns)), curvatures);
    expectClose(
      ct.detectAnomalies(() => vmap(grad(f))(f64(xs), i32(ns))),
      slopes,
    );
  });

  test("discards what a loop without steps captured", () => {
    const f = (x, n) => {
      const root = x.sqrt();
      return whileLoop(
        ([i]) => i.less(n),
        ([i, y]) => [i.add(1), y.add(root)],
        [i32(0), f64(1)],
      )[1];
    };
    expect(jit(grad(f))(f64(-1), i32(0)).item()).toBe(0);
    expect(vmap(grad(f))(f64([-1, 4]), i32([0, 2])).toArray()).toEqual([0, 0.5]);
    const empty = (root) => scan((y) => [y.add(root), null], f64(1), null, { length: 0 })[0];
    expect(grad((x) => empty(x.sqrt()))(f64(-1)).item()).toBe(0);
  });

  test("has room for a state of 64 MiB", () => {
    const f = (x, n) =>
      whileLoop(
        ([i]) => i.less(n),
        ([i, y]) => [i.add(1), y.add(y)],
        [i32(0), x],
      )[1].sum();
    const { program } = explain(grad(f), zeros([2 ** 24]), i32(3));
    expect(program).toMatch(/room for 1024 steps/);
  });

  test("can be linearized", () => {
    const [, pushforward] = ct.linearize((x) => jit(grad(power({})))(x, i32(4)), [f64(2)]);
    expectClose(pushforward(f64(1)), 48);
  });

  test('stops at the limit with onLimit: "stop"', () => {
    const f = power({ maxSteps: 3, onLimit: "stop" });
    for (const wrap of [(g) => g, jit]) {
      expect(wrap(f)(f64(2), i32(10)).item()).toBe(8);
      expect(wrap(grad(f))(f64(2), i32(10)).item()).toBe(12);
      expect(wrap(vmap(grad(f)))(f64([2, 2]), i32([10, 2])).toArray()).toEqual([12, 4]);
    }
    expect(() => power({ onLimit: "stop" })(f64(2), 1)).toThrow(/^whileLoop: onLimit is "stop".*maxSteps/);
    expect(() => power({ maxSteps: 1, onLimit: "warn" })(f64(2), 1)).toThrow(/^whileLoop: onLimit is "warn"/);
  });
});

test("a small loop fails its checks, and the next call works", () => {
  const f = jit((x, picks) => scan((sum, id) => [sum.add(x.take(id)), sum], f64(0), picks)[1]);
  expect(() => f(row, i32([0, 4, 1]))).toThrow(/^take: index 4 is out of range/);
  expect(f(f64([1, 2, 3, 4]), i32([0, -1, 1])).toArray()).toEqual([0, 1, 5]);
});

test("a small loop gives the bits of the same steps outside one", () => {
  for (const dtype of ["float32", "float64"])
    for (const shape of [[1], [2], [3], [7], [13], [3, 5], [6, 2]]) {
      const step = (x) => x.sin().add(x.sum()).mul(x.mean(0)).tanh();
      const x = noise(shape, 3, dtype);
      expect(scan((h) => [step(h), null], x, null, { length: 2 })[0].data()).toEqual(
        jit((h) => step(step(h)))(x).data(),
      );
    }
});
