import * as ct from "cotangent";
import { cond, debugCallback, debugPrint, grad, jit, scan, vmap, whileLoop } from "cotangent";
import { describe, expect, test, vi } from "vitest";
import { f64 } from "../support/values.js";
import { WRAPPERS } from "../support/wrappers.js";

/** What `run` logs, given a function that logs a value and gives it back. */
function logOf(run) {
  const seen = [];
  run((x) => {
    debugCallback((value) => seen.push(value.toArray()), x);
    return x;
  });
  return seen;
}

const TRANSFORMS = {
  alone: (f) => f,
  grad,
  jacfwd: ct.jacfwd,
  hessian: ct.hessian,
  "grad of grad": (f) => grad(grad(f)),
  "jit of grad": (f) => jit(grad(f)),
  linearize: (f) => (x) => {
    const [, pushforward] = ct.linearize(f, [x]);
    return [pushforward(1), pushforward(2)];
  },
};

const PLACES = {
  ...WRAPPERS,
  whileLoop: (f) =>
    jit(
      (x) =>
        whileLoop(
          ([i]) => i.less(1),
          ([i, y]) => [i.add(1), f(y)],
          [0, x],
          { maxSteps: 3 },
        )[1],
    ),
  "a custom rule that captures": (f) => (x) =>
    ct.customJvp(
      (y) => f(x).add(y),
      ([y], [t]) => [y, t],
    )(x),
};

describe.each(Object.entries(PLACES))("inside %s", (_, wrap) => {
  test.each(Object.entries(TRANSFORMS))("callbacks run once each, in order, under %s", (_, transform) => {
    const seen = logOf((log) => {
      const f = (x) => {
        log(x.mul(3).add(1).exp().log().round());
        log(x);
        log(x);
        return log(x.square()).sin();
      };
      transform((x) => wrap(f)(log(x.add(1))))(f64(1));
    });
    expect(seen).toEqual([2, 7, 2, 2, 4]);
  });
});

test("a compiled function calls back on every call, with no outputs or inputs too", () => {
  let calls = 0;
  const f = jit(() => debugCallback(() => calls++));
  f();
  f();
  scan(() => [null, debugCallback(() => calls++) ?? null], null, null, { length: 3 });
  expect(calls).toBe(5);
});

test("loops call back at each step, and branches only when taken", () => {
  const seen = logOf((log) =>
    jit((xs) => {
      scan((_, x) => [null, cond(x.greater(1), log, ct.neg, x)], null, xs, { reverse: true });
      whileLoop(
        (i) => log(i).less(12),
        (i) => i.add(1),
        10,
      );
    })(f64([1, 2, 3])),
  );
  expect(seen).toEqual([3, 2, 10, 11, 12]);
});

test.each([
  ["eagerly", (f) => f],
  ["compiled", jit],
])("vmap calls back for each example that gets there, %s", (_, compile) => {
  const seen = logOf((log) => {
    const f = (x, shared) => {
      log(shared);
      cond(
        x.greater(1),
        () => scan((y) => [log(y.mul(10)), null], x, null, { length: 1 })[0],
        () => log(shared).neg(),
      );
      return whileLoop(
        (y) => y.less(3),
        (y) => log(y.add(1)),
        x,
      );
    };
    compile(vmap(f, { inAxes: [0, null] }))(f64([1, 2, 3]), f64(-1));
  });
  expect(seen).toEqual([-1, 20, 30, -1, 2, 3, 3]);
});

test("a callback in a backward rule sees the cotangent", () => {
  const seen = logOf((log) => {
    const spy = ct.customVjp((x) => [x, (cotangent) => [log(cotangent)]]);
    jit(grad((x) => scan((y) => [spy(y).mul(2), null], x, null, { length: 2 })[0]))(1);
  });
  expect(seen).toEqual([2, 4]);
});

test("a callback gets trees of any dtype, may compute and keep them, and its error reaches the caller", () => {
  const tree = {
    z: ct.complex([1], [2]),
    half: ct.cast([0.5, 1], "float16"),
    flag: ct.tensor([true]),
    none: ct.zeros([0]),
    name: "a",
  };
  const kept = [];
  const f = jit((t) => debugCallback((value, n) => kept.push(value, value.half.sum().mul(n).item()), t, 2));
  f(tree);
  expect(JSON.stringify(kept)).toBe(JSON.stringify([tree, 3]));
  const failing = jit((x) => debugCallback(() => JSON.parse("{"), x));
  expect(() => failing(1)).toThrow(SyntaxError);
  expect(() => debugCallback(ct.tensor(1))).toThrow(/debugCallback: expected a function/);
});

test("debugPrint logs one line, in which the label stays text", () => {
  const log = vi.spyOn(console, "log").mockImplementation(() => {});
  jit((x) => debugPrint("50%s %d", x, { w: [x.sum()] }))(ct.tensor([1, 2]));
  const { calls } = log.mock;
  log.mockRestore();
  expect(calls).toEqual([["50%s %d Tensor float32[2] [1, 2] { w: [Tensor float32[] 3] }"]]);
  expect(() => debugPrint(ct.tensor(1))).toThrow(/give a string first/);
});
