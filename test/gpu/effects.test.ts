import * as ct from "cotangent";
import { expect, test } from "vitest";
import { describeGpu, onGpu } from "./support.js";

describeGpu("callbacks on the GPU", () => {
  const seenIn = async (x, transform) => {
    const seen = [];
    const log = (value) => {
      ct.debugCallback(
        (...values) => seen.push(JSON.stringify(values)),
        value,
        value.cast("float16"),
        value.greater(1),
      );
      return value;
    };
    const f = (xs) => {
      const [total] = ct.scan((sum, each) => [ct.cond(each.greater(1), log, ct.neg, each).add(sum), null], 0, log(xs));
      return ct.whileLoop(
        (y) => y.less(20),
        (y) => log(y.mul(2)),
        total,
        { maxSteps: 6 },
      );
    };
    await transform(f)(x).read();
    return seen;
  };

  test.each([
    ["eagerly", (f) => f],
    ["compiled", ct.jit],
    ["under grad", (f) => ct.jit(ct.grad(f))],
    ["under vmap", (f) => (x) => ct.jit(ct.vmap(f))(ct.stack([x, x.add(1)]))],
  ])("have come in the CPU's order by the time that a result is read, %s", async (_, transform) => {
    const expected = await seenIn(ct.tensor([1, 2, 3]), transform);
    expect(expected.length).toBeGreaterThan(5);
    expect(await seenIn(onGpu([1, 2, 3]), transform)).toEqual(expected);
  });

  test("come even if a check in the same program fails", async () => {
    const seen = [];
    const f = ct.jit((x, index) => {
      ct.debugCallback((value) => seen.push(value.item()), index);
      return x.take(index);
    });
    await expect(f(onGpu([1, 2]), onGpu(7, { dtype: "int32" })).read()).rejects.toThrow(/out of range/);
    expect(seen).toEqual([7]);
  });
});
