/** Keys and draws. A key is two uint32 words along a last axis; any axes before it come from `vmap`. */

import type { Lowering } from "../core/planes.js";
import type { Tensor } from "../core/tensor.js";
import type { DType } from "../kernels/dtype.js";
import { type Expr, fromWords, isFloat, select } from "../kernels/expr.js";
import { checkNone } from "../kernels/indexed.js";
import { denseLayout, type Shape } from "../kernels/layout.js";
import * as lazy from "../kernels/lazy.js";
import * as math from "../kernels/math/index.js";
import { randomBits, threefry } from "../kernels/math/threefry.js";
import { batchAll, checkUnrounded } from "../primitives/structural.js";
import { register } from "../registry/table.js";

const KEY = { shape: [2], dtype: "uint32", range: [0, 1000] } as const;

/** The two words of each key, repeated over `added` axes. */
function wordsOf(key: lazy.Lazy, added: Shape = []): lazy.Lazy[] {
  const outer = key.shape.slice(0, -1);
  const axes = [...outer.map((_, axis) => [axis, 1] as const), ...added.map(() => null)];
  return [0, 1].map((word) => lazy.reindex(key, [...outer, ...added], axes, [...outer.map(() => 0), word]));
}

/** Keys whose words `compute` gives. */
function keysFrom(
  compute: (...args: Expr[]) => readonly Expr[],
  operands: readonly lazy.Lazy[],
  after: readonly lazy.Node[] = [],
): lazy.Lazy {
  const shape = [...operands[0].shape, 2];
  const word = lazy.affine(shape, { strides: shape.map((_, axis) => +(axis === shape.length - 1)), offset: 0 });
  return lazy.map(
    (index, ...args) => {
      const [first, second] = compute(...args);
      return select(index.eq(0), first, second);
    },
    [word, ...operands.map((operand) => lazy.broadcast(lazy.reshape(operand, [...operand.shape, 1]), shape))],
    { after },
  );
}

/** As a 64-bit integer in two's complement. */
function seedWords(seed: Expr): [high: Expr, low: Expr] {
  if (!isFloat(seed.type)) return [seed.shr(16).shr(16).bitcast("u32"), seed.bitcast("u32")];
  // The magnitude splits exactly in any precision, also in a GPU's float32.
  const turns = seed
    .abs()
    .mul(2 ** -32)
    .floor();
  const [high, low] = [turns, seed.abs().sub(turns.mul(2 ** 32))].map((word) => word.to("u32"));
  return [select(seed.lt(0), high.not().add(low.eq(0).to("u32")), high), select(seed.lt(0), low.neg(), low)];
}

/** A number passed to `jit` has no value until the program runs. */
function checkWhole(seeds: lazy.Lazy, lowering: Lowering): lazy.Node[] {
  if (lazy.typeOf(seeds) !== "f64") return [];
  const isBad = lazy.map(
    (seed) =>
      seed
        .eq(seed.floor())
        .and(seed.abs().lt(2 ** 53))
        .not(),
    [seeds],
  );
  return [
    ...checkUnrounded(seeds, lowering),
    checkNone(isBad, "random: a seed or index is not a whole number below 2^53; round it"),
  ];
}

export const seedKey = register({
  name: "RandomKey",
  differentiable: false,
  shape: ([seed]) => [{ shape: [...seed.shape, 2], dtype: "uint32" }],
  kernel: ([seeds], _, __, lowering) => [keysFrom(seedWords, [seeds], checkWhole(seeds, lowering))],
  batch: (inputs): Tensor[] => seedKey.apply(inputs),
  samples: [{ inputs: [{ shape: [3], dtype: "int32", range: [-9, 9] }] }],
});

/** Takes keys and a whole number for each, and gives new keys. */
export const deriveKey = register({
  name: "Threefry",
  differentiable: false,
  shape: ([key]) => [key],
  kernel: ([key, indices], _, __, lowering) => [
    keysFrom(
      (key0, key1, index) => threefry(key0, key1, ...seedWords(index)),
      [...wordsOf(key), indices],
      checkWhole(indices, lowering),
    ),
  ],
  batch: (inputs, _, context): Tensor[] => deriveKey.apply(batchAll(inputs, context)),
  samples: [{ inputs: [KEY, { ...KEY, shape: [] }] }],
});

/** How many low bits of a word a draw takes, and how many of those its mantissa holds. */
const FRACTION_BITS: Partial<Record<DType, readonly [taken: number, kept: number]>> = {
  float32: [32, 23],
  float16: [16, 10],
  bfloat16: [8, 7],
};

/** All 32 bits for uint32, or else a fraction from 0 up to 1 that the dtype holds exactly. */
function fraction(dtype: DType, key0: Expr, key1: Expr, counter: Expr): Expr {
  if (dtype === "float64") {
    const [a, b] = threefry(key0, key1, counter.like(0), counter);
    return fromWords(a.shr(12).or(0x3ff00000).bitcast("i32"), a.shl(20).or(b.shr(12)).bitcast("i32")).sub(1);
  }
  const bits = randomBits(key0, key1, counter);
  const format = FRACTION_BITS[dtype];
  if (!format) return bits;
  const [taken, kept] = format;
  const mantissa = bits.and(2 ** taken - 1).shr(taken - kept);
  return mantissa
    .shl(23 - kept)
    .or(0x3f800000)
    .bitcast("f32")
    .sub(1);
}

/** Each takes a fraction, and keeps it off the ends where its quantile is infinite. */
const QUANTILES = {
  uniform: (u: Expr): Expr => u,
  normal: (u: Expr): Expr => math.erfinv(u.mul(2).add((u.type === "f64" ? 2 ** -53 : 2 ** -24) - 1)).mul(Math.SQRT2),
  gumbel: (u: Expr): Expr => math.log(math.log(u.atLeast(2 ** -126)).neg()).neg(),
};

export interface DrawParams {
  readonly distribution: keyof typeof QUANTILES;
  readonly shape: Shape;
  readonly dtype: DType;
}

/** An element's counter is its flat position, so a draw depends on neither threads nor device. */
export const drawPrimitive = register<DrawParams>({
  name: "RandomDraw",
  differentiable: false,
  shape: ([key], { shape, dtype }) => [{ shape: [...key.shape.slice(0, -1), ...shape], dtype }],
  kernel: ([key], { distribution, shape, dtype }, [output]) => [
    lazy.map(
      (key0, key1, position) => QUANTILES[distribution](fraction(dtype, key0, key1, position.bitcast("u32"))),
      [...wordsOf(key, shape), lazy.broadcast(lazy.affine(shape, denseLayout(shape)), output.shape)],
    ),
  ],
  batch: (inputs, params): Tensor[] => drawPrimitive.apply(inputs, params),
  samples: [
    { inputs: [KEY], params: { distribution: "uniform", shape: [2, 3], dtype: "uint32" } },
    { inputs: [KEY], params: { distribution: "normal", shape: [5], dtype: "float32" } },
    { inputs: [KEY], params: { distribution: "gumbel", shape: [], dtype: "float64" } },
  ],
});

function inRange(high: Expr, low: Expr, min: Expr, max: Expr): Expr {
  const span = max.sub(min).bitcast("u32");
  const root = span.like(2 ** 16).rem(span);
  const offset = high.rem(span).mul(root.mul(root).rem(span)).add(low.rem(span)).rem(span);
  return select(max.le(min), min, min.add(offset.bitcast("i32")));
}

/** Takes two words of random bits and two int32 bounds, all of one shape. An empty range gives the lower bound. */
export const integerInRange = register({
  name: "RandomInteger",
  differentiable: false,
  shape: (inputs) => [inputs[2]],
  kernel: (inputs) => [lazy.map(inRange, inputs)],
  batch: (inputs, _, context): Tensor[] => integerInRange.apply(batchAll(inputs, context)),
  samples: [{ inputs: [KEY, KEY, { ...KEY, dtype: "int32", range: [-9, 0] }, { ...KEY, dtype: "int32" }] }],
});
