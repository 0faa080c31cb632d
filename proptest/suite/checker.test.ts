import * as ct from "cotangent";
import { customVjp, tensor } from "cotangent";
import { assertGradients, checkGradients, tensors } from "cotangent/proptest";
import { definePrimitive } from "cotangent/registry";
import { describe, expect, test } from "vitest";

const f64 = (data) => tensor(data, { dtype: "float64" });
const withSlope = (f, slope) => customVjp((x) => [f(x), (g) => [g.mul(slope(x))]]);
const offSine = withSlope(ct.sin, (x) => x.cos().mul(1.001));
const exp8 = (x) => x.mul(8).exp();

describe("right rules pass", () => {
  const POINTS = [0, [0, 0, 0], [1, 1, -1], [1e-9, -1e-12, 5e-324], [-80, 0.5, 80], [3, 3 + 1e-13, 3 - 1e-7]];
  const FUNCTIONS = {
    relu: ct.relu,
    abs: ct.abs,
    max: (x) => x.max(),
    exp8,
    "sum of exp8": (x) => exp8(x).sum(),
    "relu squared": (x) => x.relu().square().sum(),
    median: (x) =>
      x
        .reshape([-1])
        .sort()
        .slice(x.size >> 1),
    norm: (x) => x.norm(),
    floor: ct.floor,
    "saturated tanh": (x) => x.mul(7).tanh(),
    "constant by cancellation": (x) => x.reshape([-1]).softmax().sum(),
    logSoftmax: (x) => x.reshape([-1]).mul(15).logSoftmax(),
    "large offset": (x) => x.sin().add(1e6).sub(1e6),
    "fast wave": (x) => x.mul(1e4).sin(),
  };
  test.each(Object.keys(FUNCTIONS))("%s, at kinks, ties and extremes", (name) => {
    for (const point of POINTS) checkGradients(FUNCTIONS[name], [f64(point)]);
  });

  test.each(["relu", "abs", "max", "exp8"])("%s, on random inputs", (name) => {
    const inputs = tensors({ shape: [3], min: -50, max: 50 });
    assertGradients(FUNCTIONS[name], [inputs], { seed: 3, numRuns: 30 });
  });

  test("at and near the edges of domains", () => {
    checkGradients(ct.sqrt, [f64([0, 1e-12, 4])]);
    checkGradients(ct.sqrt, [f64([0, 0])]);
    checkGradients(ct.log, [f64([1e-30, 1e-6, 1e30])]);
    checkGradients((x) => x.asin().sum(), [f64([-1, 1, 0.999999])]);
    checkGradients((x) => x.softmax(), [f64([0, -Infinity, 1])]);
    checkGradients((x) => x.reciprocal(), [f64([0, 1])]);
  });

  test("for trees, several outputs, numbers and integers", () => {
    const f = ({ w, layers }, scale, i, label) => ({ y: w.take(i).mul(scale), z: [layers.get("a").sin(), i, label] });
    const params = { w: tensor([1, 2, 3]), layers: new Map([["a", Float32Array.of(1, 2)]]) };
    checkGradients(f, [params, 0.5, tensor([0, 0, 2], { dtype: "int32" }), "text"], { order: 3 });
  });

  test("for empty and large tensors", () => {
    checkGradients((x) => x.sin().sum(), [ct.zeros([0, 2])]);
    checkGradients((x) => x.relu().square().mean(), [ct.linspace(-1, 1, 5001)]);
  });

  test("for functions that fix a narrow dtype themselves", () => {
    const loop = (xs) => ct.scan((c, x) => [c.add(x).sin(), null], ct.zeros([2]), xs)[0];
    checkGradients(loop, [tensor([1, 2, 3, 4], { shape: [2, 2] })]);
    checkGradients((x) => x.cast("float32").sin().cast("float64"), [f64([0.3, 1])]);
    checkGradients((x) => x.cast("float16").sin(), [f64([0.3, 1])], { order: 1 });
  });
});

describe("wrong rules fail", () => {
  const WRONG = {
    "off by 0.1%": [offSine, [0.3, 1]],
    "off by 0.1% at a tiny scale": [(x) => offSine(x).mul(1e-30), [0.3]],
    "off by 0.1% at a huge scale": [(x) => offSine(x).mul(1e30), [0.3]],
    "off by 0.1% under an offset": [(x) => offSine(x).add(1e4), [0.3]],
    "off by 0.1% through float32": [(x) => offSine(x.cast("float32")), [0.3]],
    "off by 0.1% beside a kink": [withSlope(ct.relu, (x) => x.greater(0).cast(x.dtype).mul(1.001)), [0]],
    "off by 0.1% only where it is small": [withSlope(exp8, (x) => exp8(x).mul(ct.where(x.less(0), 8.008, 8))), [9, -9]],
    "off by 0.1% in one element of many": [
      (x) => ct.concat([x.slice([0, 700]).sin(), offSine(x.slice([700, 701])), x.slice([701, null]).sin()]).sum(),
      Array(1000).fill(0.3),
    ],
    NaN: [withSlope(ct.sin, (x) => x.mul(Number.NaN)), [0.3]],
    "NaN at one point": [withSlope(ct.square, (x) => x.square().mul(2).div(x)), [0, 1]],
    "NaN for a slope": [withSlope(ct.sin, (x) => x.sqrt()), [-1, 1]],
    infinite: [withSlope(ct.sin, (x) => x.abs().add(Infinity)), [0.3]],
    zero: [(x) => x.stopGradient(), [0.3]],
    "smooth, but built from kinks": [(x) => x.relu().add(x.abs().neg().exp().log1p()), [0]],
    "cotangent ignored": [customVjp((x) => [x.sin(), () => [x.cos()]]), 0.3],
  };
  describe.each(Object.keys(WRONG))("%s", (name) => {
    test.each([[["reverse"]], [["forward", "reverse"]]])("in %j", (modes) => {
      const [f, point] = WRONG[name];
      expect(() => checkGradients(f, [f64(point)], { modes, order: 1 })).toThrow(/wrong derivative at order 1/);
    });
  });

  test("at the order where they go wrong", () => {
    const frozen = withSlope(ct.sin, (x) => x.cos().stopGradient());
    checkGradients(frozen, [0.3], { order: 1 });
    expect(() => checkGradients(frozen, [0.3])).toThrow(/order 2, reverse over reverse/);
    const deeper = withSlope(ct.cos, (x) => frozen(x).neg());
    checkGradients(deeper, [0.3]);
    expect(() => checkGradients(deeper, [0.3], { order: 3, modes: ["fwd"] })).toThrow(
      /order 3, forward over forward over/,
    );
  });

  test.each(["float16", "bfloat16", "float32"])("given %s, which is checked in float64", (dtype) => {
    checkGradients(ct.sin, [tensor([0.3, 1], { dtype })]);
    expect(() => checkGradients(offSine, [tensor([0.3, 1], { dtype })])).toThrow(/wrong derivative/);
    assertGradients(ct.tanh, [tensors({ dtype })], { seed: 1, numRuns: 5 });
  });

  test.each(["complex64", "complex128"])("given %s and no conjugate", (dtype) => {
    const z = tensor([1, 2, -0.5, 0.25], { dtype });
    checkGradients((w) => [w.square(), w.abs()], [z]);
    expect(() =>
      checkGradients(
        withSlope(ct.square, (w) => w.mul(2)),
        [z],
      ),
    ).toThrow(/\((real|imaginary) part\)/);
  });

  test("when the modes contradict each other on a kink", () => {
    const primitive = definePrimitive({
      name: "LopsidedAbs",
      shape: ([x]) => [x],
      compute: ([x]) => [x.map(Math.abs)],
      saves: { inputs: [0] },
      forward: ([t], { inputs: [x] }) => [t.mul(x.sign())],
      backward:
        ({ inputs: [x] }) =>
        ([g]) => [ct.where(x.less(0), g.neg(), g)],
      samples: [],
    });
    const lopsided = (x) => primitive.apply([x])[0];
    expect(() => checkGradients(lopsided, [0], { order: 1 })).toThrow(/forward and reverse mode disagree/);
  });

  test("and so does a function that cannot be judged", () => {
    const tooFew = /too few points could be judged/;
    expect(() => checkGradients(ct.log, [f64([-1, -2])])).toThrow(tooFew);
    expect(() => checkGradients((x) => x.add(1e17), [1])).toThrow(tooFew);
    expect(() => checkGradients((x) => x.mul(1e18).sin(), [1])).toThrow(tooFew);
    expect(() => checkGradients(ct.sin, [Number.NaN])).toThrow(tooFew);
    expect(() => assertGradients(ct.sqrt, [tensors({ min: -9, max: -1 })], { seed: 1, numRuns: 5 })).toThrow(tooFew);
    expect(() => assertGradients(ct.sin, [tensors({ shape: [0] })], { numRuns: 5 })).toThrow(tooFew);
  });
});

describe("reports", () => {
  const messageOf = (run) => {
    try {
      run();
    } catch (error) {
      return error.message;
    }
  };

  test("give the path, the element, the mode, both values and the seed", () => {
    const f = (_, { layers }) => ({
      y: layers[1].w
        .sin()
        .add(offSine(layers[1].w.slice(1, 0)))
        .sum(),
    });
    const args = [1, { layers: [null, { w: ct.zeros([2, 2]) }] }];
    expect(messageOf(() => checkGradients(f, args, { seed: 5 })).split("\n")).toEqual([
      "checkGradients: wrong derivative at order 1, reverse mode",
      "  input:          args[0] = 1",
      "                  args[1].layers[1].w = float32[2, 2] [[0, 0], [0, 0]]",
      "  derivative of:  result.y",
      "  by:             args[1].layers[1].w at [1, 0], which is 0",
      "  analytic:       5.004",
      "  numeric:        5",
      "  replay:         { seed: 5 }",
    ]);
  });

  test("shrink to the smallest input, and replay from their seed", () => {
    const wrongPastThree = withSlope(ct.square, (x) => x.minimum(3.5).mul(2));
    const run = (options) =>
      messageOf(() => assertGradients(wrongPastThree, [tensors({ min: -50, max: 50 })], options));
    for (const seed of [1, 2, 3]) expect(run({ seed, order: 1 })).toContain("smallest input: args[0] = float64[] 4\n");
    const fresh = run({});
    expect(run({ seed: Number(/seed: (\d+)/.exec(fresh)[1]) })).toBe(fresh);
  });

  test("show the smallest input on which the function throws", () => {
    const message = messageOf(() => assertGradients((x) => x.slice(0), [tensors()], { seed: 1 }));
    expect(message).toMatch(/threw RangeError: slice.*\n {2}smallest input: args\[0\] = float64\[\] 0/);
  });
});

test.each([
  [() => checkGradients(ct.sin, tensor(1)), /args is a float64\[\] tensor; give an array/],
  [() => checkGradients(ct.sin, [1], { order: 0 }), /order is 0/],
  [() => checkGradients(ct.sin, [1], { order: 40 }), /at most 6/],
  [() => checkGradients(ct.sin, [1], { modes: [] }), /modes is/],
  [() => checkGradients(ct.sin, [1], { tolerance: Number.NaN }), /tolerance is NaN/],
  [() => checkGradients(ct.sin, [1], { eps: 1 }), /no option "eps"/],
  [() => checkGradients(ct.sin, [Int32Array.of(1)]), /no argument is floating-point/],
  [() => checkGradients((x) => x.argmax(), [f64([1])]), /returns no floating-point/],
  [() => checkGradients((x) => x.item(), [1]), /carries no derivative/],
  [() => checkGradients(async (x) => x, [1]), /async/],
  [() => ct.jit(() => checkGradients(ct.sin, [1]))(), /inside a transform/],
  [() => assertGradients(ct.sin, [tensor(1)]), /give one for each argument/],
  [() => assertGradients(ct.sin, [tensors()], { numRuns: 0 }), /numRuns is 0/],
])("bad input %# is refused", (run, message) => expect(run).toThrow(message));
