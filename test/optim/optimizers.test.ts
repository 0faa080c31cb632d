import { readFileSync } from "node:fs";
import { grad, jit, jvp, ones, scan, stack, tensor, tree, vmap, zeros } from "cotangent";
import * as optim from "cotangent/optim";
import { describe, expect, test } from "vitest";
import { expectNear } from "./support.js";

const { adam, adamw, applyUpdates, chain, clipByGlobalNorm, globalNorm, sgd } = optim;
const byName = { ...optim };
const optax = JSON.parse(readFileSync(new URL("../fixtures/optim/optax.json", import.meta.url), "utf8"));

function build(spec) {
  if (Array.isArray(spec)) return spec.map(build);
  if (typeof spec !== "object") return spec;
  if (!spec.call) return Object.fromEntries(Object.entries(spec).map(([key, item]) => [key, build(item)]));
  return byName[spec.call](...build(spec.args), ...(Object.keys(spec.options).length > 0 ? [build(spec.options)] : []));
}

const toTree = ({ w, b }, dtype) => ({ w: tensor(w, { dtype }), b: tensor(b, { dtype }) });

const stepOf = (optimizer) => (params, state, grads) => {
  const [updates, next] = optimizer.update(grads, state, params);
  return [applyUpdates(params, updates), next];
};

describe("against Optax", () => {
  test.each(optax.optimizers.map((entry) => [JSON.stringify(entry.spec), entry]))("%s", (_, { spec, params: path }) => {
    for (const [dtype, tolerance, wrap] of [
      ["float64", 1e-13, (f) => f],
      ["float32", 2e-6, (f) => jit(f, { donateArgnums: [0, 1] })],
    ]) {
      const optimizer = build(spec);
      const step = wrap(stepOf(optimizer));
      let params = toTree(optax.params, dtype);
      let state = optimizer.init(params);
      for (const [i, grads] of optax.grads.entries()) {
        [params, state] = step(params, state, toTree(grads, dtype));
        expect(params.w.dtype).toBe(dtype);
        expectNear([params.w.toArray(), params.b.toArray()], [path[i].w, path[i].b], tolerance);
      }
    }
  });

  test.each(optax.schedules.map((entry) => [JSON.stringify(entry.spec), entry]))("%s", (_, { spec, values }) => {
    const schedule = build(spec);
    const steps = values.map((_, step) => step);
    expectNear(
      steps.map((step) => schedule(step).item()),
      values,
      1e-14,
    );
    expectNear(jit(vmap(schedule))(Int32Array.from(steps)).toArray(), values, 1e-6);
  });
});

describe("state", () => {
  const params = { layers: [{ w: ones([2]) }], extra: new Map([["b", ones([1])]]), name: "net" };

  test("is frozen, leaves the old state alone, and shares what a step does not touch", () => {
    const optimizer = chain(clipByGlobalNorm(1), adam(0.1));
    const state = optimizer.init(params);
    const [updates, next] = optimizer.update(params, state, params);
    for (const each of [state, next])
      for (const part of [each, each[1], each[1].mu.layers[0], each[1].nu.extra])
        expect(Object.isFrozen(part)).toBe(true);
    expect(next[0]).toBe(state[0]);
    expect([state[1].count.item(), next[1].count.item()]).toEqual([0, 1]);
    expect(Object.isFrozen(params) || Object.isFrozen(next[1].count)).toBe(false);
    expect(updates.name).toBe("net");
  });

  test("one compilation serves every step of a schedule", () => {
    let traces = 0;
    const optimizer = adamw(optim.cosineDecaySchedule(0.1, 10));
    const step = jit((p, s) => {
      traces++;
      return stepOf(optimizer)(p, s, p);
    });
    let carry = [{ w: ones([2]), bare: 2 }];
    carry.push(optimizer.init(carry[0]));
    for (let i = 0; i < 4; i++) carry = step(...carry);
    expect(traces).toBe(1);
  });

  test("half-precision parameters keep their dtype, and their averages do not underflow", () => {
    const half = tensor([1, 1], { dtype: "float16" });
    const optimizer = chain(clipByGlobalNorm(1), adam(0.25));
    const [next, state] = stepOf(optimizer)(half, optimizer.init(half), tensor([1e-4, 0], { dtype: "float16" }));
    expect([next.dtype, state[1].nu.dtype, next.toArray()]).toEqual(["float16", "float32", [0.75, 1]]);
  });

  test("complex parameters move against their gradient", () => {
    const z = tensor([[3, 4]], { dtype: "complex64" });
    const optimizer = chain(clipByGlobalNorm(1), adam(1));
    expectNear(stepOf(optimizer)(z, optimizer.init(z), z)[0].toArray(), [2.4, 3.2], 1e-6);
  });

  test("fields may come in any order, and a schedule may read the step", () => {
    const optimizer = sgd((step) => (step.item() < 1 ? 1 : 0), { momentum: 0.5 });
    const [updates] = optimizer.update({ b: 2, a: 1 }, optimizer.init({ a: 0, b: 0 }));
    expect([updates.a.item(), updates.b.item()]).toEqual([-1, -2]);
  });
});

describe("under transforms", () => {
  // Three steps of descent on x²/2 from 1 give (1 - rate)³.
  const descend = (rate) => {
    const optimizer = sgd(rate);
    const x = tensor(1, { dtype: "float64" });
    return scan(([p, s]) => [stepOf(optimizer)(p, s, p), null], [x, optimizer.init(x)], null, { length: 3 })[0][0];
  };

  test("the learning rate can be differentiated and mapped", () => {
    expectNear([grad(descend)(0.5).item(), jvp(descend, [0.5], [1])[1].item()], [-0.75, -0.75], 1e-14);
    expectNear(vmap(descend)(stack([0.5, 0.25])).toArray(), [0.125, 0.421875], 1e-14);
  });

  test("clipping zero gradients gives zeros, with a finite derivative", () => {
    const clipped = (g) => clipByGlobalNorm(1).update(g, {})[0].sum();
    expect([clipped(zeros([2])).item(), grad(clipped)(zeros([2])).toArray()]).toEqual([0, [1, 1]]);
    expect(globalNorm({}).item()).toBe(0);
  });
});

test("a null update leaves its branch as it is", () => {
  const params = { frozen: { w: ones([1]) }, head: ones([1]) };
  const next = applyUpdates(params, { frozen: null, head: ones([1]) });
  expect([next.frozen.w, next.head.item()]).toEqual([params.frozen.w, 2]);
});

test("bad input is refused by name", () => {
  const params = { w: ones([2, 2]) };
  const state = adam(1).init(params);
  expect(() => adam({ rate: 1 })).toThrow(/adam: the learning rate is an object/);
  expect(() => adam(1, { beta1: 0.9 })).toThrow(/no option "beta1"/);
  expect(() => adam(1, { b2: 1 })).toThrow(/adam: b2 is 1/);
  expect(() => adam(1).update({ w: ones([2]) }, state)).toThrow(/grads\.w is a float32\[2\] tensor/);
  expect(() => adam(1).update({ v: ones([2, 2]) }, state)).toThrow(/one structure/);
  expect(() => adam(1).update(state, params)).toThrow(/update\(grads, state, params\)/);
  expect(() => adamw(1).update(params, state)).toThrow(/needs the parameters/);
  expect(() => adamw(1, { mask: { w: 1 } }).update(params, state, params)).toThrow(/mask\.w is 1/);
  expect(() => sgd(() => ones([2])).update(params, state)).toThrow(/learning rate is a float32\[2\]/);
  expect(() => applyUpdates(params, { w: ones([2]) })).toThrow(/updates\.w/);
  expect(() => chain([adam(1)])).toThrow(/chain: argument 0/);
  expect(() => clipByGlobalNorm(0)).toThrow(/above 0/);
  expect(() => optim.warmupCosineDecaySchedule(0, 1, 10, 10)).toThrow(/includes the warm-up/);
});

describe("tree.update", () => {
  class Layer {
    constructor(w) {
      this.w = w;
    }
    total() {
      return this.w.sum();
    }
  }
  tree.register(Layer);

  test("copies the path to a change through Maps and classes, and shares the rest", () => {
    const before = { layers: new Map([0, 1].map((i) => [i, new Layer(ones([2]))])), list: [Float32Array.of(1)] };
    const after = tree.update(before, (draft) => {
      const layer = draft.layers.get(1);
      layer.w = layer.w.mul(layer.total());
    });
    expect([before, after].map(({ layers }) => layers.get(1).total().item())).toEqual([2, 4]);
    expect(after.layers.get(0)).toBe(before.layers.get(0));
    expect(after.list).toBe(before.list);
    expect(Object.isFrozen(after.layers.get(1))).toBe(true);
    expect(() => after.layers.get(1).w.dispose()).not.toThrow();
    expect(tree.update(after, () => {})).toBe(after);
  });

  test("works under grad and jit", () => {
    const f = (p) =>
      tree
        .update(p, (draft) => {
          draft.a.w = draft.a.w.square();
        })
        .a.total();
    expect(jit(grad(f))({ a: new Layer(tensor([1, 2])) }).a.w.toArray()).toEqual([2, 4]);
  });

  test("refuses what it could only change in place", () => {
    expect(() => tree.update({ at: new Date() }, () => {})).toThrow(/tree\.at is a Date/);
    expect(() => tree.update({}, async () => {})).toThrow(/async/);
  });
});
