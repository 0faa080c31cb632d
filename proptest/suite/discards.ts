/** What a program discards has no part in its derivatives, and the masks that see to that change nothing else. */

import * as ct from "cotangent";
import { type Tensor, tensor, where } from "cotangent";
import fc, { type IProperty } from "fast-check";
import { drawInput, seededRandom } from "../samples.js";
import { type Flat, WRAPPERS } from "./wrappers.js";

const [ROWS, COLUMNS] = [4, 3];
const matrix = (seed: number, shape = [ROWS, COLUMNS]): Tensor => drawInput({ shape }, seededRandom(seed));
const picks = (k: number): Tensor => tensor([k % ROWS, 0, (k >> 1) % ROWS, 3], { dtype: "int32" });
const spread = (x: Tensor): Tensor => x.broadcastTo([ROWS, COLUMNS]);
const kept = { keepDims: true };

/**
 * Each gives a matrix from two, and `w` is a square one that stays finite. None hides a NaN, so the elements that depend on an input
 * are exactly those that are NaN when it is.
 */
const OPERATIONS: Record<string, (a: Tensor, b: Tensor, w: Tensor, k: number) => Tensor> = {
  add: (a, b) => a.add(b),
  mul: (a, b) => a.mul(b.tanh()),
  div: (a, b) => a.div(b.square().add(1)),
  root: (a) => a.square().add(0.5).sqrt(),
  log: (a) => a.cosh().log(),
  pow: (a, b) => a.sigmoid().pow(b.sin()),
  hypot: (a, b) => a.sin().hypot(b.cos().add(2)),
  gelu: (a) => a.gelu(),
  scale: (a, _, w) => a.mul(w.slice(0)),
  matmul: (a, _, w) => a.matmul(w).sin(),
  rowProducts: (a, b) => a.expandDims(2).matmul(b.expandDims(1)).mean(1),
  conv: (a, _, w) =>
    a
      .expandDims(0)
      .conv1d(ct.stack([w, w.sin()]), { padding: "same" })
      .squeeze(0)
      .sin(),
  rowMean: (a) => spread(a.mean(1, kept)),
  columnSum: (a) => spread(a.sum(0, kept)).sin(),
  rowNorm: (a) => spread(a.add(3).norm(1, kept)),
  softmax: (a) => a.softmax(),
  layerNorm: (a, _, w) => a.layerNorm(w.slice(1), 0, { epsilon: 0.5 }),
  cumsum: (a, _, __, k) => a.cumsum(k % 2).sin(),
  cumprod: (a, _, __, k) => a.cos().cumprod(k % 2),
  roll: (a, _, __, k) => a.roll(1, k % 2),
  take: (a, _, __, k) => a.take(picks(k)),
  scatter: (a, b, _, k) => a.scatterAdd(picks(k), b),
  pad: (a) =>
    a.slice([1, ROWS]).pad(
      [
        [0, 1],
        [0, 0],
      ],
      0.5,
    ),
  mix: (a, b, _, k) => where(matrix(k).greater(0), a, b),
  loop: (a, _, w) => ct.scan((h, row) => [h.matmul(w).add(row).sin(), h.mul(row)], w.slice(2), a)[1],
};

/** Each discards what `isKept` does not mark. */
const SELECTIONS: Record<string, (y: Tensor, isKept: Tensor) => Tensor> = {
  where: (y, isKept) => where(isKept, y, 0.5),
  take: (y, isKept) => y.reshape([-1]).take(Int32Array.from(isKept.data().keys()).filter((i) => isKept.data()[i])),
  max: (y, isKept) => where(isKept, y, -Infinity).max(),
  logSumExp: (y, isKept) => where(isKept, y, -Infinity).logSumExp(),
};

interface Step {
  readonly op: string;
  readonly b: number;
  readonly k: number;
  readonly wrapper: string | null;
}

/** The inputs are two matrices and the square one. */
function interpret(steps: readonly Step[], [x, z, w]: readonly Tensor[]): Tensor {
  const values = [z, x];
  for (const { op, b, k, wrapper } of steps) {
    const f: Flat = ([first, second]) => [OPERATIONS[op](first, second, w, k), second];
    const operands = [0, b % values.length].map((back) => values[values.length - 1 - back]);
    values.push((wrapper ? WRAPPERS[wrapper](f) : f)(operands)[0]);
  }
  return values[values.length - 1];
}

/** First and second derivatives of a scalar, in every mix of modes. */
function derivativesAt(loss: (inputs: Tensor[]) => Tensor, inputs: Tensor[], isCompiled: boolean): number[] {
  const directions = inputs.map(({ shape }, i) => matrix(100 + i, [...shape]));
  const forward = (f: (xs: Tensor[]) => unknown) => (xs: Tensor[]) => ct.jvp(f, [xs], [directions])[1] as Tensor;
  const along = (xs: Tensor[]): Tensor =>
    ct
      .grad(loss)(xs)
      .map((g, i) => g.mul(directions[i]).sum())
      .reduce(ct.add);
  const all = (xs: Tensor[]): unknown[] =>
    [
      forward(loss),
      ct.grad(loss),
      forward(forward(loss)),
      forward(ct.grad(loss)),
      ct.grad(forward(loss)),
      ct.grad(along),
    ].map((f) => f(xs));
  return ct.tree.leaves((isCompiled ? ct.jit(all) : all)(inputs)).flatMap((x) => [...x.data()]);
}

function expectSame(found: readonly number[], expected: readonly number[], claim: string): void {
  const scale = Math.max(1, ...expected.map(Math.abs));
  const at = expected.findIndex((value, i) => !(Math.abs(value - found[i]) <= 1e-10 * scale));
  if (at >= 0) throw new Error(`${claim}: number ${at} is ${found[at]}, not ${expected[at]}`);
}

const steps = fc.array<Step>(
  fc.record(
    {
      op: fc.constantFrom(...Object.keys(OPERATIONS)),
      b: fc.nat(4),
      k: fc.nat(11),
      wrapper: fc.option(fc.constantFrom(...Object.keys(WRAPPERS)), { freq: 2 }),
    },
    { noNullPrototype: true },
  ),
  { minLength: 1, maxLength: 5 },
);
const seeds = fc.noShrink(fc.nat(2 ** 20));
const inputsFor = (seed: number): Tensor[] => [matrix(seed), matrix(seed + 1), matrix(seed + 2, [COLUMNS, COLUMNS])];
const POISONS = [Number.NaN, Infinity, -Infinity];

export const POISONING = fc.property(
  steps,
  fc.constantFrom(...Object.keys(SELECTIONS)),
  fc.boolean(),
  seeds,
  (program, selection, isCompiled, seed) => {
    const [inputs, random] = [inputsFor(seed), seededRandom(seed)];
    // Elements are poisoned one by one, unless that would leave nothing to keep.
    let [poisoned, asNaN, isKept] = [inputs, inputs, tensor(true).broadcastTo([ROWS, COLUMNS])];
    const plain = program.map((step) => ({ ...step, wrapper: null }));
    for (let attempt = 0; attempt < 4; attempt++) {
      const [which, place, poison] = [2, ROWS * COLUMNS, POISONS.length].map((count) => Math.floor(random() * count));
      const isPlace = ct
        .arange(ROWS * COLUMNS)
        .reshape([ROWS, COLUMNS])
        .equal(place);
      const put = (all: Tensor[], value: number): Tensor[] => all.with(which, where(isPlace, value, all[which]));
      const isClean = interpret(plain, put(asNaN, Number.NaN)).isFinite();
      if (isClean.any().item())
        [poisoned, asNaN, isKept] = [put(poisoned, POISONS[poison]), put(asNaN, Number.NaN), isClean];
    }
    const loss = (xs: Tensor[]): Tensor => SELECTIONS[selection](interpret(program, xs), isKept).sin().sum();
    const [found, expected] = [poisoned, inputs].map((at) => derivativesAt(loss, at, isCompiled));
    expectSame(found, expected, "NaN or infinity in discarded inputs changes a derivative");
  },
) as IProperty<unknown[]>;

/** A product with zeros and ones is the same selection, made with no mask. */
export const MASKS_CHANGE_NOTHING = fc.property(steps, fc.boolean(), seeds, (program, isCompiled, seed) => {
  const isKept = matrix(seed + 3).greater(0.5);
  const [found, expected] = [(y: Tensor) => where(isKept, y, 0), (y: Tensor) => y.mul(isKept)].map((select) =>
    derivativesAt((xs) => select(interpret(program, xs)).sin().sum(), inputsFor(seed), isCompiled),
  );
  expectSame(found, expected, "a selection and a product with its mask have different derivatives");
}) as IProperty<unknown[]>;
