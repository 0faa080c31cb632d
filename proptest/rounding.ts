/** Measures how much of a result is rounding error, which its size does not show once terms have cancelled. */

import { fromValues } from "../src/core/create.js";
import { apply, type Layer, withLayer } from "../src/core/stack.js";
import type { Tensor } from "../src/core/tensor.js";
import { isDifferentiable } from "../src/core/type.js";
import { type DType, realDType } from "../src/kernels/dtype.js";
import { mul } from "../src/primitives/arithmetic.js";
import { castLike } from "../src/primitives/structural.js";
import type { Random } from "./samples.js";
import { randomWeights } from "./subject.js";

const EPSILONS: Partial<Record<DType, number>> = {
  float64: 2 ** -52,
  float32: 2 ** -23,
  float16: 2 ** -10,
  bfloat16: 2 ** -7,
};

/** The spacing of a dtype's values near 1. It is 0 for those that are exact. */
export const epsilonOf = (dtype: DType): number => EPSILONS[realDType(dtype)] ?? 0;

/** The spacing of the coarsest dtype that `inputs` pass through in `f`. */
export function workingEpsilon(f: (inputs: readonly Tensor[]) => unknown, inputs: readonly Tensor[]): number {
  const reached = new Set(inputs.map(({ id }) => id));
  let epsilon = Math.max(Number.EPSILON, ...inputs.map(({ dtype }) => epsilonOf(dtype)));
  const process: Layer["process"] = (primitive, operands, params) => {
    const outputs = apply(primitive, operands, params);
    if (primitive.differentiable === false || !operands.some(({ id }) => reached.has(id))) return outputs;
    for (const { id, dtype } of outputs.filter(isDifferentiable)) {
      reached.add(id);
      epsilon = Math.max(epsilon, epsilonOf(dtype));
    }
    return outputs;
  };
  withLayer({ inspector: {}, process }, () => f(inputs));
  return epsilon;
}

/** Where terms can cancel. Others are left exact, because rules such as that of `max` compare their values. */
const CANCELLING = /^(Add|Sub|Sum|Cumsum|MatMul|Conv\w*)$/;
const TRIALS = 3;

/** How far each number from `run` moves when the terms of every sum in it move by their last bits. */
export function roundingNoise(run: () => Float64Array, random: Random): Float64Array {
  const shaken = (x: Tensor): Tensor => {
    if (!isDifferentiable(x)) return x;
    const factors = randomWeights(x.size, random).map((weight) => 1 + 2 * weight * epsilonOf(x.dtype));
    return castLike(mul(x, fromValues("checkGradients", factors, { shape: x.shape })), x.type);
  };
  const layer: Layer = {
    inspector: {},
    process: (primitive, inputs, params) =>
      apply(primitive, CANCELLING.test(primitive.name) ? inputs.map(shaken) : inputs, params),
  };
  const exact = run();
  const noise = new Float64Array(exact.length);
  for (let trial = 0; trial < TRIALS; trial++) {
    for (const [i, value] of withLayer(layer, run).entries())
      noise[i] = Math.max(noise[i], Math.abs(value - exact[i]) || 0);
  }
  return noise;
}
