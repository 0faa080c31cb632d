/** The arbitrary behind `tensors`. It shrinks the shape while keeping the values, so that the element at fault survives. */

import { Arbitrary, type Random, Stream, Value } from "fast-check";
import { roundTo } from "../src/core/create.js";
import type { DType } from "../src/kernels/dtype.js";
import type { Shape } from "../src/kernels/layout.js";
import { epsilonOf } from "./rounding.js";

interface Drawn {
  readonly shape: Shape;
  readonly values: readonly number[];
}

/** Larger tensors are shrunk in runs of elements, not one by one. */
const MAX_RUNS = 32;

/** Fewer digits are simpler; then smaller, then positive. Shrinking only ever descends in this order, so it ends. */
function isSimpler(a: number, b: number): boolean {
  const [first, second] = [a, b].map((x) => (Number.isInteger(x) ? 0 : Math.abs(x).toExponential().indexOf("e")));
  if (first !== second) return first < second;
  // Among fractions, moving towards zero could go on for hundreds of powers of ten.
  return first === 0 && (Math.abs(a) < Math.abs(b) || (a === -b && a > 0));
}

export class Values extends Arbitrary<Drawn> {
  private readonly min: number;
  private readonly max: number;

  constructor(
    private readonly shapes: Arbitrary<Shape>,
    private readonly countOf: (shape: Shape) => number,
    dtype: DType,
    min: number,
    max: number,
    private readonly isWhole: boolean,
  ) {
    super();
    // The ends are values of the dtype, so that rounding a value between them cannot take it outside.
    const inward = (end: number, sign: number): number => {
      if (isWhole) return sign * Math.ceil(sign * end) + 0;
      let stored = roundTo("tensors", dtype, end);
      for (let step = (Math.abs(end) * epsilonOf(dtype)) / 4; sign * (stored - end) < 0; step *= 2)
        stored = roundTo("tensors", dtype, end + sign * step);
      return stored;
    };
    [this.min, this.max] = [inward(min, 1), inward(max, -1)];
    if (this.min > this.max)
      throw new RangeError(`tensors: no ${dtype} value lies from ${min} to ${max}; widen the range`);
  }

  private clamp(x: number): number {
    return Math.min(Math.max(this.isWhole ? Math.round(x) : x, this.min), this.max) + 0;
  }

  override generate(random: Random, bias: number | undefined): Value<Drawn> {
    const shape = this.shapes.generate(random, bias);
    const { min, max, isWhole } = this;
    const uniform = (): number => {
      const share = random.nextDouble();
      return isWhole ? Math.floor(min + share * (max - min + 1)) : min * (1 - share) + max * share;
    };
    const values: number[] = [];
    const special = [
      (): number => 0,
      (): number => (random.nextBoolean() ? min : max),
      (): number => Math.round(uniform()),
      (): number => values[random.nextInt(0, values.length)] ?? 1,
      (): number => uniform() * 10 ** -random.nextInt(1, 6),
    ];
    const rarity = random.nextInt(0, 2) === 0 ? 2 : 12;
    for (let i = this.countOf(shape.value); i > 0; i--)
      values.push(this.clamp((special[random.nextInt(0, special.length * rarity - 1)] ?? uniform)()));
    return new Value({ shape: shape.value, values }, shape.context);
  }

  override canShrinkWithoutContext(_: unknown): _ is Drawn {
    return false;
  }

  override shrink(drawn: Drawn, context: unknown): Stream<Value<Drawn>> {
    return new Stream(this.smaller(drawn, context));
  }

  private *smaller({ shape, values }: Drawn, context: unknown): Generator<Value<Drawn>> {
    const zero = this.clamp(0);
    for (const next of this.shapes.shrink(shape, context)) {
      const count = this.countOf(next.value);
      const stride = Math.max(count, Math.ceil(values.length / MAX_RUNS), 1);
      for (let start = 0; start < (count === 0 ? 1 : Math.max(values.length, 1)); start += stride) {
        const kept = Array.from({ length: count }, (_, i) => values[(start + i) % values.length] ?? zero);
        yield new Value({ shape: next.value, values: kept }, next.context);
      }
    }
    const simplifiers = [
      (): number => 0,
      (): number => 1,
      (): number => -1,
      Math.abs,
      Math.trunc,
      (x: number): number => Math.sign(x) * Math.ceil(Math.abs(x)),
      ...[1 / 2, 3 / 4, 7 / 8].map((share) => (x: number) => Math.trunc(x * share)),
      (x: number): number => (Math.abs(x) < 64 ? Math.trunc(x - Math.sign(x)) : x),
      ...[1, 2, 3, 6].map((digits) => (x: number) => Number(x.toPrecision(digits))),
    ];
    const shortest = Math.ceil(values.length / MAX_RUNS);
    for (const length of values.length > 1 ? [values.length, shortest] : [1]) {
      for (let start = 0; start < values.length; start += length) {
        const run = values.slice(start, start + length);
        const tried = new Set([`${run}`]);
        for (const simplify of simplifiers) {
          const simpler = run.map((x) => (isSimpler(this.clamp(simplify(x)), x) ? this.clamp(simplify(x)) : x));
          if (tried.has(`${simpler}`)) continue;
          tried.add(`${simpler}`);
          yield new Value({ shape, values: values.map((x, i) => simpler[i - start] ?? x) }, context);
        }
      }
    }
  }
}
