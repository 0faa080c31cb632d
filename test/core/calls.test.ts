/** Calls that plain JavaScript lets through. */

import { execFileSync } from "node:child_process";
import * as ct from "cotangent";
import { grad, jit, tensor, tree } from "cotangent";
import { adam, applyUpdates } from "cotangent/optim";
import { definePrimitive } from "cotangent/registry";
import ts from "typescript";
import { describe, expect, test } from "vitest";
import { ENTRY_POINTS } from "../../scripts/entry-points.js";
import { f64 } from "../support/values.js";

/** Every public function with a fixed number of parameters, as its types declare it. */
async function publicFunctions() {
  const program = ts.createProgram(Object.values(ENTRY_POINTS), {
    target: ts.ScriptTarget.ES2022,
    module: ts.ModuleKind.NodeNext,
  });
  const checker = program.getTypeChecker();
  const inModule = (symbol, values, prefix) =>
    checker.getExportsOfModule(symbol).flatMap((member) => {
      const [value, name] = [values[member.name], prefix + member.name];
      if (typeof value === "object") return inModule(checker.getAliasedSymbol(member), value, `${name}.`);
      const parameters = value && checker.getTypeOfSymbol(member).getCallSignatures()[0]?.declaration.parameters;
      return parameters && !parameters.at(-1)?.dotDotDotToken ? [[name, value, parameters.length]] : [];
    });
  const modules = Object.values(ENTRY_POINTS).map(async (path) =>
    inModule(checker.getSymbolAtLocation(program.getSourceFile(path)), await import(`../../${path}`), ""),
  );
  return (await Promise.all(modules)).flat();
}

describe("options that would be ignored", () => {
  test("are refused by every public function, just past its last parameter", async () => {
    const functions = await publicFunctions();
    expect(functions.length).toBeGreaterThan(200);
    for (const [name, f, count] of functions) {
      const attempt = async (position) => f(...Array(position).fill(undefined), { backwards: true });
      await expect(attempt(count), name).rejects.toThrow(
        `${name}: it takes no options there, and would ignore an object { backwards }`,
      );
    }
  });

  const x = f64([
    [2, 1],
    [1, 2],
  ]);
  const optimizer = adam(0.1);
  test.each([
    () => x.sort(-1, { backwards: true }),
    () => x.sort({ backwards: true }),
    () => x.toArray({ backwards: true }),
    () => ct.eye(2, {}, { backwards: true }),
    () => definePrimitive({ name: "Misspelt", shape: ct.sin, compute: ct.sin, saves: { backwards: [0] } }),
    () => x.sum(0, { backwards: true }),
    () => x.slice(0, { backwards: true }),
    () => x.leakyRelu({ backwards: true }),
    () => x.to("cpu", { backwards: true }),
    () => ct.einsum("ij", x, { backwards: true }),
    () => ct.linalg.svd(x, { backwards: 1 }),
    () => ct.vjp(ct.sin, [1])[1](1, { backwards: true }),
    () => new ct.GradientTape().watch(x, { backwards: true }),
    () => optimizer.update(x, optimizer.init(x), x, { backwards: true }),
    () => tree.map(ct.sin, x, { backwards: true }),
  ])("are named, also in %s", (call) => expect(call).toThrow(/backwards/));

  test("in place of an axis say that the axis comes first", () => {
    expect(() => x.norm({ ord: 1 })).toThrow(/norm: the axis is an object \{ ord \}; the axis comes first/);
  });

  test("are not what map and reduce pass", () => {
    const list = [x, x];
    expect(
      [list.map(ct.sin), list.map(ct.linalg.svd), list.map(tree.leaves), [() => 1].map(ct.detectAnomalies)].map(
        ({ length }) => length,
      ),
    ).toEqual([2, 2, 2, 1]);
    expect(list.reduce(ct.add).toArray()).toEqual(x.mul(2).toArray());
    expect(ct.neg(x, "w", { w: x }).toArray()).toEqual(x.neg({}).toArray());
  });
});

test("a tensor as a string or a number says what to write", () => {
  expect(() => "loss ".concat() + tensor(1)).toThrow(/item\(\).*a template such as/);
  expect(() => jit((n) => 1 / n)(2)).toThrow(/staticArgnums/);
});

test("running sums and products take a scalar as a vector of one", () => {
  for (const f of [ct.cumsum, ct.cumprod])
    for (const axis of [0, -1]) expect(f(tensor(3), axis).toArray()).toEqual([3]);
  expect(() => ct.cumsum(tensor(3), 1)).toThrow(/axis 1 is out of range/);
});

describe("a deep tree", () => {
  const nested = (depth) => Array.from({ length: depth }).reduce((next) => ({ next }), f64(3));
  const innermost = (node) => tree.leaves(node)[0];

  test("goes through transforms", () => {
    const gradient = jit(grad((node) => innermost(node).square()))(nested(10_000));
    expect(innermost(tree.map(ct.add, gradient, gradient)).item()).toBe(12);
  });

  test("is refused with a limit by what must recurse", () => {
    expect(() => tree.leaves(nested(30_000))).toThrow(/tree is nested past the limit of 20000 levels/);
    for (const run of [(node) => tree.update(node, () => {}), (node) => ct.debugPrint("", node)])
      expect(() => run(nested(19_000))).toThrow(/1900\d levels deep, past the limit/);
  });
});

test("a tensor from a second copy of the package is called that", async () => {
  const other = await import("../../dist/index.js");
  for (const use of [ct.sin, (x) => tensor(1).add(x), grad(ct.sum), (x) => ct.stack([x]), tensor])
    expect(() => use(other.tensor([1, 2]))).toThrow(/from a second copy of cotangent/);
});

test("a compiled call that is too large is refused before its arguments are made dense", () => {
  const script = `
    import { jit, tensor } from "./dist/index.js";
    try {
      jit((x) => [2, 3, 4, 5, 6, 7, 8, 9, 10].map((k) => x.mul(k)))(tensor([1, 2]).broadcastTo([6e7, 2]));
    } catch (error) {
      console.log(JSON.stringify([error.message, process.memoryUsage.rss() / 2 ** 20]));
    }`;
  const [message, megabytes] = JSON.parse(execFileSync(process.execPath, ["--input-type=module", "-e", script]));
  expect(message).toMatch(/jit: needs 4.5 GiB/);
  expect(megabytes).toBeLessThan(200);
});

describe("tree.constant", () => {
  const model = { w: f64(3), power: tree.constant(2) };
  const loss = ({ w, power }) => (power.value === 2 ? w.square() : w.pow(power.value));

  test("passes through transforms, loops and optimisers", () => {
    const optimizer = adam(0.1);
    const step = (m) => applyUpdates(m, optimizer.update(grad(loss)(m), optimizer.init(m))[0]);
    const [next] = jit((m) => ct.scan((carry) => [step(carry), null], m, null, { length: 2 }))(model);
    expect([next.w.item().toFixed(3), next.power.value]).toEqual(["2.800", 2]);
    expect(ct.jvp(loss, [model], [{ w: 1, power: null }])[1].item()).toBe(6);
    expect(
      ct
        .vmap(loss)({ ...model, w: f64([1, 2]) })
        .toArray(),
    ).toEqual([1, 4]);
    expect(
      tree.update(model, (draft) => {
        draft.w = f64(1);
      }).power,
    ).toBe(model.power);
  });

  test("is compiled in, for each value", () => {
    const compiled = jit(loss);
    expect([2, 3, 2].map((power) => compiled({ ...model, power: tree.constant(power) }).item())).toEqual([9, 27, 9]);
  });

  test("must be equal in trees that go together", () => {
    expect(() => tree.map(ct.add, model, { ...model, power: tree.constant(3) })).toThrow(
      /trees\[1\]\.power is a Constant holding 3/,
    );
    expect(() => tree.constant(f64(1))).toThrow(/stopGradient/);
  });
});

test("tree.mapWithPath gives the keys that lead to each leaf", () => {
  const params = { layers: [{ w: 1 }, null, new Map([["b", 2]])], name: "x" };
  const seen = [];
  const sums = tree.mapWithPath(
    (path, a, b) => {
      seen.push(path);
      return a.add(b).item();
    },
    params,
    params,
  );
  expect(seen).toEqual([
    ["layers", 0, "w"],
    ["layers", 2, "b"],
  ]);
  expect(sums).toEqual({ layers: [{ w: 2 }, null, new Map([["b", 4]])], name: "x" });
  expect(tree.mapWithPath((path) => path, 1)).toEqual([]);
});
