/** Cutting tensors apart and putting them together. */

import { fromElements } from "../core/create.js";
import { SparseCotangent } from "../core/derivative.js";
import { anywhere, defaultBackend } from "../core/placement.js";
import type { Tensor } from "../core/tensor.js";
import { ValueType } from "../core/type.js";
import type { DeviceBuffer } from "../kernels/device.js";
import { DTYPES } from "../kernels/dtype.js";
import { denseLayout, isRowMajor, type Shape, sizeOf } from "../kernels/layout.js";
import { fusedWindow, joined, padded } from "../kernels/recompute.js";
import { register } from "../registry/table.js";
import { linear } from "./linear.js";
import { batchAll, iota, orZeros } from "./structural.js";

/** A strided region of a larger array. `shape` is that of the result. */
export interface WindowParams {
  readonly starts: readonly number[];
  readonly steps: readonly number[];
  readonly shape: Shape;
}

const batchedWindow = ({ starts, steps, shape }: WindowParams, size: number): WindowParams => ({
  starts: [0, ...starts],
  steps: [1, ...steps],
  shape: [size, ...shape],
});

/** A run of a CPU tensor, such as a mini-batch, is copied directly. A plan would be made anew for every offset. */
function contiguousCopy({ storage, layout, type }: Tensor, { starts, steps, shape }: WindowParams): Tensor[] | null {
  const { array, isUncommitted, loan } = storage as Partial<DeviceBuffer>;
  loan?.("slice");
  if (!array || layout || sizeOf(shape) === type.size) return null;
  const { strides } = denseLayout(type.shape);
  if (
    !isRowMajor(
      shape,
      strides.map((stride, axis) => stride * steps[axis]),
    )
  )
    return null;
  const [from, length] = [positionOf(starts, strides), sizeOf(shape)].map((count) => count * DTYPES[type.dtype].planes);
  return [
    fromElements(
      new ValueType(shape, type.dtype, type.weak),
      array.slice(from, from + length),
      isUncommitted ? anywhere : defaultBackend,
    ),
  ];
}

const positionOf = (starts: readonly number[], strides: readonly number[]): number =>
  starts.reduce((sum, start, axis) => sum + start * strides[axis], 0);

export const sliceWindow: (x: Tensor, params: WindowParams) => Tensor = linear<WindowParams>({
  name: "Slice",
  structure: "moves",
  isView: true,
  shape: ({ dtype }, { shape }) => ({ shape, dtype }),
  kernel: (x, { starts, steps, shape }) => fusedWindow(x, starts, shape, steps),
  shortcut: ([x], params) => contiguousCopy(x, params),
  transpose(cotangent, params, { shape }) {
    const { starts, steps } = params;
    // A slice that keeps everything only flips axes, and undoes itself.
    if (cotangent.size === sizeOf(shape))
      return sliceWindow(cotangent, { ...params, shape: cotangent.size === 0 ? shape : params.shape });
    const { strides } = denseLayout(shape);
    const offset = positionOf(starts, strides);
    const flatIndices = (): Tensor =>
      iota(
        cotangent,
        params.shape,
        strides.map((stride, axis) => stride * steps[axis]),
        offset,
      );
    return new SparseCotangent(cotangent, flatIndices, () => embed(cotangent, { starts, steps, shape }));
  },
  batched: batchedWindow,
  samples: [
    { inputs: [{ shape: [4, 5] }], params: { starts: [1, 4], steps: [1, -2], shape: [2, 3] } },
    { inputs: [{ shape: [3] }], params: { starts: [2], steps: [-1], shape: [3] } },
  ],
});

/** Zeros of `shape`, with `x` in a window. */
export const embed: (x: Tensor, params: WindowParams) => Tensor = linear<WindowParams>({
  name: "Pad",
  structure: "moves",
  fills: true,
  shape: ({ dtype }, { shape }) => ({ shape, dtype }),
  kernel: (x, { starts, steps, shape }) => padded(x, starts, shape, steps),
  transpose: (cotangent, params, { shape }) => sliceWindow(cotangent, { ...params, shape }),
  batched: batchedWindow,
  samples: [{ inputs: [{ shape: [2, 3] }], params: { starts: [1, 0], steps: [1, 2], shape: [4, 6] } }],
});

export const replaced = (list: readonly number[], axis: number, value: number): number[] =>
  list.map((item, i) => (i === axis ? value : item));

export function sliceAxis(x: Tensor, axis: number, start: number, size: number, step = 1): Tensor {
  return sliceWindow(x, {
    starts: x.shape.map((_, i) => (i === axis ? start : 0)),
    steps: x.shape.map((_, i) => (i === axis ? step : 1)),
    shape: replaced(x.shape, axis, size),
  });
}

function startsAlong(parts: readonly { shape: Shape }[], axis: number): number[] {
  const starts = [0];
  for (const [i, { shape }] of parts.entries()) starts.push(starts[i] + shape[axis]);
  return starts;
}

const concatPrimitive = register<{ readonly axis: number }>({
  name: "Concat",
  structure: "moves",
  linear: "all",
  fills: true,
  shape: (parts, { axis }) => [
    { shape: replaced(parts[0].shape, axis, startsAlong(parts, axis)[parts.length]), dtype: parts[0].dtype },
  ],
  kernel(parts, { axis }, [{ shape }]) {
    const starts = startsAlong(parts, axis);
    const origin = shape.map(() => 0);
    return [
      joined(
        shape,
        parts.map((value, i) => ({ value, starts: replaced(origin, axis, starts[i]) })),
      ),
    ];
  },
  backward:
    ({ inputTypes, params: { axis } }) =>
    ([cotangent], wanted) => {
      const starts = startsAlong(inputTypes, axis);
      return inputTypes.map(({ shape }, i) =>
        wanted[i] ? sliceAxis(cotangent as Tensor, axis, starts[i], shape[axis]) : null,
      );
    },
  forward: (tangents, { inputTypes, params }) => [
    concatAlong(
      tangents.map((tangent, i) => orZeros(tangent, inputTypes[i])),
      params.axis,
    ),
  ],
  batch: (parts, { axis }, context) => [concatAlong(batchAll(parts, context), axis + 1)],
  samples: [{ inputs: [{ shape: [2, 2] }, { shape: [2, 0] }, { shape: [2, 1] }], params: { axis: 1 } }],
});

export function concatAlong(parts: readonly Tensor[], axis: number): Tensor {
  return concatPrimitive.apply(parts, { axis })[0];
}
