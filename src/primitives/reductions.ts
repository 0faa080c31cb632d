/** The nonlinear reductions. All keep their axes, with size 1. */

import { literalPlanes, type Planes } from "../core/planes.js";
import type { Internals, Sample } from "../core/primitive.js";
import type { Tensor } from "../core/tensor.js";
import { every } from "../kernels/complex-arrays.js";
import { select } from "../kernels/expr.js";
import { range, sizeOf } from "../kernels/layout.js";
import * as lazy from "../kernels/lazy.js";
import { register } from "../registry/table.js";
import { div, mul, normDivisor } from "./arithmetic.js";
import { conjugate } from "./complex-parts.js";
import { shifted } from "./linear.js";
import { equal, isNotANumber, logicalOr, where } from "./logic.js";
import { complexScan, previous, runningProduct } from "./scans.js";
import {
  type AxesParams,
  castLike,
  ensureDType,
  ensureShape,
  permute,
  reducedType,
  sumOver,
  widened,
} from "./structural.js";

export type Reduction = (x: Tensor, params: AxesParams) => Tensor;

export const AXES_SAMPLES: readonly Sample<AxesParams>[] = [
  { inputs: [{ shape: [2, 3, 2] }], params: { axes: [0, 2] } },
  { inputs: [{ shape: [2, 5] }], params: { axes: [1] } },
];

interface ReductionDeclaration extends Pick<Internals<AxesParams>, "complexKernel" | "selects" | "fills" | "squared"> {
  kernel(x: lazy.Lazy, axes: readonly number[]): lazy.Lazy;
  readonly savesOutput: boolean;
  /** Multiplies `t`, which has the shape of `x` or of `y`, by each element's partial derivative. */
  scale(t: Tensor, x: Tensor, y: Tensor, params: AxesParams): Tensor;
}

export function reduction(name: string, { kernel, savesOutput, scale, ...shared }: ReductionDeclaration): Reduction {
  const run: Reduction = (x, params) => primitive.apply([x], params)[0];
  const primitive = register<AxesParams>({
    name,
    shape: ([x], params) => [reducedType(x, params)],
    kernel: ([x], { axes }) => [kernel(x, axes)],
    ...shared,
    saves: { inputs: [0], outputs: savesOutput ? [0] : [] },
    backward:
      ({ inputs: [x], outputs: [y], params }) =>
      ([cotangent]) => [conjugate(scale(conjugate(cotangent as Tensor), x, y, params))],
    forward: ([tangent], { inputs: [x], outputs: [y], params }) => [
      sumOver(scale(tangent as Tensor, x, y, params), params),
    ],
    batch: ([x], { axes }): Tensor[] => [run(x, { axes: shifted(axes) })],
    samples: AXES_SAMPLES,
  });
  return run;
}

function extremum(name: string, op: "min" | "max"): Reduction {
  return reduction(name, {
    kernel: (x, axes) => lazy.reduce(op, x, axes),
    selects: true,
    savesOutput: true,
    scale(t, x, y, params) {
      const isExtreme = equal(x, y);
      // Ties share equally, and half precision cannot count them. A NaN result has none, and so NaN for a slope.
      const wide = widened(t);
      const ties = ensureDType(sumOver(ensureDType(isExtreme, "int32"), params), wide.dtype);
      const shares = div(wide, where(equal(ties, 0), Number.NaN, ties));
      return castLike(where(logicalOr(isExtreme, isNotANumber(x)), shares, 0), t);
    },
  });
}

export const maxOver: Reduction = extremum("Max", "max");
export const minOver: Reduction = extremum("Min", "min");

/** For each element, the product of the others: what comes before it times what comes after. */
export function productOfOthers(x: Tensor, { axes }: AxesParams): Tensor {
  const kept = range(x.ndim).filter((axis) => !axes.includes(axis));
  const order = [...axes, ...kept];
  // Either partial product may leave the range of float32 while their product is inside it. A weak float64 suits any device.
  const moved = permute(x.dtype === "float32" ? castLike(x, x.type.with("float64", true)) : x, { order });
  const rows = ensureShape(moved, [sizeOf(moved.shape.slice(0, axes.length)), sizeOf(moved.shape.slice(axes.length))]);
  const [before, after] = [false, true].map((reverse) =>
    previous(runningProduct(rows, { axis: 0, reverse }), { axis: 0, reverse }, 1),
  );
  return permute(ensureShape(castLike(mul(before, after), x), moved.shape), {
    order: order.map((_, axis) => order.indexOf(axis)),
  });
}

export const productOver: Reduction = reduction("Prod", {
  kernel: (x, axes) => lazy.reduce("mul", x, axes),
  complexKernel([z], { axes }, [output]) {
    if (sizeOf(z[0].shape) === 0) return [literalPlanes(output, 1)];
    const along = (parts: Planes, axis: number): Planes =>
      complexScan([parts], { axis, reverse: true })[0].map((plane) => every(plane, axis, 0, 1));
    return [axes.reduce(along, z)];
  },
  savesOutput: false,
  scale: (t, x, _, params) => mul(t, productOfOthers(x, params)),
});

/** The Euclidean norm. Its gradient at the origin is 0. */
export const normOver: Reduction = reduction("Norm", {
  kernel(x, axes) {
    // Scaling by the largest element keeps the squares from overflowing or vanishing.
    const largest = lazy.reduce(
      "max",
      lazy.map((value) => value.abs(), [x]),
      axes,
    );
    const unit = lazy.map((size) => select(size.gt(0).and(size.lt(Infinity)), size, 1), [largest]);
    const squares = lazy.map((value, size) => value.div(size).mul(value.div(size)), [x, lazy.broadcast(unit, x.shape)]);
    return lazy.map((total, size) => total.sqrt().mul(size), [lazy.reduce("add", squares, axes), unit]);
  },
  savesOutput: true,
  squared: ([squares], params) => sumOver(squares, params),
  scale: (t, x, y) => mul(t, div(x, normDivisor(y))),
});
