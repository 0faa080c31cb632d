import { avgPool2d, grad, jit, maxPool2d, ones, onesLike, tensor, zeros } from "cotangent";
import fc from "fast-check";
import { expect, test } from "vitest";
import { expectSameFunction, normal, shifts } from "./reference.js";

const upTo = (max, min = 1) => fc.integer({ min, max });
const axis = fc
  .record({ taps: upTo(5), stride: upTo(4), before: upTo(4, 0), after: upTo(4, 0), spare: upTo(5, 0) })
  .map((a) => ({ ...a, before: a.before % a.taps, after: a.after % a.taps }));
const tiles = { taps: 2, stride: 2, before: 0, after: 0, spare: 2 };
const REFERENCES = [
  ["maxPool2d", maxPool2d, (x, window, options) => shifts(x, window, options, -Infinity).max(0)],
  [
    "avgPool2d",
    avgPool2d,
    (x, ...rest) =>
      shifts(x, ...rest)
        .sum(0)
        .div(shifts(onesLike(x), ...rest).sum(0)),
  ],
];

test.each(REFERENCES)(
  "%s and its derivatives are those of shifted slices, ties included",
  (_, pool, reference) => {
    const property = fc.property(fc.tuple(axis, axis), fc.boolean(), (axes, isCompiled) => {
      const window = axes.map(({ taps }) => taps);
      const options = { stride: axes.map((a) => a.stride), padding: axes.map((a) => [a.before, a.after]) };
      const image = normal(0, [2, ...axes.map((a) => Math.max(1, a.taps - a.before - a.after) + a.spare), 3]).round();
      expectSameFunction(
        (x) => pool(x, window, options).square(),
        (x) => reference(x, window, options).square(),
        [image],
        isCompiled ? jit : undefined,
      );
    });
    const examples = [
      [[tiles, tiles], true],
      [[tiles, { ...tiles, spare: 3 }], false],
    ];
    fc.assert(property, { seed: 3, numRuns: 16, examples });
  },
  120_000,
);

const row = (values, dtype) => tensor(values, { shape: [1, 1, values.length, 1], dtype });
const inPairs = (x) => maxPool2d(x, [1, 2], { padding: "same" });

test("padding never wins, nor shares a gradient", () => {
  expect([...inPairs(row([-3, -2, -9], "int32")).data()]).toEqual([-2, -9]);
  expect([...grad((x) => inPairs(x).sum())(row([1, 1, -Infinity])).data()]).toEqual([0.5, 0.5, 1]);
});

test("NaN is the maximum of its own window only", () => {
  expect([...inPairs(row([NaN, 1, 2, NaN, 3, 4])).data()]).toEqual([NaN, NaN, 4]);
});

test("half precision keeps its dtype, and its sums do not overflow", () => {
  const x = row([60000, 60000], "float16");
  expect([avgPool2d(x, [1, 2]), inPairs(x)].map((y) => [y.dtype, y.item()])).toEqual(Array(2).fill(["float16", 60000]));
  expect([...grad((y) => inPairs(y).sum())(x).data()]).toEqual([0.5, 0.5]);
});

test("an empty batch has an empty gradient", () => {
  expect(grad((x) => maxPool2d(x, 2).sum())(zeros([0, 4, 4, 3])).shape).toEqual([0, 4, 4, 3]);
});

const x = ones([1, 4, 4, 2]);
test.each([
  [/maxPool2d: x is float32\[4, 4, 2\]/, () => maxPool2d(x.squeeze(0), 2)],
  [/the window is undefined/, () => maxPool2d(x)],
  [/avgPool2d: the window spans 5/, () => avgPool2d(x, 5)],
  [/would hold only padding/, () => avgPool2d(x, 2, { padding: 2 })],
  [/complex64 is not supported/, () => maxPool2d(x.cast("complex64"), 2)],
])("refuses with %s", (message, call) => expect(call).toThrow(message));
