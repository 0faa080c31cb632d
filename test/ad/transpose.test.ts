import * as ct from "cotangent";
import { customJvp, grad, jit, jvp, vjp, vmap } from "cotangent";
import { fixedPoint } from "cotangent/optim";
import { describe, expect, test } from "vitest";
import { drawSample, seededRandom } from "../../proptest/samples.js";
import { builtIn } from "../../proptest/suite/registry.js";
import { expectClose, f64 } from "../support/values.js";

const sineWith = (tangent) => customJvp(ct.sin, ([x], [dx]) => [x.sin(), tangent(x, dx)]);
/** Solves 2y = b. At b = 0 it takes no step. */
const halve = (b) =>
  ct.whileLoop(
    (y) => y.mul(2).sub(b).abs().greater(1e-12),
    (y) => y.add(b.sub(y.mul(2)).mul(0.4)),
    f64(0),
    { maxSteps: 50 },
  );
const SLOPES = { eager: grad, jit: (f) => jit(grad(f)), vmap: (f) => (x) => vmap(grad(f))(x.reshape([1])).sum() };

describe.each(Object.entries(SLOPES))("a customJvp rule in reverse mode, %s", (_, slopeOf) => {
  test.each([
    ["squares its tangent", (_, dx) => dx.mul(dx), /slope that depends on them/],
    ["takes its size", (x, dx) => dx.abs().mul(x), /slope that depends on them/],
    ["clips it", (_, dx) => dx.clip(-1, 1), /slope that depends on them/],
    ["branches on it", (x, dx) => ct.where(dx.equal(0), 0, dx.mul(x)), /slope that depends on them/],
    [
      "chooses by it",
      (x, dx) =>
        ct.cond(
          dx.equal(0),
          () => x.mul(0),
          () => x.mul(dx),
        ),
      /(reads a value that comes from|branches on) them/,
    ],
    ["forgets it", (x) => x.cos(), /ignores them/],
    ["iterates on it", (_, dx) => halve(dx), /(reads a value that comes from|loops on a test of) them/],
    ["iterates on it in compiled code", (_, dx) => jit(halve)(dx), /loops on a test of them/],
  ])("is refused if it %s", (_, tangent, message) => {
    expect(() => slopeOf(sineWith(tangent))(f64(0.5))).toThrow(message);
  });

  test.each([
    ["zeros", (x) => x.mul(0), 0],
    ["null", () => null, 0],
    ["a compiled product", jit((x, dx) => dx.mul(x.cos())), Math.cos(0.5)],
    ["a quotient", (x, dx) => dx.div(x), 2],
    [
      "a counted loop",
      (x, dx) =>
        ct.whileLoop(
          ([i]) => i.less(2),
          ([i, t]) => [i.add(1), t.mul(x)],
          [0, dx],
          { maxSteps: 3 },
        )[1],
      0.25,
    ],
    ["an iteration with a rule of its own", (_, dx) => ct.customVjp((b) => [halve(b), (g) => [g.div(2)]])(dx), 0.5],
    ["a fixed point", (x, dx) => fixedPoint((y) => y.mul(x).add(dx), f64(0), { tolerance: 1e-13 }), 2],
    ["a loop", (x, dx) => ct.scan((t) => [t.mul(x), null], dx, null, { length: 2 })[0], 0.25],
    ["a branch on the primal", (x, dx) => ct.cond(x.greater(0), ct.neg, (t) => t, dx), -1],
  ])("may give %s", (_, tangent, slope) => expectClose(slopeOf(sineWith(tangent))(f64(0.5)), slope));
});

describe("a customJvp rule that calls its own function on the tangents", () => {
  const solverOf = (divide) => {
    const solve = customJvp(divide, ([a, b], [da, db]) => [solve(a, b), solve(a, db.sub(da.mul(solve(a, b))))]);
    return solve;
  };

  test("works in reverse mode, at higher orders too", () => {
    const f = (a) => solverOf((p, q) => q.div(p))(a, a.add(1));
    for (const slopeOf of Object.values(SLOPES)) expectClose(slopeOf(f)(f64(2)), -0.25);
    for (const second of [grad(grad(f)), ct.hessian(f), jit(ct.hessian(f))]) expectClose(second(f64(2)), 0.25);
  });

  test.each([
    ["reads them", (a, b) => ct.tensor(b.item() / a.item()), /reads a value/],
    ["stops their gradient", (a, b) => b.stopGradient().div(a), /calls its own function/],
  ])("is refused if the function %s", (_, divide, message) => {
    expect(() => grad(solverOf(divide))(2, 3)).toThrow(message);
  });
});

test("forward mode refuses a customVjp closure that iterates on its cotangent", () => {
  const f = ct.customVjp((b) => [b.div(2), (cotangent) => [halve(cotangent)]]);
  const tangent = (x) => jvp(f, [x], [f64(1)])[1];
  expectClose(grad(f)(f64(3)), 0.5);
  for (const g of [tangent, jit(tangent)]) expect(() => g(f64(3))).toThrow(/needs the transpose of this rule/);
});

const isMoving = ({ inputs }) => inputs.some(({ dtype = "float64" }) => /float|complex/.test(dtype));

describe.each(builtIn.filter(({ backward }) => backward))("the rules of $name", (primitive) => {
  test("count as linear inside a customJvp rule", () => {
    const { inputs, params } = drawSample(primitive.samples.findLast(isMoving), seededRandom(1));
    const moves = inputs.map(({ dtype }) => /float|complex/.test(dtype));
    const f = (...moving) =>
      primitive
        .apply(
          inputs.map((x, i) => (moves[i] ? moving.shift() : x)),
          params,
        )
        .filter(({ dtype }) => dtype !== "bool" && dtype !== "int32");
    const primals = inputs.filter((_, i) => moves[i]);
    const [outputs, pullback] = vjp(f, primals);
    const pushed = customJvp(f, (at, tangents) => jvp(f, at, tangents));
    const pulled = customJvp(pullback, ([at], [tangent]) => [pullback(at), pullback(tangent)]);
    for (const [custom, plain, args] of [
      [pushed, f, primals],
      [pulled, pullback, [outputs]],
    ]) {
      const [results, expected] = vjp(plain, args);
      const [actual, wanted] = [vjp(custom, args)[1], expected].map((pull) => ct.tree.leaves(pull(results)));
      expect(actual.map((x, i) => ct.allClose(x, wanted[i]))).toEqual(wanted.map(() => true));
    }
  });
});
