import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import * as ct from "cotangent";
import { grad, jit, linalg, random, tensor, valueAndGrad, zeros } from "cotangent";
import { exportModule } from "cotangent/export";
import { odeint } from "cotangent/ode";
import { cg, minimize, root } from "cotangent/optim";
import { definePrimitive } from "cotangent/registry";
import ts from "typescript";
import { describe, expect, test } from "vitest";
import { exported, flat, instantiatorOf, throughModule } from "../support/exporting.js";
import { f64 } from "../support/values.js";

const normal = (seed, ...shape) => random.normal(random.key(seed), shape);
const ints = (values) => tensor(values, { dtype: "int32" });
const layer = (seed, inputs, outputs) => ({ w: normal(seed, inputs, outputs).mul(0.1), b: zeros([outputs]) });
const network = valueAndGrad(([first, second], x, labels) =>
  x.matmul(first.w).add(first.b).tanh().matmul(second.w).add(second.b).crossEntropy(labels).mean(),
);
const networkArgs = () => [
  [layer(1, 784, 128), layer(2, 128, 10)],
  normal(3, 64, 784),
  ct.arange(64).mod(10).cast("int32"),
];

function expectClose(found, expected) {
  const [[a, structure], [b, wanted]] = [found, expected].map((each) => ct.tree.flatten(each));
  expect(
    ct.tree.unflatten(
      structure,
      a.map(() => 0),
    ),
  ).toEqual(
    ct.tree.unflatten(
      wanted,
      b.map(() => 0),
    ),
  );
  for (const [i, x] of a.entries()) {
    expect([x.dtype, x.shape]).toEqual([b[i].dtype, b[i].shape]);
    expect(ct.allClose(x, b[i], { rtol: 1e-5, atol: 1e-6 })).toBe(true);
  }
}

describe("a module gives what jit gives", () => {
  const matrix = f64([
    [4, 1],
    [1, 3],
  ]);
  const captured = normal(5, 300);
  const step = (x) => x.add(f64(2).div(x)).div(2);
  test.each([
    ["a network's value and gradient", network, networkArgs()],
    ["captured tensors", grad((x) => x.mul(captured).sin().sum()), [normal(6, 300)]],
    ["a scan", grad((xs) => ct.scan((c, x) => [c.mul(x).tanh().add(1), c], tensor(1), xs)[1].sum()), [normal(7, 50)]],
    ["a whileLoop", grad((a) => ct.whileLoop((x) => x.square().sub(2).abs().greater(1e-3), step, a)), [f64(9)]],
    ["a cond", (x) => ct.cond(x.sum().greater(0), ct.sin, ct.cos, x), [f64([1, -3])]],
    ["a solve", grad((a) => linalg.solve(a, f64([1, 2])).sum()), [matrix]],
    ["an iterative solve", grad((b) => cg((x) => matrix.matmul(x), b).sum()), [f64([1, 2])]],
    ["a root", grad((a) => root((x) => x.pow(3).sub(a), f64([1])).sum()), [f64([5])]],
    ["an ODE", grad((k) => odeint((_, y) => y.mul(k).neg(), f64([1]), f64([0, 1])).sum()), [f64(0.5)]],
    ["random numbers", (key) => random.normal(key, [5]), [random.key(3)]],
    ["half precision", (x) => [x.mul(1.01), x.sum()], [tensor([0.1, 3], { dtype: "bfloat16" })]],
    ["complex numbers", (z) => [z.exp(), z.sum()], [ct.complex(f64([1, 2]), f64([3, 4]))]],
    ["bools and integers", (m, i) => [m.logicalNot(), i.mul(2), m.any()], [tensor([true, false]), ints([1, -2])]],
    ["arguments and constants as results", (x) => [x, x, x.T, ct.ones([2]), captured, zeros([0])], [matrix]],
    ["no arguments", () => captured.sum(), []],
    ["an unused or empty argument", (x, _, empty) => x.add(empty.sum()), [f64(1), matrix, f64([])]],
  ])("%s", (_, f, args) => expectClose(throughModule(f)(...args), jit(f)(...args)));
});

test("a two-layer network's value and gradient take at most 12 KB gzipped", () => {
  const { js, wasm } = exportModule(network, networkArgs());
  expect(gzipSync(js).length + gzipSync(wasm).length).toBeLessThanOrEqual(12_000);
  expect(js).not.toMatch(/\bimport\b|\brequire\b|\beval\b|\bFunction\b/);
});

test("results stay valid after the next call, arguments are unchanged, and instances share nothing", () => {
  const files = exportModule((x) => ct.scatter(x, ints([0]), tensor([9])), [zeros([2])]);
  const module = new WebAssembly.Module(files.wasm);
  const [f, g] = [module, files.wasm.buffer].map(instantiatorOf(files));
  const given = Float32Array.of(1, 2);
  const results = [f(given), f(Float32Array.of(3, 4)), g(given)];
  expect([given, ...results].map((each) => [...each])).toEqual([
    [1, 2],
    [9, 2],
    [9, 4],
    [9, 2],
  ]);
});

test("by default there is no relaxed SIMD", () => {
  const [plain, relaxed] = [false, true].map(
    (relaxedSimd) => exportModule(network, networkArgs(), { relaxedSimd }).wasm,
  );
  const multiplyAdd = Buffer.of(0xfd, 0x85, 0x02);
  expect([plain, relaxed].map((wasm) => Buffer.from(wasm).includes(multiplyAdd))).toEqual([false, true]);
  expect(exportModule(network, networkArgs()).wasm).toEqual(plain);
});

describe("trees", () => {
  class Pair {
    constructor(a, b) {
      Object.assign(this, { a, b });
    }
  }
  ct.tree.register(Pair);

  test("keep their containers and constants", () => {
    const given = { list: [1, [2]], map: new Map([[3, 4]]), mode: "fast", none: null, absent: undefined };
    expect(exported((x) => x, given)(given)).toEqual(given);
    expect(exported((x) => x, new Pair(1, 2))(new Pair(3, 4))).toEqual({ a: 3, b: 4 });
  });

  test("a typed array may be of the example's class", () => {
    expect(exported((x) => x.mul(2), Uint8Array.of(0, 0))(Uint8Array.of(200, 1))).toEqual(Int32Array.of(400, 2));
  });

  test("keys stay text", () => {
    const keys = ["__proto__", '"]; throw 1; //', "</script>", "*/ `\u2028\\", "\ud800", "constructor", ""];
    const given = Object.fromEntries(keys.map((key, i) => [key, i]));
    const files = exportModule((x) => x, [given]);
    expect(files.js + files.types).not.toMatch(/<\/script|[^\n -~]/);
    expect(Object.entries(instantiatorOf(files)(files.wasm)(given))).toEqual(Object.entries(given));
  });
});

describe("a wrong argument is named by its path", () => {
  const f = exported(
    ({ w }, n, flags) => [w[0].take(n), flags],
    { w: [zeros([2, 3])], mode: "a" },
    ints(0),
    tensor([true]),
  );
  const [w, flags] = [[new Float32Array(6)], Uint8Array.of(7)];
  test.each([
    [
      [{ w: [new Float32Array(5)], mode: "a" }, 0, flags],
      /args\[0\]\.w\[0\] is Float32Array\(5\).*Float32Array\(6\).*float32\[2, 3\]/,
    ],
    [[{ w: [new Float64Array(6)], mode: "a" }, 0, flags], /args\[0\]\.w\[0\] is Float64Array\(6\)/],
    [[{ w: [[1, 2, 3, 4, 5, 6]], mode: "a" }, 0, flags], /args\[0\]\.w\[0\] is Array\(6\)/],
    [[{ w: [...w, ...w], mode: "a" }, 0, flags], /args\[0\]\.w is Array\(2\).*Array\(1\)/],
    [[{ mode: "a" }, 0, flags], /args\[0\]\.w is undefined/],
    [[{ w, mode: "b" }, 0, flags], /args\[0\]\.mode is "b".*the constant "a"/],
    [[{ w, mode: "a", "x y": 1 }, 0, flags], /args\[0\]\["x y"\] was not there/],
    [[null, 0, flags], /args\[0\] is null/],
    [[{ w, mode: "a" }, 0.5, flags], /args\[1\] is 0.5.*a whole number/],
    [[{ w, mode: "a" }, "0", flags], /args\[1\] is "0"/],
    [[{ w, mode: "a" }, 0], /args\[2\] is undefined/],
    [[{ w, mode: "a" }, 0, flags, 1], /args is Array\(4\)/],
  ])("%#", (args, message) => {
    expect(() => f(...args)).toThrow(message);
    expect(f({ w, mode: "a" }, 1, flags)).toEqual([new Float32Array(3), Uint8Array.of(1)]);
  });

  test("a number that the function takes for an integer must stay one", () => {
    const shifted = exported((x, n) => x.add(n), ints([1]), 2);
    expect(shifted(Int32Array.of(1), -5)).toEqual(Int32Array.of(-4));
    expect(() => shifted(Int32Array.of(1), 2.5)).toThrow(/args\[1\] is 2.5/);
    expect(exported((x, n) => x.add(n), tensor([1]), 2)(Float32Array.of(1), 2.5)).toEqual(Float32Array.of(3.5));
  });

  test("under an inner jit, only that number is limited, and only to the dtype that it meets", () => {
    const f = exported(
      jit((x, n, rate) => [x.mul(n), rate.mul(2)]),
      ints([1]),
      1,
      1,
    );
    expect(f(Int32Array.of(3), -1, 0.25)).toEqual([Int32Array.of(-3), 0.5]);
  });

  test("a binary from another export is refused", () => {
    const [two, three] = [2, 3].map((size) => exportModule(ct.sin, [zeros([size])]));
    expect(() => instantiatorOf(two)(three.wasm)).toThrow(/goes with another module/);
    for (const other of [ct.exp, (x) => x.mul(tensor([1, 3]))]) {
      const [own, stale] = [(x) => x.mul(tensor([1, 2])), other].map((g) => exportModule(g, [zeros([2])]));
      expect(() => instantiatorOf(own)(stale.wasm)).toThrow(/goes with another module/);
    }
    expect(() => instantiatorOf(two)("model.wasm")).toThrow(/give the bytes/);
  });
});

describe("a check that fails has jit's words, and the next call works", () => {
  const inLoop = (x, ids) => ct.scan((total, id) => [total.add(x.take(id)), null], tensor(0), ids)[0];
  test.each([
    [(x, ids) => x.take(ids), [3, -4, 2 ** 31 - 2]],
    [grad(inLoop), [3, -4]],
    [(x, ids) => x.expandDims(0).crossEntropy(ids), [3, -1]],
  ])("%#", (f, bad) => {
    const x = tensor([1, 2, 3]);
    const module = exported(f, x, ints([0]));
    for (const index of bad) {
      const error = (() => {
        try {
          jit(f)(x, ints([index]));
        } catch (thrown) {
          return thrown;
        }
      })();
      expect(error.message).toContain("out of range");
      expect(() => module(x.data(), Int32Array.of(index))).toThrow(error);
    }
    expect(module(x.data(), Int32Array.of(2))).toEqual(flat(jit(f)(x, ints([2]))));
  });

  test("of a solver, without its figures", () => {
    const f = exported((a) => root((x) => x.square().sub(a), f64([1])), f64([2]));
    expect(() => f(Float64Array.of(-1))).toThrow(/^root: /);
    expect(f(Float64Array.of(4))[0]).toBeCloseTo(2, 9);
  });
});

describe("what cannot be exported is refused by name", () => {
  const outside = definePrimitive({
    name: "InJavaScript",
    shape: ([x]) => [x],
    compute: ([x]) => [x],
    differentiable: false,
    samples: [{ inputs: [{ shape: [1] }] }],
  });
  const printing = (x) => ct.scan((c) => [ct.debugPrint("{}", c) ?? c, null], x, null, { length: 2 })[0];
  test.each([
    [printing, [1], /debugPrint cannot be exported/],
    [(x) => outside.apply([x])[0], [1], /InJavaScript cannot be exported/],
    [(a) => minimize((x) => x.sub(a).square().sum(), f64([0])).x, [f64([1])], /minimize cannot be exported/],
    [(x, f) => f(x), [1, ct.sin], /args holds .*function/],
    [(x) => [x, ct.tree.constant([1])], [1], /the result holds/],
    [(x) => x.item(), [1], /cannot read a value inside exportModule/],
    [ct.sin, zeros([2]), /give an array of them/],
    [(x) => [1, 2, 3].map((n) => x.mul(n).broadcastTo([4e8])), [zeros([])], /exportModule: needs/],
  ])("%#", (f, args, message) => expect(() => exportModule(f, args)).toThrow(message));
});

test("the declarations compile with no other types, and refuse a wrong call", () => {
  const folder = mkdtempSync(join(tmpdir(), "cotangent-export-"));
  const examples = [{ "a b": zeros([2]), list: [1, 2], mode: "x", map: new Map([["k", ints([1])]]) }, tensor(true)];
  writeFileSync(join(folder, "f.d.ts"), exportModule((x, flag) => [x, flag, undefined], examples).types);
  writeFileSync(
    join(folder, "use.ts"),
    `import { instantiate } from "./f.js";
    const f = instantiate(new Uint8Array());
    const given = { "a b": new Float32Array(2), list: [1, 2], mode: "x" as const, map: new Map([["k", new Int32Array(1)]]) };
    export const results: [Float32Array, number, number] = [f(given, true)[0]["a b"], f(given, 1)[0].list[1], f(given, 1)[1]];
    // @ts-expect-error
    f({ ...given, "a b": [1, 2] }, 1);`,
  );
  const program = ts.createProgram([join(folder, "use.ts")], { strict: true, lib: ["lib.es2020.d.ts"], types: [] });
  const errors = ts.getPreEmitDiagnostics(program).map(({ messageText }) => messageText);
  rmSync(folder, { recursive: true });
  expect(errors).toEqual([]);
});
