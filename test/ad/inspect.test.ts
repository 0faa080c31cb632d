import * as ct from "cotangent";
import { detectAnomalies, grad, intercept, jit, profile, vmap } from "cotangent";
import { expect, test } from "vitest";
import { f64, noise } from "../support/values.js";

test("intercept can stand in for a primitive, backward too", () => {
  const doubleCosines = (call, next) => (call.name === "Cos" ? [next(call)[0].mul(2)] : next(call));
  expect(intercept(doubleCosines, () => grad(ct.sin)(0)).item()).toBe(2);
  expect(() =>
    intercept(
      () => [],
      () => ct.sin(1),
    ),
  ).toThrow(/^intercept: the handler returned \[\] for Sin/);
});

test("profile counts calls and bytes", () => {
  const { result, primitives } = profile(() => noise([10]).sin().sin().size);
  expect(result).toBe(10);
  expect(primitives).toMatchObject([{ name: "Sin", calls: 2, bytes: 160 }]);
});

const guardedRoot = (x) => ct.where(x.greater(0), x.sqrt(), 0).sum();
const squaredRoot = (x) => x.sqrt().square().sum();

test.each([
  ["plain", (f) => f],
  ["jit", jit],
  ["vmap", vmap],
])("detectAnomalies blames a backward NaN on the forward call, under %s", (_, wrap) => {
  const run = () => detectAnomalies(() => wrap(grad(squaredRoot))(f64([0, 1])));
  expect(run).toThrow(/NaN in the backward pass of sqrt \(Sqrt\), called at .*inspect\.test\.ts:\d+/);
  expect(detectAnomalies(() => wrap(grad(guardedRoot))(f64([0, 1]))).toArray()).toEqual([0, 0.5]);
});

test("detectAnomalies finds a forward NaN inside a compiled loop", () => {
  const countdown = jit((x) => ct.scan((c) => [c.sub(1), c.log()], x, null, { length: 3 }));
  expect(() => detectAnomalies(() => countdown(1.5))).toThrow(
    /NaN in the result of log \(Log\), called at .*inspect\.test\.ts/,
  );
  expect(detectAnomalies(() => countdown(5))[0].item()).toBe(2);
});
