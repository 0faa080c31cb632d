/**
 * `sum(convolve(x, kernel) * y)` is linear in each of its three arrays. Given any two, this primitive finds the slope by
 * the third, so all its derivatives are the same primitive.
 */

import type { Sample } from "../core/primitive.js";
import type { Tensor } from "../core/tensor.js";
import { complexProduct } from "../kernels/complex-arrays.js";
import { convolve, convolveToInput, convolveToKernel, type Geometry } from "../kernels/convolution.js";
import { type Shape, sizeOf } from "../kernels/layout.js";
import * as lazy from "../kernels/lazy.js";
import { conjugate } from "../primitives/complex-parts.js";
import { sumDerivatives } from "../primitives/elementwise.js";
import { batchAll, ensureShape } from "../primitives/structural.js";
import { register } from "../registry/table.js";

const ROLES = ["input", "kernel", "output"] as const;
type Role = (typeof ROLES)[number];

export interface ConvolutionParams extends Geometry {
  /** The operands are the other two, in the order of `ROLES`. */
  readonly gives: Role;
}

const KERNELS = { input: convolveToInput, kernel: convolveToKernel, output: convolve };
const operandRoles = (gives: Role): Role[] => ROLES.filter((role) => role !== gives);

function resultShape(a: Shape, b: Shape, { slides, groups, gives }: ConvolutionParams): Shape {
  const [lastOfA, lastOfB] = [a[a.length - 1], b[b.length - 1]];
  if (gives === "kernel") return [...a.slice(0, -4), ...slides.map(({ taps }) => taps), lastOfA / groups, lastOfB];
  if (gives === "output") return [...a.slice(0, -3), ...slides.map(({ windows }) => windows), lastOfB];
  return [...b.slice(0, -3), ...slides.map(({ pixels }) => pixels), a[a.length - 2] * groups];
}

function multiply(a: lazy.Lazy, b: lazy.Lazy, params: ConvolutionParams): lazy.Lazy {
  const shape = resultShape(a.shape, b.shape, params);
  return sizeOf(a.shape) * sizeOf(b.shape) === 0
    ? lazy.literal(lazy.typeOf(a), 0, shape)
    : KERNELS[params.gives](a, b, params, shape);
}

function sampleOf(gives: Role, groups: number): Sample<ConvolutionParams> {
  const shapes = { input: [1, 4, 3, 2], kernel: [3, 2, 2 / groups, 2], output: [1, 2, 2, 2] };
  const slides = [
    { pixels: 4, windows: 2, taps: 3, stride: 2, dilation: 1, before: 1 },
    { pixels: 3, windows: 2, taps: 2, stride: 1, dilation: 2, before: 0 },
  ];
  return { inputs: operandRoles(gives).map((role) => ({ shape: shapes[role] })), params: { slides, groups, gives } };
}

const primitive = register<ConvolutionParams>({
  name: "Convolution",
  linear: [[0], [1]],
  shape: ([a, b], params) => [{ shape: resultShape(a.shape, b.shape, params), dtype: a.dtype }],
  kernel: ([a, b], params) => [multiply(a, b, params)],
  complexKernel: (inputs, params) => [complexProduct((a, b) => multiply(a, b, params), inputs)],
  saves: { inputs: [0, 1] },
  backward:
    ({ inputs, params }) =>
    ([cotangent], wanted) =>
      operandRoles(params.gives).map((gives, i) => {
        if (!wanted[i]) return null;
        const [a, b] = operandRoles(gives).map((role) =>
          role === params.gives ? (cotangent as Tensor) : conjugate(inputs[1 - i]),
        );
        return convolution(a, b, { ...params, gives });
      }),
  forward: ([da, db], { inputs: [a, b], params }) => [
    sumDerivatives(da && convolution(da, b, params), db && convolution(a, db, params)),
  ],
  batch(inputs, params, context) {
    const kernelAt = operandRoles(params.gives).indexOf("kernel");
    if (kernelAt < 0 || context.batched[kernelAt] || inputs[kernelAt].ndim > 4) {
      const [a, b] = batchAll(inputs, context);
      return [convolution(a, b, params)];
    }
    // One kernel for the whole batch only has more images, and then its gradient is one product too.
    const [size, count, ...image] = inputs[1 - kernelAt].shape;
    const [a, b] = inputs.map((x, i) => (i === kernelAt ? x : ensureShape(x, [size * count, ...image])));
    const result = convolution(a, b, params);
    return [ensureShape(result, [size, count, ...result.shape.slice(1)])];
  },
  samples: ROLES.flatMap((gives) => [sampleOf(gives, 1), sampleOf(gives, 2)]),
});

export function convolution(a: Tensor, b: Tensor, params: ConvolutionParams): Tensor {
  return primitive.apply([a, b], params)[0];
}
