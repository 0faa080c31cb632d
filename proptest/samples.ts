/** Draws the inputs that a primitive's samples describe. */

import { fromValues } from "../src/core/create.js";
import type { Sample, SampleInput } from "../src/core/primitive.js";
import type { Tensor } from "../src/core/tensor.js";
import { DTYPES, type DType } from "../src/kernels/dtype.js";
import { sizeOf } from "../src/kernels/layout.js";

/** Gives numbers that are uniform in [0, 1). */
export type Random = () => number;

/** A counter through a mixing function, so that neighbouring seeds give unrelated streams. */
export function seededRandom(seed: number): Random {
  const mix = (value: number): number => {
    const a = Math.imul(value ^ (value >>> 16), 0x7feb352d);
    const b = Math.imul(a ^ (a >>> 15), 0x846ca68b);
    return (b ^ (b >>> 16)) >>> 0;
  };
  let counter = mix(seed);
  const next = (): number => {
    counter = (counter + 0x9e3779b9) | 0;
    return mix(counter);
  };
  return () => (next() * 2 ** 21 + (next() >>> 11)) / 2 ** 53;
}

/** Both parts of a complex value lie in the range. Whole values include its ends. */
export function drawInput(input: SampleInput, random: Random): Tensor {
  const { shape, dtype = "float64", range } = input;
  const { differentiable, planes } = DTYPES[dtype];
  const [min, max] = range ?? (dtype === "bool" ? [0, 1] : dtype === "uint32" ? [0, 4] : [-2, 2]);
  const draw = differentiable
    ? (): number => min + (max - min) * random()
    : (): number => Math.ceil(min) + Math.floor((Math.floor(max) - Math.ceil(min) + 1) * random());
  return fromValues("checkPrimitive", Float64Array.from({ length: sizeOf(shape) * planes }, draw), { shape, dtype });
}

/** @param dtypes Dtypes to draw in place of those declared, such as `{ float64: "float32" }`. */
export function drawSample<Params>(
  sample: Sample<Params>,
  random: Random,
  dtypes: Partial<Record<DType, DType>> = {},
): { inputs: Tensor[]; params: Params } {
  const inputs = sample.inputs.map(({ dtype = "float64", ...rest }) =>
    drawInput({ ...rest, dtype: dtypes[dtype] ?? dtype }, random),
  );
  return { inputs: [...(sample.complete?.(inputs) ?? inputs)], params: sample.params as Params };
}
