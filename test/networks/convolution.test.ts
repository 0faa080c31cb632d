import { complex, conv1d, conv2d, convTranspose2d, explain, grad, jit, ones, stack, vjp, vmap, zeros } from "cotangent";
import fc from "fast-check";
import { expect, test } from "vitest";
import { expectClose, expectSameFunction, normal, plainConv2d } from "./reference.js";

const upTo = (max, min = 1) => fc.integer({ min, max });
const axis = fc.record({
  taps: upTo(4),
  stride: upTo(4),
  dilation: upTo(3),
  before: upTo(4, 0),
  after: upTo(2, 0),
  spare: upTo(6, 0),
});
const convolutions = fc
  .record({ axes: fc.tuple(axis, axis), batch: upTo(2), groups: upTo(3), inputs: upTo(5), outputs: upTo(5) })
  .map(({ axes, batch, groups, inputs, outputs }) => ({
    image: [
      batch,
      ...axes.map((a) => Math.max(1, (a.taps - 1) * a.dilation + 1 - a.before - a.after) + a.spare),
      groups * inputs,
    ],
    kernel: [...axes.map(({ taps }) => taps), inputs, groups * outputs],
    options: {
      groups,
      stride: axes.map(({ stride }) => stride),
      dilation: axes.map(({ dilation }) => dilation),
      padding: axes.map(({ before, after }) => [before, after]),
    },
  }));

test("conv2d and its derivatives are those of shifted products, in any geometry", () => {
  const property = fc.property(convolutions, fc.boolean(), ({ image, kernel, options }, isCompiled) =>
    expectSameFunction(
      (x, w) => conv2d(x, w, options),
      (x, w) => plainConv2d(x, w, options),
      [normal(0, image), normal(1, kernel)],
      isCompiled ? jit : undefined,
    ),
  );
  fc.assert(property, { seed: 1, numRuns: 30 });
}, 120_000);

test("convTranspose2d is the transpose of conv2d, in any geometry", () => {
  const property = fc.property(convolutions, ({ image, kernel, options }) => {
    const w = normal(1, kernel);
    const [{ shape }, pullback] = vjp((x) => plainConv2d(x, w, options), [normal(0, image)]);
    const y = normal(2, shape);
    expectClose(convTranspose2d(y, w, { ...options, outputSize: image.slice(1, 3) }), pullback(y)[0]);
  });
  fc.assert(property, { seed: 2, numRuns: 40 });
}, 120_000);

test.each([
  [{ stride: 2 }, [9, 11]],
  [{ stride: 2, padding: "same" }, [8, 10]],
  [{ stride: [3, 1], padding: 1, dilation: 2 }, [12, 7]],
])("convTranspose2d with %j gives %j", (options, size) => {
  expect(convTranspose2d(ones([1, 4, 5, 2]), ones([3, 3, 6, 2]), options).shape).toEqual([1, ...size, 6]);
});

test("conv1d is conv2d of one row", () => {
  const options = {
    stride: [1, 2],
    dilation: [1, 2],
    groups: 2,
    padding: [
      [0, 0],
      [4, 0],
    ],
  };
  expectSameFunction(
    (x, w) => conv1d(x, w, { stride: 2, dilation: 2, groups: 2, padding: [[4, 0]] }),
    (x, w) => plainConv2d(x.expandDims(1), w.expandDims(0), options).squeeze(1),
    [normal(0, [2, 7, 4]), normal(1, [3, 2, 6])],
  );
});

test.each([
  [[0, null], 1],
  [[null, 0], 2],
  [[0, 0], 4],
])("vmap over %j with %d groups is a loop", (inAxes, groups) => {
  const f = (x, w) => conv2d(x, w, { stride: [2, 1], padding: "same", groups });
  const shapes = [
    [2, 5, 3, 4],
    [3, 2, 4 / groups, 4],
  ];
  expectSameFunction(
    vmap(f, { inAxes }),
    (...args) => stack([0, 1, 2].map((i) => f(...args.map((arg, at) => (inAxes[at] === 0 ? arg.slice(i) : arg))))),
    shapes.map((shape, i) => normal(i, inAxes[i] === 0 ? [3, ...shape] : shape)),
  );
});

test("nested vmaps pair every kernel with every input", () => {
  const [xs, ws] = [normal(0, [2, 1, 4, 4, 2]), normal(1, [3, 2, 2, 2, 3])];
  const all = vmap((x) => vmap((w) => conv2d(x, w))(ws))(xs);
  expectClose(all.slice(1, 2), conv2d(xs.slice(1), ws.slice(2)));
});

test("complex gradients are those of complex products", () => {
  const options = {
    stride: [2, 1],
    padding: [
      [1, 0],
      [0, 1],
    ],
    groups: 1,
  };
  const args = [
    [1, 4, 3, 2],
    [2, 2, 2, 3],
  ].map((shape) => complex(normal(0, shape), normal(1, shape)));
  const [actual, expected] = [conv2d, plainConv2d].map((f) =>
    grad((x, w) => f(x, w, options).abs().sum(), { argnums: [0, 1] })(...args),
  );
  for (const i of [0, 1]) expectClose(actual[i], expected[i]);
});

test.each(["float16", "bfloat16", "int32"])("%s keeps its dtype", (dtype) => {
  const y = conv2d(ones([1, 2, 2, 3], { dtype }), ones([3, 3, 3, 2], { dtype }), { padding: "same" });
  expect([y.dtype, ...new Set(y.data())]).toEqual([dtype, 12]);
});

test("empty batches and channels give zeros", () => {
  expectClose(grad((w) => conv2d(zeros([0, 4, 4, 2]), w).sum())(ones([3, 3, 2, 5])), zeros([3, 3, 2, 5]));
  expectClose(conv2d(zeros([1, 4, 4, 0]), zeros([3, 3, 0, 5])), zeros([1, 2, 2, 5]));
});

test("a gradient is two more contractions, however large the stride", () => {
  const loss = (x, w) => conv2d(x, w, { stride: 8 }).square().sum();
  const plan = explain(grad(loss, { argnums: [0, 1] }), normal(0, [2, 32, 32, 3]), normal(1, [8, 8, 3, 16]));
  expect(String(plan).match(/<- contract/g)).toHaveLength(3);
});

const [x, w] = [ones([1, 4, 4, 2]), ones([3, 3, 2, 4])];
test.each([
  [/conv2d: x is float32\[4, 4, 2\]; give 4 axes/, () => conv2d(x.squeeze(0), w)],
  [/conv1d: the kernel is .*; give 3 axes/, () => conv1d(x.squeeze(0), w)],
  [/with 2 channels last, but the kernel .* takes 4/, () => conv2d(x, w, { groups: 2 })],
  [/does not split into 3 groups/, () => conv2d(x, w, { groups: 3 })],
  [/the window spans 5, but axis 1/, () => conv2d(x, w, { dilation: 2 })],
  [/stride is 0/, () => conv2d(x, w, { stride: 0 })],
  [/stride is \[1, 1, 1\]/, () => conv2d(x, w, { stride: [1, 1, 1] })],
  [/padding is "SAME"/, () => conv2d(x, w, { padding: "SAME" })],
  [/padding is -1/, () => conv2d(x, w, { padding: -1 })],
  [/no option "strides"/, () => conv2d(x, w, { strides: 2 })],
  [/conv2d: .* size limit/, () => conv2d(x, w, { padding: 1e6 })],
  [/convTranspose2d: .* takes 4, its last axis/, () => convTranspose2d(x, w)],
  [/convolves to \[7, 7\]/, () => convTranspose2d(ones([1, 4, 4, 4]), w, { outputSize: 9 })],
])("refuses with %s", (message, call) => expect(call).toThrow(message));
