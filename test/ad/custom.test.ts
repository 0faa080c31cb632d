import * as ct from "cotangent";
import {
  checkpoint,
  customJvp,
  customVjp,
  grad,
  intercept,
  jacfwd,
  jacrev,
  jit,
  scan,
  tensor,
  vjp,
  vmap,
} from "cotangent";
import { definePrimitive, primitives } from "cotangent/registry";
import { describe, expect, test } from "vitest";
import { collectGarbage, expectClose, f64, noise } from "../support/values.js";

const WRAPPERS = {
  plain: (f) => f,
  jit,
  checkpoint,
  vmap: (f) => (x) => vmap(f)(ct.stack([x.mul(2), x])).slice(1),
  scan: (f) => (x) => scan((carry) => [f(carry), null], x, null, { length: 1 })[0],
  cond: (f) => jit((x) => ct.cond(x.sum().greater(-99), f, ct.neg, x)),
};
const PAIRS = Object.keys(WRAPPERS).flatMap((outer) => Object.keys(WRAPPERS).map((inner) => [outer, inner]));

/** Both are checked against `reference` in both modes, to second order. */
function expectDerivativesOf(reference, f, x) {
  expectClose(f(x), reference(x));
  for (const first of [jacfwd, jacrev]) {
    expectClose(first(f)(x), jacrev(reference)(x));
    for (const second of [jacfwd, jacrev]) expectClose(second(first(f))(x), ct.hessian(reference)(x));
  }
}

// Their bodies have no derivative at all, so only the rules can give the right ones.
const opaqueExp = customVjp((x) => {
  const y = ct.stopGradient(x.exp());
  return [y, (cotangent) => [cotangent.mul(y)]];
});
const opaqueSin = customJvp(
  (x) => ct.stopGradient(x.sin()),
  ([x], [dx]) => [opaqueSin(x), dx.mul(opaqueCos(x))],
);
const opaqueCos = customJvp(
  (x) => ct.stopGradient(x.cos()),
  ([x], [dx]) => [opaqueCos(x), dx.mul(opaqueSin(x)).neg()],
);

describe("custom rules", () => {
  test.each(PAIRS)("survive %s of %s, with captured tensors and at second order", (outer, inner) => {
    const wrap = (f) => WRAPPERS[outer](WRAPPERS[inner](f));
    const program = (w) => {
      const scaled = customVjp((x) => {
        const slope = x.mul(2);
        return [ct.stopGradient(x).mul(0).add(x.square()).mul(w), (cotangent) => [cotangent.mul(slope).mul(w)]];
      });
      return wrap((x) => scaled(opaqueExp(opaqueSin(x))))(w.mul(0.5));
    };
    expectDerivativesOf((w) => w.mul(0.5).sin().exp().square().mul(w), program, f64([0.3, -0.8]));
  });

  test("replace the true gradient", () => {
    const clipGradient = customVjp((x) => [x, (cotangent) => [cotangent.clip(-1, 1)]]);
    for (const wrap of Object.values(WRAPPERS))
      expectClose(
        grad((x) =>
          wrap(clipGradient)(x)
            .mul(f64([5, 0.5]))
            .sum(),
        )(f64([1, 1])),
        [1, 0.5],
      );
  });

  test("take trees, and sum the cotangent of an argument that vmap does not map", () => {
    const f = customVjp(({ a, b }, label) => [
      { label, product: a.mul(b) },
      ({ product }) => [{ a: product.mul(b), b: product.mul(a).mul(10) }, null],
    ]);
    const loss = (p) => vmap(f, { inAxes: [{ a: 0, b: null }, null] })(p, "name").product.sum();
    const { a, b } = grad(loss)({ a: f64([1, 2]), b: f64(3) });
    expect([a.toArray(), b.item()]).toEqual([[3, 3], 30]);
  });

  test("may read values", () => {
    const f = customVjp((x) => {
      const y = tensor(Math.exp(x.item()));
      return [y, (cotangent) => [cotangent.mul(y)]];
    });
    expectClose(grad(grad(grad(f)))(1), Math.E);
  });

  test.each([
    [(g) => g, /customVjp\(wrong\): the backward function returned a float64\[2\] tensor; return an array/],
    [(g) => [g, g], /one cotangent for each of the 1 arguments/],
    [(g) => [g.sum()], /result\[0\] is float64\[\], but must be float64\[2\]/],
    [(g) => [g.cast("float32")], /result\[0\] is float32\[2\], but must be float64\[2\]/],
    [() => [undefined], /result\[0\] is undefined/],
  ])("name a backward closure that gives the wrong thing: %s", (backward, message) => {
    const wrong = (x) => [x.sin(), backward];
    expect(() => grad((x) => customVjp(wrong)(x).sum())(f64([1, 2]))).toThrow(message);
  });
});

describe("checkpoint", () => {
  test("replays what ran, whatever its closure holds by then", () => {
    const f = (x) => {
      let h = x;
      for (let i = 1; i <= 3; i++) h = checkpoint(() => h.mul(i).sin())();
      return h;
    };
    expectDerivativesOf((x) => x.sin().mul(2).sin().mul(3).sin(), f, f64(0.4));
  });

  const weights = noise([8, 8]);
  const layers = (count) => (x) => Array.from({ length: count }).reduce((h) => h.matmul(weights).tanh(), x);
  const segmented = (x) => Array.from({ length: 8 }).reduce((h) => checkpoint(layers(8))(h), x);

  async function savedActivations(f) {
    const made = [];
    const note = (call, next) => {
      const outputs = next(call);
      if (call.name === "MatMul" || call.name === "Tanh") made.push(new WeakRef(outputs[0].storage));
      return outputs;
    };
    const [y, pullback] = intercept(note, () => vjp(f, [noise([4, 8])]));
    await collectGarbage();
    return { count: made.filter((reference) => reference.deref()).length, gradient: pullback(y)[0] };
  }

  test("on 64 layers in 8 segments saves a third of the activations or less", async () => {
    const [plain, cut] = [await savedActivations(layers(64)), await savedActivations(segmented)];
    expect(plain.count).toBe(128);
    expect(cut.count).toBeLessThanOrEqual(plain.count / 3);
    expectClose(cut.gradient, plain.gradient);
  });

  test("recomputes under jit too", () => {
    const products = (f) =>
      ct
        .explain(
          ct.valueAndGrad((x) => f(x).sum()),
          noise([4, 8]),
        )
        .kernels.filter(({ kind }) => kind === "contract").length;
    expect([products(layers(64)), products(segmented)]).toEqual([128, 192]);
  });
});

describe("definePrimitive", () => {
  const rules = {
    shape: ([x]) => [x, x],
    compute: ([x]) => [x.map(Math.sin), x.map(Math.cos)],
    saves: { outputs: [0, 1] },
    unusedGradients: [1],
    backward:
      ({ outputs: [sine, cosine] }) =>
      ([ofSine, ofCosine]) => [ofCosine ? ofSine.mul(cosine).sub(ofCosine.mul(sine)) : ofSine.mul(cosine)],
    forward: ([t], { outputs: [sine, cosine] }) => [t.mul(cosine), t.mul(sine).neg()],
    batch: (inputs) => sinCos.apply(inputs),
    samples: [{ inputs: [{ shape: [3] }] }],
  };
  const sinCos = definePrimitive({ name: "SinCos", ...rules });

  test.each(Object.keys(WRAPPERS))("works with several outputs under %s", (wrapper) => {
    expect(primitives()).toContain(sinCos);
    expectDerivativesOf(
      (x) => x.sin().exp(),
      WRAPPERS[wrapper]((x) => sinCos.apply([x])[0].exp()),
      f64([0.3, 2]),
    );
  });

  test("names the rule that it lacks, unless a custom rule covers for it", () => {
    const bare = definePrimitive({ name: "Bare", shape: (inputs) => inputs, compute: ([x]) => [x.map(Math.exp)] });
    const f = (x) => bare.apply([x])[0];
    expect(() => grad(f)(1)).toThrow(/^Bare: the primitive has no backward rule/);
    expect(() => ct.jvp(f, [1], [1])).toThrow(/^Bare: the primitive has no forward rule/);
    expect(() => vmap(f)(f64([1]))).toThrow(/^Bare: the primitive has no batch rule/);
    const covered = customVjp((x) => {
      const y = f(x);
      return [y, (cotangent) => [cotangent.mul(y)]];
    });
    expectClose(ct.jvp(grad(covered), [1], [1])[1], Math.E);
  });

  test("may call the library from inside compiled code", () => {
    const total = definePrimitive({
      name: "Total",
      shape: ([{ dtype }]) => [{ shape: [], dtype }],
      compute: ([x]) => [tensor(x).tile(500).sum().data()],
    });
    const x = noise([300]);
    expectClose(jit((v) => v.sin().add(total.apply([v.cos()])[0]))(x), x.sin().add(x.cos().sum().mul(500)));
  });
});
