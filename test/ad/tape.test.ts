import * as ct from "cotangent";
import { ForwardAccumulator, GradientTape, grad, intercept, tensor } from "cotangent";
import { unusedGradients } from "cotangent/registry";
import { describe, expect, test } from "vitest";
import { collectGarbage, expectClose, f64, noise } from "../support/values.js";

function watching(sources, options) {
  const tape = new GradientTape(options);
  tape.watch(sources);
  return tape;
}

function callsDuring(f) {
  const calls = [];
  intercept((call, next) => {
    const outputs = next(call);
    calls.push({ ...call, outputs });
    return outputs;
  }, f);
  return calls;
}

describe("GradientTape", () => {
  test("sums targets, and takes intermediates and targets as sources", () => {
    const x = f64([1, 2]);
    const tape = watching({ x }, { persistent: true });
    const y = tape.record(() => x.square());
    const z = tape.record(() => y.mul(3));
    expectClose(tape.gradient([y, z], x), [8, 16]);
    expectClose(tape.gradient(z, { y }).y, [3, 3]);
    expectClose(tape.gradient([y, z], [x, y])[1], [4, 4]);
    expectClose(tape.gradient(z, x, { outputGradients: [1, 0] }), [6, 0]);
    expectClose(tape.jacobian({ z }, [x]).z[0], [
      [6, 0],
      [0, 12],
    ]);
  });

  test("gives null or zeros for what is unconnected", () => {
    const [x, w] = [f64(2), f64([1, 1])];
    const tape = watching([x, w], { persistent: true });
    const y = tape.record(() => x.mul(tape.stopRecording(() => w.sum())));
    expect(tape.gradient(y, w)).toBeNull();
    expect(tape.jacobian(y, w)).toBeNull();
    expectClose(tape.gradient(y, w, { unconnected: "zero" }), [0, 0]);
  });

  test("gives one gradient unless it is persistent", () => {
    const x = f64(2);
    const tape = watching(x);
    const y = tape.record(() => x.sin());
    expect(() => tape.gradient(y, x, { outputGradients: [1, 2] })).toThrow(/outputGradients is float64\[2\]/);
    expectClose(tape.gradient(y, x), Math.cos(2));
    expect(() => tape.gradient(y, x)).toThrow(/persistent: true/);
  });

  test("nests, and pauses alone", () => {
    const x = f64(2);
    const [outer, inner] = [watching(x), watching(x)];
    const slope = outer.record(() =>
      inner.gradient(
        inner.record(() => x.pow(3).mul(inner.stopRecording(() => x.mul(1)))),
        x,
      ),
    );
    expectClose(slope, 24);
    expectClose(outer.gradient(slope, x), 36);
  });

  test("records its own backward pass if it is persistent", () => {
    const x = f64(2);
    const tape = watching(x, { persistent: true });
    expectClose(
      tape.gradient(
        tape.record(() => tape.gradient(x.pow(3), x)),
        x,
      ),
      12,
    );
  });

  test("builds no zeros for batch norm's unused outputs, and no gradient that nobody asked for", () => {
    expect(unusedGradients("FusedBatchNorm")).toEqual([1, 2, 3, 4]);
    const [x, scale, offset] = [noise([4, 3]), noise([3], 2), noise([3], 3)];
    const tape = watching([x, scale, offset]);
    const [y] = tape.record(() => ct.fusedBatchNorm(x, scale, offset));
    const backward = callsDuring(() => tape.gradient(y, scale, { outputGradients: x })).filter(
      ({ name }) => name !== "Identity",
    );
    expect(backward.map(({ name, outputs }) => [name, outputs.length])).toEqual([["FusedBatchNormGrad", 1]]);
    const products = callsDuring(() => grad((w) => x.matmul(w).sum())(noise([3, 2]))).filter(
      ({ name }) => name === "MatMul",
    );
    expect(products).toHaveLength(2);
  });

  test("keeps alive only what primitives declared", async () => {
    const x = noise([4, 3]);
    const tape = watching(x);
    const references = {};
    const note = (name, value) => {
      references[name] = new WeakRef(value);
      return value;
    };
    const loss = tape.record(() => {
      const normalised = ct.fusedBatchNorm(
        note("input", x.add(1)),
        note("scale", noise([3])),
        note("offset", noise([3])),
      )[0];
      return note("exponential", note("exponent", note("normalised", normalised).neg()).exp()).sum();
    });
    const alive = () => Object.keys(references).filter((name) => references[name].deref());
    await collectGarbage();
    expect(alive()).toEqual(["input", "scale", "exponential"]);
    tape.gradient(loss, x);
    await collectGarbage();
    expect(alive()).toEqual([]);
  });

  test.each([
    ["take", (table, i) => table.take([i * 3, -1])],
    ["slice", (table, i) => ct.concat([table.slice([i * 3, i * 3 + 1]), table.slice([-1, null])])],
  ])("many small %s calls do not each cost the whole tensor", (_, pick) => {
    const table = noise([5000, 4]);
    let gradient;
    const calls = callsDuring(() => {
      gradient = grad((t) => ct.stack(Array.from({ length: 200 }, (_, i) => pick(t, i).sum())).sum())(table);
    });
    expect(calls.filter(({ outputs }) => outputs[0].size >= table.size).length).toBeLessThan(8);
    expectClose(gradient.slice(null, 1).take([0, 1, 597, 600, -1]), [1, 0, 1, 0, 200]);
  });
});

describe("ForwardAccumulator", () => {
  test("nests by order of entry", () => {
    const x = tensor(1.5);
    const [outer, inner] = [new ForwardAccumulator(x, 1), new ForwardAccumulator(x, 1)];
    const y = outer.record(() => inner.record(() => x.pow(3.5)));
    expectClose(outer.jvp(inner.jvp(y)), 3.5 * 2.5 * 1.5 ** 1.5);
    expect(inner.jvp(outer.jvp(y))).toBeNull();
  });

  test("nests with tapes both ways", () => {
    const x = f64([1, 2]);
    const direction = f64([1, 0.5]);
    const [over, tape] = [new ForwardAccumulator(x, direction), watching(x)];
    expectClose(
      over.jvp(
        over.record(() =>
          tape.gradient(
            tape.record(() => x.pow(3)),
            x,
          ),
        ),
      ),
      [6, 6],
    );
    const [under, outer] = [new ForwardAccumulator(x, direction), watching(x)];
    expectClose(outer.gradient(under.jvp(outer.record(() => under.record(() => x.pow(3)))), x), [6, 6]);
  });

  test("lets a tangent die with its primal", async () => {
    const x = noise([8]);
    const accumulator = new ForwardAccumulator(x, x);
    let early;
    const y = accumulator.record(() => {
      const first = x.sin();
      early = new WeakRef(accumulator.jvp(first));
      return first.sin();
    });
    await collectGarbage();
    expect(early.deref()).toBeUndefined();
    expectClose(accumulator.jvp(y), x.mul(x.cos()).mul(x.sin().cos()));
  });
});
