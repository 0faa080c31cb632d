import { inspect } from "node:util";
import * as ct from "cotangent";
import { grad, jit, tensor, tree } from "cotangent";
import { describe, expect, test } from "vitest";
import { f32, f64, i32 } from "../support/values.js";

describe("tensors", () => {
  test("meet a bare NaN like any other number", () => {
    for (const mul of [ct.mul, jit(ct.mul)]) expect(mul(f32([1, 2]), NaN).toArray()).toEqual([NaN, NaN]);
  });

  test("take their dtype from their data", () => {
    const data = [
      1,
      [1],
      true,
      [true],
      new Float64Array(1),
      new Uint8Array(1),
      new Uint32Array(1),
      [new Float64Array(2)],
    ];
    expect(data.map((value) => tensor(value).dtype)).toEqual([
      "float64",
      "float32",
      "bool",
      "bool",
      "float64",
      "int32",
      "uint32",
      "float64",
    ]);
  });

  test("share nothing with the arrays that go in and out", () => {
    const [source, shape] = [new Float32Array([1, 2]), [2]];
    const x = tensor(source, { shape });
    source[0] = shape[0] = 9;
    x.data()[1] = 9;
    expect(() => x.shape.push(1)).toThrow(TypeError);
    expect([x.shape, x.toArray()]).toEqual([[2], [1, 2]]);
  });

  test.each([
    [i32([1]), 2, "int32"],
    [i32([1]), 0.5, "float32"],
    [f32([1]), ct.sin(1), "float32"],
    [f32([1]), f64(1), "float64"],
    [tensor([true]), 1, "int32"],
    [i32([1]), tensor(new Uint32Array(1)), "int32"],
    [i32([1]), f64([1]), "float64"],
    [1, 2, "float64"],
  ])("promote %s with %s to %s, compiled too", (a, b, dtype) => {
    expect([ct.add(a, b).dtype, ct.add(b, a).dtype, jit(ct.add)(a, b).dtype]).toEqual([dtype, dtype, dtype]);
  });

  test("print their values, shape and dtype", () => {
    expect(
      inspect(
        tensor([
          [0.1, 2],
          [3, 4],
        ]),
      ),
    ).toBe("Tensor float32[2, 2]\n[[0.1, 2],\n [3, 4]]");
    expect(`${ct.arange(1000)}`).toBe("Tensor int32[1000] [0, 1, 2, ..., 997, 998, 999]");
  });

  test("outlive the disposal of a view of them", () => {
    const x = tensor([
      [1, 2],
      [3, 4],
    ]);
    const view = x.transpose();
    x.dispose();
    expect(view.toArray()).toEqual([
      [1, 3],
      [2, 4],
    ]);
  });

  const nan = Number.NaN;
  test.each([
    [() => ct.arange(1, 2, 0.25), [1, 1.25, 1.5, 1.75]],
    [() => ct.arange(5, 0, -2), [5, 3, 1]],
    [() => ct.arange(5, undefined, 2), [0, 2, 4]],
    [() => ct.arange(3, { dtype: "float64" }).div(2), [0, 0.5, 1]],
    [() => ct.linspace(-1, 1, 4, { dtype: "int32" }), [-1, -1, 0, 1]],
    // A list of indices is not a value read out, so the plain 5 is not suspected of coming from one.
    [() => ct.vjp((x) => [x.take([1]), 5], [tensor([1, 2])])[0][0], [2]],
    [() => ct.linspace(0, 1, 3), [0, 0.5, 1]],
    [
      () => ct.eye(2, 3),
      [
        [1, 0, 0],
        [0, 1, 0],
      ],
    ],
    [
      () => ct.oneHot([1, -1], 2),
      [
        [0, 1],
        [0, 0],
      ],
    ],
    [() => ct.full([2], true), [true, true]],
    [() => ct.sum([tensor(1), 2]), 3],
    [() => i32([-7, 7, 7]).mod(i32([2, -2, 0])), [1, -1, 0]],
    [() => i32([2, -1, 2]).pow(i32([10, -3, -1])), [1024, -1, 0]],
    [() => i32([1]).div(2), [0.5]],
    [() => f32([-1.7, 3e9, nan]).cast("int32"), [-1, 2 ** 31 - 1, 0]],
    [() => f32([0.5, 1.5, -2.5]).round(), [0, 2, -2]],
    [() => f32([1, nan, 3, 1, 2]).max(), nan],
    [() => ct.maximum([nan, 2], 1), [nan, 2]],
    [() => ct.relu([nan, -1]), [nan, 0]],
    [() => f32([1, 3, 3]).argmax(), 1],
    [() => f32([1, nan, 0]).argmin(), 1],
    [() => f32([2, nan, -0, 0, -Infinity, 2]).argsort(), [4, 2, 3, 0, 5, 1]],
    [() => ct.topK([1, 3, 2, 3], 3)[1], [1, 3, 2]],
    [
      () =>
        tensor([
          [true, false],
          [true, true],
        ]).all(1),
      [false, true],
    ],
    [() => ct.zeros([0]).any(), false],
    [() => tensor([true, true, false]).cumsum(), [1, 2, 2]],
    [
      () =>
        i32([
          [1, 2],
          [3, 4],
        ]).matmul(
          i32([
            [1, 0],
            [1, 1],
          ]),
        ),
      [
        [3, 2],
        [7, 4],
      ],
    ],
    [() => ct.roll([1, 2, 3], 4), [3, 1, 2]],
    [() => ct.slice([1, 2, 3], [5, 9]), []],
    [
      () => ct.diag([1, 2], -1),
      [
        [0, 0, 0],
        [1, 0, 0],
        [0, 2, 0],
      ],
    ],
    [
      () =>
        ct.pad(
          [[true]],
          [
            [0, 1],
            [0, 0],
          ],
        ),
      [[true], [false]],
    ],
    [() => ct.norm([3, -4], null, { ord: Infinity }), 4],
    [() => ct.einsum("i,j->ji", [1, 2], [3]), [[3, 6]]],
  ])("%s", (compute, expected) => {
    expect(compute().toArray()).toEqual(expected);
    expect(jit(compute)().toArray()).toEqual(expected);
  });
});

describe("trees", () => {
  class Layer {
    constructor(w, name) {
      this.w = w;
      this.name = name;
    }
  }
  tree.register(Layer);

  test("keep their containers and constants through a gradient", () => {
    const params = { layers: [new Layer(f64(2), "first")], extra: new Map([["k", 3]]), none: null, act: ct.square };
    const result = jit(grad((p) => p.act(p.layers[0].w).mul(p.extra.get("k"))))(params);
    expect(tree.map((leaf) => leaf.item(), result)).toEqual({
      layers: [new Layer(12, "first")],
      extra: new Map([["k", 4]]),
      none: null,
      act: ct.square,
    });
    expect(result.layers[0]).toBeInstanceOf(Layer);
  });

  test("match fields by name, in any order", () => {
    expect(tree.map((a, b) => a.sub(b).item(), { x: 1, y: 2 }, { y: 20, x: 10 })).toEqual({ x: -9, y: -18 });
  });

  test("take __proto__ for a name", () => {
    const [leaves, structure] = tree.flatten(JSON.parse('{"__proto__": 1}'));
    expect(Object.keys(tree.unflatten(structure, leaves))).toEqual(["__proto__"]);
  });

  test("count an array as a tree, and a typed array as a tensor", () => {
    expect(grad(ct.sum)([1, 2]).map((leaf) => leaf.shape)).toEqual([[], []]);
    expect(grad(ct.sum)(new Float32Array(2)).shape).toEqual([2]);
  });
});
